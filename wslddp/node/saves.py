"""With --share: watch the job's saves on this PC while it runs."""

import os

from wslddp import events
from wslddp.files.saves.agreed import Agreed
from wslddp.files.saves.clock import Clock
from wslddp.files.saves.folder import SharedFolder
from wslddp.files.saves.watcher import Watcher
from wslddp.findings import Problem, finding
from wslddp.node.activity import Ready


class Watching:
    """One attempt's shared folder on this PC. It starts before torchrun does."""

    def __init__(self, ready: Ready, clock: Clock) -> None:
        """Raises Problem."""
        self._ready, shared = ready, ready.spec.share
        try:
            self._watcher = Watcher(SharedFolder(os.getcwd(), shared), clock.read, self)
        except OSError as error:
            raise Problem("share-failed", folder=shared, reason=error.strerror or error) from None
        ready.launcher.pulse = os.fsdecode(self._watcher.pulse_path)
        self._watcher.start()

    def agreed(self) -> Agreed:
        return self._ready.job.agreed

    def proven(self, ranges: list[tuple[int, int]]) -> None:
        self._ready.display.tell(events.Proven(ranges))

    def lacks_room(self) -> None:
        self._ready.display.findings(
            [finding("no-room-for-copies", self._ready.host.name, folder=self._ready.spec.share)]
        )

    def finish(self, *, has_succeeded: bool) -> bool:
        """Stop watching, and say whether the script has trained at all."""
        self._watcher.finish(has_succeeded=has_succeeded)
        return self._watcher.has_trained
