"""Whole jobs on PCs that do whatever a seeded chance decides, by a clock that only the test moves."""

import random
import signal
from unittest.mock import Mock

import pytest

from wslddp import events, interrupts
from wslddp.controller import observations as obs
from wslddp.controller.loop import JobLoop, note_the_end
from wslddp.controller.pcs import Pcs
from wslddp.controller.status import Rules, Status
from wslddp.findings import Problem, finding
from wslddp.jobs import folder, queue
from wslddp.jobs.reporter import Reporter
from wslddp.jobs.result import AttemptResult
from wslddp.jobs.spec import Retry

MOST_TASKS = 5000
OBSTACLES = [
    *[finding("remote-off", "B", host="B", address="b")] * 6,
    finding("folder-missing", "B", folder="~/ft"),
    finding("winrm-wrong-password", "B", host="B", user="u"),
]


class Clock:
    now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


class Signals(interrupts.Deferred):
    """Signals that come before any task, by chance."""

    def __init__(self, chance):
        super().__init__()
        self.chance, self.likelihood, self.sent = chance, chance.choice([0, 0, 0.02, 0.2]), []

    def raise_the_next(self):
        if len(self.sent) < 3 and self.chance.random() < self.likelihood:
            self.sent.append(self.chance.choice([interrupts.STOP, signal.SIGINT, signal.SIGTERM, signal.SIGHUP]))
            raise interrupts.Interrupted(self.sent[-1])


class UnreliablePcs(Pcs):
    """PCs that are busy, off, silent for good, or deaf to signals. They check the order of what they are told."""

    def __init__(self, chance, clock, signals):
        self.chance, self.clock, self.signals = chance, clock, signals
        self.names = ("A", "B", "C")[: chance.randint(1, 3)]
        self.trouble = chance.choice([0, 0.2, 0.6, 1])
        self.is_reserved = self.is_in_an_attempt = False
        self.tasks = 0

    def _has_trouble(self):
        self.tasks += 1
        assert self.tasks < MOST_TASKS, "the job does not end"
        self.clock.sleep(self.chance.uniform(0, 10))
        return self.chance.random() < self.trouble

    def gather(self, *, only_if_free):
        assert not self.is_in_an_attempt and not (only_if_free and self.is_reserved)
        if self._has_trouble():
            return obs.Obstructed([self.chance.choice(OBSTACLES)])
        if only_if_free and self.chance.random() < 0.5:
            return obs.Busy("a free PC")
        self.is_reserved = True
        return obs.Gathered()

    def prepare(self):
        if self._has_trouble():
            raise Problem("remote-lost", host="B", reason="it has ended")
        return obs.Prepared(self.names, self.names)

    def start_parts(self, attempt):
        assert self.is_reserved and not self.is_in_an_attempt and not self.signals.sent
        self.is_in_an_attempt, self.has_failed, self.is_deaf = True, False, False
        self.running, self.started, self.silent_since = list(self.names), set(), {}

    def listen(self, meanwhile):
        has_trouble, pc = self._has_trouble(), self.chance.choice(self.running)
        if pc in self.silent_since:
            return obs.PartSilent(pc, self.clock.now - self.silent_since[pc])
        if self.is_deaf:
            return obs.Tick()
        if self.chance.random() < 0.05:
            return obs.TimeToGrow(("D",))
        if has_trouble and self.chance.random() < 0.3:
            self.silent_since[pc], self.has_failed = self.clock.now, True
            return obs.PartSilent(pc, 0)
        if not has_trouble and pc not in self.started:
            self.started.add(pc)
            return obs.PartStarted(pc, self.names)
        self.running.remove(pc)
        self.has_failed |= has_trouble
        return obs.PartEnded(pc, has_failed=has_trouble, is_lost=has_trouble and self.chance.random() < 0.3)

    def signal_parts(self, number):
        assert self.is_in_an_attempt
        self.has_failed, self.is_deaf = True, self.chance.random() < 0.3

    def give_up_on(self, pc):
        self.running.remove(pc)

    def conclude(self, *, may_try_again):
        self.is_in_an_attempt = False
        if not self.has_failed:
            return AttemptResult(0, [], reason="succeeded")
        if not self.started:
            return AttemptResult(1, [OBSTACLES[0]])
        reason = self.chance.choice(["pc-lost", "pc-lost", "script-failed", "resize"])
        return AttemptResult(1, [], reason=reason, would_repeat=self.chance.random() < 0.1)

    def collect(self, *, has_succeeded, is_again):
        return obs.NotCollected(OBSTACLES[:1], OBSTACLES[0]) if self._has_trouble() else obs.Collected()

    def release(self):
        assert not self.is_in_an_attempt
        self.is_reserved = False

    def close(self):
        """Do nothing, so that only the state machine's own releases count."""


def run_a_job(seed):
    chance, clock, told = random.Random(seed), Clock(), []
    signals, reporter = Signals(chance), Reporter("A", told.append)
    pcs = UnreliablePcs(chance, clock, signals)
    retry = Retry(chance.choice([0, 1, 5]), wait=300)
    rules = Rules("A", retry, **{name: chance.random() < 0.5 for name in ("queues", "collects", "resizes")})
    job, _ = folder.create(folder.JobRecord(), spec={})
    place = queue.Place(job.id, pcs.names)
    loop = JobLoop(Status(rules), pcs, reporter, signals, clock, job=job, place=place, awake=Mock())
    note_the_end(job, reporter, loop.run())
    record = job.read()
    job.remove()

    assert (record.phase, record.is_active) == ("ended", False)
    assert (type(told[-1]), told[-1].status) == (events.Conclusion, record.status)
    assert not (pcs.is_reserved or pcs.is_in_an_attempt or queue.Place("9", pcs.names).job_ahead())
    starts = [event for event in told if isinstance(event, events.Started)]
    assert len(starts) == record.attempt * record.has_started
    assert sum(isinstance(event, events.AttemptOver) and bool(event.most) for event in told) <= retry.times
    assert (record.state == "stopped") == any(map(interrupts.is_on_purpose, signals.sent))
    assert (record.state == "finished") == (record.status == 0)
    return record.state, record.attempt > 1


@pytest.mark.usefixtures("no_flushing")
@pytest.mark.parametrize("first_seed", range(0, 600, 150))
def test_every_job_ends_a_stop_always_wins_and_no_pc_stays_reserved(first_seed):
    ends = {run_a_job(seed) for seed in range(first_seed, first_seed + 150)}
    assert {state for state, _ in ends} == {"finished", "failed", "stopped"}
    assert any(was_retried for _, was_retried in ends)
