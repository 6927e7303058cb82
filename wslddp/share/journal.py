"""What is noted while an attempt runs. It is on the disk at once, since the PC may lose power at any moment."""

import os
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec

from wslddp.files import frames
from wslddp.findings import Problem
from wslddp.share.ledger import FORMAT, Ledger
from wslddp.share.shapes import Shape, pattern
from wslddp.share.wholeness import Sizes


class Begun(msgspec.Struct, tag=True):
    """The first note."""

    format: int
    generation: int
    attempt: str
    time_ns: int


class Whole(msgspec.Struct, tag=True):
    """An entry was a finished save when it had these files."""

    name: bytes
    essence: Shape
    written: Sizes  # by that save; empty for an entry as the attempt has found it
    seconds: float  # after the start of the attempt
    is_rewrite: bool = False  # it has replaced files of the save before
    text: bytes = b""  # of a pointer
    copy: int = 0  # the number of the copy that is kept of it; 0 if there is none


class Writing(msgspec.Struct, tag=True):
    """A file in an entry was open for writing."""

    name: bytes


class Pruned(msgspec.Struct, tag=True):
    name: bytes


class Ended(msgspec.Struct, tag=True):
    has_succeeded: bool


Note = Begun | Whole | Writing | Pruned | Ended


@dataclass
class Journal:
    """The notes of one attempt, summed up."""

    begun: Begun
    usual: dict[bytes, Sizes]  # what the last whole save of each series has written on this PC
    saves: dict[bytes, list[Whole]] = field(default_factory=dict)  # of each entry, the oldest first
    writing: set[bytes] = field(default_factory=set)
    pruned: set[bytes] = field(default_factory=set)
    has_succeeded: bool = False

    @classmethod
    def after(cls, ledger: Ledger, begun: Begun) -> "Journal":
        """Start from what earlier attempts have saved."""
        entries = sorted(ledger.entries.items(), key=lambda item: (item[1].generation, len(item[0]), item[0]))
        return cls(begun, {pattern(name): entry.own_save for name, entry in entries if entry.own_save})

    def take(self, note: Note) -> None:
        match note:
            case Whole(name):
                earlier = [each for each in self.saves.get(name, ()) if each.essence != note.essence]
                self.saves[name] = [*earlier[-8:], note]
                self.usual |= {pattern(name): note.written} if note.written else {}
                self.writing.discard(name)
                self.pruned.discard(name)
            case Writing(name):
                self.writing.add(name)
            case Pruned(name):
                self.pruned.add(name)
            case Ended(has_succeeded):
                self.has_succeeded = has_succeeded


def append(path: bytes, note: Note) -> None:
    with open(path, "ab") as file:
        file.write(frames.framed(msgspec.msgpack.encode(note)))
        file.flush()
        os.fsync(file.fileno())


def read(path: bytes, ledger: Ledger) -> Journal | None:
    """Read a journal as far as it is whole. None if there is none. Raises Problem for a newer format."""
    journal = None
    with suppress(FileNotFoundError, EOFError, ValueError), open(path, "rb") as file:
        begun = msgspec.msgpack.decode(frames.read(file), type=Begun)
        if begun.format > FORMAT:
            raise Problem("newer-format", path=os.fsdecode(path))
        journal = Journal.after(ledger, begun)
        while True:
            journal.take(msgspec.msgpack.decode(frames.read(file), type=Note))
    return journal
