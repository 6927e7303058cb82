"""Carry out what the state machine decides, and tell it what has come of that. Only this writes a job's status."""

import time
from concurrent.futures import Future
from contextlib import suppress
from typing import Protocol

from msgspec.structs import replace

from wslddp import events, interrupts
from wslddp.controller import actions as act
from wslddp.controller import machine
from wslddp.controller import observations as obs
from wslddp.controller.pcs import Pcs
from wslddp.controller.status import Status, state_after
from wslddp.findings import Problem
from wslddp.jobs.folder import Job
from wslddp.jobs.queue import Place
from wslddp.jobs.reporter import Reporter
from wslddp.jobs.result import AttemptResult
from wslddp.tasks import in_background
from wslddp.text import one_line


class Timekeeper(Protocol):
    def monotonic(self) -> float: ...
    def sleep(self, seconds: float, /) -> None: ...


class Loop:
    """Runs a command that keeps no record, such as verify."""

    def __init__(
        self, status: Status, pcs: Pcs, reporter: Reporter, signals: interrupts.Deferred, clock: Timekeeper = time
    ) -> None:
        self.status = status
        self._pcs, self._reporter, self._signals, self._clock = pcs, reporter, signals, clock

    def _act(self, action: act.Action) -> None:
        match action:
            case act.Tell(events.Findings(items)):
                self._reporter.findings(items)
            case act.Tell(event):
                self._reporter.tell(event)
            case act.ReleasePcs():
                self._pcs.release()
            case act.StartParts(attempt):
                self._reporter.attempt = attempt
                self._pcs.start_parts(attempt)
            case act.SignalParts(number):
                self._pcs.signal_parts(number)
            case act.GiveUpOn(pc):
                self._pcs.give_up_on(pc)
            case act.SayHowToFetch():
                self._pcs.say_how_to_fetch()

    def _note_the_status(self) -> None:
        return

    def _observe(self, seen: obs.Observation) -> act.Step:
        step = machine.next_step(self.status, seen, self._clock.monotonic())
        self.status = step.status
        self._note_the_status()
        for action in step.actions:
            self._act(action)
        return step

    def _do(self, task: act.Task) -> obs.Observation:
        """Do a task that a signal may cut short."""
        if isinstance(task, act.Collect):
            return self._pcs.collect(has_succeeded=task.has_succeeded, is_again=task.is_again)
        try:
            if isinstance(task, act.Gather):
                return self._pcs.gather(only_if_free=task.only_if_free)
            return self._pcs.prepare()
        except Problem as problem:
            return obs.Obstructed(problem.all_on(self._reporter.pc))

    def _wait_for(self, task: act.Task, pause: float) -> obs.Observation:
        try:
            self._signals.raise_the_next()
            if isinstance(task, act.Listen):
                return self._pcs.listen(self._observe)
            if isinstance(task, act.Conclude):
                return obs.Concluded(self._pcs.conclude(may_try_again=task.may_try_again))
            with self._signals.raising():
                self._clock.sleep(pause)
                return self._do(task)
        except KeyboardInterrupt as interrupt:
            return obs.Signalled(interrupts.number_of(interrupt))

    def run(self) -> AttemptResult:
        try:
            step = self._observe(obs.Submitted())
            while step.task:
                step = self._observe(self._wait_for(step.task, step.pause))
        finally:
            self._pcs.close()
        assert self.status.result
        return self.status.result


class Wakefulness(Protocol):
    """Keeps this PC running for a job."""

    def begin(self) -> None: ...
    def warn_of_risks(self) -> None: ...


class JobLoop(Loop):
    """Runs a job, which has a record, a place in the queue, and a PC to keep awake."""

    def __init__(
        self,
        status: Status,
        pcs: Pcs,
        reporter: Reporter,
        signals: interrupts.Deferred,
        clock: Timekeeper = time,
        *,
        job: Job,
        place: Place,
        awake: Wakefulness,
    ) -> None:
        super().__init__(status, pcs, reporter, signals, clock)
        self._job, self._place, self._awake = job, place, awake
        self._announcing: Future[None] | None = None

    def _note_the_status(self) -> None:
        """Write the record, if it has changed. The job's end is written once its findings are in the log."""
        status, before = self.status, self._job.record
        if status.phase == "ended":
            return
        record = replace(
            before,
            state=status.public_state,
            phase=status.phase,
            attempt=max(status.attempts, before.attempt),
            has_started=before.has_started or status.is_training,
            waits_for=one_line(status.waits_for),
            pcs=status.ranked or before.pcs,
        )
        if (record := self._pcs.noted_in(record)) != before:
            with suppress(OSError):  # a full disk does not end the job
                self._job.write(record)

    def _announce(self, started: events.Started) -> None:
        """Say that torchrun runs. The first time, that waits for what Windows has to warn of, and the job does not."""

        def after_the_warnings() -> None:
            self._awake.warn_of_risks()
            self._reporter.tell(started)

        self._reporter.progress("")
        if self._announcing:
            self._reporter.tell(started)
        else:
            self._announcing = in_background(after_the_warnings)

    def _act(self, action: act.Action) -> None:
        match action:
            case act.Tell(events.Started() as started):
                self._announce(started)
            case act.JoinQueue():
                self._place.join()
            case act.LeaveQueue():
                self._place.leave()
            case _:
                super()._act(action)

    def _do(self, task: act.Task) -> obs.Observation:
        if isinstance(task, act.AskForTurn):
            if task.behind:
                self._place.wait_behind(task.behind)
            return obs.Behind(ahead) if (ahead := self._place.job_ahead()) else obs.OurTurn()
        self._awake.begin()  # in the queue, the job at the front keeps WSL running for all
        return super()._do(task)

    def run(self) -> AttemptResult:
        result = super().run()
        if self._announcing:
            self._announcing.result()
        with suppress(OSError):
            self._job.write(self._pcs.noted_in(self._job.record))
        return result


def note_the_end(job: Job, reporter: Reporter, result: AttemptResult) -> None:
    """Write how a job has ended, in its log and in its record."""
    reporter.progress("")
    reporter.findings(result.findings)
    state = state_after(result)
    with suppress(OSError):
        job.write(replace(job.record, state=state, phase="ended", waits_for="", status=result.status))
    reporter.tell(
        events.Conclusion(
            findings=list(dict.fromkeys([*result.all_findings, *reporter.warnings])),
            fields=dict(result.fields),
            status=result.status,
            reason=result.reason,
            would_repeat=result.would_repeat,
            is_scripts_error=result.is_scripts_error,
            has_trained=result.has_trained,
            longest_pause=result.longest_pause,
        )
    )
