"""The throw-away copy of a project that the trials run in."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from wslddp.files import disk
from wslddp.files.location import is_too_wide
from wslddp.files.project.walk import is_environment
from wslddp.files.room import free_bytes
from wslddp.files.saves.formats import has_checkpoint_name
from wslddp.findings import Problem
from wslddp.text import byte_size

LARGEST = 20e9  # bytes
LARGEST_LINKED_DATA = 1e9  # What a link leads to is not copied if it is more, unless it has checkpoints.
_MOST_FILES = 500_000


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_mode, status.st_size, status.st_mtime_ns


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


class ProjectCopy:
    """All of a project's files, also the ignored ones, since a script may read or overwrite any of them.

    So is what its links lead to. The folders above all that, and the home folder, are there too, with links to all else
    that they hold. So ../data and ~/.cache work, and ~/PROJECT is the copy.
    """

    def __init__(self, project: Path, root: Path) -> None:
        self._project, self._root, self._is_home = project, root, is_too_wide(str(project))
        self._copied = [project]  # and what its links lead to
        self._home = _real(Path.home())
        self._above_root = root.resolve().parents
        self._is_removed = False
        self.folder, self.home = self._place_of(project), self._place_of(self._home)

    def _place_of(self, real: Path) -> Path:
        return self._root / real.relative_to("/")

    def _is_copied(self, real: Path) -> bool:
        return any(map(real.is_relative_to, self._copied))

    @property
    def _surroundings(self) -> set[Path]:
        folders = {self._home, *self._home.parents, *(above for each in self._copied for above in each.parents)}
        return {folder for folder in folders if not self._is_copied(folder)}

    def _leading_to(self, path: Path) -> Path:
        """Give what a link in the copy has to lead to, in order to stand for a path."""
        real = _real(path)
        return self._place_of(real) if self._is_copied(real) or real in self._surroundings else real

    def moved(self, text: str) -> str:
        """Make a path that reaches a copied file lead to its copy, also after an option's equals sign."""
        before, sign, value = ("", "", text) if text.startswith(("/", "~", "../")) else text.partition("=")
        if not value.startswith(("/", "~", "../")):
            return text
        real = _real(self._project / os.path.expanduser(value))
        return f"{before}{sign}{self._place_of(real)}{'/' * value.endswith('/')}" if self._is_copied(real) else text

    def _is_only_linked(self, path: Path) -> bool:
        """Say whether an entry is no part of the user's work: an environment, a repository, a home's hidden files."""
        if not os.access(path, os.R_OK) or (self._is_home and path.parent == self._project and path.name[0] == "."):
            return True
        is_ours = any(map(path.samefile, self._above_root))  # a link or a mount can give a folder a second name
        is_special = not (path.is_dir() or path.is_file())
        return path.name in (".git", ".wslddp") or is_ours or is_special or is_environment(str(path))

    def _files_and_links(self, path: Path) -> Iterator[Path]:
        if path.is_dir() and not path.is_symlink():
            for entry in path.iterdir():
                if entry.is_symlink() or not self._is_only_linked(entry):
                    yield from self._files_and_links(entry)
        elif os.path.lexists(path):
            yield path

    def _is_worth_copying(self, target: Path) -> bool:
        """Say whether a script may well save where a link leads. Large data and the system's files are only read."""
        if not target.exists():
            return True
        if is_too_wide(str(target)) or self._is_only_linked(target) or not os.access(target, os.W_OK):
            return False
        size = 0
        for count, path in enumerate(islice(self._files_and_links(target), _MOST_FILES), 1):
            if has_checkpoint_name(bytes(path)):
                return True
            size += path.lstat().st_size if count < _MOST_FILES else int(LARGEST_LINKED_DATA)
        return size < LARGEST_LINKED_DATA

    def plan(self) -> None:
        """Find out what is to be copied. Raises Problem if that is too large."""
        room, total, count = min(LARGEST, free_bytes(bytes(self._root)) / 2), 0, 0
        for top in self._copied:  # which grows meanwhile
            for path in self._files_and_links(top):
                total, count = total + path.lstat().st_size, count + 1
                if total > room or count > _MOST_FILES:
                    most = byte_size(room) if total > room else f"{_MOST_FILES:,} files"
                    variant = "" if top == self._project else "linked"
                    raise Problem("too-large-to-copy", variant=variant, folder=top, most=most)
                if path.is_symlink() and not (self._is_copied(target := _real(path)) or target in self._surroundings):
                    self._copied += [target] if self._is_worth_copying(target) else []

    def _link_surroundings(self) -> None:
        surroundings = self._surroundings
        for folder in surroundings:
            self._place_of(folder).mkdir(parents=True, exist_ok=True)
            with suppress(PermissionError, FileNotFoundError):
                for path in folder.iterdir():
                    if path not in surroundings and path not in self._copied:
                        self._place_of(path).symlink_to(self._leading_to(path) if path.is_symlink() else path)

    def _renew_entry(self, original: Path, copy: Path) -> None:
        had = copy.lstat() if os.path.lexists(copy) else None
        if not os.path.lexists(original):
            disk.remove(bytes(copy))
        elif original.is_symlink() or (original != self._project and self._is_only_linked(original)):
            disk.remove(bytes(copy))
            copy.symlink_to(self._leading_to(original) if original.is_symlink() else original)
        elif original.is_dir():
            if not (had and stat.S_ISDIR(had.st_mode)):
                disk.remove(bytes(copy))
                copy.mkdir(parents=True)
            for name in {*os.listdir(original), *os.listdir(copy)}:
                if not self._is_removed:
                    with suppress(FileNotFoundError):  # it has gone meanwhile
                        self._renew_entry(original / name, copy / name)
        elif not had or _stamp(had) != _stamp(original.stat()):
            disk.remove(bytes(copy))
            shutil.copy2(original, copy)

    def renew(self) -> None:
        """Make the copy equal to the project, so that no trial finds what an earlier one has saved."""
        if not self.folder.exists():
            self._link_surroundings()
        for original in self._copied:
            self._renew_entry(original, self._place_of(original))

    def remove(self) -> None:
        self._is_removed = True
        shutil.rmtree(self._root, ignore_errors=True)
