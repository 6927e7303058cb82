"""Go through a project's files, without those that are ignored or that belong to one PC."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from wslddp.files.info import FileInfo
from wslddp.files.project import git
from wslddp.files.project.patterns import Patterns
from wslddp.files.scan import scan
from wslddp.findings import Problem
from wslddp.limits import require_size
from wslddp.text import byte_order_mark

_SECRETS = (b".env", b".env.local")
_MADE_BY_PYTHON = (b"__pycache__", b".egg-info")  # on each PC for itself
_NAMED_FOR_DATA = re.compile(rb"(^|[/_-])(data|datasets?)[/_-]", re.IGNORECASE)
_LARGEST_IGNORE_FILE = 256 * 1024


@dataclass(frozen=True)
class _IgnoreFile:
    """`prefix` is its folder inside the project, and `above` the way down from one outside it."""

    patterns: Patterns
    prefix: bytes = b""
    above: bytes = b""

    def ignores(self, path: bytes, is_folder: bool) -> bool | None:
        return self.patterns.ignores(self.above + path.removeprefix(self.prefix), is_folder=is_folder)


def _read(path: Path, prefix: bytes = b"", above: bytes = b"") -> tuple[_IgnoreFile, ...]:
    """Read an ignore file, if it is there. Raises Problem for one that cannot be used."""
    if not path.is_file():
        return ()
    try:
        with path.open("rb") as file:
            require_size(data := file.read(_LARGEST_IGNORE_FILE + 1), _LARGEST_IGNORE_FILE)
        mark, codec = byte_order_mark(data)
        text = data.removeprefix(mark).decode(codec, "surrogateescape")
        return (_IgnoreFile(Patterns(text.encode(errors="surrogateescape")), prefix, above),)
    except (OSError, ValueError) as error:
        raise Problem("project-unreadable", path=path, reason=getattr(error, "strerror", error)) from None


def _verdict(files: tuple[_IgnoreFile, ...], path: bytes, is_folder: bool) -> bool | None:
    """Ask ignore files about a path. The last one that names it decides."""
    verdicts = (each.ignores(path, is_folder) for each in reversed(files))
    return next((verdict for verdict in verdicts if verdict is not None), None)


def _top_of_repository(root: Path) -> Path | None:
    return next((folder for folder in (root, *root.parents) if git.is_top(bytes(folder))), None)


def _gitignores_above(root: Path) -> tuple[_IgnoreFile, ...]:
    """Read the .gitignore files between a project and the top of its repository, unless they ignore the project."""
    top, found = _top_of_repository(root) or root, []
    for folder in (each for each in reversed(root.parents) if each.is_relative_to(top)):
        way_down = root.relative_to(folder)
        [file] = _read(folder / ".gitignore", above=bytes(way_down) + b"/") or [None]
        on_the_way = [way_down, *way_down.parents[:-1]]
        if file and not any(file.patterns.ignores(bytes(each), is_folder=True) for each in on_the_way):
            found.append(file)
    return tuple(found)


def path_inside(root: str, folder: str) -> bytes:
    """Give the path from a project to a folder as --share names it."""
    return os.fsencode(os.path.relpath(os.path.join(root, os.path.expanduser(folder)), root))


def _is_a_plain_file(entry: os.DirEntry[bytes]) -> bool:
    return not entry.name.startswith(b".") and os.path.isfile(entry.path)


def is_environment(folder: str) -> bool:
    return any(os.path.exists(os.path.join(folder, name)) for name in ("pyvenv.cfg", "conda-meta"))


@dataclass(frozen=True)
class _Rules:
    """All that decides about the entries of one folder."""

    gitignores: tuple[_IgnoreFile, ...] = ()
    ours: tuple[_IgnoreFile, ...] = ()
    checkout: git.Checkout | None = None
    checkout_prefix: bytes = b""

    def git_ignores(self, path: bytes, is_folder: bool) -> bool:
        """Ask git where it has answered, and else the patterns. It says nothing of folders deep in an untracked one."""
        if self.checkout:
            inside = path.removeprefix(self.checkout_prefix)
            if inside in self.checkout.paths or inside in self.checkout.untracked_folders:
                return False
            if not (is_folder and self.checkout.is_in_untracked_folder(inside)):
                return True
        return bool(_verdict(self.gitignores, path, is_folder))


class Walk:
    """The entries of a project, each folder before what is in it, and the nearest first. Links are not followed."""

    def __init__(
        self,
        root: str,
        enters: Callable[[os.DirEntry[bytes]], bool] = lambda _: True,
        left_out: Iterable[str] = (),
        *,
        heeds_repositories: bool = True,
    ) -> None:
        """`enters` says whether a folder is of interest. `left_out` are paths from the root, or absolute ones.

        Without `heeds_repositories` only the patterns count, which give the same for a checkout and for a copy of it.
        """
        self._root, self._enters, self._heeds_repositories = Path(root), enters, heeds_repositories
        self.left_out = {path_inside(root, each) for each in left_out}
        self._inherited: dict[bytes, _Rules] = {}  # for each folder that is yet to be listed
        self.secrets: list[bytes] = []  # the files that were left out for what they usually hold
        self.ignored_folders: list[bytes] = []  # those that .gitignore names
        # In their order: ignored folders, links to folders, and folders of data that have ignored files.
        self.unsynced: dict[bytes, None] = {}

    def _rules_in(self, prefix: bytes, names: set[bytes]) -> _Rules:
        folder, rules = self._root / os.fsdecode(prefix), self._inherited.pop(prefix)
        is_top = self._heeds_repositories and git.is_top(bytes(folder))
        if is_top:  # an outer .gitignore does not reach into a submodule
            rules = replace(rules, gitignores=())
        if is_top or (self._heeds_repositories and not prefix and _top_of_repository(folder)):
            rules = replace(rules, checkout=git.checkout(bytes(folder)), checkout_prefix=prefix)
        if b".gitignore" in names:
            rules = replace(rules, gitignores=rules.gitignores + _read(folder / ".gitignore", prefix))
        if b".wslddpignore" in names:
            rules = replace(rules, ours=rules.ours + _read(folder / ".wslddpignore", prefix))
        return rules

    def _is_wanted(self, entry: os.DirEntry[bytes], path: bytes, rules: _Rules) -> bool:
        is_folder = entry.is_dir(follow_symlinks=False)
        our_verdict = _verdict(rules.ours, path, is_folder)
        if our_verdict or entry.name.endswith(_MADE_BY_PYTHON) or path in self.left_out:
            return False
        if not is_folder:
            is_secret = entry.name in _SECRETS and our_verdict is None
            self.secrets += [path] if is_secret else []
            return not is_secret and (our_verdict is False or not rules.git_ignores(path, is_folder))
        if not self._enters(entry) or is_environment(os.fsdecode(entry.path)):
            return False
        if not rules.git_ignores(path, is_folder):
            self._inherited[path + b"/"] = rules
        elif our_verdict is False:  # git has not looked inside
            self._inherited[path + b"/"] = replace(rules, checkout=None)
        else:
            self.ignored_folders.append(path)
        return path + b"/" in self._inherited

    def _may_hold_data(self, entry: os.DirEntry[bytes]) -> bool:
        if entry.name.startswith(b".") or entry.name.endswith(_MADE_BY_PYTHON) or not os.path.isdir(entry.path):
            return False
        return not is_environment(os.fsdecode(entry.path))

    def _choose(self, prefix: bytes, entries: list[os.DirEntry[bytes]]) -> Iterator[os.DirEntry[bytes]]:
        rules = self._rules_in(prefix, {entry.name for entry in entries})
        for entry in entries:
            is_wanted = self._is_wanted(entry, prefix + entry.name, rules)
            if (entry.is_symlink() or not is_wanted) and self._may_hold_data(entry):
                self.unsynced[prefix + entry.name] = None
            elif not is_wanted and _NAMED_FOR_DATA.search(prefix) and _is_a_plain_file(entry):
                self.unsynced[prefix.rstrip(b"/")] = None
            if is_wanted:
                yield entry

    def __iter__(self) -> Iterator[tuple[bytes, FileInfo]]:
        """Give each entry with its path inside the project. Raises Problem for a folder that cannot be read."""
        self._inherited = {b"": _Rules(_gitignores_above(self._root))}
        try:
            yield from scan(bytes(self._root), self._choose, must_be_readable=True)
        except OSError as error:
            raise Problem("project-unreadable", path=os.fsdecode(error.filename), reason=error.strerror) from None
