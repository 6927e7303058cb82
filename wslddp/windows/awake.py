"""Keep WSL running and Windows awake while a job runs.

WSL stops a distro some seconds after the last wsl.exe has left it, whatever still runs there. So we start a wsl.exe of
our own, and a PowerShell that asks Windows not to sleep. Both end when their input does, which is when we end.
"""

import json
import os
import re
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from wslddp.findings import Finding, finding
from wslddp.tasks import in_background, result_within
from wslddp.transport.local import WindowsPrograms
from wslddp.transport.pc import POWERSHELL, Pc
from wslddp.windows import power, powershell

# A Windows program that is started in the usual way ends with the terminal or remote session that we came from.
# This socket of WSL's lasts as long as the distro. But it can die, and a start through it then fails after 10 seconds.
_LASTING_INTEROP = "/run/WSL/1_interop"
_READ_SCRIPT = ". ([scriptblock]::Create((ConvertFrom-Json ([Console]::In.ReadLine()))))"
_ANSWERS_WITHIN = 30  # seconds, which allows for a dead socket


@dataclass(frozen=True)
class Hold:
    """A Windows program of ours that has answered, and goes on running."""

    answers: Sequence[str] = ()
    outlasts_session: bool = True


def risks(
    pc: str, wsl: Hold | None, windows: Hold | None, sleep_seconds: Callable[[], int], *, has_terminal: bool
) -> Iterator[Finding]:
    """Say what may cut a long job short, given our holds on WSL and on Windows. None is one that has failed.

    `sleep_seconds` is slow, and is called only if Windows may not stay awake.
    """
    modern_standby, awake, restart_pending, on_battery = windows.answers if windows else ["unknown"] * 4
    if not has_terminal:
        if wsl is None:
            yield finding("wsl-may-stop", pc)
        elif any(hold and not hold.outlasts_session for hold in (wsl, windows)):
            yield finding("wsl-may-stop", pc, variant="with-the-terminal")
    if modern_standby == "yes":
        yield finding("modern-standby", pc, variant="" if awake == "yes" else "refused")
    elif (modern_standby, awake) != ("no", "yes") and (seconds := sleep_seconds()):
        yield finding("windows-sleeps", pc, variant="job", minutes=round(seconds / 60))
    if restart_pending == "yes":
        yield finding("restart-pending", pc)
    if on_battery == "yes":
        yield finding("on-battery", pc)


class KeepAwake:
    """Starts at once, and lasts as long as this process. On native Linux it does nothing."""

    def __init__(self, pc: Pc, *, may_sleep: bool = False) -> None:
        """With `may_sleep`, it only keeps WSL running."""
        self._windows = pc.windows if isinstance(pc.windows, WindowsPrograms) else None
        self._distro = os.environ.get("WSL_DISTRO_NAME", "")
        self._programs: list[subprocess.Popen[bytes]] = []
        self._on_wsl = in_background(self._hold_wsl)
        self._on_windows = in_background(lambda: None if may_sleep else self._hold_windows())

    def _ask(self, command: Sequence[str], env: Mapping[str, str], line: str, answer: bytes) -> list[str] | None:
        """Start a program that goes on running, give it a line, and give the groups of its answer. None if it ends."""
        assert self._windows
        with suppress(OSError):
            program = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                cwd=self._windows.cwd,
                env=env,
                start_new_session=True,
            )
            self._programs.append(program)
            assert program.stdin and program.stdout
            program.stdin.write(f"{line}\n".encode())
            program.stdin.flush()
            for output in program.stdout:
                if found := re.search(answer, output):
                    return [word.decode() for word in found.groups()]
        return None

    def _hold(self, command: Sequence[str], line: str, answer: bytes) -> Hold | None:
        """Start a program through WSL's lasting socket or, if that fails, through our session's."""
        sockets = [_LASTING_INTEROP] if os.path.exists(_LASTING_INTEROP) else []
        sessions_socket = os.environ.get("WSL_INTEROP")  # without the variable, WSL looks among our parents
        for socket in dict.fromkeys([*sockets, sessions_socket]):
            env = os.environ | ({"WSL_INTEROP": socket} if socket else {})
            if (answers := self._ask(command, env, line, answer)) is not None:
                return Hold(answers, outlasts_session=socket == _LASTING_INTEROP)
        return None

    def _hold_wsl(self) -> Hold | None:
        if self._windows is None or not self._distro:
            return None
        command = self._windows.command(["wsl.exe", "-d", self._distro, "--exec", "cat"])
        installed = Path(command[0]).parents[2] / "Program Files/WSL/wsl.exe"  # System32's fails in some sessions
        program = str(installed) if installed.exists() else command[0]
        return self._hold([program, *command[1:]], "held", rb"held")

    def _hold_windows(self) -> Hold | None:
        """Start awake.ps1, which gives four answers."""
        if self._windows is None:
            return None
        script = Path(__file__).with_name("awake.ps1").read_text()
        command = [POWERSHELL, "-NoProfile", "-NonInteractive", "-Command", f"{powershell.PRELUDE}; {_READ_SCRIPT}"]
        return self._hold(self._windows.command(command), json.dumps(script), rb"wslddp: (\w+) (\w+) (\w+) (\w+)")

    def _sleep_seconds(self) -> int:
        return power.sleep_seconds(self._windows) if self._windows else 0

    def warnings(self, pc: str, *, has_terminal: bool) -> list[Finding]:
        """Wait for Windows' answers, and say what may cut a long job short."""
        if not (self._windows or self._distro):
            return []
        windows, wsl = (result_within(hold, _ANSWERS_WITHIN) for hold in (self._on_windows, self._on_wsl))
        return list(risks(pc, wsl, windows, self._sleep_seconds, has_terminal=has_terminal))
