"""verify, run and env need the distro's network. Typed on Windows, they go on in the distro's own wslddp."""

import os
import signal
import subprocess
import sys

import typer

from wslddp.findings import Problem
from wslddp.transport.pc import Pc, this_pc

# A login shell, since that is what puts pipx's folder on PATH. The words travel as arguments, never as script.
_LOGIN = ["bash", "-lc", 'exec "$@"', "bash"]


def in_login_shell(pc: Pc, arguments: list[str]) -> list[str]:
    """The local command line that runs that PC's wslddp. Raises Problem if it has none."""
    found = pc.linux.run([*_LOGIN, "sh", "-c", "command -v wslddp >/dev/null && echo wslddp=yes || echo wslddp=no"])
    if b"wslddp=no" in found.stdout:
        raise Problem("not-installed-in-distro")
    if b"wslddp=yes" not in found.stdout:
        raise Problem(
            "distro-unreachable", distro=pc.distro or "that is the default", reason=found.complaint.rstrip(".")
        )
    return pc.linux.command([*_LOGIN, "wslddp", *arguments])


def to_distro(distro: str) -> None:
    """Returns only if this already is the place."""
    pc = this_pc(distro)
    if pc.distro is None:
        return
    command = in_login_shell(pc, sys.argv[1:])
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches the distro's wslddp, which reports it
    raise typer.Exit(subprocess.call(command, env=pc.linux.env, cwd=os.getcwd()))
