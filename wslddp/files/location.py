"""Where a project is on another PC, which may have another user name and other drives."""

import os
import re
from pathlib import Path

_ON_A_DRIVE = r"/(mnt/)?[a-z](?=/|$)"
_WINDOWS_PROFILE = rf"{_ON_A_DRIVE}(/(?i:Users)(/[^/]+)?(?=/|$))?"


def from_home(path: str) -> str:
    """Write a path inside our home folder with ~, so that it means the same for another user."""
    home = os.path.expanduser("~")
    for root in (home, os.path.realpath(home)):
        if root != "/" and (path == root or path.startswith(f"{root}/")):
            return f"~{path.removeprefix(root)}"
    return path


def is_on_windows_drive(folder: str) -> bool:
    return bool(re.match(_ON_A_DRIVE, folder))


def is_too_wide(folder: str) -> bool:
    """Say whether a folder holds far more than a project: a home folder, one above it, or a drive's root."""
    holds_home = Path.home().resolve().is_relative_to(os.path.realpath(folder))
    return holds_home or bool(re.fullmatch(rf"{_WINDOWS_PROFILE}|/mnt|/home/[^/]+", folder))


def places(folder: str) -> list[str]:
    """List where another PC may have this folder: at the same path, or else in its home folder."""
    if (in_home := from_home(folder)) != folder:
        return [in_home]
    return [folder] if is_too_wide(folder) else [folder, "~" + re.sub(rf"\A{_WINDOWS_PROFILE}", "", folder)]


def choose(candidates: list[str]) -> str:
    """Pick this PC's place for a project: one that is there, or else one that can be made.

    A new copy is never made on a Windows drive, which is slow from Linux.
    """
    paths = [os.path.expanduser(each) for each in candidates]
    can_be_made = (
        path for path in paths if os.access(os.path.dirname(path), os.W_OK) and not is_on_windows_drive(path)
    )
    return next(filter(os.path.isdir, paths), None) or next(can_be_made, paths[-1])
