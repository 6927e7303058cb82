"""What sync has put into a folder. Only that may be replaced or deleted there.

The record is a file in that folder. A note is added to it before each change, so a transfer that is cut loses none.
"""

import msgspec

from wslddp import stored
from wslddp.files import frames
from wslddp.files.info import Stamp
from wslddp.files.root import is_plain

FORMAT = 1


class Note(msgspec.Struct, frozen=True, array_like=True):
    """One path as sync has left it."""

    path: bytes
    digests: tuple[bytes, ...]  # two while the path is being replaced
    found_there: bool = False  # it was there before, and equal to the sender's
    senders_stamp: Stamp | None = None
    own_stamp: Stamp | None = None


class SyncRecord:
    """The notes of one folder, by path."""

    def __init__(self, path: bytes) -> None:
        """Read the record as far as it is whole. Raises Problem for a newer format."""
        self._path = path
        frames.format_of(path, FORMAT)
        notes = frames.stored(path, Note, skip=1)
        self.notes: dict[bytes, Note] = {note.path: note for note in notes if note.digests and is_plain(note.path)}

    def save(self) -> None:
        """Write the record anew, with one note for each path."""
        records = (stored.Versioned(FORMAT), *self.notes.values())
        stored.write(self._path, b"".join(frames.framed(msgspec.msgpack.encode(each)) for each in records))

    def announce(self, path: bytes, digest: bytes) -> None:
        """Note on the disk that a path is about to have this digest. The record must have been saved before."""
        before = self.notes.get(path)
        earlier = before.digests[-2:] if before and not before.found_there else ()
        with open(self._path, "ab") as file:
            file.write(frames.framed(msgspec.msgpack.encode(Note(path, (*earlier, digest)))))
