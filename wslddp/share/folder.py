"""A shared folder, and our own beside it. Nothing of ours is inside it, where a script would take it for a save."""

import os
import secrets
import shutil
import time
from contextlib import suppress

import msgspec

from wslddp.files.info import info_of, with_digest
from wslddp.files.location import from_home, is_too_wide
from wslddp.findings import Problem
from wslddp.share.ledger import FORMAT, Ledger

OWN_FOLDER = ".wslddp"
_FOR_THE_LOCK = 5  # seconds, in which the last attempt ends


class _Header(msgspec.Struct):
    format: int


def remove(path: bytes) -> None:
    """Delete something in our own folder, if it is there."""
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def digest_of(full: bytes) -> bytes:
    info = info_of(full)
    return with_digest(full, info).digest if info else b""


def flush(path: bytes) -> None:
    """Make a file outlast a loss of power."""
    if not os.path.islink(path):
        with open(path, "rb") as file:
            os.fsync(file.fileno())


def link_or_copy(source: bytes, target: bytes) -> None:
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:  # not every file system has hard links
        shutil.copy2(os.fsdecode(source), os.fsdecode(target), follow_symlinks=False)


class SharedFolder:
    """One PC's folder of checkpoints. No other wslddp works on it until it is closed."""

    def __init__(self, directory: str, typed: str) -> None:
        """Open the folder that `typed` names from a job's `directory`. Raises Problem or OSError."""
        real = os.path.realpath(os.path.join(directory, os.path.expanduser(typed)))
        if is_too_wide(real) or (os.path.exists(real) and not os.path.isdir(real)):
            reason = "it is a home folder or a drive's root" if is_too_wide(real) else "it is a file, and no folder"
            raise Problem("share-failed", folder=typed, reason=reason)
        parent, name = os.path.split(real)
        self.typed, self.root = typed, os.fsencode(real)
        self._own = os.fsencode(os.path.join(parent, OWN_FOLDER, "share", name))
        os.makedirs(self._own, exist_ok=True)
        with suppress(FileExistsError), open(os.path.join(parent, OWN_FOLDER, ".gitignore"), "x") as file:
            print("*", file=file)
        self.ledger = self._read_ledger_under_lock()
        self._aside = self.own(b"set-aside", os.fsencode(f"{time.strftime('%F_%H-%M-%S')}_{secrets.token_hex(4)}"))

    def own(self, *names: bytes) -> bytes:
        """Give a path in our own folder."""
        return os.path.join(self._own, *names)

    def full(self, path: bytes) -> bytes:
        return os.path.join(self.root, path)

    def copy_path(self, number: int, name: bytes = b"") -> bytes:
        return self.own(b"copies", b"%d" % number, *filter(None, [name]))

    def _take_lock(self) -> None:
        import fcntl  # Windows has none, and runs no job

        deadline = time.monotonic() + _FOR_THE_LOCK
        while time.monotonic() < deadline:
            with suppress(BlockingIOError):
                return fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            time.sleep(0.1)
        reason = "another job is using it, or the PCs have it on one disk and need no --share"
        raise Problem("share-failed", folder=self.typed, reason=reason)

    def _read_ledger_under_lock(self) -> Ledger:
        self._lock = os.open(self.own(b"lock"), os.O_RDWR | os.O_CREAT, 0o600)
        try:
            self._take_lock()
            # Without a ledger, all that is in the folder counts as put there by hand, and so is never deleted.
            with suppress(FileNotFoundError, ValueError), open(self.own(b"ledger"), "rb") as file:
                if msgspec.msgpack.decode(data := file.read(), type=_Header).format > FORMAT:
                    raise Problem("newer-format", path=os.fsdecode(self.own(b"ledger")))
                return msgspec.msgpack.decode(data, type=Ledger)
        except BaseException:
            self.close()
            raise
        return Ledger()

    def save_ledger(self) -> None:
        with open(self.own(b"ledger.new"), "wb") as file:
            file.write(msgspec.msgpack.encode(self.ledger))
        flush(self.own(b"ledger.new"))
        os.replace(self.own(b"ledger.new"), self.own(b"ledger"))

    def set_aside(self, source: bytes, path: bytes) -> None:
        """Move something to where it is safe and out of the way. There it has this path."""
        target = os.path.join(self._aside, path)
        while os.path.lexists(target):
            target += b".again"
        os.makedirs(os.path.dirname(target), exist_ok=True)
        os.rename(source, target)

    @property
    def aside_for_the_user(self) -> str:
        return from_home(self._aside.decode(errors="replace"))

    def close(self) -> None:
        os.close(self._lock)
