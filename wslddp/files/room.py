"""How much can be written. In WSL, the distro's disk claims up to 1 TB, whatever is left on the drive that holds it."""

import os
import re
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path

from wslddp.files.disk import nearest_existing
from wslddp.findings import Problem
from wslddp.transport import Spawning, decode
from wslddp.transport.pc import this_pc

SPARE = 50 * 10**6  # bytes that have to stay free
_DISTROS = r"HKCU\Software\Microsoft\Windows\CurrentVersion\Lxss"


def drive_letter_of(distro: str, registry: str) -> str:
    """Find the drive of a distro's disk in the output of `reg.exe query`. Empty if it is not there."""
    for key in registry.split("HKEY_CURRENT_USER"):
        values = dict(re.findall(r"^ +(\w+) +REG_SZ +(.*?)\r?$", key, re.MULTILINE))
        drive = re.match(r"(?:\\\\\?\\)?([A-Za-z]):", values.get("BasePath", ""))
        if drive and values.get("DistributionName", "").lower() == distro.lower():
            return drive[1].lower()
    return ""


@cache
def _drive_of_this_distro() -> Path | None:
    """Find where the Windows drive is mounted that holds this distro. That is Windows' own, unless it says another."""
    windows = this_pc().windows
    if not (isinstance(windows, Spawning) and windows.cwd):
        return None
    system_drive, letter = Path(windows.cwd).parents[1], ""
    with suppress(OSError, Problem):
        registry = decode(windows.run(["reg.exe", "query", _DISTROS, "/s"], timeout=5).stdout)
        letter = drive_letter_of(os.environ.get("WSL_DISTRO_NAME", ""), registry)
    return system_drive.with_name(letter) if letter else system_drive


def free_bytes(full: bytes) -> int:
    """Give the room for a path, which need not be there yet."""
    existing = os.fsdecode(nearest_existing(full))
    free = shutil.disk_usage(existing).free
    with suppress(OSError):  # the drive may not be mounted
        if os.stat(existing).st_dev == os.stat(Path.home()).st_dev and (drive := _drive_of_this_distro()):
            return min(free, shutil.disk_usage(drive).free)
    return free


def fits(size: int, free: int) -> bool:
    return size + min(size, SPARE) <= free
