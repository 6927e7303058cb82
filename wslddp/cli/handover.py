"""verify, run and env need the distro's network. Typed on Windows, they go on in the distro's own wslddp."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence

import typer

from wslddp.findings import Problem
from wslddp.transport import Spawning, passwords
from wslddp.transport.pc import this_pc
from wslddp.transport.wsl import Wsl


def _environment(carried: Mapping[str, str]) -> dict[str, str]:
    """Give wsl.exe's environment. Of that, only what WSLENV names reaches the distro."""
    names = filter(None, [os.environ.get("WSLENV"), *carried])
    return {**os.environ, **carried, "WSLENV": ":".join(names)}


def to_distro(distro: str, arguments: Sequence[str] = (), variables: Mapping[str, str] | None = None) -> None:
    """Carry the command on in the distro, and exit with its status. Returns only if we are in it already.

    `arguments` are given in place of our own, and `variables` are set there.
    """
    pc = this_pc(distro)
    if not (isinstance(pc.linux, Wsl) and isinstance(pc.windows, Spawning)):
        return
    from wslddp.linux import login

    if login.run(pc, ["sh", "-c", "command -v wslddp"]).status:
        raise Problem("not-installed-in-distro")
    command = pc.windows.command(pc.linux.on_windows(login.with_its_input(["wslddp", *(arguments or sys.argv[1:])])))
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches the distro's wslddp, which reports it
    env = _environment({**passwords.for_handover(), **(variables or {})})
    raise typer.Exit(subprocess.call(command, env=env))  # in our own folder
