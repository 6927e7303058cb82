"""The terminal of a `wslddp run` or `wslddp bench`. It shows the job's log, and is not needed for the job to go on."""

import os
import shutil
import sys
from contextlib import closing
from dataclasses import replace
from typing import NoReturn, TextIO

from wslddp import events
from wslddp.cli.screen import FAILED, Screen
from wslddp.cli.viewer import Viewer, redraws
from wslddp.controller.submit import Submission, submit
from wslddp.findings import Finding, finding
from wslddp.jobs.spec import JobSpec
from wslddp.text import listed
from wslddp.torchrun.process import Streams, TerminalSize


def _size(stream: TextIO) -> TerminalSize | None:
    return TerminalSize(*os.get_terminal_size(stream.fileno())) if stream.isatty() else None


def _with_our_streams(screen: Screen, spec: JobSpec) -> JobSpec:
    """Have a job behave as if it had our own streams, unless no one is going to read its output as it comes."""
    if spec.detach or spec.is_bench:
        return replace(spec, streams=Streams(joined=False))
    is_one_file = os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
    streams = Streams(True, _size(sys.stderr), _size(sys.stdout), joined=screen.json or is_one_file)
    return replace(
        spec, streams=streams, columns=shutil.get_terminal_size().columns if redraws(screen, sys.stderr) else 0
    )


def _say_goodbye(screen: Screen, job: str, event: events.Started | events.Queued) -> None:
    if isinstance(event, events.Queued):
        screen.say(
            f"Job {job} is in the queue. `wslddp jobs` shows what it waits for, and `wslddp stop {job}` takes it out."
        )
        return
    screen.say()
    screen.say(f"Job {job} runs on {listed(event.pcs)}. You may close this terminal.")
    screen.say(f"`wslddp logs -f {job}` shows its output, `wslddp top` its speed, and `wslddp stop {job}` ends it.")


def _follow(screen: Screen, submission: Submission, *, detach: bool) -> NoReturn:
    """Show the job until it ends; or, with `detach`, until it has started or is queued."""
    job, conclusion = submission.job, None
    viewer = Viewer(screen, job)
    shown: list[Finding] = []
    for event in viewer.follow(job):
        if isinstance(event, events.Findings):
            shown += event.items
        elif isinstance(event, events.Conclusion):
            conclusion = event
        elif isinstance(event, events.Started | events.Queued) and detach:
            submission.detach()
            viewer.finish()
            _say_goodbye(screen, job.id, event)
            screen.finish(shown)
    viewer.finish()
    if conclusion:
        screen.fields |= viewer.fields
        screen.finish(conclusion.findings, conclusion.status)
    if (status := job.read().status) is not None:  # the disk has had no room for the log
        screen.finish(shown, status)
    lost = [finding("job-failed", screen.pc, how="was lost (its wslddp has ended without a word)")]
    screen.findings(lost)
    screen.finish([*lost, *shown], FAILED)


def start(screen: Screen, spec: JobSpec, variables: dict[str, str]) -> NoReturn:
    """Submit a job, and show how it goes."""
    with closing(submit(_with_our_streams(screen, spec), variables)) as submission:
        screen.fields["job"] = submission.job.id
        _follow(screen, submission, detach=spec.detach)
