"""Ask git which files belong to a checkout: those that it tracks, and those that it would add."""

import os
import subprocess
from dataclasses import dataclass

from wslddp.files.root import folders_above

_WITHIN = 120  # seconds
_OF_ANOTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")  # which a hook that runs us would have set


@dataclass(frozen=True)
class Checkout:
    """What git says about one folder of a repository. A submodule or a repository inside it is one path."""

    paths: frozenset[bytes]  # its files, and the folders that they are in
    untracked_folders: frozenset[bytes]  # the topmost that are not ignored, also those with no file that counts

    def is_in_untracked_folder(self, path: bytes) -> bool:
        return not self.untracked_folders.isdisjoint((path, *folders_above(path)))


def _ask(folder: bytes, *arguments: str) -> list[bytes] | None:
    """Give the paths that a command prints. None if git is not installed, refuses, or answers no."""
    env = {name: value for name, value in os.environ.items() if name not in _OF_ANOTHER_REPOSITORY}
    command = ["git", "-c", "core.fsmonitor=false", *arguments]
    try:
        done = subprocess.run(
            command, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=_WITHIN
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else done.stdout.split(b"\0")[:-1]


def is_top(folder: bytes) -> bool:
    return os.path.lexists(os.path.join(folder, b".git"))


def checkout(folder: bytes) -> Checkout | None:
    """Ask about a folder. None if git refuses, or if the repository around the folder ignores it."""
    if not is_top(folder) and _ask(folder, "check-ignore", "--quiet", "--no-index", ".") is not None:
        return None
    listed = _ask(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    untracked = _ask(folder, "ls-files", "-z", "--others", "--exclude-standard", "--directory")
    if listed is None or untracked is None:
        return None
    files = {path.removesuffix(b"/") for path in listed}
    folders = {folder for path in files for folder in folders_above(path)}
    topmost = {path.removesuffix(b"/") for path in untracked if path.endswith(b"/")}
    return Checkout(frozenset(files | folders), frozenset(topmost))
