"""A shared folder, and our own beside it. Nothing of ours is inside it, where a script would take it for a save."""

import hashlib
import os
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from typing import Literal

import msgspec
from msgspec.structs import replace

from wslddp import stored
from wslddp.files import disk
from wslddp.files.info import FileInfo, with_digest
from wslddp.files.location import is_too_wide
from wslddp.files.own_folder import OwnFolder
from wslddp.files.root import OWN_FOLDER, Root, folders_above
from wslddp.files.saves import format_1, formats
from wslddp.files.saves.journal import is_same
from wslddp.files.saves.ledger import FORMAT, File, Ledger, Notice, Reason
from wslddp.files.scan import scan
from wslddp.findings import Problem
from wslddp.state_folder import state_folder

_FOR_THE_LOCK = 5  # seconds, in which the last attempt ends
Describe = Callable[[bytes, FileInfo], File]


def own_folder_of(shared: bytes) -> OwnFolder:
    """Give our folder for a shared one: beside it, unless nothing can be written there."""
    parent, name = os.path.split(shared)
    beside = os.path.join(parent, OWN_FOLDER, b"share", name)
    if os.access(disk.nearest_existing(beside), os.W_OK):
        return OwnFolder(beside)
    return OwnFolder(os.path.realpath(bytes(state_folder("share") / hashlib.sha256(shared).hexdigest()[:16])))


def real_path(directory: str, typed: str) -> str:
    """Find the folder that `typed` names from a job's `directory`."""
    return os.path.realpath(os.path.join(directory, os.path.expanduser(typed)))


def read_ledger(own: OwnFolder) -> Ledger:
    """Without a ledger, all that is in the folder counts as put there by hand, and so is never deleted."""
    with suppress(FileNotFoundError, ValueError), open(path := own.full(b"ledger"), "rb") as file:
        version = stored.decode(data := file.read(), stored.Versioned, FORMAT, path, msgspec.msgpack).format
        return msgspec.msgpack.decode(data, type=Ledger) if version == FORMAT else format_1.ledger(data)
    return Ledger()


class SharedFolder:
    """One PC's folder of checkpoints. No other wslddp works on it until it is closed."""

    def __init__(self, directory: str, typed: str, batch: str = "") -> None:
        """Open the folder that `typed` names from a job's `directory`. Raises Problem or OSError.

        What is set aside goes into folders whose names start with `batch`.
        """
        real = real_path(directory, typed)
        self.typed, self.root, self.batch = typed, Root(real), batch
        if is_too_wide(real):
            raise self.failure("it is a home folder or a drive's root")
        if os.path.exists(real) and not os.path.isdir(real):
            raise self.failure("it is a file, and no folder")
        self.own = own_folder_of(self.root.path)
        if not self.own.lock(_FOR_THE_LOCK):
            raise self.failure("another job is using it, or the PCs have it on one disk and need no --share")
        try:
            self.own.register()
            self.ledger = read_ledger(self.own)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.own.unlock()

    def failure(self, reason: str) -> Problem:
        return Problem("share-failed", folder=self.typed, reason=reason)

    def save_ledger(self) -> None:
        stored.write(self.own.full(b"ledger"), msgspec.msgpack.encode(self.ledger))

    def scan(self) -> dict[bytes, FileInfo]:
        """Look at every file, link and folder."""
        return {path: info for path, info in scan(self.root.path) if info.kind != "special"}

    def with_digest(self, path: bytes, found: FileInfo) -> FileInfo | None:
        """Describe a path for other PCs. None for one that has gone meanwhile, and for a link that leads out."""
        with suppress(FileNotFoundError):
            return (info := self.root.portable(path, found)) and with_digest(self.root.full(path), info)
        return None

    def by_hand(self, path: bytes, info: FileInfo) -> File:
        """Describe what no attempt has written. It is newer than all that this PC has compared with others."""
        is_broken = info.kind == "file" and formats.soundness(self.root.full(path), path) == "broken"
        condition: Literal["", "broken"] = "broken" if is_broken else ""
        return File(info, self.ledger.generation + 1, save=self.ledger.history.saves, condition=condition)

    def trust(self, found: Mapping[bytes, FileInfo]) -> None:
        """Take these files to be as the ledger has them, if only our own hard links have changed their stamps."""
        for path, known in self.ledger.files.items():
            if path in found and is_same(known.info, found[path]):
                self.ledger.files[path] = replace(known, info=replace(known.info, changed_ns=found[path].changed_ns))

    def take_stock(self, rewritten: Container[bytes] = (), describe: Describe | None = None) -> None:
        """Bring the ledger in line with the folder. Only what may have changed is read.

        What is `rewritten` is for `describe`, even if its content is as before. All other changes were made by hand.
        """
        before, self.ledger.files = self.ledger.files, {}
        for path, found in self.scan().items():
            known = before.get(path)
            if known and (known.info.kind, known.info.stamp) == (found.kind, found.stamp):
                self.ledger.files[path] = known
            elif not (info := self.with_digest(path, found)):
                continue
            elif describe and path in rewritten:
                self.ledger.files[path] = describe(path, info)
            elif known and known.info.digest == info.digest:
                self.ledger.files[path] = replace(known, info=info)
            else:
                self.ledger.files[path] = self.by_hand(path, info)

    def note(self, reason: Reason, batch: bytes, path: bytes) -> None:
        """Note for the user that something now lies in a batch of what is set aside."""
        folder, notices = self.own.batch_for_the_user(batch), self.ledger.notices
        if not (notice := next((each for each in notices if (each.reason, each.folder) == (reason, folder)), None)):
            notices.append(notice := Notice(reason, folder, []))
        notice.paths.append(path)

    def set_aside(self, source: bytes, path: bytes, reason: Reason, brought_by: str) -> bytes:
        """Move a file that belongs at `path` to where it is safe, and give its place there."""
        batch = f"{self.batch}-{reason}".encode()
        place = self.own.set_aside(source, batch, path, brought_by)
        self.note(reason, batch, path)
        return place

    def remove_if_empty(self, path: bytes) -> None:
        with suppress(OSError):
            os.rmdir(self.root.full(path))

    def make_folders_above(self, path: bytes) -> bool:
        """Make the folders on the way to a path. False if something else is in the place of one."""
        above = [self.root.info(folder) for folder in folders_above(path)]
        if any(info and info.kind != "folder" for info in above):
            return False
        os.makedirs(os.path.dirname(self.root.full(path)), exist_ok=True)
        return True
