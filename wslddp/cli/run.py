"""wslddp run"""

import os
import sys
from dataclasses import replace
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from wslddp.cli import options

_FIRST_WAIT = 600  # seconds
OUR_WORDS = "wslddp.options"  # a key in the context
_Share = Annotated[
    str | None, typer.Option("--share", metavar="FOLDER", help="Bring the checkpoints in this folder to every PC.")
]
_ResumeWith = Annotated[
    str | None,
    typer.Option("--resume-with", metavar="WORDS", help="Add these arguments when there is a save to go on from."),
]
_Detach = Annotated[bool, typer.Option("--detach", help="Return once the job has started. It needs no terminal.")]
_Retry = Annotated[
    int, typer.Option("--retry", metavar="N", help="When a PC is lost, wait for it and start again, up to N times.")
]
_Queue = Annotated[bool, typer.Option("--queue", help="Wait until the PCs are free. With --detach, return at once.")]
_Pcs = Annotated[
    int | None, typer.Option("--pcs", metavar="N", min=1, max=8, help="Run on whichever N of the PCs are free first.")
]
_MinPcs = Annotated[
    int | None,
    typer.Option("--min-pcs", metavar="N", min=1, max=8, help="Go on while N PCs are there. Others join on return."),
]
_StallAfter = Annotated[
    float | None,
    typer.Option("--stall-after", metavar="SECONDS", help="End an attempt that makes no step for so long."),
]
_Timeout = Annotated[
    float | None,
    typer.Option(
        "--timeout", metavar="SECONDS", help="How long to wait for the peers. Default: 600, and 12 hours for a retry."
    ),
]


class LikeTorchrun(TyperCommand):
    """Our options may stand anywhere among torchrun's. Nothing after the script is ours."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        from wslddp.jobs.command import separate

        own = {name: getattr(param, "is_flag", False) for param in self.get_params(ctx) for name in param.opts}
        ours, theirs = separate(args, [name for name in own if own[name]], own)
        ctx.meta[OUR_WORDS] = ours
        return super().parse_args(ctx, [*ours, "--", *theirs] if theirs else ours)


def run(
    context: typer.Context,
    words: options.TorchrunWords = None,
    peer: options.Peers = None,
    port: options.PortsOption = None,
    sync: options.SyncFlag = False,
    install: options.InstallFlag = False,
    data: options.Data = None,
    set_aside: options.SetAside = False,
    share: _Share = None,
    resume_with: _ResumeWith = None,
    detach: _Detach = False,
    retry: _Retry = 0,
    min_pcs: _MinPcs = None,
    stall_after: _StallAfter = None,
    queue: _Queue = False,
    pcs: _Pcs = None,
    compress: options.Compress = None,
    average_every: options.AverageEvery = None,
    balance: options.BalanceOption = None,
    env: options.Variables = None,
    first: options.First = None,
    without: options.Without = None,
    available: options.Available = False,
    local: options.LocalFlag = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the plain torchrun command for each PC.")] = False,
    timeout: _Timeout = None,
    python: options.PythonsOption = None,
    remote: options.Remotes = None,
    distro: options.Distro = "",
    json: options.Json = False,
    verbose: options.Verbose = False,
    # wslddp 0.1 passes this to a remote PC. It is taken and ignored, so that the two can meet and name their versions.
    brief: Annotated[bool, typer.Option("--brief", hidden=True)] = False,
) -> None:
    """Start a training script on this PC and its peers.

    With remotes, it starts on them too. Otherwise run the same command on every PC, in any order. It checks the
    network, agrees on ranks and starts your torchrun, with one process for each GPU. It also takes torchrun's options.
    """
    from wslddp.cli import handover, saved
    from wslddp.cli.screen import reporting, usage
    from wslddp.files.data import paths as data_paths
    from wslddp.inside.traffic import TrafficOption
    from wslddp.jobs import variables
    from wslddp.jobs.balance import Balance
    from wslddp.jobs.command import Command
    from wslddp.jobs.spec import (
        Choice,
        JobSpec,
        Retry,
        parse_resume_with,
        parse_share,
        parse_stall_after,
        wants_steps_counted,
    )
    from wslddp.settings import parse_peers, parse_ports, parse_pythons, parse_timeout
    from wslddp.transport.pc import this_pc

    with reporting("run", json, stderr=not dry_run) as screen:
        with usage():
            peers, pythons, values = parse_peers(peer or ()), parse_pythons(python or ()), variables.parse(env or ())
        handover.to_distro(distro, variables.without_values(sys.argv[1:], env or ()), variables.packed(values))
        variables.leave_the_process_list(env or (), values)
        from wslddp.cli import torchrun_words

        torchrun_words.require_known(context, words or (), peers, pythons)
        with usage():
            spec = JobSpec(
                command=Command.parse(words or (), "run"),
                folder=os.getcwd(),
                typed=tuple(variables.without_values(context.meta[OUR_WORDS], env or ())),
                peers=peers,
                ports=parse_ports(port or ()),
                timeout=_FIRST_WAIT if timeout is None else parse_timeout(timeout),
                pythons=pythons,
                choice=Choice.parse(first or (), without or (), available=available, local=local, count=pcs or 0),
                variables=tuple(values),
                sync=sync,
                set_aside=set_aside,
                install=install,
                data=data_paths.parse(data or (), parse_share(share)),
                share=parse_share(share),
                resume_with=parse_resume_with(resume_with),
                retry=Retry.parse(retry, timeout),
                min_pcs=min_pcs or 0,
                stall_after=parse_stall_after(stall_after),
                counts_steps=wants_steps_counted({**os.environ, **values}),
                queue=queue,
                detach=detach,
                traffic=(traffic := TrafficOption.parse(compress, average_every)),
                balance=Balance.parse(balance or (), traffic),
                verbose=options.are_commands_shown(),
            )
            if dry_run and (option := spec.traffic or spec.balance):
                raise ValueError(f"--dry-run cannot write {option} for other PCs. `wslddp env` does, on each.")
            if dry_run and pcs:
                raise ValueError("--dry-run cannot tell which PCs --pcs will find free. Name them with --without.")
        spec.command.digest()
        if dry_run:
            torchrun_words.show_commands(screen, spec)
        from wslddp.cli import job_terminal

        job_terminal.start(screen, replace(spec, remotes=() if local else saved.remotes(remote, this_pc())), values)
