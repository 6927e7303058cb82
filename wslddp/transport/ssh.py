"""Commands on another PC, through the system's OpenSSH client with the user's own config and keys."""

import shlex
import shutil
import subprocess
import threading
from collections.abc import Sequence
from functools import cached_property

from wslddp.findings import Problem
from wslddp.settings import Remote
from wslddp.text import one_line
from wslddp.transport import CONNECT_SECONDS, Channel, OnOutput, Result, Spawning, Transport, decode
from wslddp.transport.cmd import command_line
from wslddp.transport.passwords import Passwords

OPTIONS = (
    "BatchMode=yes",  # PCs are handled side by side, so ssh must never stop to ask
    "LogLevel=ERROR",  # or its own warnings, and a server's banner, would pass for the command's error
    "IPQoS=none",  # marked packets are reported to hang in mirrored mode
    "StrictHostKeyChecking=yes",
    "ServerAliveInterval=15",
    "RequestTTY=no",
)
_OWN_FAILURE = 255
# With -k, sudo takes a line of its input for the password. If it finds another way to know the user, that line is left.
_SUDO_WITH_PASSWORD = ("sudo", "-k", "-S", "-p", "")
_PAST_THE_PASSWORD = ("sh", "-c", 'while IFS= read -r line && [ -n "$line" ]; do :; done; exec "$@"', "sh")


def require_client() -> None:
    if not shutil.which("ssh"):
        raise Problem("program-missing", programs="ssh", install="Run `sudo apt-get install openssh-client`.")


def has_failed_itself(result: Result) -> bool:
    """Say whether ssh has failed, and not the command. wsl.exe has the same status, but says why on stdout."""
    return result.status == _OWN_FAILURE and not result.stdout


class Ssh(Spawning):
    """Each command is one line for the remote shell."""

    def __init__(self, remote: Remote, *, has_worked: bool = False, connect_seconds: int = CONNECT_SECONDS) -> None:
        """`has_worked` says that a server is known to run there, so silence means something else."""
        require_client()
        self.remote, self._has_worked = remote, has_worked
        self.address = remote.host  # for messages
        self._target = [
            *(["-l", remote.user] if remote.user else []),
            *(["-p", str(remote.port)] if remote.port else []),
        ]
        self._target.append(remote.host)
        self._options = [word for option in (*OPTIONS, f"ConnectTimeout={connect_seconds}") for word in ("-o", option)]
        self._reached = False

    @cached_property
    def _config(self) -> dict[str, str]:
        """The options that the user's config gives for this host."""
        lines = subprocess.run(["ssh", "-G", *self._target], capture_output=True).stdout.decode(errors="replace")
        return {name: value.strip() for name, _, value in (line.partition(" ") for line in lines.splitlines())}

    def real_host(self) -> str:
        """Give the name or address behind an alias in the user's config."""
        return self._config.get("hostname", self.remote.host)

    def connect_to(self, host: str, address: str) -> None:
        """Dial this address for a name that ssh cannot look up rightly.

        The host key is still looked for under the name.
        """
        port = self._config.get("port", "22")
        known_as = self._config.get("hostkeyalias") or (host if port == "22" else f"[{host}]:{port}")
        self._options += ["-o", f"HostName={address}", "-o", f"HostKeyAlias={known_as}"]

    def command(self, argv: Sequence[str], *, root: bool = False) -> list[str]:
        return ["ssh", *self._options, *self._target, *argv]

    def run(
        self, argv: Sequence[str], stdin: bytes = b"", *, root: bool = False, timeout: float | None = 200
    ) -> Result:
        result = super().run(argv, stdin, timeout=timeout)
        said = decode(result.stderr)
        if has_failed_itself(result):
            reason = one_line(said.strip().rpartition("\n")[2]).rstrip(".") or "the connection ended"
            code = "ssh-host-key" if "Host key" in said else "ssh-denied" if "Permission denied" in said else ""
            is_off = "No route to host" in said or (self._has_worked and "timed out" in said)
            code = code or ("remote-lost" if self._reached else "remote-off" if is_off else "ssh-unreachable")
            target = shlex.join(self._target)
            raise Problem(code, reason=reason, target=target, host=self.remote.host, address=self.address)
        self._reached = True
        return result

    def shell(self) -> str:
        """Find out whether the remote shell is 'cmd', 'powershell' or 'posix'.

        Each expands one of two words, or neither.
        """
        words = self.run(["echo %OS% $env:OS"]).stdout.split()[-2:]
        return "cmd" if words[:1] == [b"Windows_NT"] else "powershell" if b"Windows_NT" in words else "posix"


class SshToWindows(Transport):
    """Runs Windows programs through Windows' OpenSSH server."""

    def __init__(self, ssh: Ssh, powershell: bool) -> None:
        self._ssh, self._powershell = ssh, powershell

    def run(
        self, argv: Sequence[str], stdin: bytes = b"", *, root: bool = False, timeout: float | None = 200
    ) -> Result:
        return self._ssh.run([command_line(argv, powershell=self._powershell)], stdin, timeout=timeout)

    def attend(self, argv: Sequence[str], stdin: bytes, on_output: OnOutput, stop: threading.Event) -> int:
        return self._ssh.attend([command_line(argv, powershell=self._powershell)], stdin, on_output, stop)

    def open(self, argv: Sequence[str]) -> Channel:
        return self._ssh.open([command_line(argv, powershell=self._powershell)])


class SshToLinux(Transport):
    """Runs commands on a Linux PC, through sudo where they need root."""

    def __init__(self, ssh: Ssh, passwords: Passwords) -> None:
        self._ssh, self._passwords = ssh, passwords
        self._sudo, self._password = ["sudo", "-n"], b""

    def require_root(self) -> None:
        """Find a way to root. Each sudo has its own words for wanting a password, so we ask after any refusal."""
        if self.script("id -u").stdout.split()[-1:] == [b"0"]:
            self._sudo = []
            return
        if not self.run(["true"], root=True).status:
            return
        if self.script("command -v sudo").status:
            raise Problem("no-sudo", reason="sudo is not installed")
        password = self._passwords.get(self._ssh.remote.account, "sudo")
        if (result := self.run([*_SUDO_WITH_PASSWORD, "true"], f"{password}\n".encode())).status:
            raise Problem("no-sudo", reason=result.complaint.rstrip("."))
        self._sudo, self._password = [*_SUDO_WITH_PASSWORD, *_PAST_THE_PASSWORD], f"{password}\n\n".encode()

    def run(
        self, argv: Sequence[str], stdin: bytes = b"", *, root: bool = False, timeout: float | None = 200
    ) -> Result:
        line = shlex.join([*self._sudo, *argv] if root else argv)
        return self._ssh.run([line], self._password + stdin if root else stdin, timeout=timeout)

    def attend(self, argv: Sequence[str], stdin: bytes, on_output: OnOutput, stop: threading.Event) -> int:
        return self._ssh.attend([shlex.join(argv)], stdin, on_output, stop)

    def open(self, argv: Sequence[str]) -> Channel:
        return self._ssh.open([shlex.join(argv)])
