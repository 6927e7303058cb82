"""Commands on a paired PC, through the system's OpenSSH client and that PC's `wslddp serve`.

The user's own ssh config and keys play no part. A request is one line of quoted words, the first of which is a `Verb`.
"""

import shlex
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from wslddp import __version__, pairs
from wslddp.findings import Problem
from wslddp.ports import SERVE_PORT
from wslddp.text import one_line, time_of_day
from wslddp.transport import SHELL, Channel, OnOutput, Result, Spawning, Transport, decode, ssh

# The first three run the other words there. 'hello' is answered with `Serving`, and 'forget' ends the pairing.
Verb = Literal["linux", "root", "windows", "hello", "forget"]
WITH_WINDOWS = b"windows"  # or nothing, in place of `Serving`, where either PC has wslddp 0.4
_OPTIONS = (
    *ssh.OPTIONS,
    "IdentitiesOnly=yes",
    "IdentityAgent=none",
    "PreferredAuthentications=publickey",
    "GlobalKnownHostsFile=/dev/null",
    "CheckHostIP=no",
    "UpdateHostKeys=no",
    "KexAlgorithms=curve25519-sha256",
    "Ciphers=aes128-gcm@openssh.com",
)


class Serving(msgspec.Struct):
    """What serve answers to 'hello', the borrower's version and its address."""

    version: str
    has_windows: bool
    paused_for: Annotated[float, msgspec.Meta(ge=0, le=1e8)] = 0  # seconds


def _path_option(name: str, path: Path) -> str:
    """Write an option whose value ssh would split at blanks, and expand at a percent sign."""
    escaped = str(path).replace("%", "%%").replace("\\", "\\\\").replace('"', '\\"')
    return f'{name}="{escaped}"'


class Lender(Spawning):
    """A paired PC at one address. ssh sends nothing to a machine there that lacks the PC's key."""

    def __init__(self, name: str, address: str, connect_seconds: int) -> None:
        ssh.require_client()
        self.name, self.address, self._has_answered = name, address, False
        options = (
            *_OPTIONS,
            _path_option("IdentityFile", pairs.own_key_file()),
            _path_option("UserKnownHostsFile", pairs.known_hosts_file()),
            f"HostKeyAlias={name.lower()}",
            f"ConnectTimeout={connect_seconds}",
        )
        self._ssh = ["ssh", "-F", "/dev/null", *(f"-o{each}" for each in options), "-l", "wslddp"]

    def command(self, argv: Sequence[str], *, root: bool = False) -> list[str]:
        return [*self._ssh, "-p", str(SERVE_PORT), self.address, shlex.join(argv)]

    def _failure(self, said: str) -> Problem:
        values = {"host": self.name, "address": self.address}
        if "Host key" in said:
            return Problem("other-machine", variant="", **values)
        if "Permission denied" in said:
            return Problem("not-paired", variant="revoked", **values)
        reason = one_line(said.strip().rpartition("\n")[2]).rstrip(".") or "the connection ended"
        return Problem("remote-lost" if self._has_answered else "not-serving", variant="", reason=reason, **values)

    def run(
        self, argv: Sequence[str], stdin: bytes = b"", *, root: bool = False, timeout: float | None = 200
    ) -> Result:
        result = super().run(argv, stdin, timeout=timeout)
        if ssh.has_failed_itself(result):
            raise self._failure(decode(result.stderr))
        self._has_answered = True
        return result

    def greet(self, own_address: str) -> Serving:
        """Tell the lender where we are, and hear what it is. Raises Problem."""
        answer = self.run(["hello", __version__, own_address]).stdout
        serving = Serving("0.4.0", has_windows=answer == WITH_WINDOWS)
        with suppress(ValueError):
            serving = msgspec.json.decode(answer, type=Serving)
        if serving.paused_for:
            raise Problem("pc-paused", host=self.name, until=time_of_day(time.time() + serving.paused_for))
        return serving


class OnLender(Transport):
    """Runs commands in a lender's Linux, or on its Windows."""

    def __init__(self, lender: Lender, side: Verb) -> None:
        self._lender, self._side = lender, side

    def require_root(self) -> None:
        if (result := self.run(SHELL, root=True)).status:
            raise Problem(
                "needs-its-owner", variant="sudo", host=self._lender.name, reason=result.complaint.rstrip(".")
            )

    def run(
        self, argv: Sequence[str], stdin: bytes = b"", *, root: bool = False, timeout: float | None = 200
    ) -> Result:
        return self._lender.run(["root" if root else self._side, *argv], stdin, timeout=timeout)

    def attend(self, argv: Sequence[str], stdin: bytes, on_output: OnOutput, stop: threading.Event) -> int:
        return self._lender.attend([self._side, *argv], stdin, on_output, stop)

    def open(self, argv: Sequence[str]) -> Channel:
        return self._lender.open([self._side, *argv])
