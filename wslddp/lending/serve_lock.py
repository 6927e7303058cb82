"""Only one serve runs at a time. One that has started at logon makes way for one that is typed, and stands by."""

import math
import os
import time
from collections.abc import Callable
from pathlib import Path

from wslddp import pairs, stored
from wslddp.findings import Problem

_FROM_LOGON = b"logon"
_TO_MAKE_WAY = 10  # seconds
_WITHDRAWAL_HOLDS = 60  # seconds, for a serve from logon that was just starting


def _open(name: str) -> int:
    with pairs.locked():
        return stored.open_lock(pairs.folder() / name)


def _withdrawn() -> bytes:
    """Write the note of a withdrawal, which no longer counts after a restart."""
    return b"withdrawn " + Path("/proc/sys/kernel/random/boot_id").read_bytes()


def become_the_serve_from_logon() -> bool:
    """Take that part, for as long as this process lasts. False if another has it."""
    return stored.lock(_open("logon.lock"))


def is_serving() -> bool:
    return stored.is_locked(pairs.folder() / "serve.lock")


def has_a_serve_from_logon() -> bool:
    return stored.is_locked(pairs.folder() / "logon.lock")


class ServeLock:
    """Held by the one serve of this PC. A note in its file says who has it, or that the owner has withdrawn the PC."""

    def __init__(self) -> None:
        self._descriptor, self._request = _open("serve.lock"), pairs.folder() / "make-way"

    def _note(self) -> bytes:
        return os.pread(self._descriptor, 100, 0)

    def _leave_note(self, note: bytes) -> None:
        os.ftruncate(self._descriptor, 0)
        os.pwrite(self._descriptor, note, 0)

    def take(self) -> None:
        """Take it for a serve that is typed. Raises Problem if another such serve has it."""
        if not stored.lock(self._descriptor):
            if self._note() != _FROM_LOGON:
                raise Problem("already-serving")
            self._take_over()
        self._request.unlink(missing_ok=True)
        self._leave_note(b"")

    def _take_over(self) -> None:
        self._request.touch(0o600)
        if not stored.lock(self._descriptor, seconds=_TO_MAKE_WAY):
            self._request.unlink(missing_ok=True)
            raise Problem("already-serving")

    def wait_for_turn(self, on_waiting: Callable[[], object]) -> bool:
        """Take it for the serve from logon, once no typed one has it. False if that has ended on purpose."""
        if not stored.lock(self._descriptor):
            on_waiting()
            stored.lock(self._descriptor, seconds=math.inf)
        is_recent = abs(time.time() - os.fstat(self._descriptor).st_mtime) < _WITHDRAWAL_HOLDS
        if self.is_undone or (is_recent and self._note() == _withdrawn()):
            stored.unlock(self._descriptor)
            return False
        self._request.unlink(missing_ok=True)
        self._leave_note(_FROM_LOGON)
        return True

    def make_way(self) -> None:
        """Let go, and give the serve that wants it time to take it."""
        stored.unlock(self._descriptor)
        deadline = time.monotonic() + _TO_MAKE_WAY
        while self.is_wanted_by_another and time.monotonic() < deadline:
            time.sleep(0.1)

    def note_withdrawal(self) -> None:
        self._leave_note(_withdrawn())

    @property
    def is_wanted_by_another(self) -> bool:
        return self._request.exists()

    @property
    def is_undone(self) -> bool:
        """Whether `wslddp undo` has removed the keys."""
        return os.fstat(self._descriptor).st_nlink == 0
