"""Notes in the folder of jobs that count only while a process holds them. So none outlasts a crash or a restart."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Generic, TypeVar

from wslddp import stored
from wslddp.findings import Problem
from wslddp.jobs.folder import jobs_folder

FORMAT = 1
_Content = TypeVar("_Content", bound=stored.Versioned)


@contextmanager
def all_to_ourselves() -> Iterator[None]:
    """Keep other processes from the notes during a block. `read` and `hold` need that. Raises OSError."""
    jobs_folder().mkdir(0o700, parents=True, exist_ok=True)
    with stored.locked(jobs_folder()):
        yield


class HeldNotes(Generic[_Content]):
    """The notes of one kind. Each is a file with a shared lock."""

    def __init__(self, prefix: str, kind: type[_Content]) -> None:
        self._prefix, self._kind = prefix, kind

    def _path(self, name: str) -> Path:
        return jobs_folder() / f"{self._prefix}-{name}"

    def read(self) -> dict[str, _Content]:
        """Give the notes that are held, by their names, and delete the others."""
        found = {}
        for path in jobs_folder().glob(f"{self._prefix}-*"):
            with suppress(OSError, ValueError, Problem), path.open("r+b") as file:
                if stored.lock(file.fileno()):
                    path.unlink()
                else:
                    found[path.name.partition("-")[2]] = stored.decode(file.read(), self._kind, FORMAT, path)
        return found

    def hold(self, name: str, content: _Content) -> int:
        """Write a note, and give a descriptor. The note counts while any process has that open."""
        descriptor, data = stored.open_lock(self._path(name)), stored.as_json(content)
        stored.lock(descriptor, shared=True, seconds=math.inf)
        os.ftruncate(descriptor, os.write(descriptor, data))
        return descriptor

    def withdraw(self, name: str) -> None:
        """Delete a note, whoever still holds it."""
        with suppress(OSError):
            self._path(name).unlink()

    def wait_until_let_go(self, name: str) -> None:
        """Sleep until no process holds a note any more."""
        with suppress(FileNotFoundError), stored.locked(self._path(name)):
            pass
