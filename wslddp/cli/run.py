"""wslddp run"""

import sys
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
_Timeout = Annotated[
    float | None,
    typer.Option(
        "--timeout", metavar="SECONDS", help="How long to wait for the peers. Default: 600, and 12 hours for a retry."
    ),
]


class LikeTorchrun(TyperCommand):
    """Our options may stand anywhere among torchrun's. Nothing after the script is ours."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        from wslddp.launch.command import separate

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
    set_aside: options.SetAside = False,
    share: _Share = None,
    resume_with: _ResumeWith = None,
    detach: _Detach = False,
    retry: _Retry = 0,
    compress: options.Compress = None,
    average_every: options.AverageEvery = None,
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
    started_with: options.StartedWith = None,
    columns: options.Columns = 0,
    # Given by the agent of a seat: the folder of this PC's part in the job, and the one that the script runs in.
    part: Annotated[str, typer.Option("--part", hidden=True)] = "",
    folder: Annotated[str, typer.Option("--in", hidden=True)] = "",
    # Given by a seat where `wslddp bench` was typed.
    timed_steps: Annotated[int | None, typer.Option("--timed-steps", hidden=True)] = None,
    # wslddp 0.1 passes this to a remote PC. It is taken and ignored, so that the two can meet and name their versions.
    brief: Annotated[bool, typer.Option("--brief", hidden=True)] = False,
) -> None:
    """Start a training script on this PC and its peers.

    With remotes, it starts on them too. Otherwise run the same command on every PC, in any order. It checks the
    network, agrees on ranks and starts your torchrun, with one process for each GPU. It also takes torchrun's options.
    """
    from wslddp.cli import handover, saved
    from wslddp.cli.screen import reporting, usage
    from wslddp.inside.traffic import TrafficOption
    from wslddp.jobs.attempts import Retry
    from wslddp.launch import variables
    from wslddp.launch.options import Choice, RunOptions, parse_resume_with, parse_share
    from wslddp.settings import parse_peers, parse_ports, parse_pythons, parse_timeout
    from wslddp.transport.pc import this_pc

    with reporting("run", json, stderr=not dry_run) as screen:
        with usage():
            chosen = RunOptions(
                peers=parse_peers(peer or ()),
                ports=parse_ports(port or ()),
                timeout=_FIRST_WAIT if timeout is None else parse_timeout(timeout),
                pythons=parse_pythons(python or ()),
                choice=Choice.parse(first or (), without or (), available=available, local=local),
                variables=variables.parse(env or ()),
                sync=sync,
                set_aside=set_aside,
                share=(share or "") if part else parse_share(share),
                resume_with=parse_resume_with(resume_with),
                retry=Retry.parse(retry, timeout),
                traffic=TrafficOption.parse(compress, average_every),
                timed_steps=timed_steps,
                started_for_us=tuple(started_with or ()),
            )
            if dry_run and chosen.traffic:
                raise ValueError(f"--dry-run cannot write {chosen.traffic} for other PCs. `wslddp env` does, on each.")
            if started_with and not part:
                raise ValueError("the wslddp that has started this one is older. Upgrade it.")
        handover.to_distro(
            distro, variables.without_values(sys.argv[1:], env or ()), variables.packed(chosen.variables)
        )
        variables.leave_the_process_list(env or (), chosen.variables)
        from wslddp.cli import launching

        command = launching.read_command(context, words or (), chosen)
        if part:
            launching.be_a_part(part, folder, command, chosen, columns)
        command.digest()
        if dry_run:
            launching.show_commands(screen, command, chosen)
        remotes = () if local else saved.remotes(remote, this_pc())
        typed = variables.without_values(context.meta[OUR_WORDS], env or ())
        launching.start_job(screen, remotes, command, chosen, typed, detach=detach)
