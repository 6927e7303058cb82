"""What --data has put at one place, or has found equal there. So a file is read again only if a stamp has changed."""

from collections.abc import Sequence

import msgspec

from wslddp import stored
from wslddp.files import frames
from wslddp.files.info import Stamp

FORMAT = 1
_IN_A_FRAME = 10_000  # notes


class DataNote(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """One file or link that has been equal on both PCs."""

    path: bytes
    senders_stamp: Stamp
    own_stamp: Stamp
    is_brought: bool  # by wslddp, and not found there


class LastTransfer(msgspec.Struct, frozen=True):
    """The digests of both listings, when the last transfer has left nothing to do."""

    format: int = FORMAT
    senders: bytes = b""
    own: bytes = b""
    extra: Sequence[bytes] = ()  # the first few files that only this PC has
    extra_count: int = 0


class DataRecord:
    """A file of frames: the last transfer, and then lists of notes. A later note replaces an earlier one."""

    def __init__(self, path: bytes) -> None:
        """Raises Problem for a newer format."""
        self._path = path
        frames.format_of(path, FORMAT)
        self.last: LastTransfer = next(frames.stored(path, LastTransfer), LastTransfer())

    def notes(self) -> dict[bytes, DataNote]:
        return {note.path: note for notes in frames.stored(self._path, list[DataNote], skip=1) for note in notes}

    def save(self, last: LastTransfer, notes: Sequence[DataNote]) -> None:
        lists = (notes[start : start + _IN_A_FRAME] for start in range(0, len(notes), _IN_A_FRAME))
        stored.write(self._path, b"".join(frames.framed(msgspec.msgpack.encode(each)) for each in (last, *lists)))

    def add(self, notes: Sequence[DataNote]) -> None:
        """Add to a record that has been saved, so that a transfer which is cut knows what it has brought."""
        with open(self._path, "ab") as file:
            file.write(frames.framed(msgspec.msgpack.encode(notes)))
