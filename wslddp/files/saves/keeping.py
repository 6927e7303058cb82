"""Which spares are kept while an attempt runs: those of its last few saves, as far as the disk has room."""

import os
from collections import deque
from collections.abc import Callable, Mapping

from wslddp.files import room
from wslddp.files.info import FileInfo
from wslddp.files.saves.folder import SharedFolder
from wslddp.files.saves.journal import Journal, is_same
from wslddp.files.saves.ledger import Ledger
from wslddp.files.saves.shapes import numbers_in, pattern, superseded
from wslddp.files.saves.spares import Spares

FEWEST_KEPT, MOST_KEPT = 2, 4  # saves. More than the fewest are kept while another PC is behind.
_NEXT_SAVES = 2  # that the script must still have room for. A hard link takes room too, once it has pruned that file.


def last_save_of_the_longest_attempt(ledger: Ledger, job: str) -> dict[bytes, FileInfo]:
    """Pick the files that a script would overwrite or delete if it began anew."""
    longest = ledger.history.longest
    saved = {
        path: file
        for path, file in ledger.files.items()
        if longest.job == job == file.saved_by and file.generation == longest.generation and file.info.kind == "file"
    }
    older = superseded({path: (file.save,) for path, file in saved.items()})
    return {path: file.info for path, file in saved.items() if path not in older}


class Keeping:
    """A file gets a hard link at once. It is copied too, unless the script has shown that it takes new names."""

    def __init__(self, folder: SharedFolder, journal: Journal, spares: Spares, is_ending: Callable[[], bool]) -> None:
        self._folder, self._journal, self._spares, self._is_ending = folder, journal, spares, is_ending
        self._protected = last_save_of_the_longest_attempt(folder.ledger, journal.begun.attempt.job)
        self._series: set[bytes] = set()  # the patterns of what this attempt has saved
        self._kept: deque[int] = deque([0])  # the numbers of the saves that have written something
        self._dropped_up_to = 0
        self._to_copy: dict[bytes, FileInfo] = {}
        self._last_size = 0  # of a save that has not been checked for room yet
        self.lacks_room = False

    def _link(self, files: Mapping[bytes, FileInfo | None], is_safe_when_linked: Callable[[bytes], bool]) -> None:
        for path, info in files.items():
            if info and info.kind == "file" and not (self._spares.link(path, info) and is_safe_when_linked(path)):
                self._to_copy[path] = info

    def _age_of(self, path: bytes) -> tuple[int, ...]:
        """Say how new a file is. Where no attempt was seen to save it, the numbers of its folders decide a tie."""
        known = self._folder.ledger.files.get(path)
        numbers = () if known and known.saved_by else numbers_in(os.path.dirname(path))
        return (known.generation, known.save, *numbers) if known else (0, 0, *numbers)

    def link_what_was_found(self) -> None:
        journal = self._journal
        older = superseded({path: self._age_of(path) for path in journal.found})
        self._link(journal.found, lambda path: path in older and path not in self._protected)
        self._last_size = sum(info.size for info in self._to_copy.values())

    def link_the_last_save(self) -> None:
        journal = self._journal
        save = journal.saves[-1]
        changed = {path: journal.state.get(path) for path in save.undo}
        self._link(changed, lambda path: save.undo[path] is None and pattern(path) in self._series)
        self._last_size = sum(info.size for info in save.written.values())
        self._series.update(map(pattern, save.written))
        if journal.written_by(-1):
            self._kept.append(len(journal.saves) - 1)

    def copy(self) -> None:
        """Make the copies that are due, the newest first."""
        files, self._to_copy, size, self._last_size = self._to_copy, {}, self._last_size, 0
        if not (files or size):
            return
        copied = sum(info.size for info in files.values())
        self.lacks_room = not room.fits(copied + _NEXT_SAVES * size, room.free_bytes(self._folder.own.path))
        try:
            for path in sorted(files, key=lambda each: files[each].written_ns, reverse=True):
                if not (self.lacks_room or self._is_ending()):
                    self._spares.copy(path, files[path])
        except OSError:
            self.lacks_room = True

    def drop_the_oldest(self, agreed_step: int | None) -> None:
        """Drop the spares that only older saves need. `agreed_step` is None where this PC alone saves."""
        saves, kept = self._journal.saves, self._kept

        def is_needed_by_others() -> bool:
            steps = saves[kept[1]].steps
            return bool(steps and agreed_step is not None and agreed_step < steps[0] and len(kept) <= MOST_KEPT)

        while len(kept) > (1 if self.lacks_room else FEWEST_KEPT) and not is_needed_by_others():
            kept.popleft()
        for save in saves[self._dropped_up_to + 1 : kept[0] + 1]:
            for path, info in save.undo.items():
                is_back = is_same(self._journal.state.get(path), info)
                if info and not (is_back or is_same(self._protected.get(path), info)):
                    self._spares.drop(path, info)
        self._dropped_up_to = kept[0]
