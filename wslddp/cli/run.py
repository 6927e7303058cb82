"""wslddp run"""

from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from wslddp.cli import options


class LikeTorchrun(TyperCommand):
    """Our options may stand anywhere among torchrun's. Nothing after the script is ours."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        from wslddp.launch.command import separate

        own = {name: getattr(param, "is_flag", False) for param in self.get_params(ctx) for name in param.opts}
        ours, theirs = separate(args, [name for name in own if own[name]], own)
        return super().parse_args(ctx, [*ours, "--", *theirs] if theirs else ours)


def run(
    words: Annotated[list[str] | None, typer.Argument(metavar="[TORCHRUN OPTIONS] SCRIPT [ARGUMENTS]...")] = None,
    peer: options.Peers = None,
    port: options.Ports = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the plain torchrun command for each PC.")] = False,
    timeout: options.Timeout = 600,
    python: options.Python = "",
    remote: options.Remotes = None,
    distro: options.Distro = "",
    json: options.Json = False,
    verbose: options.Verbose = False,
    started_with: options.StartedWith = None,
    # wslddp 0.1 passes this to a remote PC. It is taken and ignored, so that the two can meet and name their versions.
    brief: Annotated[bool, typer.Option("--brief", hidden=True)] = False,
) -> None:
    """Start a training script on this PC and its peers.

    Run the same command on every PC, in any order. It checks the network, agrees on ranks and starts your torchrun,
    with one process for each GPU. Options that it does not know go to torchrun.
    """
    from wslddp.cli import handover, remotes
    from wslddp.cli.event_screen import screen_kind
    from wslddp.cli.screen import reporting, usage
    from wslddp.launch.command import Command
    from wslddp.settings import parse_peers, parse_ports, parse_timeout
    from wslddp.transport.pc import this_pc

    with reporting("run", json, stderr=not dry_run, kind=screen_kind(started_with)) as screen:
        with usage():
            peers, ports, seconds = parse_peers(peer or ()), parse_ports(port or ()), parse_timeout(timeout)
            command = Command.parse(words or ())
        handover.to_distro(distro)
        command.digest()
        if not dry_run and (others := remotes.typed_or_saved(remote, this_pc())):
            from wslddp.cli import everywhere

            everywhere.start(screen, others, peers, [*options.shared_by_all(ports, seconds, python), *(words or ())])

        from wslddp import tasks
        from wslddp.launch import placement, preview, start
        from wslddp.survey.this_pc import ThisPc
        from wslddp.torchrun.process import find_python

        if dry_run:
            here = tasks.run(placement.place(ThisPc.read(peers), ports))
            lines = preview.commands(here, command, max(len(here.gpus), 1))
            screen.fields["commands"] = [{"pc": pc.label, "command": x} for pc, x in zip(here.pcs, lines, strict=True)]
            for pc, line in zip(here.pcs, lines, strict=True):
                screen.verbatim(f"# On {pc.label}{', first' if pc == here.pcs[0] else ''}:\n{line}")
            screen.finish([])
        chosen = start.RunOptions(
            peers=peers,
            ports=ports,
            timeout=seconds,
            python=find_python(python),
            keep_stdout=json,
            started_for_us=tuple(started_with or ()),
        )
        ending = tasks.run(start.run(command, chosen, screen))
        screen.ranked = True
        screen.findings(ending.findings)
        screen.finish([*ending.findings, *ending.shown], ending.status)
