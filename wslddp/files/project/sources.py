"""A project's source and configuration files, for comparing between PCs, and the packages that they import."""

import hashlib
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from wslddp.files.location import is_too_wide
from wslddp.files.project.imports import CHANGES_THE_PATH
from wslddp.files.project.walk import Walk
from wslddp.findings import Problem

_SOURCE = re.compile(
    r".*\.(py|pyx|sh|cu|cuh|cc?|cpp|h|ya?ml|jsonc?|jsonnet|toml|cfg|conf|ini|gin|jinja2?)|requirements.*\.txt"
)
_MADE_BY_JOBS = re.compile(r"\..*|checkpoint-\d+|lightning_logs|wandb|mlruns|node_modules")
_IMPORT = re.compile(r"^[ \t]*(?:from[ \t]+(\w+)[\w.]*[ \t]+import\b|import[ \t]+([\w., \t]+))", re.MULTILINE)
_LARGEST_SOURCE = 1024 * 1024  # a larger file is data
_MOST_ENTRIES = 20_000


@dataclass
class Sources:
    """What is compared of a project."""

    digests: dict[str, str] = field(default_factory=dict)  # by the path inside the project
    imports: set[str] = field(default_factory=set)  # top-level names, without those of Python's own library
    complete: bool = True  # the whole project was looked at, so a file that is not listed is not there
    unsynced: list[str] = field(default_factory=list)  # folders that --sync would leave out
    changes_the_path: bool = False  # some module may change where Python looks for others


def _imported(code: bytes) -> Iterator[str]:
    for after_from, after_import in _IMPORT.findall(code.decode("utf-8-sig", "replace")):
        yield from [after_from] if after_from else re.findall(r"(?:^|,)\s*(\w+)", after_import)


def _add(sources: Sources, name: str, path: str) -> set[str]:
    """Note one file, whatever its line ends. Gives the names that it imports."""
    with suppress(OSError):
        if os.path.isfile(path) and os.path.getsize(path) <= _LARGEST_SOURCE:
            content = Path(path).read_bytes().replace(b"\r\n", b"\n")
            if name:
                sources.digests[name] = hashlib.sha256(content).hexdigest()[:12]
            imported = set(_imported(content)) - sys.stdlib_module_names if path.endswith(".py") else set()
            sources.imports |= imported
            sources.changes_the_path |= path.endswith(".py") and bool(CHANGES_THE_PATH.search(content))
            return imported
    return set()


def _add_folder(sources: Sources, root: str, prefix: str = "", left_out: Sequence[str] = ()) -> None:
    device = os.stat(root).st_dev  # what is mounted inside a project is data

    def enters(folder: os.DirEntry[bytes]) -> bool:
        return not _MADE_BY_JOBS.fullmatch(os.fsdecode(folder.name)) and folder.stat().st_dev == device

    walk = Walk(root, enters, left_out, heeds_repositories=False)
    entries = iter(walk)
    try:
        for path in (os.fsdecode(each) for each, _ in islice(entries, _MOST_ENTRIES)):
            if _SOURCE.fullmatch(os.path.basename(path)):
                _add(sources, prefix + path, os.path.join(root, path))
        sources.complete &= next(entries, None) is None
    except Problem:
        sources.complete = False
    sources.unsynced += [prefix + os.fsdecode(path) for path in walk.unsynced]


def _add_neighbours(sources: Sources, folder: str, modules: Iterable[str]) -> None:
    """Note the modules and packages in a folder that are imported, and those that they import in turn."""
    waiting, seen = list(modules), set()
    while waiting:
        if (name := waiting.pop()) not in seen:
            seen.add(name)
            if os.path.isdir(package := os.path.join(folder, name)):
                _add_folder(sources, package, f"{name}/")
            waiting += _add(sources, f"{name}.py", f"{package}.py")


def read(folder: str, script: str, arguments: Sequence[str], *left_out: str) -> Sources:
    """Read a project, without the folders that are `left_out`.

    In a home folder, the project is only what the script imports from there or is given as an argument.
    """
    sources = Sources()
    if os.path.isfile(script):
        modules = _add(sources, "", script)
    else:  # a module, for -m
        modules = set(re.findall(r"\A\w+", script))
        sources.imports |= modules
    if is_too_wide(folder):
        _add_neighbours(sources, os.path.dirname(os.path.abspath(script)), modules)
    else:
        _add_folder(sources, folder, left_out=left_out)
    for word in (argument.rpartition("=")[2] for argument in arguments):
        if _SOURCE.fullmatch(word) and not os.path.isabs(word):
            _add(sources, os.path.normpath(word), word)
    return sources
