"""wslddp bench"""

import os
import sys
from typing import Annotated

import typer

from wslddp.cli import options

_Steps = Annotated[
    int | None,
    typer.Option(
        "--steps", metavar="N", min=1, max=100_000, help="Steps to time in each trial. Default: some seconds'."
    ),
]
_Timeout = Annotated[
    float, typer.Option("--timeout", metavar="SECONDS", help="How long to wait for the peers, and for a step.")
]
_WARNING = (
    "bench runs {script} up to nine times on each PC, for a few steps, in a throw-away copy of this folder. What the "
    "script writes or sends anywhere else is real."
)


def bench(
    context: typer.Context,
    words: options.TorchrunWords = None,
    steps: _Steps = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Start without asking.")] = False,
    peer: options.Peers = None,
    port: options.PortsOption = None,
    sync: options.SyncFlag = False,
    install: options.InstallFlag = False,
    data: options.Data = None,
    set_aside: options.SetAside = False,
    compress: options.Compress = None,
    average_every: options.AverageEvery = None,
    balance: options.BalanceOption = None,
    env: options.Variables = None,
    first: options.First = None,
    without: options.Without = None,
    available: options.Available = False,
    local: options.LocalFlag = False,
    timeout: _Timeout = 600,
    python: options.PythonsOption = None,
    remote: options.Remotes = None,
    distro: options.Distro = "",
    json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Find out whether your script is faster on all PCs.

    It times a few steps on each PC alone, on all together, with each way to cut the traffic, and on unequal PCs
    with --balance. Then it says what would help. Start it as you would `wslddp run`.
    """
    from wslddp.cli import handover, saved
    from wslddp.cli.run import OUR_WORDS
    from wslddp.cli.screen import reporting, usage
    from wslddp.files.data import paths as data_paths
    from wslddp.findings import Problem
    from wslddp.inside.traffic import TrafficOption
    from wslddp.jobs import variables
    from wslddp.jobs.balance import Balance
    from wslddp.jobs.command import Command
    from wslddp.jobs.spec import Choice, JobSpec
    from wslddp.settings import parse_peers, parse_ports, parse_pythons, parse_timeout
    from wslddp.transport.pc import this_pc

    with reporting("bench", json) as screen:
        with usage():
            peers, pythons, values = parse_peers(peer or ()), parse_pythons(python or ()), variables.parse(env or ())
        handover.to_distro(distro, variables.without_values(sys.argv[1:], env or ()), variables.packed(values))
        variables.leave_the_process_list(env or (), values)
        from wslddp.cli import job_terminal, torchrun_words

        torchrun_words.require_known(context, words or (), peers, pythons)
        with usage():
            spec = JobSpec(
                command=Command.parse(words or (), "bench"),
                folder=os.getcwd(),
                typed=tuple(variables.without_values(context.meta[OUR_WORDS], env or ())),
                remotes=() if local else saved.remotes(remote, this_pc()),
                peers=peers,
                ports=parse_ports(port or ()),
                timeout=parse_timeout(timeout),
                pythons=pythons,
                choice=Choice.parse(first or (), without or (), available=available, local=local),
                variables=tuple(values),
                sync=sync,
                set_aside=set_aside,
                install=install,
                data=data_paths.parse(data or ()),
                traffic=(traffic := TrafficOption.parse(compress, average_every)),
                balance=Balance.parse(balance or (), traffic),
                timed_steps=steps or 0,
                verbose=options.are_commands_shown(),
            )
        spec.command.digest()
        screen.say(_WARNING.format(script=spec.command.script))
        if not (yes or screen.confirm("Go on?")):
            raise Problem("not-confirmed", variant="bench")
        screen.say()
        job_terminal.start(screen, spec, values)
