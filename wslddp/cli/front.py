"""The `wslddp run` that a user has typed. It starts the job's own process, and shows that one's log."""

import os
import shutil
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn, TextIO

from wslddp import events, interrupts
from wslddp.cli import keeper
from wslddp.cli.keeper import JobScreen
from wslddp.cli.screen import FAILED, Screen
from wslddp.cli.viewer import Viewer
from wslddp.findings import Finding, finding
from wslddp.jobs import folder, minder
from wslddp.jobs.folder import Job, JobRecord
from wslddp.text import listed
from wslddp.torchrun.process import Streams


def _terminal(stream: TextIO) -> os.terminal_size | None:
    return os.get_terminal_size(stream.fileno()) if stream.isatty() else None


def own_streams(screen: Screen) -> Streams:
    """Describe our own streams, for a job that is to behave as if it had them."""
    is_one_file = os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
    return Streams(True, _terminal(sys.stderr), _terminal(sys.stdout), joined=screen.json or is_one_file)


def columns_after_names(longest_name: int) -> int:
    """Give the width that is left of the terminal after a PC's name."""
    return max(shutil.get_terminal_size().columns - longest_name - len("[] "), 20)


def _leave_the_terminal(*, keep_input: bool) -> None:
    os.setsid()
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (1, 2) if keep_input else (0, 1, 2):
        os.dup2(nowhere, descriptor)


def _leave_running(screen: Screen, job: Job, pcs: list[str], shown: list[Finding]) -> NoReturn:
    screen.say()
    screen.say(f"Job {job.id} runs on {listed(pcs)}. You may close this terminal.")
    screen.say(f"`wslddp logs -f {job.id}` shows its output, and `wslddp stop {job.id}` ends it.")
    screen.finish(shown)


def _follow(screen: Screen, job: Job, release: Callable[[], object] | None) -> NoReturn:
    """Show the job until it ends; or, with `release`, until it has started."""
    viewer, shown, conclusion = Viewer(screen), [], None
    for event in viewer.follow(job):
        if isinstance(event, events.Findings):
            shown += event.items
        elif isinstance(event, events.Conclusion):
            conclusion = event
        elif isinstance(event, events.Started) and release:
            release()
            viewer.finish()
            _leave_running(screen, job, event.pcs, shown)
    viewer.finish()
    if conclusion:
        screen.fields |= conclusion.fields
        screen.finish(conclusion.findings, conclusion.status)
    if (status := job.read().status) is not None:  # the disk has had no room for the log
        screen.finish(shown, status)
    lost = [finding("job-failed", screen.pc, how="was lost (its wslddp has ended without a word)")]
    screen.findings(lost)
    screen.finish([*lost, *shown], FAILED)


def start(screen: Screen, record: JobRecord, work: keeper.Work, *, detach: bool, resume_once_started: str) -> NoReturn:
    """Do a job's work in a process of its own. Unless it is detached, it ends when we do, and gets our signals."""
    job, lock = folder.create(record, must_be_found=detach)
    screen.fields["job"] = job.id
    lifeline, our_end = os.pipe()
    passed_on = interrupts.ending_signals()
    signal.pthread_sigmask(signal.SIG_BLOCK, passed_on)  # until both processes are ready for them
    if (child := os.fork()) == 0:
        try:
            os.close(our_end)
            _leave_the_terminal(keep_input=not detach)
            own = JobScreen(job, has_terminal=not detach, resume_once_started=resume_once_started)
            keeper.keep(own, work, minder.lifeline_is_cut(lifeline))
        finally:
            os._exit(FAILED)
    os.close(lock)
    os.close(lifeline)
    is_released = False

    def release() -> None:
        nonlocal is_released
        is_released = True
        with suppress(BrokenPipeError):
            os.write(our_end, minder.RELEASE)

    def pass_on(number: int, _: object) -> None:
        with suppress(ProcessLookupError):
            os.kill(child, number)

    for number in passed_on:
        signal.signal(number, pass_on)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, passed_on)
    try:
        _follow(screen, job, release if detach else None)
    finally:
        os.close(our_end)
        if not is_released:
            os.waitpid(child, 0)
            job.remove_if_temporary()
