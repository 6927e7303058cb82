"""Our own folder for one root: what is on its way in, and what has been set aside. `wslddp clean` finds it again."""

import hashlib
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from wslddp import stored
from wslddp.files import disk, frames
from wslddp.files.location import from_home
from wslddp.files.root import OWN_FOLDER, LeadsOut, Root
from wslddp.findings import Problem
from wslddp.state_folder import borrower, state_folder

FORMAT = 1
INCOMING, SET_ASIDE = b"incoming", b"set-aside"
COPIES, BEFORE = b"copies", b"before"  # of a shared folder: the last saves of an attempt, and the one before the newest
NEWEST = b"newest"  # the controller's copy of the newest save on all PCs
JOURNAL, PLAN = b"journal", b"plan"  # of an attempt, and of an install. They need the folders above.
_BROUGHT = b"brought"


class Registration(msgspec.Struct, frozen=True):
    """Says that this PC has such a folder, and who has used it last."""

    format: int
    path: bytes
    borrower: str = ""


class _Brought(msgspec.Struct, frozen=True):
    """Says that a file which is set aside has come from a borrower or its job, and so is not the owner's."""

    format: int
    path: bytes  # from the folder of all that is set aside
    borrower: str


def new_batch() -> bytes:
    """Name the folder for what is set aside in one go."""
    return f"{time.strftime('%F_%H-%M-%S')}_{secrets.token_hex(3)}".encode()


def registered() -> Iterator[Registration]:
    """List the folders of this user that are still there."""
    for path in sorted(state_folder("folders").glob("*.json")):
        with suppress(OSError, ValueError, Problem):
            entry = stored.decode(path.read_bytes(), Registration, FORMAT, path)
            if os.path.isdir(entry.path):
                yield entry


class OwnFolder:
    """It is made when it is first locked."""

    def __init__(self, path: bytes) -> None:
        """`path` has no link in it, unless someone has put one in our place."""
        self.path = path
        self._lock: int | None = None

    def full(self, *names: bytes) -> bytes:
        return os.path.join(self.path, *names)

    @property
    def aside(self) -> Root:
        return Root(self.full(SET_ASIDE))

    def make(self) -> None:
        """Make the folder, hidden from git. Raises OSError."""
        if os.path.realpath(self.path) != self.path:
            raise LeadsOut(OWN_FOLDER)
        os.makedirs(self.path, exist_ok=True)
        above, name, _ = self.path.rpartition(OWN_FOLDER)
        with suppress(FileExistsError), open(os.path.join(above + name or self.path, b".gitignore"), "x") as file:
            print("*", file=file)

    def register(self) -> None:
        """Note the folder for `wslddp clean`. A home folder that cannot be written does not stop a transfer."""
        entry = msgspec.json.encode(Registration(FORMAT, self.path, borrower()))
        path = state_folder("folders") / f"{hashlib.sha256(self.path).hexdigest()[:16]}.json"
        with suppress(OSError):
            if not (path.exists() and path.read_bytes() == entry):
                path.parent.mkdir(0o700, parents=True, exist_ok=True)
                stored.write(path, entry)

    def lock(self, seconds: float = 0) -> bool:
        """Keep every other wslddp out until `unlock`. False if one does not let go within `seconds`."""
        if self._lock is None:
            self.make()
            self._lock = stored.open_lock(self.full(b"lock"))
            if not stored.lock(self._lock, seconds=seconds):
                self.unlock()
        return self._lock is not None

    def unlock(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
        self._lock = None

    def set_aside(self, source: bytes, batch: bytes, path: bytes, brought_by: str = "") -> bytes:
        """Move something to where it is safe and out of the way, and give its path from `aside`."""
        aside, place = self.aside, batch + b"/" + path
        while aside.info(place):
            place += b".again"
        os.makedirs(os.path.dirname(aside.full(place)), exist_ok=True)
        disk.move(source, aside.full(place))
        if brought_by:
            with open(self.full(_BROUGHT), "ab") as file:
                file.write(frames.framed(msgspec.msgpack.encode(_Brought(FORMAT, place, brought_by))))
        return place

    def brought_by(self, name: str) -> set[bytes]:
        """List what has been set aside of all that a borrower has brought."""
        notes = frames.stored(self.full(_BROUGHT), _Brought)
        return {note.path for note in notes if note.borrower == name and note.format <= FORMAT}

    def batch_for_the_user(self, batch: bytes) -> str:
        return from_home(self.full(SET_ASIDE, batch).decode(errors="replace"))
