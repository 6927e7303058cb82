"""--compress int4 and int8: add up the PCs' rounded gradients.

Every PC decodes the same bytes, its own too, so all get the same sum. Nothing is kept from one step to the next.
"""

from collections.abc import Sequence
from typing import Any

import torch
import torch.distributed as dist

from .rounding import Blocks, add_up, decode, encode


def _gathered(rows: Any, group: Any) -> Any:
    everyones = rows.new_empty(group.size(), *rows.shape)
    dist.all_gather(list(everyones.unbind()), rows, group=group)
    return everyones


def _sum_of_two(blocks: Any, bits: int, group: Any) -> Any:
    """Let each PC send all its blocks to the other."""
    return add_up(_gathered(encode(blocks, bits), group).unbind(), bits)


def _sum_of_many(blocks: Any, bits: int, group: Any) -> Any:
    """Let each PC add up one part of the blocks, and send that to all.

    That rounds twice, but a PC sends less than two copies of the bucket, however many PCs there are.
    """
    sent = encode(blocks, bits)
    received = torch.empty_like(sent)
    dist.all_to_all_single(received, sent, group=group)
    own_part = add_up(received.chunk(group.size()), bits)
    return decode(_gathered(encode(own_part, bits), group).flatten(0, 1), bits)


def add(bits: int, gradients: Any, parameters: Sequence[Any], group: Any) -> None:
    """Replace a bucket's gradients by their sum over a group."""
    sum_of, parts = (_sum_of_two, 1) if group.size() == 2 else (_sum_of_many, group.size())
    blocks = Blocks(gradients, [each.numel() for each in parameters], parts)
    blocks.write(sum_of(blocks.read(), bits, group))
