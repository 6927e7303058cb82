"""Store a job, and start its process."""

import os
import secrets
import shlex
import signal
import socket
from contextlib import suppress
from dataclasses import replace

from wslddp import interrupts
from wslddp.controller import process, project
from wslddp.findings import Problem
from wslddp.jobs import folder, queue, resuming, signals
from wslddp.jobs.folder import Job, JobRecord
from wslddp.jobs.spec import Choice, JobSpec
from wslddp.text import one_line


def _checked(spec: JobSpec) -> JobSpec:
    """Raise Problem for a job that cannot run, as far as that is known without asking another PC."""
    count, most = spec.choice.count, 1 + len(spec.remotes)
    for option, wanted in (("--pcs", count), ("--min-pcs", spec.min_pcs)):
        if wanted > most:
            have = f"this PC and its remotes are only {most}" if spec.remotes else "this PC has no remotes"
            raise Problem("bad-usage", reason=f"{option} {wanted} asks for too many PCs: {have}.")
    if count and not spec.remotes:
        spec = replace(spec, choice=Choice(local=True), min_pcs=0)
    if process.has_a_controller(spec):
        project.require_syncable(spec)
    elif spec.sync and not spec.choice.local:
        raise Problem("sync-needs-remotes")
    elif (spec.install or spec.data) and not spec.choice.local:
        raise Problem("sync-needs-remotes", variant="other-option", option="--install" if spec.install else "--data")
    elif spec.share:
        raise Problem("share-needs-remotes", reason="there is none")
    else:
        spec = replace(spec, sync=False, set_aside=False, install=False, data=())
    if spec.queue:
        queue.require_room()
    return spec


def _ask_for_passwords(spec: JobSpec) -> None:
    """Ask now, since the job will have no terminal. They stay in this process's memory, which the job's inherits."""
    if any(remote.scheme.startswith("winrm") for remote in spec.remotes):
        from wslddp.controller.roster import Invited
        from wslddp.group.connect import ask_for_passwords
        from wslddp.survey.this_pc import ThisPc

        ask_for_passwords(Invited(spec.remotes, spec.choice).remotes_to_reach(ThisPc.read((), allow_none=True)))


def _first_record(spec: JobSpec) -> JobRecord:
    return JobRecord(
        pcs=() if spec.queue and spec.remotes else (socket.gethostname(),),
        command=one_line(shlex.join([*["bench"] * spec.is_bench, *spec.command.words])),
        resume=resuming.for_job(spec, has_started=False),
        variables=spec.variables,
        token=secrets.token_hex(8),
        phase="queued" if spec.queue else "gathering",
        is_from_the_queue=spec.queue,
    )


def _leave_the_terminal(*, keep_input: bool) -> None:
    os.setsid()
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (1, 2) if keep_input else (0, 1, 2):
        os.dup2(nowhere, descriptor)


class Submission:
    """A job's process, as the command that has started it holds it. It gets our signals, and ends when we do."""

    def __init__(self, job: Job, child: int, lifeline: int) -> None:
        self.job, self._child, self._lifeline = job, child, lifeline
        self._is_detached = False

    def pass_on(self, number: int, _: object) -> None:
        with suppress(ProcessLookupError):
            os.kill(self._child, number)

    def detach(self) -> None:
        """Let the job go on without us."""
        self._is_detached = True
        with suppress(BrokenPipeError):
            os.write(self._lifeline, signals.RELEASE)

    def close(self) -> None:
        os.close(self._lifeline)
        if not self._is_detached:
            os.waitpid(self._child, 0)
            self.job.remove_if_temporary()


def submit(spec: JobSpec, variables: dict[str, str]) -> Submission:
    """Start a job. Raises Problem. `variables` are those of --env, which are never stored."""
    spec = _checked(spec)
    _ask_for_passwords(spec)
    record = _first_record(spec)
    if spec.queue:
        queue.note_as_queued_again(record.resume)
    job, lock = folder.create(record, spec, must_be_found=spec.detach or spec.queue)
    lifeline, our_end = os.pipe()
    passed_on = interrupts.ending_signals()
    signal.pthread_sigmask(signal.SIG_BLOCK, passed_on)  # until both processes are ready for them
    if (child := os.fork()) == 0:
        try:
            os.close(our_end)
            _leave_the_terminal(keep_input=not spec.detach)
            process.become(job, variables, signals.lifeline_is_cut(lifeline))
        finally:
            os._exit(1)
    os.close(lock)
    os.close(lifeline)
    submission = Submission(job, child, our_end)
    for number in passed_on:
        signal.signal(number, submission.pass_on)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, passed_on)
    return submission
