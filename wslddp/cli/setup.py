"""wslddp setup"""

import os
from typing import Annotated

import typer

from wslddp.cli import options


def _lasting(path: str) -> str:
    """Write a Python's path so that it holds in any folder, and for another user name. Raises ValueError."""
    from wslddp.files.location import from_home
    from wslddp.transport.pc import on_windows

    is_relative = "/" in path and not path.startswith(("/", "~/"))
    if "\\" in path or path.lower().endswith(".exe") or (is_relative and on_windows()):
        raise ValueError(f"--python takes a path in Linux, such as ~/venv/bin/python, and {path} is none.")
    return from_home(os.path.abspath(path) if is_relative else path)


def setup(
    peer: options.Peers = None,
    add: Annotated[
        list[str] | None,
        typer.Option("--add", metavar="PC|URL", help="Add a peer, or a remote, to those that are saved."),
    ] = None,
    remove: Annotated[
        list[str] | None, typer.Option("--remove", metavar="PC", help="Take a peer or a remote out of those saved.")
    ] = None,
    first: options.First = None,
    python: Annotated[
        list[str] | None,
        typer.Option("--python", metavar="[PC=]PATH", help="The Python that you train with, or auto."),
    ] = None,
    port: Annotated[
        list[str] | None,
        typer.Option(
            "--port", metavar="PORT", help="Your torchrun command's rendezvous port, if not its default; or none."
        ),
    ] = None,
    to_open: Annotated[
        list[int] | None,
        typer.Option("--open", metavar="PORT", help="Let the peers reach a service of yours, such as TensorBoard."),
    ] = None,
    to_close: Annotated[list[int] | None, typer.Option("--close", metavar="PORT", help="Take an --open back.")] = None,
    mode: Annotated[
        str | None, typer.Option(metavar="auto|mirrored|nat", help="WSL's networking mode. Default: auto.")
    ] = None,
    port_range: Annotated[
        str | None, typer.Option("--range", metavar="FIRST-LAST", help="In NAT mode, the block of ports to forward.")
    ] = None,
    interface: Annotated[
        str | None, typer.Option(metavar="NAME", help="The adapter to use. Default: the one that reaches the peers.")
    ] = None,
    allow_subnet: Annotated[
        bool, typer.Option("--allow-subnet", help="With no peer named, admit the subnet even on a Public network.")
    ] = False,
    launcher: Annotated[
        str | None, typer.Option("--for", metavar="ray|torchrun", help="With ray, also open the ports that Ray needs.")
    ] = None,
    remote: options.Remotes = None,
    distro: options.Distro = "",
    restart: Annotated[
        bool, typer.Option("--restart", help="Restart WSL if the mode changes. Ends every distro.")
    ] = False,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Prepare this PC for jobs with its peers.

    Shows the plan and asks once. An option that you give replaces its saved value, and the others keep theirs.
    `wslddp undo` takes everything back.
    """
    from wslddp import settings
    from wslddp.cli import saved
    from wslddp.cli.dialogue import Dialogue
    from wslddp.cli.group_screen import working_on
    from wslddp.cli.screen import reporting, usage
    from wslddp.group import reconcile
    from wslddp.setup import membership
    from wslddp.setup.state import observe_linux
    from wslddp.transport.pc import this_pc

    with reporting("setup", json) as screen:
        with usage():
            wishes = settings.Wishes(
                peers=settings.parse_peers(peer) if peer else None,
                ports=settings.parse_typed_ports(port) if port else None,
                to_open=settings.parse_ports(to_open or ()),
                to_close=settings.parse_ports(to_close or ()),
                mode=None if mode is None else settings.parse_mode(mode),
                range=None if port_range is None else settings.parse_range(port_range),
                interface=None if interface is None else settings.parse_interface(interface),
                allow_subnet=allow_subnet or None,
                launcher=None if launcher is None else settings.parse_launcher(launcher),
                remotes=settings.parse_remotes(remote) if remote else None,
                pythons=tuple(
                    settings.Python(each.pc, _lasting(each.path)) for each in settings.parse_pythons(python or ())
                ),
                first=settings.parse_peers(first or ()),
            )
            if (add or remove) and (peer or remote):
                raise ValueError("--add and --remove change the saved PCs, so they take no --peer or --remote.")
            pc = this_pc(distro)
            if add or remove:
                wishes = membership.amended(wishes, observe_linux(pc), add or (), settings.parse_peers(remove or ()))
        remotes = saved.settings(pc).remotes if wishes.remotes is None else wishes.remotes
        saved.require_unpaired(remotes, "wslddp setup")
        with working_on(screen, pc, remotes, distro) as (group, results):
            user = Dialogue(screen, results, yes=yes, dry_run=dry_run, restart=restart)
            stopping_wsl = reconcile.set_up(group, wishes, user, dry_run=dry_run)
        status = results.end_setup(dry_run=dry_run, stopping_wsl=stopping_wsl)
        if stopping_wsl:
            screen.say("WSL stops now. Open it and run `wslddp setup`.")
            reconcile.shut_wsl_down(group.seat)
        raise typer.Exit(status)
