"""What a job does at the moment, and how fast it has run so far. Its process rewrites this file, and `top` shows it."""

import time
from contextlib import suppress
from typing import Annotated

import msgspec

from wslddp import stored
from wslddp.files.saves.layout import Layout
from wslddp.findings import Problem
from wslddp.host.gauges import Gauges, Measure
from wslddp.jobs.folder import Job

FORMAT = 1
EVERY = 1.0  # seconds from one sample to the next
STALE_AFTER = 10  # seconds
MOST_BINS = 256
_Count = Annotated[int, msgspec.Meta(ge=0, le=1 << 60)]


class Sample(msgspec.Struct, frozen=True, omit_defaults=True):
    """One PC at one moment. What is not known is None."""

    step: _Count | None = None  # of this attempt
    step_seconds: Measure = None
    waiting_seconds: Measure = None  # of those, for other ranks
    idle_seconds: Measure = None  # since the last step
    stall: Annotated[str, msgspec.Meta(max_length=600)] = ""  # whom the ranks wait for, once that has been reported
    share: Measure = None  # of a step's samples, with --balance
    optimisers: _Count = 1  # that have their turn in a step
    workers: _Count = 0
    layout: Layout = Layout()
    gauges: Gauges = Gauges()

    @property
    def steps_per_second(self) -> float:
        if not self.step_seconds or (self.idle_seconds or 0) > 2 * self.step_seconds + EVERY:
            return 0
        return 1 / self.step_seconds


class Timeline(msgspec.Struct):
    """A job's life in bins of equal width, which doubles whenever they become too many."""

    began: float
    width: float = 2 * EVERY  # seconds
    steps: list[float] = []  # in each bin
    until: float = 0  # seconds from the beginning that those cover
    saves: set[int] = set()  # the bins in which there was one
    attempts: set[int] = set()  # and in which one began

    def bin_at(self, now: float) -> int:
        elapsed = max(now - self.began, 0)
        while elapsed >= MOST_BINS * self.width:
            self.width *= 2
            self.steps = [sum(self.steps[index : index + 2]) for index in range(0, len(self.steps), 2)]
            self.saves, self.attempts = {each // 2 for each in self.saves}, {each // 2 for each in self.attempts}
        index = int(elapsed // self.width)
        self.steps += [0] * (index + 1 - len(self.steps))
        return index

    def add(self, now: float, steps_per_second: float) -> None:
        """Take a rate for the time since the last call, unless that is too long ago to tell."""
        last, elapsed = self.bin_at(now), now - self.began
        since = self.until if elapsed - self.until < STALE_AFTER else elapsed
        for index in range(int(since // self.width), last + 1):
            overlap = min(elapsed, (index + 1) * self.width) - max(since, index * self.width)
            self.steps[index] += steps_per_second * max(overlap, 0)
        self.until = max(elapsed, self.until)


class LastSave(msgspec.Struct, frozen=True):
    """The newest save that is whole on all PCs."""

    attempt: int
    step: int
    time: float
    pcs: tuple[str, ...]  # that have written it


class PcNow(msgspec.Struct, frozen=True):
    name: str
    sample: Sample | None = None  # None unless it takes part, and is heard
    remark: str = ""  # why it takes no part


class Live(stored.Versioned, kw_only=True):
    """The content of a job's file `live`."""

    format: int = FORMAT
    written: float = 0
    pcs: list[PcNow] = msgspec.field(default_factory=list)
    timeline: Timeline
    last_save: LastSave | None = None
    copied_save: LastSave | None = None  # the newest of which the controller has a copy, with --min-pcs


def read(job: Job) -> Live | None:
    """None if the job has not counted yet, or if a loss of power has left nothing of that."""
    with suppress(OSError, ValueError, Problem):
        return stored.decode((path := job.path / "live").read_bytes(), Live, FORMAT, path)
    return None


def so_far(job: Job) -> Live:
    """Give what earlier attempts have left to go on from."""
    return read(job) or Live(timeline=Timeline(time.time()))


def write(job: Job, live: Live) -> None:
    """Add the present rate to the timeline, and replace the file."""
    live.written = time.time()
    rates = [pc.sample.steps_per_second for pc in live.pcs if pc.sample]
    live.timeline.add(live.written, min(rates, default=0))
    with suppress(OSError):
        stored.write(job.path / "live", msgspec.json.encode(live), flushed=False)


def forget_the_samples(part: Job) -> None:
    """Keep the last attempt's from passing for the next one's."""
    if live := read(part):
        live.pcs = []
        write(part, live)


def own_sample(part: Job) -> Sample | None:
    """Give the sample of the PC that a part runs on, unless it is old."""
    live = read(part)
    is_fresh = live is not None and abs(time.time() - live.written) < STALE_AFTER
    return next((pc.sample for pc in live.pcs if pc.sample), None) if live and is_fresh else None
