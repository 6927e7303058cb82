"""Read what release 0.4 has left. It took each top-level entry of the folder for one checkpoint."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

import msgspec

from wslddp import stored
from wslddp.files import disk, frames
from wslddp.files.info import FOLDER_DIGEST, LINK_DIGEST, FileInfo
from wslddp.files.own_folder import COPIES, JOURNAL, OwnFolder, new_batch
from wslddp.files.root import LeadsOut, Root, is_plain, require_plain_files
from wslddp.files.saves import formats, journal
from wslddp.files.saves.journal import Changes, changes_from, is_same
from wslddp.files.saves.ledger import Attempt, File, Ledger, Notice, Pruned
from wslddp.files.saves.shapes import pattern
from wslddp.files.saves.spares import Spares
from wslddp.files.scan import scan


class _Seen(msgspec.Struct, array_like=True):
    is_folder: bool
    size: int = 0
    written_ns: int = 0
    changed_ns: int = 0


class _File(msgspec.Struct):
    digest: bytes
    size: int
    mode: int
    generation: int
    origin: Literal["job", "hand", "received"]
    seen: _Seen

    @property
    def info(self) -> FileInfo:
        if self.digest == FOLDER_DIGEST:
            return FileInfo("folder", self.mode, digest=FOLDER_DIGEST)
        is_link = self.digest.startswith(LINK_DIGEST) and not self.size
        stamp = self.seen.size, self.seen.written_ns, self.seen.changed_ns
        return FileInfo("link" if is_link else "file", self.mode, *stamp, self.digest)


class _Entry(msgspec.Struct):
    generation: int
    attempt: str
    files: dict[bytes, _File]
    dropped: tuple[bytes, ...] = ()


class _Ledger(msgspec.Struct):
    generation: int = 0
    entries: dict[bytes, _Entry] = {}
    pruned: dict[bytes, int] = {}


class _Begun(msgspec.Struct, tag="Begun"):
    generation: int
    attempt: str


class _Whole(msgspec.Struct, tag="Whole"):
    name: bytes
    essence: dict[bytes, _Seen]  # the entry's files, without its logs
    written: dict[bytes, int]  # empty for an entry as it was found
    copy: int = 0


class _Writing(msgspec.Struct, tag="Writing"):
    name: bytes


class _Pruned(msgspec.Struct, tag="Pruned"):
    name: bytes


class _Ended(msgspec.Struct, tag="Ended"):
    has_succeeded: bool


def ledger(data: bytes) -> Ledger:
    """Convert a ledger. A path or link that leads out is forgotten. Raises ValueError."""
    old = msgspec.msgpack.decode(data, type=_Ledger)
    new = Ledger(generation=old.generation)
    new.pruned = {name: Pruned(number, with_contents=True) for name, number in old.pruned.items() if is_plain(name)}
    for entry in old.entries.values():
        new.pruned |= dict.fromkeys(filter(is_plain, entry.dropped), Pruned(entry.generation))
        for path, file in entry.files.items():
            with suppress(LeadsOut):
                require_plain_files({path: file.info})
                new.files[path] = File(file.info, file.generation, entry.attempt, origin=file.origin)
    return new


class _OldJournal:
    """Turns the notes of an attempt into today's. It has counted no steps, so its saves are unproven ones."""

    def __init__(self, root: Root, own: OwnFolder, known: Ledger) -> None:
        self._root, self._own, self._spares = root, own, Spares(root, own)
        self._entries: dict[bytes, dict[bytes, FileInfo]] = {}  # each as it was when it was last whole
        for path, file in known.files.items():
            if file.info.kind != "folder":
                self._entries.setdefault(path.partition(b"/")[0], {})[path] = file.info
        self._usual_count: dict[bytes, int] = {}  # of the files that a save of each series writes
        self._being_written: set[bytes] = set()

    def _saved(self, note: _Whole) -> Iterator[journal.JournalEntry]:
        files = {path: FileInfo("file", 0, seen.size, seen.written_ns) for path, seen in note.essence.items()}
        for path, info in files.items() if note.copy else ():
            with suppress(FileNotFoundError):
                os.replace(self._own.full(COPIES, b"%d" % note.copy, path), self._spares.place_of(path, info))
        changes: Changes = {path: files[path] for path in note.written.keys() & files.keys()}
        if changes and not any(is_same(self._entries.get(note.name, {}).get(path), files[path]) for path in changes):
            yield journal.Saved(changes)
            self._usual_count[pattern(note.name)] = len(changes)
        self._entries[note.name] = files
        self._being_written.discard(note.name)

    def _unfinished(self) -> Iterator[bytes]:
        """Find the entries that were being written, or that have fewer files than the save before."""
        found: dict[bytes, dict[bytes, FileInfo]] = {}
        for path, info in scan(self._root.path):
            if info.kind == "file":
                found.setdefault(path.partition(b"/")[0], {})[path] = info
        for name, files in found.items():
            whole = self._entries.get(name, {})
            written = [
                path for path, info in changes_from(whole, files).items() if info and (path in whole or not whole)
            ]
            is_shown_whole = all(formats.soundness(self._root.full(path), path) == "whole" for path in written)
            is_short = 0 < len(written) < self._usual_count.get(pattern(name), 0)
            if is_short or (name in self._being_written and not is_shown_whole):
                yield from written if whole else [name]

    def converted(self) -> Iterator[journal.JournalEntry]:
        has_succeeded = False
        for note in frames.stored(self._own.full(JOURNAL), _Begun | _Whole | _Writing | _Pruned | _Ended):
            match note:
                case _Begun(generation, attempt):
                    yield journal.Begun(generation, Attempt(attempt))
                case _Whole():
                    yield from self._saved(note)
                case _Writing(name):
                    self._being_written.add(name)
                case _Pruned(name):
                    yield journal.Removed([], [name])
                case _Ended(has_succeeded):
                    yield journal.Ended(has_succeeded)
        yield journal.Unfinished([] if has_succeeded else list(self._unfinished()))


def _convert_the_journal(root: Root, own: OwnFolder, known: Ledger) -> None:
    """Only a journal that was ended says when the attempt was over. Otherwise all up to now counts as the attempt's."""
    ended = os.stat(own.full(JOURNAL)).st_mtime_ns
    notes = list(_OldJournal(root, own, known).converted())
    stored.write(own.full(journal.PULSE), b"")
    if any(isinstance(note, journal.Ended) for note in notes):
        os.utime(own.full(journal.PULSE), ns=(ended, ended))
    stored.write(own.full(JOURNAL), b"".join(frames.framed(msgspec.msgpack.encode(x)) for x in notes))


def take_over(root: Root, own: OwnFolder, known: Ledger) -> None:
    """Clear up after a swap of entries that was cut off, and convert the journal of an attempt that was not judged."""
    swapped_out, batch = own.full(b"old"), new_batch()
    for name in filter(is_plain, os.listdir(swapped_out) if os.path.isdir(swapped_out) else ()):
        if root.info(name):
            own.set_aside(os.path.join(swapped_out, name), batch, name)
            known.notices.append(Notice("replaced", own.batch_for_the_user(batch), [name]))
        else:
            os.makedirs(root.path, exist_ok=True)
            disk.move(os.path.join(swapped_out, name), root.full(name))
    disk.remove(own.full(b"new"))
    if journal.format_of(own) == 1:
        _convert_the_journal(root, own, known)
