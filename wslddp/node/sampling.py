"""Note once a second what this PC's workers and its hardware do, for `wslddp top`."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from wslddp.files.saves.clock import Clock
from wslddp.inside import slots
from wslddp.jobs import live
from wslddp.jobs.folder import Job
from wslddp.jobs.live import PcNow, Sample
from wslddp.tasks import are_done, unattended

_WINDOW_NS = 10 * 10**9  # over which a step's time is averaged
_Workers = Sequence[Sequence[int]]  # as Clock.workers gives them


class StepTimes:
    """Works out the time of a step from successive counts."""

    def __init__(self) -> None:
        self._counts: deque[_Workers] = deque()  # each with more steps than the one before

    def _note(self, workers: _Workers) -> None:
        counts = self._counts
        if counts and [each[slots.PID] for each in counts[-1]] != [each[slots.PID] for each in workers]:
            counts.clear()  # torchrun has restarted them
        before = [each[slots.ROUNDS] for each in counts[-1]] if counts else [0] * len(workers)
        if all(each[slots.ROUNDS] > rounds for each, rounds in zip(workers, before, strict=True)):
            counts.append(workers)
        while len(counts) > 2 and workers[0][slots.LAST_ROUND_NS] - counts[1][0][slots.LAST_ROUND_NS] > _WINDOW_NS:
            counts.popleft()

    def _seconds_a_step(self, field: int) -> list[float]:
        pairs = zip(self._counts[0], self._counts[-1], strict=False)
        return [(now[field] - then[field]) / (now[slots.ROUNDS] - then[slots.ROUNDS]) / 10**9 for then, now in pairs]

    def sample(self, workers: _Workers, now_ns: int) -> Sample:
        """Of several workers, give the wait of the one that waits least. That is how long the PC waits for others."""
        self._note(workers)
        first = workers[0]
        if not (step := min(numbers[slots.ROUNDS] for numbers in workers)):
            return Sample(step=0 if first[slots.PID] else None, workers=first[slots.WORKERS])
        whole = first[slots.GLOBAL_BATCH_SIZE]
        sample = Sample(
            step=step,
            idle_seconds=max(now_ns - max(numbers[slots.LAST_ROUND_NS] for numbers in workers), 0) / 10**9,
            optimisers=max(round(first[slots.STEPS] % slots.RESTART / first[slots.ROUNDS]), 1),
            workers=len(workers),
            share=sum(numbers[slots.BATCH_SIZE] for numbers in workers) / whole if whole else None,
        )
        if len(self._counts) < 2:
            return sample
        seconds = max(self._seconds_a_step(slots.LAST_ROUND_NS))
        is_wait_known = first[slots.PASSES] or first[slots.RANKS] == 1
        waiting = min(*self._seconds_a_step(slots.WAITED_NS), seconds) if is_wait_known else None
        return replace(sample, step_seconds=seconds, waiting_seconds=waiting)


class Sampler:
    """Writes a job's file `live` until it is closed. That has a thread, since a GPU that hangs holds NVML up."""

    def __init__(
        self, job: Job, pcs: Sequence[str], this_pc: str, clock: Clock, interface: str, stall: Callable[[], str]
    ) -> None:
        """`stall` gives what has been reported of a stall that still lasts."""
        from wslddp.host.gauge_reader import GaugeReader  # NVML's bindings take 2 MB, which a queued job can spare

        self._job, self._pcs, self._this_pc, self._clock, self._stall = job, pcs, this_pc, clock, stall
        self._gauges, self._times, self._is_closed = GaugeReader(interface), StepTimes(), threading.Event()
        self._sampling = unattended(self._keep_sampling)

    def _keep_sampling(self) -> None:
        now = live.so_far(self._job)
        now.timeline.attempts.add(now.timeline.bin_at(time.time()))
        while True:
            gauges = self._gauges.read()
            if self._is_closed.is_set():
                return
            sample = self._times.sample(self._clock.workers(), time.monotonic_ns())
            sample = replace(sample, gauges=gauges, layout=self._clock.read().layout, stall=self._stall())
            now.pcs = [PcNow(name, sample if name == self._this_pc else None) for name in self._pcs]
            live.write(self._job, now)
            if self._is_closed.wait(live.EVERY):
                return

    def close(self) -> None:
        self._is_closed.set()
        are_done([self._sampling], live.EVERY)
