"""--compress int4 and int8: add up the PCs' rounded gradients.

Every PC decodes the same bytes, its own too, so all get the same sum. Nothing is kept from one step to the next.
"""

from collections.abc import Sequence
from typing import Any

from .rounding import Blocks, add_up, decode, encode
from .transfers import all_gather, all_to_all


def _sum_of_two(blocks: Any, bits: int, group: Any) -> Any:
    """Let each PC send all its blocks to the other."""
    return add_up(all_gather(encode(blocks, bits), group).unbind(), bits)


def _sum_of_many(blocks: Any, bits: int, group: Any) -> Any:
    """Let each PC add up one part of the blocks, and send that to all.

    That rounds twice, but a PC sends less than two copies of the bucket, however many PCs there are.
    """
    parts = encode(blocks, bits).unflatten(0, (group.size(), -1))
    own_part = add_up(all_to_all(parts, group).unbind(), bits)
    return decode(all_gather(encode(own_part, bits), group).flatten(0, 1), bits)


def add(bits: int, gradients: Any, parameters: Sequence[Any], group: Any) -> None:
    """Replace a bucket's gradients by their sum over a group."""
    sum_of, parts = (_sum_of_two, 1) if group.size() == 2 else (_sum_of_many, group.size())
    blocks = Blocks(gradients, [each.numel() for each in parameters], parts)
    blocks.write(sum_of(blocks.read(), bits, group))
