"""How many of a step's samples each rank takes. All ranks work that out from the same numbers."""

from __future__ import annotations

import heapq
import math
from collections.abc import Sequence

VARIABLE = "WSLDDP_BALANCE"  # 'auto', or the weight of each rank on this PC
MEMORY_VARIABLE = "WSLDDP_BALANCE_MEMORY"  # a folder in which each worker leaves its speed for the next attempt
FIRST_MEETING = 4  # the step after which the ranks first compare
_SETTLED, _WHILE_SETTLING, _AFTERWARDS = 28, 8, 16  # steps
_WORTH_A_CHANGE = 0.04  # of a step's time
_USABLE_MEMORY = 0.85
Sizes = tuple[int, ...]  # by rank


def is_time_to_meet(step: int) -> bool:
    return (step - FIRST_MEETING) % _WHILE_SETTLING == 0 if step <= _SETTLED else (step - _SETTLED) % _AFTERWARDS == 0


def apportion(total: int, speeds: Sequence[float], limits: Sequence[float] = ()) -> Sizes:
    """Give each rank one sample, and each further one to the rank that would be done soonest and has room for it."""
    sizes, limits = [1] * len(speeds), limits or [math.inf] * len(speeds)

    def with_one_more(rank: int) -> tuple[bool, float, int]:
        return sizes[rank] + 1 > limits[rank], (sizes[rank] + 1) / speeds[rank], rank

    ranks = sorted(map(with_one_more, range(len(speeds))))
    for _ in range(total - len(speeds)):
        rank = ranks[0][-1]
        sizes[rank] += 1
        heapq.heapreplace(ranks, with_one_more(rank))
    return tuple(sizes)


def most_that_fit(largest: int, resting_bytes: int, peak_bytes: int, available_bytes: int) -> float:
    """Give the largest batch that leaves room on a GPU. All that the `largest` so far has added counts as its own."""
    for_a_sample = (peak_bytes - resting_bytes) / largest
    if for_a_sample <= 0:
        return largest
    return max(math.floor((_USABLE_MEMORY * available_bytes - resting_bytes) / for_a_sample), largest)


class SpeedFollower:
    """Follows the ranks' speeds. Once it has settled, it changes only for a gain that it has seen twice in a row."""

    def __init__(self) -> None:
        self._has_seen_a_gain = False

    def next_sizes(self, step: int, sizes: Sizes, speeds: Sequence[float], limits: Sequence[float]) -> Sizes:
        def seconds(choice: Sizes) -> float:
            return max(size / speed for size, speed in zip(choice, speeds))

        best = apportion(sum(sizes), speeds, limits)
        is_a_gain = seconds(best) < (1 - _WORTH_A_CHANGE) * seconds(sizes)
        changes = is_a_gain and (step <= _SETTLED or self._has_seen_a_gain)
        self._has_seen_a_gain = is_a_gain and not changes
        return best if changes else sizes
