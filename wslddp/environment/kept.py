"""The environments that --install has made on this PC. Each borrower has its own, with uv's cache beside them."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil

from wslddp import stored
from wslddp.files import disk
from wslddp.files.leftovers import Leftover
from wslddp.files.own_folder import OwnFolder
from wslddp.findings import Problem
from wslddp.state_folder import borrower, state_folder

FORMAT = 1
_FINISHED = "wslddp.json"  # in an environment. It is written last, and deleted first.
_KEY = "[0-9a-f]" * 16


class MadeEnvironment(msgspec.Struct, frozen=True):
    """A finished environment."""

    format: int
    key: str
    contents: str  # as in its recipe
    origin: str
    python: bytes
    pins: tuple[str, ...]
    left_out: tuple[str, ...]  # the packages of conda's that no index has


def folder() -> Path:
    """Give the folder for whomever this process works for."""
    name = f"for-{borrower().replace('/', '')}" if borrower() else "own"
    return state_folder("environments").resolve() / name


def finished() -> list[MadeEnvironment]:
    """List the environments that can be used, the newest first."""
    found = []
    for path in folder().glob(f"{_KEY}/{_FINISHED}"):
        with suppress(OSError, ValueError, Problem):
            made = stored.decode(path.read_bytes(), MadeEnvironment, FORMAT, path)
            found += [(path.stat().st_mtime, made)] if os.access(made.python, os.X_OK) else []
    return [made for _, made in sorted(found, key=lambda pair: pair[0], reverse=True)]


def note_as_finished(made: MadeEnvironment) -> None:
    os.sync()  # or a loss of power could leave the note, and empty files beside it
    stored.write(folder() / made.key / _FINISHED, stored.as_json(made))


def remove(environment: Path) -> None:
    (environment / _FINISHED).unlink(missing_ok=True)
    disk.remove(bytes(environment))


def remove_unfinished() -> None:
    """Delete what cut installs have left. The folder must be locked."""
    for environment in folder().glob(_KEY):
        if not (environment / _FINISHED).exists():
            remove(environment)


def _size_of(root: Path) -> int:
    """Count each file once, though uv links it from its cache into every environment."""
    sizes = {}
    for parent, _, names in os.walk(root):
        for name in names:
            with suppress(OSError):
                status = os.lstat(os.path.join(parent, name))
                sizes[status.st_ino] = status.st_size
    return sum(sizes.values())


def _visible_folders() -> list[Path]:
    """List the folders that `wslddp clean` may delete. The owner sees every borrower's."""
    folders = [folder()] if borrower() else sorted(folder().parent.glob("*"))
    return [each for each in folders if each.is_dir() and not each.is_symlink()]


def leftovers() -> list[Leftover]:
    return [Leftover(bytes(each), "installed", _size_of(each)) for each in _visible_folders()]


def _is_in_use(root: Path) -> bool:
    commands = (process.info["cmdline"] or () for process in psutil.process_iter(["cmdline"]))
    return any(word.startswith(f"{root}/") for command in commands for word in command[:2])


def discard(paths: set[bytes]) -> list[bytes]:
    """Delete those of the paths that are such folders and not in use, and give them."""
    deleted = []
    for root in (each for each in _visible_folders() if bytes(each) in paths):
        own = OwnFolder(bytes(root))
        if own.lock() and not _is_in_use(root):
            for environment in root.glob(_KEY):
                remove(environment)
            disk.remove(own.path)
            deleted.append(own.path)
        own.unlock()
    return deleted
