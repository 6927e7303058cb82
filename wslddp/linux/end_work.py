"""Ends what runs on this PC for its borrowers, whether or not `wslddp serve` is still there.

serve puts the borrower's name in the environment of what it starts. `wslddp undo` runs this as a script, in the
system's own Python. So it needs nothing of wslddp's, and works in Python 3.8.
"""

from __future__ import annotations

import contextlib
import os
import signal
import time
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

_VARIABLE = b"WSLDDP_BORROWER="
GRACE_SECONDS = 15
_TO_DIE = 5  # seconds, after SIGKILL


class _Process(NamedTuple):
    """A process. Unlike its id alone, this cannot come to mean another."""

    id: int
    started: int


def _parents() -> dict[_Process, int]:
    """Give the id of each living process's parent."""
    found = {}
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            after_the_name = (path / "stat").read_bytes().rpartition(b")")[2].split()
            state, parent, started = after_the_name[0], after_the_name[1], after_the_name[19]
            if state != b"Z":
                found[_Process(int(path.name), int(started))] = int(parent)
    return found


def _borrower_of(process: _Process) -> str:
    with contextlib.suppress(OSError):
        for entry in Path(f"/proc/{process.id}/environ").read_bytes().split(b"\0"):
            if entry.startswith(_VARIABLE):
                return os.fsdecode(entry[len(_VARIABLE) :])
    return ""


def _work(parents: dict[_Process, int], names: Collection[str] | None, known: set[_Process]) -> set[_Process]:
    """Find the borrowers' processes, and all below them, since a program may clear its environment."""
    borrowers = {process: _borrower_of(process) for process in parents}
    added = {each for each, name in borrowers.items() if each in known or (name and (names is None or name in names))}
    work: set[_Process] = set()
    while added:
        work |= added
        ids = {process.id for process in added}
        added = {process for process, parent in parents.items() if parent in ids} - work
    return {process for process in work if process.id != os.getpid()}


def _send(number: int, processes: set[_Process]) -> None:
    for process in processes:
        with contextlib.suppress(OSError):
            os.kill(process.id, number)


def end(names: Collection[str] | None = None, grace: float = GRACE_SECONDS) -> bool:
    """End the work of these borrowers, or of all, and say whether there was any.

    SIGTERM goes to the topmost processes, so that a job winds its workers down itself. What is left after `grace`
    seconds is killed.
    """
    began = time.monotonic()
    work: set[_Process] = set()
    asked: set[_Process] = set()
    while True:
        parents, waited = _parents(), time.monotonic() - began
        work = _work(parents, names, work)
        if not work or waited > grace + _TO_DIE:
            return bool(asked)
        ids = {process.id for process in work}
        topmost = {process for process in work if parents[process] not in ids}
        _send(signal.SIGTERM, topmost - asked)
        asked |= topmost
        if waited > grace:
            _send(signal.SIGKILL, work)
        time.sleep(0.1)


if __name__ == "__main__":
    end()
