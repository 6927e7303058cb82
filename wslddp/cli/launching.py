"""What run and bench do once the command line is read: start a job here or from here, or be a part of one."""

import os
import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import msgspec
import typer

from wslddp import tasks
from wslddp.bench import series
from wslddp.cli import front, group_screen, keeper, options, speedup_screen
from wslddp.cli.keeper import JobScreen
from wslddp.cli.screen import Screen, usage
from wslddp.cli.viewer import redraws
from wslddp.findings import Problem
from wslddp.jobs import minder, resuming
from wslddp.jobs.attempts import Ending
from wslddp.jobs.folder import Job, JobRecord
from wslddp.launch import choice, placement, preview, spelling, start
from wslddp.launch.activity import Activity
from wslddp.launch.command import Command
from wslddp.launch.options import RunOptions
from wslddp.launch.training import TRAINING
from wslddp.settings import Remote
from wslddp.survey.this_pc import ThisPc
from wslddp.text import one_line
from wslddp.torchrun.process import Streams

_FIRST_TIME_ONLY = ("--sync", "--set-aside")


def read_command(context: typer.Context, words: Sequence[str], chosen: RunOptions) -> Command:
    """Read torchrun's part of the command line. Raises Problem for wrong usage."""

    def ask_torchrun() -> list[str] | None:
        with suppress(Problem):  # the job reports a missing Python, if this PC takes part in it
            return spelling.options_of_torchrun(ThisPc.read(chosen.peers, allow_none=True).python(chosen.pythons))
        return None

    if not chosen.started_for_us:
        ours = [name for each in context.command.params if not getattr(each, "hidden", False) for name in each.opts]
        spelling.require_known(words, ours, ask_torchrun)
    with usage():
        return Command.parse(words, context.info_name or "run")


def show_commands(screen: Screen, command: Command, chosen: RunOptions) -> NoReturn:
    """Print the plain torchrun command for each PC."""
    host = ThisPc.read(chosen.peers, allow_none=True)
    choice.narrow(host, chosen)
    here = tasks.run(placement.place(host, chosen.ports, chosen.choice.first))
    lines = preview.commands(here, command, max(len(here.gpus), 1), chosen.variables)
    screen.fields["commands"] = [{"pc": pc.label, "command": line} for pc, line in zip(here.pcs, lines, strict=True)]
    for pc, line in zip(here.pcs, lines, strict=True):
        screen.verbatim(f"# On {pc.label}{', first' if pc == here.pcs[0] else ''}:\n{line}")
    screen.finish([])


def _activity(chosen: RunOptions, job: Job) -> Activity:
    return TRAINING if chosen.timed_steps is None else series.activity(chosen.timed_steps, job.path)


def be_a_part(path: str, folder: str, command: Command, chosen: RunOptions, columns: int) -> NoReturn:
    """Run this PC's part in a job that a seat controls. `columns` is the width of the terminal there; 0 if none."""
    part = Job(Path(path))
    streams = Streams(stderr_terminal=os.terminal_size((columns, 24))) if columns else Streams(joined=False)

    def work(screen: JobScreen) -> Ending:
        os.chdir(folder)
        os.environ["PWD"] = folder
        command.digest()
        return start.run(command, replace(chosen, streams=streams), screen, _activity(chosen, part))

    def is_watched_by_peers() -> bool:
        return part.record.state == "running" and part.record.controller in part.record.pcs

    # The connection that has started us keeps WSL running, for as long as it lasts.
    keeper.keep(JobScreen(part, has_terminal=True), work, minder.controller_is_gone(part, is_watched_by_peers))


def _controlling(
    screen: Screen, remotes: Sequence[Remote], command: Command, chosen: RunOptions, *, detach: bool
) -> keeper.Work:
    """Prepare for a job that this PC starts on every PC."""
    from wslddp.seat.job import ControlledJob, passwords_for
    from wslddp.seat.request import Request

    host, passed = ThisPc.read(chosen.peers, allow_none=True), options.shared_by_all(chosen.ports, chosen.timeout)
    passed += options.repeated("--share", [chosen.share])
    passed += chosen.traffic.words if chosen.traffic else []
    passed += [] if chosen.timed_steps is None else [f"--timed-steps={chosen.timed_steps}"]
    if redraws(screen, sys.stderr) and not detach:
        names = (host.name, *(peer.label for peer in host.peers), *(each.host for each in remotes))
        passed.append(f"--columns={front.columns_after_names(max(map(len, names)))}")
    request = Request.for_job(command, chosen, passed)
    passwords_for(remotes, host, request)
    return lambda own: ControlledJob(own.job, remotes, request, own, group_screen.progress_on(own)).run()


def _on_this_pc(screen: Screen, command: Command, chosen: RunOptions, *, detach: bool) -> keeper.Work:
    """Prepare for a job that is typed on each PC."""
    if chosen.sync and not chosen.choice.local:
        raise Problem("sync-needs-remotes")
    if chosen.share:
        raise Problem("share-needs-remotes", reason="there is none")
    streams = Streams(joined=False) if detach else front.own_streams(screen)
    return lambda own: start.run(command, replace(chosen, streams=streams), own, _activity(chosen, own.job))


def start_job(
    screen: Screen,
    remotes: Sequence[Remote],
    command: Command,
    chosen: RunOptions,
    typed: Sequence[str],
    *,
    detach: bool,
) -> NoReturn:
    """Start the job that the user has asked for. `typed` are our own options, without any value of --env."""
    if remotes or (chosen.share and chosen.choice.local):
        work = _controlling(screen, remotes, command, chosen, detach=detach)
    else:
        work = _on_this_pc(screen, command, chosen, detach=detach)
    record = JobRecord(
        pcs=(screen.pc,),
        command=one_line(shlex.join(command.words)),
        resume=resuming.command_line([*typed, *command.words]),
        variables=tuple(chosen.variables),
    )
    resume = resuming.command_line([*(word for word in typed if word not in _FIRST_TIME_ONLY), *command.words])
    front.start(screen, record, work, detach=detach, resume_once_started=resume)


def _options_for_run(typed: Sequence[str]) -> list[str]:
    """Pick those of bench's options that the job itself needs."""
    valued = ("--steps", "--timeout", "--compress", "--average-every")
    left_out = (*valued, "--yes", "-y", "--json", "--verbose")
    pairs = zip(["", *typed], typed, strict=False)
    return [word for before, word in pairs if before not in valued and word.partition("=")[0] not in left_out]


def start_bench(
    screen: Screen, remotes: Sequence[Remote], command: Command, chosen: RunOptions, typed: Sequence[str]
) -> NoReturn:
    """Start the trials as a job, which ends with the verdict. `typed` is as for `start_job`."""
    if remotes:
        trials = _controlling(screen, remotes, command, chosen, detach=True)
    else:
        trials = _on_this_pc(screen, command, chosen, detach=True)
    for_run = _options_for_run(typed)

    def work(own: JobScreen) -> Ending:
        ending = trials(own)
        if "verdict" not in ending.fields:
            return ending
        verdict = msgspec.convert(ending.fields["verdict"], series.BenchVerdict)
        own.progress("")
        own.findings(ending.findings)
        advice = [shlex.join(["wslddp", "run", *for_run]), shlex.join(command.words)]
        speedup_screen.show(own, verdict.profile, verdict.trials, advice)
        fields = speedup_screen.fields(verdict.profile, verdict.trials)
        return replace(ending, findings=[], shown=ending.all_findings, fields=fields)

    record = JobRecord(pcs=(screen.pc,), command=one_line(shlex.join(["bench", *command.words])))
    front.start(screen, record, work, detach=False, resume_once_started="")
