"""Tell logs from saves by how they behave. A log only grows, stays open across steps, or changes at every step."""

import os
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress

from wslddp.files.info import FileInfo, open_to_read
from wslddp.files.saves import formats
from wslddp.files.saves.journal import is_same
from wslddp.files.saves.spares import Spares

_IN_A_ROW = 3  # steps at which a file has changed, to count as a log; or has not, to count as one no more
_COMPARED = 4096  # bytes at each end


def _may_be_a_log(spares: Spares, path: bytes, info: FileInfo) -> bool:
    if info.kind != "file" or formats.has_checkpoint_name(path):
        return False
    with suppress(OSError), spares.to_read(path) as full:
        return not formats.is_archive(full)
    return False


def _ends(full: bytes, size: int) -> tuple[bytes, bytes]:
    """Read the start and the end of a file's first `size` bytes."""
    length = min(size, _COMPARED)
    with open_to_read(full) as file:
        return os.pread(file.fileno(), length, 0), os.pread(file.fileno(), length, size - length)


def has_only_grown(spares: Spares, path: bytes, saved: FileInfo | None, now: FileInfo) -> bool:
    """Say whether a file starts with all that it had at the last save.

    A few letters with no line end do not count: a pointer to `step-10` may go on to `step-100`.
    """
    if not (saved and saved.kind == "file" and 0 < saved.size < now.size and spares.has(path, saved)):
        return False
    with suppress(OSError):
        if _may_be_a_log(spares, path, now):
            before = _ends(spares.place_of(path, saved), saved.size)
            with spares.to_read(path) as full:
                return (saved.size > 256 or before[1].endswith(b"\n")) and before == _ends(full, saved.size)
    return False


class LogFinder:
    """Compares looks at a folder that have a step between them."""

    def __init__(self, spares: Spares, found: Mapping[bytes, FileInfo]) -> None:
        self._spares, self._last = spares, found
        self._open: Collection[bytes] = ()
        self._changes: Counter[bytes] = Counter()  # in a row
        self._rests: dict[bytes, int] = {}  # in a row, of the files that are logs only for changing so often
        self._for_good: set[bytes] = set()

    def has_grown(self, path: bytes) -> None:
        self._for_good.add(path)

    def after_a_step(self, found: Mapping[bytes, FileInfo], being_written: Collection[bytes]) -> dict[bytes, bool]:
        """Take the next look, and give the files that have turned out to be logs, or not to be."""
        changed = [path for path, info in found.items() if not is_same(self._last.get(path), info)]
        self._changes = Counter({path: self._changes[path] + 1 for path in changed})
        self._rests = {path: 0 if path in self._changes else count + 1 for path, count in self._rests.items()}
        rested = [path for path, count in self._rests.items() if count >= _IN_A_ROW]
        news = {path: False for path in rested if self._rests.pop(path) and path not in self._for_good}

        still_open = {path for path in being_written if path in self._open and path in found}
        restless = {path for path, count in self._changes.items() if count >= _IN_A_ROW and path not in self._rests}
        for path in (still_open | restless) - self._for_good:
            if _may_be_a_log(self._spares, path, found[path]):
                news[path] = True
                if path in still_open:
                    self._for_good.add(path)
                else:
                    self._rests[path] = 0
        self._last, self._open = found, being_written
        return news
