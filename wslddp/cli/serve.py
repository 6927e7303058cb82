"""wslddp serve"""

from typing import Annotated

import typer

from wslddp.cli import options


def serve(
    peer: options.Peers = None,
    at_logon: Annotated[
        bool | None, typer.Option("--at-logon/--no-at-logon", help="Also serve whenever you sign in; or no longer.")
    ] = None,
    new_code: Annotated[bool, typer.Option("--new-code", help="Show a code, although a PC is paired.")] = False,
    pause: Annotated[
        str | None, typer.Option("--pause", metavar="DURATION", help="Take this PC back at once, as for 90m or 3h.")
    ] = None,
    unpause: Annotated[bool, typer.Option("--unpause", help="Lend it again before the pause is over.")] = False,
    distro: options.Distro = "",
    yes: options.Yes = False,
    json: options.Json = False,
    verbose: options.Verbose = False,
    from_logon: Annotated[bool, typer.Option("--from-logon", hidden=True)] = False,
) -> None:
    """Lend this PC to a paired one, until Ctrl-C.

    While no PC is paired, it shows a code for `wslddp pair`. A paired PC can run anything here, as you. The first time,
    it shows a plan that opens one port to the peers.
    """
    from wslddp.cli import handover
    from wslddp.cli.screen import reporting, usage
    from wslddp.settings import Wishes, parse_peers

    with reporting("serve", json) as screen:
        with usage():
            wishes = Wishes(peers=parse_peers(peer) if peer else None, serve=True, serve_at_logon=at_logon)
            if sum((pause is not None, unpause, bool(peer or new_code) or at_logon is not None)) > 1:
                raise ValueError("--pause and --unpause each stand alone.")
        handover.to_distro(distro)
        if pause is not None or unpause:
            from wslddp.cli import pausing

            if pause is None:
                pausing.lend_again(screen)
            pausing.take_back(screen, pause)
        from wslddp.cli import lending

        if from_logon:
            lending.serve_from_logon(screen)
        lending.serve(screen, wishes, yes=yes, new_code=new_code)
