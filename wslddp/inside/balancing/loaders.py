"""Cut the batches of the loader that the script trains with, and keep track of which one it is working on."""

from __future__ import annotations

import functools
import threading
from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader
from torch.utils.data.dataloader import _BaseDataLoaderIter

from . import obstacles, samplers, shares
from .samplers import AllBatches, BatchSource
from .shares import Sizes

_RECENT = 64  # batches, which a script may take ahead of the one that it trains on


@dataclass(frozen=True, eq=False)
class Batch:
    """This rank's part of one global batch."""

    source: BatchSource
    size: int = 0
    usual_size: int = 0  # without balancing
    epoch: Epoch | None = None
    of_all_ranks: AllBatches = ()

    @property
    def weight(self) -> float:
        """What its gradient is multiplied by, so that the mean over the ranks is the mean over all samples."""
        return self.size / self.usual_size if self.usual_size else 1


class Epoch:
    """One pass through a sampler. A loader with workers draws some batches before it delivers them."""

    def __init__(self, source: BatchSource, index_sampler: Any, sizes: Sizes) -> None:
        self._source, self._batches = source, samplers.batches_of_all_ranks(index_sampler)
        self._sizes, self._changes = sizes, deque[tuple[int, Sizes]]()
        self.drawn = 0
        self.undelivered: deque[Batch] = deque()
        self.delivered: deque[Batch] = deque(maxlen=2)

    def change_at(self, number: int, sizes: Sizes) -> None:
        """Take other sizes from a batch on that no rank has drawn yet."""
        self._changes.append((number, sizes))

    def _own_part(self, batches: AllBatches) -> list[Any] | None:
        rank, lengths = int(dist.get_rank()), {len(each or ()) for each in batches}
        if not self._sizes or len(lengths) > 1:
            return batches[rank]
        samples = [sample for each in batches for sample in each or ()]
        sizes = self._sizes if len(samples) == sum(self._sizes) else shares.apportion(len(samples), self._sizes)
        return samples[sum(sizes[:rank]) :][: sizes[rank]]

    def __iter__(self) -> Epoch:
        return self

    def __next__(self) -> list[Any]:
        batches = next(self._batches)
        while self._changes and self._changes[0][0] <= self.drawn:
            self._sizes = self._changes.popleft()[1]
        if (own := self._own_part(batches)) is None:
            raise StopIteration
        self.drawn += 1
        self.undelivered.append(Batch(self._source, len(own), len(batches[dist.get_rank()] or ()), self, batches))
        return own


class Deliveries:
    """The batches that loaders have given the script while gradients were on."""

    def __init__(self) -> None:
        self.recent: deque[Batch] = deque(maxlen=_RECENT)
        self.current: Batch | None = None  # a library that takes batches ahead corrects this
        self.is_current_the_last = False  # no loader has delivered since, with gradients off
        self.sources: dict[BatchSource, Batch] = {}  # since the last step, with the last batch of each
        self.sizes: dict[BatchSource, Sizes] = {}  # for the epochs that begin from now on
        self._by_size: dict[int, Batch] = {}
        self._rows_per_sample: set[float] = set()  # in a model's input, before any batch was cut
        self._last_used: Batch | None = None
        self._takes_ahead = self.has_cut = False

    def note(self, batch: Batch) -> None:
        if threading.current_thread() is not threading.main_thread():
            batch = replace(batch, source=replace(batch.source, obstacle=obstacles.OTHER_THREAD))
        self.recent.append(batch)
        self.current = self.sources[batch.source] = self._by_size[batch.size] = batch
        self.is_current_the_last = True

    def _of_size(self, size: float) -> Batch | None:
        """Find the batch for a script with a prefetcher of its own, which shows as a size that is not the current's."""
        recent = list(self.recent)
        if self._takes_ahead and self._last_used in recent[:-1]:
            following = recent[recent.index(self._last_used) + 1]
            if following.size == size:
                return following
        if self.current and self.current.size == size:
            return self.current
        unused = recent[recent.index(self._last_used) + 1 :] if self._last_used in recent else []
        earlier = next((batch for batch in reversed(unused) if batch.size == size), None)
        self._takes_ahead |= earlier is not None
        return earlier or self._by_size.get(round(size), self.current)

    def batch_of(self, rows: int) -> Batch | None:
        """Give the batch that a model's input is from. Its `rows` help if they have always gone with the samples."""
        if not self.has_cut and self.current and self.current.size == self.current.source.batch_size > 0:
            self._rows_per_sample.add(rows / self.current.size)
        [ratio] = self._rows_per_sample if len(self._rows_per_sample) == 1 else [0]
        self._last_used = self._of_size(rows / ratio) if ratio >= 1 and self.has_cut else self.current
        return self._last_used


DELIVERIES = Deliveries()


class _IndexSampler:
    """Takes the place of a loader's own sampler, towards its iterators only."""

    def __init__(self, own: Collection[Any], source: BatchSource) -> None:
        self._own, self._source = own, source

    def __len__(self) -> int:
        return len(self._own)

    def __iter__(self) -> Iterator[Any]:
        if not torch.is_grad_enabled():
            return iter(self._own)
        return Epoch(self._source, self._own, DELIVERIES.sizes.get(self._source, ()))


def watch_all_loaders() -> None:
    own_sampler_of = DataLoader._index_sampler.fget
    make_iterator, deliver = _BaseDataLoaderIter.__init__, _BaseDataLoaderIter.__next__

    def index_sampler(loader: Any) -> Any:
        own = own_sampler_of(loader)
        source = samplers.source_of(loader, own)
        return own if source.obstacle else _IndexSampler(own, source)

    @functools.wraps(make_iterator)
    def make_and_note(iterator: Any, loader: Any) -> None:
        iterator._wslddp_source = samplers.source_of(loader, own_sampler_of(loader))
        make_iterator(iterator, loader)

    @functools.wraps(deliver)
    def deliver_and_note(iterator: Any) -> Any:
        data, epoch = deliver(iterator), iterator._sampler_iter
        if isinstance(epoch, Epoch):
            epoch.delivered.append(epoch.undelivered.popleft())
            DELIVERIES.note(epoch.delivered[-1])
        elif torch.is_grad_enabled() and (source := iterator._wslddp_source).obstacle:
            DELIVERIES.note(Batch(source))
        else:
            DELIVERIES.is_current_the_last = False
        return data

    DataLoader._index_sampler = property(index_sampler)
    _BaseDataLoaderIter.__init__, _BaseDataLoaderIter.__next__ = make_and_note, deliver_and_note
