"""The process that runs a job, from its stored spec. It has no terminal: all that it says goes to the job's log.

So nothing that happens to a terminal can hold the job up.
"""

import logging
import os
import signal
import socket
import traceback
from collections.abc import Callable
from typing import NoReturn

from wslddp import interrupts
from wslddp.controller import loop, project
from wslddp.controller.on_this_pc import OnThisPc, TypedHere
from wslddp.controller.pcs import Pcs
from wslddp.controller.status import Rules, Status
from wslddp.findings import Problem, finding
from wslddp.jobs import plan as plans
from wslddp.jobs import signals as requests
from wslddp.jobs import spec as specs
from wslddp.jobs.folder import Job
from wslddp.jobs.log import LogWriter
from wslddp.jobs.queue import Place
from wslddp.jobs.reporter import Reporter
from wslddp.jobs.reservation import Occupant
from wslddp.jobs.result import AttemptResult
from wslddp.jobs.spec import JobSpec
from wslddp.names import short_name
from wslddp.transport.pc import this_pc
from wslddp.windows.awake import KeepAwake


class _ToTheLog(logging.Handler):
    """Takes the lines of --verbose."""

    def __init__(self, reporter: Reporter) -> None:
        super().__init__()
        self._reporter = reporter

    def emit(self, record: logging.LogRecord) -> None:
        self._reporter.job_output(f"{self.format(record)}\n".encode(errors="replace"), is_error=True)


class _Awake:
    """Keeps this PC running for a job. A controller's own part leaves that to the whole job."""

    def __init__(self, job: Job, reporter: Reporter, *, has_terminal: bool) -> None:
        self._is_needed, self._reporter, self._has_terminal = job.whole is None, reporter, has_terminal
        self._hold: KeepAwake | None = None

    def begin(self) -> None:
        if self._is_needed and self._hold is None:
            self._hold = KeepAwake(this_pc())

    def warn_of_risks(self) -> None:
        found = self._hold.warnings(self._reporter.pc, has_terminal=self._has_terminal) if self._hold else []
        self._reporter.findings(found)
        self._reporter.warnings += found


def has_a_controller(spec: JobSpec) -> bool:
    """Say whether a job starts its parts through agents. --share needs them even on one PC."""
    return bool(spec.remotes or (spec.share and spec.choice.local))


def _pcs_it_may_use(spec: JobSpec, this_pc_: str) -> set[str]:
    """Name a job's PCs as they were typed, which is enough to tell which jobs in the queue are rivals."""
    left_out = {short_name(pc.name) or pc.address for pc in spec.choice.without}
    return {short_name(this_pc_), *(remote.host.lower() for remote in spec.remotes)} - left_out


def _pcs_of(
    job: Job, spec: JobSpec, variables: dict[str, str], reporter: Reporter, signals: interrupts.Deferred
) -> Pcs:
    record = job.record
    if record.controller:
        plan = plans.checked(job.load("plan", plans.AttemptPlan, plans.FORMAT))
        return OnThisPc(job, spec, plan, variables, reporter, signals)
    occupant = Occupant(token=record.token, controller=reporter.pc, job=job.id, command=record.command)
    if not has_a_controller(spec):
        return TypedHere(job, spec, occupant, variables, reporter, signals)
    from wslddp.controller.reach import Connections
    from wslddp.controller.with_remotes import WithRemotes

    return WithRemotes(job, spec, occupant, variables, reporter, Connections())


def _run(job: Job, variables: dict[str, str], reporter: Reporter, signals: interrupts.Deferred) -> AttemptResult:
    spec = job.load("spec", JobSpec, specs.FORMAT)
    logging.getLogger("wslddp").setLevel(logging.INFO if spec.verbose else logging.WARNING)
    if spec.queue:
        project.remember(job, spec)
    is_a_part = bool(job.record.controller)
    collects = bool(spec.share) and not is_a_part
    rules = Rules(reporter.pc, spec.retry, spec.queue, collects, resizes=bool(spec.min_pcs), is_a_part=is_a_part)
    if rules.starts_again:
        reporter.warn([finding("script-must-resume", reporter.pc, variant="" if spec.retry.times else "resizes")])
    return loop.JobLoop(
        Status(rules, attempts=job.record.attempt - 1),
        _pcs_of(job, spec, variables, reporter, signals),
        reporter,
        signals,
        job=job,
        place=Place(job.id, _pcs_it_may_use(spec, reporter.pc)),
        awake=_Awake(job, reporter, has_terminal=not spec.detach),
    ).run()


def _result_of(work: Callable[[], AttemptResult], reporter: Reporter) -> AttemptResult:
    """Do the work, and make a result of whatever ends it."""
    try:
        return work()
    except Problem as problem:
        return AttemptResult(2 if problem.finding.code == "bad-usage" else 1, [problem.on(reporter.pc)])
    except OSError as error:
        program, reason = error.filename or "The system", error.strerror or error
        return AttemptResult(1, [finding("no-answer", reporter.pc, program=program, reason=reason)])
    except Exception:  # a fault of ours, which no one would hear of otherwise
        reporter.job_output(traceback.format_exc().encode(errors="replace"), is_error=True)
        return AttemptResult(1, [finding("no-answer", reporter.pc, program="wslddp", reason="it has crashed")])


def become(job: Job, variables: dict[str, str], is_abandoned: Callable[[], bool]) -> NoReturn:
    """Run a job in this process, and end with it. `variables` are those of --env."""
    reporter, signals = Reporter(socket.gethostname(), LogWriter(job).write), interrupts.Deferred()
    reporter.attempt = job.record.attempt
    logging.getLogger("wslddp").handlers = logging.getLogger().handlers = [_ToTheLog(reporter)]
    logging.getLogger("wslddp").propagate = False
    signals.take_over()
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    requests.watch_for_requests(job, is_abandoned)
    result = _result_of(lambda: _run(job, variables, reporter, signals), reporter)
    loop.note_the_end(job, reporter, result)
    os._exit(result.status)
