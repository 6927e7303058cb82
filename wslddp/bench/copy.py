"""The throw-away copy of a project that the trials run in."""

import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from wslddp.files.location import is_too_wide
from wslddp.files.project.walk import is_environment
from wslddp.findings import Problem
from wslddp.text import byte_size

LARGEST = 20e9  # bytes
_MOST_FILES = 500_000


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_mode, status.st_size, status.st_mtime_ns


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


class ProjectCopy:
    """All of a project's files, also the ignored ones, since a script may read or overwrite any of them.

    The folders above it are there too, with links to all else that they hold, so that a path such as ../data works.
    """

    def __init__(self, project: Path, root: Path) -> None:
        self._project, self._root, self._is_home = project, root, is_too_wide(str(project))
        self.folder = root / project.relative_to("/")
        self._above_root = root.resolve().parents
        self._is_removed = False

    def moved(self, text: str) -> str:
        """Make a path into the project lead into the copy, also after an option's equals sign."""
        pattern = rf"(?:\A|(?<==)){re.escape(str(self._project))}(?=/|\Z)"
        return re.sub(pattern, lambda _: str(self.folder), text, count=1)

    def _is_only_linked(self, path: Path) -> bool:
        """Say whether an entry is no part of the user's work: an environment, a repository, a home's hidden files."""
        if not os.access(path, os.R_OK) or (self._is_home and path.parent == self._project and path.name[0] == "."):
            return True
        is_ours = any(map(path.samefile, self._above_root))  # a link or a mount can give a folder a second name
        return path.name == ".git" or is_ours or is_environment(str(path)) or not (path.is_dir() or path.is_file())

    def _sizes(self, folder: Path) -> Iterator[int]:
        for path in folder.iterdir():
            if not (path.is_symlink() or self._is_only_linked(path)):
                yield from self._sizes(path) if path.is_dir() else [path.stat().st_size]

    def require_room(self) -> None:
        """Raise Problem for a project that is too large to copy."""
        room, total = min(LARGEST, shutil.disk_usage(self._root.parent).free / 2), 0
        for count, size in enumerate(self._sizes(self._project)):
            total += size
            if total > room or count > _MOST_FILES:
                most = byte_size(room) if total > room else f"{_MOST_FILES:,} files"
                raise Problem("too-large-to-copy", folder=self._project, most=most)

    def _link_surroundings(self) -> None:
        self.folder.mkdir(parents=True)
        for above in self._project.parents:
            with suppress(PermissionError):
                for path in above.iterdir():
                    if not self._project.is_relative_to(path):
                        (self._root / path.relative_to("/")).symlink_to(path)

    def _renew_entry(self, original: Path, copy: Path) -> None:
        had = copy.lstat() if os.path.lexists(copy) else None
        if original.is_symlink() or self._is_only_linked(original):
            _remove(copy)
            copy.symlink_to(self.moved(os.path.realpath(original)) if original.is_symlink() else original)
        elif original.is_dir():
            if not (had and stat.S_ISDIR(had.st_mode)):
                _remove(copy)
                copy.mkdir()
            self._renew_folder(original, copy)
        elif not had or _stamp(had) != _stamp(original.stat()):
            _remove(copy)
            shutil.copy2(original, copy)

    def _renew_folder(self, original: Path, copy: Path) -> None:
        names = os.listdir(original)
        for name in set(os.listdir(copy)).difference(names):
            _remove(copy / name)
        for name in names:
            if not self._is_removed:
                with suppress(FileNotFoundError):  # it has gone meanwhile
                    self._renew_entry(original / name, copy / name)

    def renew(self) -> None:
        """Make the copy equal to the project, so that no trial finds what an earlier one has saved."""
        if not self.folder.exists():
            self._link_surroundings()
        self._renew_folder(self._project, self.folder)

    def remove(self) -> None:
        self._is_removed = True
        shutil.rmtree(self._root, ignore_errors=True)
