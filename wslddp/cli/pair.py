"""wslddp pair"""

import re
from typing import Annotated

import typer

from wslddp.cli import options


def pair(
    pc: Annotated[str | None, typer.Argument(metavar="[PC]", help="NAME or ADDRESS.")] = None,
    code: Annotated[str | None, typer.Option("--code", metavar="CODE", help="The code that it shows.")] = None,
    forget: Annotated[bool, typer.Option("--forget", help="End the pairing with that PC, from either side.")] = False,
    distro: options.Distro = "",
    yes: options.Yes = False,
    json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Pair with a PC that runs `wslddp serve`.

    From then on, verify, bench, run, status and refresh act on that PC too. With no PC, it lists the paired ones.
    """
    from wslddp.cli import handover
    from wslddp.cli.screen import reporting, usage
    from wslddp.lending.code import parse
    from wslddp.settings import Peer, parse_peer

    with reporting("pair", json) as screen:
        with usage():
            if pc is None and (forget or code is not None):
                raise ValueError("name the PC, as in `wslddp pair --forget LINK`." if forget else "name the PC.")
            if forget and code is not None:
                raise ValueError("--forget takes no --code.")
            digits = "" if code is None else parse(code)
            if forget and pc and re.fullmatch(r"[0-9.]+", pc.strip()):  # a PC may have paired under such a name
                other: Peer | None = Peer(pc.strip())
            else:
                other = None if pc is None else parse_peer(pc)
        handover.to_distro(distro)
        from wslddp.cli import pairing

        if other is None:
            pairing.show(screen)
        if forget:
            pairing.forget(screen, other.label)
        pairing.pair(screen, other, digits, yes=yes)
