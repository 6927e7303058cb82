"""Find the two sides of the PC that wslddp was started on."""

import os
import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from wslddp.findings import Problem
from wslddp.transport import Spawning, Transport
from wslddp.transport.local import Local, WindowsPrograms
from wslddp.transport.wsl import Wsl

POWERSHELL = "WindowsPowerShell/v1.0/powershell.exe"


class RootThroughWsl(Local):
    """This distro, with root from wsl.exe, which asks for no password."""

    def __init__(self, windows: Spawning, distro: str) -> None:
        self._windows, self._distro = windows, Wsl(windows, distro)

    def command(self, argv: Sequence[str], *, root: bool = False) -> list[str]:
        return self._windows.command(self._distro.on_windows(argv, root=True)) if root else list(argv)

    def require_root(self) -> None:
        return


@dataclass(frozen=True)
class Pc:
    """The transports to one PC's Linux and to its Windows."""

    linux: Transport
    windows: Transport | None  # None on native Linux, and in a distro that cannot see Windows' drive
    distro: str | None = None  # the one that is reached through wsl.exe; empty for the default one
    remote: bool = False
    serve_version: str = ""  # of the `wslddp serve` through which a paired PC is reached

    @property
    def any_distro(self) -> bool:
        """The user is on Windows and has named no distro."""
        return self.distro == ""

    def with_distro(self, distro: str) -> "Pc":
        if self.windows is None:
            raise Problem("distro-unreachable", distro=distro, reason="there is no WSL here")
        return Pc(Wsl(self.windows, distro), self.windows, distro, self.remote)

    def with_root_unasked(self, distro: str) -> "Pc":
        """Give this PC with a way to root that needs no terminal. Raises Problem if there is none."""
        try:
            self.linux.require_root()
        except Problem:
            if not isinstance(self.windows, Spawning):
                raise
            return Pc(RootThroughWsl(self.windows, distro), self.windows)
        return self


def on_windows() -> bool:
    return sys.platform == "win32" or os.environ.get("OS") == "Windows_NT"


def _windows_drives() -> list[str]:
    try:
        rows = [line.split() for line in Path("/proc/mounts").read_text(errors="replace").splitlines()]
    except OSError:
        return []
    folders = [re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), row[1]) for row in rows]
    return [folder for folder in folders if re.fullmatch(r".*/[a-z]", folder)]


def _find_system32() -> str | None:
    """Find Windows' System32 folder.

    appendWindowsPath=false and sudo take it off PATH, and [automount] root moves the drives.
    """
    candidates = [Path(root, "System32") for root in [os.environ.get("SYSTEMROOT")] if root]
    candidates += [Path(found).parents[2] for found in [shutil.which("powershell.exe")] if found and "v1.0" in found]
    candidates += [Path(drive, "Windows", "System32") for drive in _windows_drives()]
    return next((str(folder) for folder in candidates if os.path.isfile(folder / POWERSHELL)), None)


def this_pc(distro: str = "") -> Pc:
    system32 = _find_system32() if on_windows() or shutil.which("wslpath") else None
    pc = Pc(Local(), WindowsPrograms(system32) if system32 else None)
    if on_windows() and pc.windows is None:
        raise Problem("no-answer", program="Windows PowerShell", reason="powershell.exe was not found")
    if on_windows() or distro.lower() not in ("", os.environ.get("WSL_DISTRO_NAME", "").lower()):
        return pc.with_distro(distro)
    return pc
