"""On how many ranks a training has run, and on how many it can go on without changing."""

import re
from collections.abc import Iterable
from typing import Annotated

import msgspec

from wslddp.files.saves import formats
from wslddp.files.saves.shapes import numbers_in, pattern

_Count = Annotated[int, msgspec.Meta(ge=0, le=1 << 30)]
# transformers and Accelerate go on without a rank's random state.
_DISPENSABLE = re.compile(rb"(.*/)?(rng_state|random_states)_[0-9]+\.(pth|pkl)")
_NAMED_FOR_A_RANK = re.compile(rb"(?<![a-z])rank[_-]?0+(?![0-9])")


class Layout(msgspec.Struct, frozen=True, omit_defaults=True):
    """All of it is 0 while it is not known."""

    ranks: _Count = 0
    meant_for: _Count = 0  # the ranks on which the unchanged script has this global batch
    batches: _Count = 0  # in a step of transformers' Trainer, on all ranks together; 0 for any other script
    needs_every_rank: bool = False  # each has a file of its own in a save

    def fits(self, ranks: int) -> bool:
        """Say whether the training can go on with this many ranks."""
        return self.ranks in (0, ranks) or not (self.needs_every_rank or self.batches % ranks)


def has_a_file_for_each_rank(paths: Iterable[bytes], ranks: int) -> bool:
    """Tell from the names in one save. torch.distributed.checkpoint's shards load on any number of ranks."""
    series: dict[bytes, list[tuple[int, ...]]] = {}
    for path in paths:
        if formats.is_shard(path) or _DISPENSABLE.fullmatch(path):
            continue
        if ranks == 1 and _NAMED_FOR_A_RANK.search(path.lower()):
            return True
        series.setdefault(pattern(path), []).append(numbers_in(path))
    columns = (column for numbers in series.values() for column in zip(*numbers, strict=True))
    return ranks > 1 and any(set(column) == set(range(ranks)) for column in columns)
