"""On one PC: carry out the verdict on its last attempt, and enter what stays in the ledger."""

import os

from msgspec.structs import replace

from wslddp.files import disk
from wslddp.files.info import FileInfo, with_digest
from wslddp.files.own_folder import BEFORE, COPIES, JOURNAL, SET_ASIDE
from wslddp.files.root import folders_above
from wslddp.files.saves import journal as notes
from wslddp.files.saves.folder import SharedFolder
from wslddp.files.saves.journal import Changes, changes_from, is_same
from wslddp.files.saves.keeping import last_save_of_the_longest_attempt
from wslddp.files.saves.last_attempt import LastAttempt
from wslddp.files.saves.ledger import Alternative, File, History, Longest, Reason, Stored, Verdict
from wslddp.files.saves.restoring import restore
from wslddp.files.saves.shapes import pattern

_MOST_VERDICTS = 8


def forget_the_attempt(folder: SharedFolder) -> None:
    """Delete the notes and the spares of an attempt that is in the ledger."""
    for name in (JOURNAL, notes.PULSE, COPIES):
        disk.remove(folder.own.full(name))


class Settling:
    """One verdict, on one PC."""

    def __init__(self, folder: SharedFolder, attempt: LastAttempt, verdict: Verdict) -> None:
        self._folder, self._attempt, self._verdict = folder, attempt, verdict
        self._journal, self._begun, self._ledger = attempt.journal, attempt.journal.begun, folder.ledger
        self._kept = len(self._journal.saves) - 1 if verdict.step is None else self._journal.number_at(verdict.step)
        self._moved_spares: dict[bytes, bytes] = {}  # their new places, from our own folder

    def _is_the_attempts(self, path: bytes, info: FileInfo | None) -> bool:
        return path not in self._attempt.by_hand and not is_same(self._journal.found.get(path), info)

    def _way_to(self, number: int, present: dict[bytes, FileInfo]) -> Changes:
        """Give the changes that lead to a save. An older file of which there is no spare stays away."""
        attempt, changes = self._attempt, changes_from(present, self._journal.state_at(number))
        paths = changes.keys() - self._journal.logs - attempt.by_hand
        return {path: info if (info := changes[path]) and self._can_restore(path, info) else None for path in paths}

    def _can_restore(self, path: bytes, info: FileInfo) -> bool:
        spares = self._attempt.spares
        return spares.has(path, info) or spares.place_of(path, info) in self._moved_spares

    def _way_around_what_is_broken(self) -> Changes:
        """Take out what the formats show to be broken, and bring back what it has replaced."""
        attempt, broken = self._attempt, set(self._verdict.broken)
        series, way_back = set(map(pattern, broken)), self._way_to(self._kept, attempt.found)
        changes: Changes = {}
        for path in attempt.found.keys() | way_back.keys():
            with_its_folders = {path, *folders_above(path), b""}
            if path not in attempt.found:
                changes |= {path: way_back[path]} if series & set(map(pattern, with_its_folders)) else {}
            elif broken & with_its_folders and path in way_back:
                changes[path] = way_back[path]
            elif broken & with_its_folders and self._is_new_in_one_save(path):
                changes[path] = None
        return changes

    def _is_new_in_one_save(self, path: bytes) -> bool:
        is_new = path not in self._journal.found and self._attempt.times_written[path] <= 1
        return is_new and path not in self._journal.logs and path not in self._attempt.by_hand

    def _stored(self, path: bytes, info: FileInfo | None) -> Stored | None:
        if info is None:
            return None
        spare, known = self._attempt.spares.place_of(path, info), self._ledger.files.get(path)
        place = self._moved_spares.get(spare) or os.path.relpath(spare, self._folder.own.path)
        if known and is_same(known.info, info):
            return Stored(info, place, known.saved_by)
        return Stored(info, place, "" if self._journal.is_set_up(path, info) else self._begun.attempt.job)

    def _go_back(self) -> None:
        """Set aside what does not count. A folder that was made for a save and has nothing in it goes too."""
        folder, attempt, ending = self._folder, self._attempt, self._journal.ending
        changes: Changes = {}
        if self._verdict.step is not None:
            changes = self._way_to(self._kept, attempt.found)
        elif self._verdict.broken:
            changes = self._way_around_what_is_broken()
        if not (ending and ending.has_succeeded):
            changes = {path: None for path, info in attempt.tail.items() if info.kind == "folder"} | changes
        wanted = {path: self._stored(path, info) for path, info in changes.items()}
        aside = folder.own.aside
        reason: Reason = "overtaken" if self._verdict.is_final else "unfinished"
        for place in restore(folder, wanted, reason, lambda _: self._begun.borrower).values():
            if reason == "unfinished" and (info := aside.info(place)) and info.kind == "file":
                self._ledger.to_bring_home[place] = with_digest(aside.full(place), info)

    def _longest(self) -> Longest:
        """Give the longest attempt of this job that has saved, which may be this one."""
        before, this = self._ledger.history.longest, (self._verdict.steps, self._verdict.saves)
        if self._verdict.saves and (before.job != self._begun.attempt.job or this >= before.length):
            return Longest(self._begun.attempt.job, self._begun.generation, this)
        return before

    def _keep_the_longest_attempts_save(self) -> None:
        folder, spares = self._folder, self._attempt.spares
        for path, info in last_save_of_the_longest_attempt(self._ledger, self._begun.attempt.job).items():
            if spares.has(path, info) and not is_same(folder.root.info(path), info):
                spare = spares.place_of(path, info)
                place = folder.set_aside(spare, path, "longest", self._ledger.files[path].borrower)
                self._moved_spares[spare] = os.path.join(SET_ASIDE, place)

    def _number_before(self, present: dict[bytes, FileInfo]) -> int | None:
        """Choose the save to try, if the script cannot load what is in the folder now."""
        attempt, verdict = self._attempt, self._verdict
        if verdict.is_proven:
            return None if verdict.step_before is None else self._journal.number_at(verdict.step_before)
        if any(is_same(present.get(path), info) for path, info in attempt.unproven.items()):
            return self._kept
        still_there = (
            number
            for number in reversed(attempt.writing_saves)
            if any(is_same(present.get(path), info) for path, info in self._journal.written_by(number).items())
        )
        return next(still_there, 0) - 1

    def _keep_the_save_before(self, present: dict[bytes, FileInfo]) -> None:
        own, number, spares = self._folder.own, self._number_before(present), self._attempt.spares
        disk.remove(own.full(BEFORE))
        changes = self._way_to(number, present) if number is not None and number in self._attempt.restorable else {}
        for path, info in changes.items():
            if info and info.kind == "file" and spares.has(path, info):
                os.makedirs(own.full(BEFORE), exist_ok=True)
                spare = spares.place_of(path, info)
                os.replace(spare, own.full(place := os.path.join(BEFORE, os.path.basename(spare))))
                self._moved_spares[spare] = place
        self._ledger.alternative = Alternative({path: self._stored(path, info) for path, info in changes.items()})

    def _take_stock(self, present: dict[bytes, FileInfo]) -> None:
        attempt, begun, ledger, before = self._attempt, self._begun, self._ledger, self._ledger.files
        saves = [self._journal.written_by(number) for number in attempt.writing_saves if number <= self._kept]
        last = {path: info for path, info in attempt.unproven.items() if is_same(present.get(path), info)}
        saves += [last] if last else []
        first = max(ledger.history.saves - len(saves), 0) + 1
        save_of = {path: number for number, files in enumerate(saves, first) for path in files}

        def describe(path: bytes, info: FileInfo) -> File:
            disk.flush(self._folder.root.full(path))
            file = File(info, begun.generation, begun.attempt.name, origin="job", borrower=begun.borrower)
            if path in save_of:
                return replace(file, saved_by=begun.attempt.job, save=save_of[path])
            if path in self._journal.logs:
                return replace(file, save=ledger.history.saves, condition="log")
            return replace(file, saved_by=before[path].saved_by if path in before else "", save=ledger.history.saves)

        self._folder.trust({path: info for path, info in attempt.found.items() if attempt.is_from_its_time(info)})
        self._folder.take_stock({path for path in present if self._is_the_attempts(path, present[path])}, describe)

    def run(self) -> None:
        folder, ledger, verdict, place = self._folder, self._ledger, self._verdict, self._begun.attempt
        if self._journal.verdict is None:
            self._journal.add(notes.Judged(verdict))
        self._go_back()
        present = folder.scan()
        ledger.generation = self._begun.generation
        saves, layout = ledger.history.saves + verdict.saves, verdict.layout if verdict.saves else ledger.history.layout
        ledger.history = History(saves, verdict.shapes, place.pcs, self._longest(), layout)
        self._keep_the_longest_attempts_save()
        if verdict.saves or verdict.steps:
            self._keep_the_save_before(present)
        ledger.pruned |= self._journal.pruned(ledger, present)
        self._take_stock(present)
        ledger.verdicts = dict([*ledger.verdicts.items(), (place.name, verdict)][-_MOST_VERDICTS:])
        folder.save_ledger()
        forget_the_attempt(folder)
        folder.trust(folder.scan())
