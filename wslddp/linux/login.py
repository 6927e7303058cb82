"""Commands in a login shell, which is what puts pipx's folder on PATH.

The user's profile runs first. It may print, wait, end the shell, or start a Windows program, to which WSL hands all of
standard input. Two lines of ours, before it and after it, show how far a command has come.
"""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from wslddp.findings import Problem
from wslddp.linux.facts import unreachable
from wslddp.transport import Result
from wslddp.transport.pc import Pc

BEFORE_THE_PROFILE, AFTER_THE_PROFILE = "wslddp-connected", "wslddp-signed-in"
PROFILE_SECONDS = 20
_TIMED_OUT = (124, 137)  # the statuses of `timeout`
_PROFILE_GETS_NO_INPUT = """exec bash -lc 'exec "$@" <&3 3<&-' bash "$@" 3<&0 </dev/null"""


def marked(command: str) -> list[str]:
    """Wrap a command of plain words in a login shell and the two lines. That can cross a Windows command line."""
    return ["sh", "-c", f"echo {BEFORE_THE_PROFILE}; exec bash -lc 'echo {AFTER_THE_PROFILE}; exec {command}'"]


def with_its_input(argv: Sequence[str]) -> list[str]:
    """Wrap a command in a login shell whose profile cannot take its standard input."""
    return ["sh", "-c", _PROFILE_GETS_NO_INPUT, "sh", *argv]


def run(pc: Pc, argv: Sequence[str]) -> Result:
    """Run a short command, and give its output without the profile's. Raises Problem if it is never reached."""
    shell = ["bash", "-lc", f'echo {AFTER_THE_PROFILE}; exec "$@"', "bash", *argv]
    result = pc.linux.script(f"echo {BEFORE_THE_PROFILE}; timeout -k 1 {PROFILE_SECONDS} {shlex.join(shell)}")
    if BEFORE_THE_PROFILE.encode() not in result.stdout:
        raise unreachable(result, pc)
    _, is_signed_in, output = result.stdout.partition(f"{AFTER_THE_PROFILE}\n".encode())
    if not is_signed_in:
        raise Problem("login-blocked", variant="" if result.status in _TIMED_OUT else "ends", seconds=PROFILE_SECONDS)
    return replace(result, stdout=output)
