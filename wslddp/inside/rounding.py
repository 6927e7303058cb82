"""Round gradients to 4 or 8 bits, with one scale for each block of 64 numbers.

Everything here is a plain tensor operation, and Python reads no value, so a GPU is never waited for.
"""

from collections.abc import Sequence
from typing import Any

import torch

BLOCK = 64
_SCALE_BYTES = 2  # a bfloat16, which has the range of a float32
_SMALLEST_SCALE = torch.finfo(torch.float32).tiny


def _level_of_zero(bits: int) -> int:
    """Give the middle one of an odd number of levels. It stands for exactly zero, so an unused row stays unused."""
    return (1 << (bits - 1)) - 1


def encode(blocks: Any, bits: int) -> Any:
    """Turn each row of 64 float32 numbers into a row of bytes: its scale, and then its levels.

    A number that is not finite makes its block's scale so, and with it all that the block decodes to.
    """
    zero = _level_of_zero(bits)
    scales = blocks.abs().amax(1, keepdim=True).div_(zero).clamp_min_(_SMALLEST_SCALE).bfloat16()
    # A scale is off by at most 1/256, which is less than half a level, so no level is out of range.
    levels = (blocks / scales.float()).add_(zero + 0.5).to(torch.uint8)
    if bits == 4:
        low, high = levels.chunk(2, 1)
        levels = torch.add(low, high, alpha=16)
    return torch.cat([scales.view(torch.uint8), levels], 1)


def decode(rows: Any, bits: int) -> Any:
    """Turn rows of bytes back into rows of 64 numbers.

    A level times a scale is exact in float32, so every kind of GPU gets the same bits.
    """
    scales = rows[:, :_SCALE_BYTES].contiguous().view(torch.bfloat16).float()
    levels = rows[:, _SCALE_BYTES:]
    if bits == 4:
        levels = torch.cat([levels & 15, levels >> 4], 1)
    return levels.float().sub_(_level_of_zero(bits)).mul_(scales)


def add_up(parts: Sequence[Any], bits: int) -> Any:
    """Decode several PCs' rows and add them, always in the same order."""
    total = decode(parts[0], bits)
    for part in parts[1:]:
        total += decode(part, bits)
    return total


class Blocks:
    """A bucket's gradients as blocks. No block has numbers of two parameters, whose sizes may be far apart."""

    def __init__(self, gradients: Any, sizes: Sequence[int], multiple: int) -> None:
        """`sizes` are those of the parameters. The number of blocks is made a multiple of `multiple`."""
        runs = [0]  # of parameters that need no padding between them
        for size in sizes:
            runs[-1] += size
            if size % BLOCK:
                runs.append(0)
        self._runs = gradients.split(runs)
        self._lengths = [run + -run % BLOCK for run in runs]
        self._lengths[-1] += -sum(self._lengths) % (BLOCK * multiple)

    def read(self) -> Any:
        """Give the gradients as rows of 64 float32 numbers."""
        if self._lengths == [len(self._runs[0])]:
            return self._runs[0].float().view(-1, BLOCK)
        padded = self._runs[0].new_zeros(sum(self._lengths), dtype=torch.float32)
        for run, room in zip(self._runs, padded.split(self._lengths)):
            room[: len(run)].copy_(run)
        return padded.view(-1, BLOCK)

    def write(self, blocks: Any) -> None:
        """Put such rows in the gradients' place."""
        for run, room in zip(self._runs, blocks.view(-1).split(self._lengths)):
            run.copy_(room[: len(run)])
