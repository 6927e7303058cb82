"""With --min-pcs: keep the controller's copy of the newest save up to date, while an attempt runs."""

import threading
import time

from wslddp.controller.reach import Connections
from wslddp.controller.share import Sharing
from wslddp.files.saves.agreed import Agreed
from wslddp.files.saves.copying import copy_the_save
from wslddp.files.saves.exchange import ShareFailed
from wslddp.files.saves.newest import NewestSave
from wslddp.findings import finding
from wslddp.jobs.live import LastSave
from wslddp.jobs.reporter import Reporter
from wslddp.tasks import are_done, unattended
from wslddp.text import duration, time_span

# Of the job's time. So even where training stands still during a copy, it loses no more than this.
SHARE_OF_THE_TIME = 0.04
_MOST_CREDIT = 60  # seconds of copying that a quiet time can save up
_BETWEEN_LOOKS = 0.2
_TO_END = 10


class Copier:
    """One attempt's. It has connections of its own, so that the job's output does not wait behind a save."""

    def __init__(self, sharing: Sharing, reporter: Reporter, *, has_spoken: bool) -> None:
        """`has_spoken` if an earlier attempt's has said how far behind the copy is."""
        self._sharing, self._reporter, self._connections = sharing, reporter, Connections()
        self._wanted: tuple[Agreed, LastSave] | None = None
        self._is_over, self.has_spoken = threading.Event(), has_spoken
        self.newest = sharing.copy.read()
        self.copied: LastSave | None = None
        self._failed: LastSave | None = None
        self._copying = unattended(self._keep_copying)

    def hear(self, agreed: Agreed, save: LastSave) -> None:
        self._wanted = agreed, save

    def _say_how_far_behind(self, seconds: float) -> None:
        behind = time_span(max(seconds / SHARE_OF_THE_TIME, 1))
        self._reporter.say(
            f"The save is copied to {self._reporter.pc}, to go on from if a PC leaves. That took {duration(seconds)}. "
            f"To spare the link, the copy may be {behind} behind the newest save."
        )

    def _copy(self, earlier: NewestSave, agreed: Agreed, save: LastSave) -> float:
        """Try once, and give the seconds that the job may have lost to that."""
        pcs = self._sharing.ranks_through(self._connections)
        started, home = time.monotonic(), self._reporter.pc
        try:
            newest = copy_the_save(self._sharing.copy, earlier, self._sharing.folder, pcs, home, agreed)
        except OSError as error:
            self._failed = save
            self._reporter.warn([finding("save-not-copied", home, reason=error.strerror or error)])
        else:
            if newest and newest.has_content and not self.has_spoken:
                self.has_spoken = True
                self._say_how_far_behind(time.monotonic() - started)
            self.newest, self.copied = (newest, save) if newest else (earlier, self.copied)
        return time.monotonic() - started

    def _keep_copying(self) -> None:
        credit, pause = 0.0, _BETWEEN_LOOKS
        while self.newest and not self._is_over.wait(pause):
            credit = min(credit + pause * SHARE_OF_THE_TIME, _MOST_CREDIT)
            if (wanted := self._wanted) and wanted[1] not in (self.copied, self._failed):
                try:
                    credit -= self._copy(self.newest, *wanted) * (1 - SHARE_OF_THE_TIME)
                except ShareFailed:  # the attempt notices a PC that is lost
                    credit = min(credit, -SHARE_OF_THE_TIME * _TO_END)
            pause = max(-credit / SHARE_OF_THE_TIME, _BETWEEN_LOOKS)

    def close(self) -> None:
        """End it, also in the middle of a copy. The one before then stays."""
        self._is_over.set()
        self._connections.cut()
        are_done([self._copying], _TO_END)
