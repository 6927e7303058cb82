"""On one PC, after an attempt: report its saves, carry the judgement out, and bring the ledger up to date."""

import os
import stat
from itertools import pairwise

from msgspec.structs import replace

from wslddp.share import journal, shapes, wholeness
from wslddp.share.folder import SharedFolder, digest_of, remove
from wslddp.share.journal import Journal
from wslddp.share.ledger import Entry, File
from wslddp.share.messages import AS_IT_IS, NONE, Save, Saves, Settle, Version
from wslddp.share.shapes import Shape, essence, pattern


class Settling:
    """The attempt that a folder has seen last, if no one has judged it yet."""

    def __init__(self, folder: SharedFolder) -> None:
        self._folder, self._ledger = folder, folder.ledger
        self._journal = journal.read(folder.own(b"journal"), folder.ledger)

    def _was_just_finished(self, notes: Journal, name: bytes, files: Shape, before: Shape) -> bool:
        """Judge a save that the attempt did not live to note. With no one to say that it was closed, that is strict."""
        written = wholeness.sizes_of({path: seen for path, seen in files.items() if before.get(path) != seen})
        sound, usual = wholeness.soundness(self._folder.root, written), notes.usual.get(pattern(name))
        if sound.get(name):
            return True
        is_proven = name not in notes.writing or all(sound.values())
        return bool(written and usual and is_proven and wholeness.likeness(written, sound, usual) == "whole")

    def _save(self, notes: Journal, name: bytes, files: Shape, as_found: Shape) -> Save:
        folder, noted = self._folder, notes.saves.get(name, [])
        saves = [each for each in noted if each.written or each.essence != as_found]
        copies = [each for each in noted if each.copy and os.path.lexists(folder.copy_path(each.copy, name))]
        versions = [Version(each.copy, each.seconds, each.text) for each in copies if each in saves]
        times = [each.seconds for index, each in enumerate(saves) if each.is_rewrite or index == 0]
        is_noted = bool(saves) and saves[-1].essence == files
        before = saves[-1].essence if saves else as_found
        if is_noted or self._was_just_finished(notes, name, files, before):
            seconds = (max(seen.changed_ns for seen in files.values()) - notes.begun.time_ns) / 1e9
            versions.append(Version(AS_IT_IS, seconds, shapes.pointer_text(folder.root, name)))
            is_rewrite = any(before.get(path, seen) != seen for path, seen in files.items())
            times += [seconds] if is_rewrite else []
        found = next((Version(each.copy, 0, each.text) for each in copies if each not in saves), None)
        interval = min((later - earlier for earlier, later in pairwise(times)), default=float("inf"))
        return Save(tuple(versions), found, interval)

    def report(self) -> Saves:
        entries, notes = self._ledger.entries, self._journal
        before = {name: entry.attempt for name, entry in entries.items() if entry.own_save}
        if notes is None:
            return Saves(written_before=before)
        found = shapes.scan(self._folder.root)
        pruned = sorted(notes.pruned - found.keys())
        report = Saves(notes.begun.attempt, notes.has_succeeded, {}, pruned, before, list(entries))
        has_copies = {name for name, saves in notes.saves.items() if any(each.copy for each in saves)}
        for name in found.keys() | (has_copies - notes.pruned):
            shape, known = found.get(name, {}), entries[name].shape if name in entries else {}
            is_new_and_empty = not known and all(seen.is_folder for seen in shape.values())
            if essence(shape) != essence(known) or is_new_and_empty:
                report.changed[name] = self._save(notes, name, essence(shape), essence(known))
        return report

    def _file(self, path: bytes, seen: shapes.Seen, known: File | None, generation: int, *, by_job: bool) -> File:
        if known and known.seen == seen:
            return known
        full = self._folder.full(path)
        digest, status = digest_of(full), os.lstat(full)
        if known and known.digest == digest:
            return replace(known, seen=seen)
        size = status.st_size if stat.S_ISREG(status.st_mode) else 0
        mode = status.st_mode & 0o777
        return File(digest, size, mode, status.st_mtime_ns, generation, "job" if by_job else "hand", seen)

    def _entry(self, name: bytes, shape: Shape) -> Entry:
        """Describe an entry as it is now. It gets a new generation only if its content has changed."""
        known, begun = self._ledger.entries.get(name), self._journal.begun if self._journal else None
        before, generation = known.files if known else {}, begun.generation if begun else self._ledger.generation + 1
        files = {
            path: self._file(path, seen, before.get(path), generation, by_job=bool(begun))
            for path, seen in shape.items()
        }
        # What was deleted by hand comes back, since we cannot tell that from a loss.
        dropped = tuple(path for path in before if begun and path not in files and not shapes.is_log(path))
        is_new = any(path not in before or before[path].digest != file.digest for path, file in files.items())
        if known and not (is_new or dropped):
            return replace(known, files=files)
        return Entry(generation, begun.attempt if begun else "", files, dropped)

    def settle(self, order: Settle) -> list[bytes]:
        """Carry the judgement out, and give the entries that were set aside."""
        folder, ledger, set_aside = self._folder, self._ledger, []
        for name, copy in order.choices.items():
            if copy != AS_IT_IS and (shape := shapes.shape_of(folder.root, name)):
                folder.set_aside(folder.full(name), name)
                set_aside += [name] if essence(shape) else []
            if copy not in (AS_IT_IS, NONE):
                os.makedirs(folder.root, exist_ok=True)
                os.rename(folder.copy_path(copy, name), folder.full(name))
        ledger.entries = {name: self._entry(name, shape) for name, shape in shapes.scan(folder.root).items()}
        if self._journal:
            ledger.generation = self._journal.begun.generation
            ledger.pruned |= dict.fromkeys(order.pruned, ledger.generation)
        folder.save_ledger()
        remove(folder.own(b"journal"))
        remove(folder.own(b"copies"))
        return set_aside
