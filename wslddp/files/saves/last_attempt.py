"""An attempt that has ended, as one PC finds it: its journal, and what the folder holds beyond its last save."""

import os
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import psutil

from wslddp.files.info import FileInfo
from wslddp.files.root import folders_above
from wslddp.files.saves import formats, logs
from wslddp.files.saves.folder import SharedFolder
from wslddp.files.saves.journal import PULSE, Journal, is_same
from wslddp.files.saves.keeping import MOST_KEPT
from wslddp.files.saves.messages import AttemptReport, ProvenRange, Unproven
from wslddp.files.saves.shapes import FileGroup, Shape, pattern, shape_of, superseded
from wslddp.files.saves.spares import Spares

# Nanoseconds for which workers may have outlived the last pulse that is on the disk.
_AFTER_A_KILL, _AFTER_A_LOSS_OF_POWER = 5 * 10**8, 60 * 10**9


class LastAttempt:
    """Tells the attempt's work from what someone has done since. Only this PC's clock is asked, and only for that."""

    def __init__(self, folder: SharedFolder, journal: Journal) -> None:
        self._folder, self.journal, self.spares = folder, journal, Spares(folder.root, folder.own)
        self._last_pulse = 0
        with suppress(FileNotFoundError):
            self._last_pulse = os.stat(folder.own.full(PULSE)).st_mtime_ns
        self.found = folder.scan()
        differing = {path: info for path, info in self.found.items() if not is_same(journal.state.get(path), info)}
        self.by_hand = {path for path, info in differing.items() if self._is_from_later(path, info)}
        journal.logs |= {
            path
            for path, info in differing.items()
            if logs.has_only_grown(self.spares, path, journal.state.get(path), info)
        }
        # What the attempt has written after its last save.
        self.tail = {path: differing[path] for path in differing.keys() - self.by_hand - journal.logs}
        self.writing_saves = [number for number in range(len(journal.saves)) if journal.written_by(number)]

    @cached_property
    def _known_patterns(self) -> set[bytes]:
        saved = (path for save in self.journal.saves for path in save.written)
        return set(map(pattern, [*self.journal.found, *saved]))

    def is_from_its_time(self, info: FileInfo) -> bool:
        return info.changed_ns <= self._last_pulse

    def _is_from_later(self, path: bytes, info: FileInfo) -> bool:
        changed = os.lstat(self._folder.root.full(path)).st_ctime_ns if info.kind == "folder" else info.changed_ns
        if changed <= self._last_pulse or self.journal.ending:
            return changed > self._last_pulse
        if changed < psutil.boot_time() * 10**9:
            return changed > self._last_pulse + _AFTER_A_LOSS_OF_POWER
        is_like_a_save = formats.has_checkpoint_name(path) or pattern(path) in self._known_patterns
        return not is_like_a_save or changed > self._last_pulse + _AFTER_A_KILL

    @cached_property
    def unproven(self) -> dict[bytes, FileInfo]:
        """The files and links of the tail that may be a save."""
        journal = self.journal
        return {
            path: info
            for path, info in self.tail.items()
            if info.kind != "folder" and not (journal.may_be_setting_up and journal.is_set_up(path, info))
        }

    def last_writing_save(self, up_to: int) -> int:
        """Give the number of the last save that has written something; 0 if none has."""
        index = bisect_right(self.writing_saves, up_to)
        return self.writing_saves[index - 1] if index else 0

    def is_at_hand(self, path: bytes, info: FileInfo | None) -> bool:
        """Say whether nothing keeps a path from being as a save had it. Logs and work by hand stay as they are."""
        if info is None or path in self.journal.logs or path in self.by_hand:
            return True
        return is_same(self.found.get(path), info) or self.spares.has(path, info)

    def _can_do_without(self, lost: set[bytes], number: int) -> bool:
        """Say whether some files are only older members of their series, seen from a save."""
        if writing := self.last_writing_save(number):
            written = self.journal.written_by(writing)
            series = set(map(pattern, written))
            lost = {path for path in lost if path in written or pattern(path) not in series}
        files = self._folder.ledger.files
        return not lost or lost <= superseded({path: (file.generation, file.save) for path, file in files.items()})

    @cached_property
    def restorable(self) -> set[int]:
        """The numbers of the last few saves that the folder can be taken back to."""
        saves, found = self.journal.saves, set()
        lost = {path for path, info in self.journal.state.items() if not self.is_at_hand(path, info)}
        oldest = self.writing_saves[-MOST_KEPT] if len(self.writing_saves) >= MOST_KEPT else 0
        for number in range(len(saves) - 1, oldest - 1, -1):
            found |= {number} if self._can_do_without(lost, number) else set()
            lost -= saves[number].undo.keys()
            lost |= {path for path, info in saves[number].undo.items() if not self.is_at_hand(path, info)}
        return found

    def _proven_saves(self) -> Iterator[ProvenRange]:
        sizes: dict[bytes, int] = {}
        for number, save in enumerate(self.journal.saves):
            sizes |= {path: info.size for path, info in self.journal.written_by(number).items()}
            if save.steps:
                yield ProvenRange(*save.steps, shape_of(sizes), number in self.restorable)
                sizes = {}

    def _soundness(self, path: bytes) -> formats.Soundness:
        return formats.soundness(self._folder.root.full(path), path) if self.found[path].kind == "file" else "whole"

    def _has_deleted_its_last_save(self) -> bool:
        journal, deleted = self.journal, self.journal.removed_files - self.found.keys()
        if last := self.last_writing_save(len(journal.saves)):
            return not deleted.isdisjoint(journal.written_by(last).keys() & journal.state.keys())
        saved = {
            path: (file.generation, file.save) for path, file in self._folder.ledger.files.items() if file.saved_by
        }
        return not deleted.isdisjoint(saved.keys() - superseded(saved))

    def _found_shapes(self) -> list[Shape]:
        """Describe the checkpoints that lay together when the attempt began, for want of a save to compare with."""
        suffixes = {os.path.splitext(path)[1] for path in self.unproven}
        shapes: dict[bytes, Shape] = {}
        for path, info in self.journal.found.items():
            is_alike = formats.has_checkpoint_name(path) or os.path.splitext(path)[1] in suffixes
            if info.kind == "file" and is_alike and path not in self.journal.logs:
                shapes.setdefault(pattern(os.path.dirname(path)), {})[pattern(path)] = FileGroup([info.size])
        return list(shapes.values())

    @cached_property
    def times_written(self) -> Counter[bytes]:
        """How many versions the attempt has seen of each file, with the one that it found."""
        written = (path for save in self.journal.saves for path in save.written)
        return Counter([*self.journal.found, *written, *self.tail])

    def _with_its_folder(self, broken: bytes) -> bytes:
        """Give the numbered folder that was made for a file's save, if there is one; or else the file."""
        for folder in folders_above(broken):
            if folder in self.journal.found:
                break
            if pattern(name := os.path.basename(folder)) != name:
                inside = {path for path in self.times_written if path.startswith(folder + b"/")}
                has_had_another_save = any(
                    self.times_written[path] > 1 or (path not in self.tail and pattern(path) == pattern(broken))
                    for path in inside
                )
                return broken if has_had_another_save else folder
        return broken

    def report(self) -> AttemptReport:
        journal, progress, history = self.journal, self.journal.progress, self._folder.ledger.history
        has_succeeded = bool(journal.ending and journal.ending.has_succeeded)
        shown = {} if has_succeeded else {path: self._soundness(path) for path in self.tail}
        unproven = {
            path: Unproven(
                info.size,
                shown.get(path, "unknown"),
                path in journal.being_written,
                info.written_ns >= progress.last_step_ns,
            )
            for path, info in self.unproven.items()
        }
        written = [path for path, info in self.found.items() if not is_same(journal.found.get(path), info)]
        indexes = (path for path in written if formats.is_index_of_shards(path))
        shards = (path for path in written if formats.is_shard(path) and path not in self.by_hand)
        return AttemptReport(
            attempt=journal.begun.attempt,
            has_succeeded=has_succeeded,
            steps=progress.steps,
            can_prove=progress.can_prove,
            lacks_room=progress.lacks_room,
            save_count=len(self.writing_saves),
            saves=list(self._proven_saves()),
            unproven=unproven,
            has_deleted_its_last_save=self._has_deleted_its_last_save(),
            agreed=progress.agreed,
            layout=progress.layout,
            earlier_shapes=history.shapes if history.pcs == journal.begun.attempt.pcs else [],
            found_shapes=self._found_shapes(),
            broken=[*journal.unfinished, *(self._with_its_folder(path) for path in shown if shown[path] == "broken")],
            shard_folders=sorted(set(map(os.path.dirname, shards))),
            finished_folders=[*map(os.path.dirname, indexes), *(journal.removed_folders - self.found.keys())],
        )
