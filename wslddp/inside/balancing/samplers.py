"""Work out every rank's batches on one rank. DistributedSampler and Accelerate give each rank the whole order."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Optional

import torch.distributed as dist
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler, IterableDataset

from . import obstacles

AllBatches = tuple[Optional[list[Any]], ...]  # by rank; None for one whose epoch is shorter


class _Same:
    """Equals another that holds the very same object. A data set's own idea of equality could be anything."""

    def __init__(self, held: object) -> None:
        self.held = held

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.held is self.held

    def __hash__(self) -> int:
        return id(self.held)


@dataclass(frozen=True)
class BatchSource:
    """What a loader loads. It stays equal when a script makes its loader anew, as for each epoch."""

    dataset: _Same
    is_shuffled: bool = False
    batch_size: int = 0  # of each rank
    obstacle: str = ""  # to cutting its batches


def _is_accelerates(sampler: Any, name: str) -> bool:
    return (type(sampler).__module__, type(sampler).__name__) == ("accelerate.data_loader", name)


def _without_skipping(sampler: Any) -> tuple[Any, int]:
    """Take off what Accelerate puts round a sampler to resume within an epoch, and count the batches that it skips."""
    skipped = 0
    while _is_accelerates(sampler, "SkipBatchSampler"):
        sampler, skipped = sampler.batch_sampler, skipped + sampler.skip_batches
    return sampler, skipped


def _is_torchs_own(sampler: Any) -> bool:
    """A subclass that draws in its own way may not give the same twice."""
    return type(sampler) is BatchSampler and type(sampler.sampler).__iter__ is DistributedSampler.__iter__


def source_of(loader: Any, index_sampler: Any) -> BatchSource:
    sampler, dataset = _without_skipping(index_sampler)[0], _Same(loader.dataset)
    if isinstance(loader.dataset, IterableDataset):
        return BatchSource(dataset, obstacle=obstacles.ITERABLE)
    if type(loader)._get_iterator is not DataLoader._get_iterator or not getattr(loader, "in_order", True):
        return BatchSource(dataset, obstacle=obstacles.OTHER_LOADER)
    if _is_torchs_own(sampler):
        place, is_shuffled = (sampler.sampler.rank, sampler.sampler.num_replicas), sampler.sampler.shuffle
        size = sampler.batch_size
    elif _is_accelerates(sampler, "BatchSamplerShard") and sampler.batch_size:
        place = sampler.process_index, sampler.num_processes
        is_shuffled = type(getattr(sampler.batch_sampler, "sampler", None)).__name__ != "SequentialSampler"
        size = sampler.batch_size // sampler.num_processes if sampler.split_batches else sampler.batch_size
    else:
        return BatchSource(dataset, obstacle=obstacles.OTHER_SAMPLER)
    if not dist.is_initialized() or place != (dist.get_rank(), dist.get_world_size()):
        return BatchSource(dataset, obstacle=obstacles.OTHER_SAMPLER)
    return BatchSource(dataset, is_shuffled, size, obstacles.BATCH_OF_ONE if size == 1 else "")


class _Replay:
    """Stands in for the batches that Accelerate deals out, which may be drawn only once."""

    def __init__(self, batches: Iterator[Any], batch_size: int) -> None:
        self._batches, self.batch_size = batches, batch_size

    def __iter__(self) -> Iterator[list[Any]]:
        return map(list, self._batches)  # copies, since Accelerate fills the last one up in place


def _as_on_each_rank(sampler: Any) -> list[Any]:
    copies = [copy.copy(sampler) for _ in range(dist.get_world_size())]
    if _is_torchs_own(sampler):
        for rank, each in enumerate(copies):
            each.sampler = copy.copy(sampler.sampler)
            each.sampler.rank = rank
    else:
        for rank, (each, batches) in enumerate(zip(copies, itertools.tee(sampler.batch_sampler, len(copies)))):
            each.batch_sampler, each.process_index = _Replay(batches, sampler.batch_size), rank
    return copies


def batches_of_all_ranks(index_sampler: Any) -> Iterator[AllBatches]:
    """Go through an epoch of a sampler that has no obstacle. Like that, it draws nothing until it is asked."""
    sampler, skipped = _without_skipping(index_sampler)
    yield from itertools.islice(itertools.zip_longest(*_as_on_each_rank(sampler)), skipped, None)
