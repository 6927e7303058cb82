"""Which jobs use this PC. Each reserves it, and one from the queue does so only if no other has."""

import os
from contextlib import suppress
from typing import Annotated

import msgspec

from wslddp import stored
from wslddp.jobs import notes
from wslddp.jobs.folder import jobs_folder

Token = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{1,32}\Z")]  # by which all PCs know one job


class Occupant(stored.Versioned, kw_only=True):
    """A job that uses a PC."""

    format: int = notes.FORMAT
    token: Token
    controller: str  # the PC where it was typed
    job: str  # its number there
    command: str


_NOTES = notes.HeldNotes("reserved", Occupant)


def _others(token: str) -> list[Occupant]:
    return [each for each in _NOTES.read().values() if each.token != token]


def occupants_besides(token: str) -> list[Occupant]:
    with suppress(OSError):
        if jobs_folder().exists():
            with notes.all_to_ourselves():
                return _others(token)
    return []


class Reservation:
    """This process's hold on the PC. It ends with the process, unless a child has been given the `descriptors`."""

    def __init__(self) -> None:
        self.descriptors: list[int] = []

    def take(self, occupant: Occupant, *, only_if_free: bool) -> list[Occupant]:
        """Reserve the PC, and give the other jobs that use it. One whose home cannot be written counts as free."""
        others = []
        with suppress(OSError), notes.all_to_ourselves():
            others = _others(occupant.token)
            if not (only_if_free and others):
                self._let_go()
                self.descriptors = [_NOTES.hold(occupant.token, occupant)]
        return others

    def _let_go(self) -> None:
        while self.descriptors:
            os.close(self.descriptors.pop())

    def give_up(self, token: str) -> None:
        _NOTES.withdraw(token)
        self._let_go()
