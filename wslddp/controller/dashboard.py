"""Gather what all PCs of a job report into its file `live`, for `wslddp top`."""

import time
from collections.abc import Mapping, Sequence

from wslddp.controller.parts import Part
from wslddp.files.saves.agreed import Ranges
from wslddp.inside import slots
from wslddp.jobs import live
from wslddp.jobs.folder import Job
from wslddp.jobs.live import LastSave, PcNow


class Dashboard:
    """One attempt's. It goes on from what the earlier ones have left."""

    def __init__(self, job: Job, attempt: int, parts: Sequence[Part], ranked: Sequence[str]) -> None:
        self._job, self._attempt, self._parts, self._ranked = job, attempt, parts, ranked
        self._live, self._next_write = live.so_far(job), 0.0
        self._noted: tuple[int, tuple[int, ...]] | None = None
        self._live.timeline.attempts.add(self._live.timeline.bin_at(time.time()))
        self.last_save: LastSave | None = None  # of this attempt

    def note_the_saves(self, ranges: Ranges) -> None:
        if not ranges.agreed.step or (ranges.saved_at, ranges.agreed.ranks) == self._noted:
            return
        self._noted, now, timeline = (ranges.saved_at, ranges.agreed.ranks), time.time(), self._live.timeline
        optimisers = max((part.sample.optimisers for part in self._parts if part.sample), default=1)
        pcs = tuple(self._ranked[rank] for rank in ranges.agreed.ranks)
        self.last_save = LastSave(self._attempt, ranges.saved_at % slots.RESTART // max(optimisers, 1), now, pcs)
        self._live.last_save = self.last_save
        timeline.saves.add(timeline.bin_at(now))

    def write_if_due(self, remarks: Mapping[str, str], copied_save: LastSave | None) -> None:
        """`remarks` say why the other PCs take no part."""
        if time.monotonic() < self._next_write:
            return
        self._next_write = time.monotonic() + live.EVERY
        samples = {part.member.label: None if part.is_silent else part.sample for part in self._parts}
        silent = {part.member.label for part in self._parts if part.is_silent}
        self._live.pcs = [
            *(PcNow(name, samples.get(name), "does not answer" * (name in silent)) for name in self._ranked),
            *(PcNow(name, remark=remark) for name, remark in remarks.items()),
        ]
        self._live.copied_save = copied_save or self._live.copied_save
        live.write(self._job, self._live)
