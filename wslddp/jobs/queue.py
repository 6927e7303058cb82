"""The order of this PC's queued jobs. There is no daemon: each sleeps until the one ahead has left the queue."""

import os
from collections.abc import Iterable
from contextlib import suppress

from msgspec.structs import replace

from wslddp import stored
from wslddp.findings import Problem
from wslddp.jobs import folder, notes
from wslddp.jobs.folder import MOST_QUEUED


class _Ticket(stored.Versioned, kw_only=True):
    format: int = notes.FORMAT
    pcs: frozenset[str]  # that the job may use


_TICKETS = notes.HeldNotes("queued", _Ticket)


def _waiting() -> dict[int, _Ticket]:
    with notes.all_to_ourselves():
        return {int(name): ticket for name, ticket in _TICKETS.read().items() if name.isdecimal()}


def require_room() -> None:
    """Raise Problem if the queue is full."""
    with suppress(OSError):  # making the job reports that
        if len(_waiting()) >= MOST_QUEUED:
            raise Problem("queue-full", most=MOST_QUEUED)


def note_as_queued_again(command_line: str) -> None:
    """Stop offering the command of a job that never ran, now that the user has typed it again."""
    for job in reversed(folder.all_jobs()):
        with suppress(Problem, OSError):
            if (record := job.read()).never_ran and record.resume == command_line:
                job.write(replace(record, resume=""))
                return


class Place:
    """One job's place in the queue, which follows from its number. So one that comes back keeps its rank."""

    def __init__(self, job: str, pcs: Iterable[str]) -> None:
        """`pcs` are those that the job may use. It waits only for earlier jobs that may use one of them too."""
        self._job, self._ticket = job, _Ticket(pcs=frozenset(pcs))
        self._descriptor: int | None = None

    def join(self) -> None:
        if self._descriptor is None:
            with notes.all_to_ourselves():
                self._descriptor = _TICKETS.hold(self._job, self._ticket)

    def leave(self) -> None:
        if self._descriptor is not None:
            _TICKETS.withdraw(self._job)
            os.close(self._descriptor)
        self._descriptor = None

    def job_ahead(self) -> str:
        """Give the number of the job that this one has to wait for. Empty if it is this one's turn."""
        own = int(self._job)
        rivals = [number for number, each in _waiting().items() if number < own and each.pcs & self._ticket.pcs]
        return str(max(rivals, default=""))

    def wait_behind(self, job: str) -> None:
        _TICKETS.wait_until_let_go(job)
