"""A job whose attempts run in this process: one that is typed on each PC, or one PC's part in a seat's job."""

import os
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import msgspec

from wslddp import interrupts
from wslddp.bench import series
from wslddp.controller import members, project
from wslddp.controller import observations as obs
from wslddp.controller.members import Candidate
from wslddp.controller.pcs import Observe, Pcs
from wslddp.files.project.in_use import used_by_a_job
from wslddp.findings import Problem, finding
from wslddp.jobs import resuming
from wslddp.jobs.folder import Job, JobRecord
from wslddp.jobs.plan import MEETING_AGAIN_WITHIN, AttemptPlan
from wslddp.jobs.reporter import Reporter
from wslddp.jobs.reservation import Occupant, Reservation
from wslddp.jobs.result import AttemptResult
from wslddp.jobs.spec import JobSpec
from wslddp.node.activity import Surroundings
from wslddp.node.attempt import run_attempt
from wslddp.node.training import TRAINING
from wslddp.settings import Peer


class OnThisPc(Pcs):
    """This PC, with a plan that a seat has made. The seat has reserved it, too."""

    def __init__(
        self,
        job: Job,
        spec: JobSpec,
        plan: AttemptPlan,
        variables: dict[str, str],
        reporter: Reporter,
        signals: interrupts.Deferred,
    ) -> None:
        self._job, self._spec, self._plan, self._reporter, self._signals = job, spec, plan, reporter, signals
        self._surroundings = partial(Surroundings, job=job, variables=variables, display=reporter)
        self._in_use = ExitStack()
        self._is_due = False  # an attempt is to run
        self._left_out: list[Peer] = []
        self._result = AttemptResult(1, [])

    def gather(self, *, only_if_free: bool) -> obs.Gathered | obs.Busy | obs.Obstructed:
        return obs.Gathered()

    def prepare(self) -> obs.Prepared | obs.Obstructed:
        os.chdir(self._plan.folder)
        if self._plan.started_for_us:
            os.environ["PWD"] = self._plan.folder
        self._spec.command.digest()
        earlier, self._in_use = self._in_use, used_by_a_job(self._plan.folder)
        earlier.close()
        return obs.Prepared((self._reporter.pc,), self._job.record.pcs)

    def start_parts(self, attempt: int) -> None:
        self._plan, self._is_due, self._result = replace(self._plan, attempt=attempt), True, AttemptResult(1, [])

    def _attempt(self, meanwhile: Observe) -> AttemptResult:
        spec, pc = self._spec, self._reporter.pc
        activity = TRAINING if spec.timed_steps is None else series.activity(spec.timed_steps)
        around = self._surroundings(on_start=lambda ranked: meanwhile(obs.PartStarted(pc, tuple(ranked))))
        try:
            with self._signals.raising():
                return run_attempt(spec, self._plan, activity, around, self._left_out)
        except Problem as problem:
            return AttemptResult(2 if problem.finding.code == "bad-usage" else 1, problem.all_on(pc))

    def listen(self, meanwhile: Observe) -> obs.OfTheParts:
        """Run the attempt to its end. It takes the signals itself while torchrun runs."""
        if self._is_due:
            self._is_due = False
            self._result = self._attempt(meanwhile)
        return obs.PartEnded(self._reporter.pc, has_failed=bool(self._result.status))

    def signal_parts(self, number: int) -> None:
        self._is_due = False

    def conclude(self, *, may_try_again: bool) -> AttemptResult:
        """Give the result. Later attempts keep to the PCs of this one."""
        plan = self._plan
        same_pcs = replace(plan.choice, available=False, without=tuple({*plan.choice.without, *self._left_out}))
        self._plan = replace(
            plan,
            choice=same_pcs,
            timeout=min(plan.timeout, MEETING_AGAIN_WITHIN),
            longest_pause=max(plan.longest_pause, self._result.longest_pause),
        )
        return self._result

    def release(self) -> None:
        self._in_use.close()


class TypedHere(OnThisPc):
    """This PC, for a job without remotes. It makes its own plan, and its own reservation."""

    def __init__(
        self,
        job: Job,
        spec: JobSpec,
        occupant: Occupant,
        variables: dict[str, str],
        reporter: Reporter,
        signals: interrupts.Deferred,
    ) -> None:
        plan = AttemptPlan(
            folder=spec.folder,
            timeout=spec.timeout,
            peers=spec.peers,
            choice=spec.choice,
            pythons=spec.pythons,
            streams=spec.streams,
        )
        super().__init__(job, spec, plan, variables, reporter, signals)
        self._occupant, self._reservation = occupant, Reservation()
        self._once_started = resuming.for_job(spec, has_started=True)

    def gather(self, *, only_if_free: bool) -> obs.Gathered | obs.Busy | obs.Obstructed:
        pc, others = self._reporter.pc, self._reservation.take(self._occupant, only_if_free=only_if_free)
        if others and only_if_free:
            return obs.Busy(members.what_is_awaited([Candidate(pc, occupants=others)], 1, pc))
        if others:
            self._reporter.warn([finding("pc-busy", pc, jobs=members.with_their_commands(others, pc))])
        return obs.Gathered()

    def prepare(self) -> obs.Prepared | obs.Obstructed:
        if not self._job.record.has_started:
            self._reporter.warn(project.changes(self._job, self._spec, self._reporter.pc))
        return super().prepare()

    def release(self) -> None:
        super().release()
        self._reservation.give_up(self._occupant.token)

    def noted_in(self, record: JobRecord) -> JobRecord:
        return msgspec.structs.replace(record, resume=self._once_started) if record.has_started else record
