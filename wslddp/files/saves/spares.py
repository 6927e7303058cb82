"""Our copies of the files of recent saves, and the only way in which a running job's files are read.

On a Windows drive, a folder cannot be renamed while a file in it is open. So we open a hard link in our own folder.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from wslddp.files import disk
from wslddp.files.info import FileInfo, info_of
from wslddp.files.location import is_on_windows_drive
from wslddp.files.own_folder import COPIES, OwnFolder
from wslddp.files.root import Root
from wslddp.files.saves.journal import is_same


class Spares:
    """A spare is named after one version of one path. It counts only while it has that version's size and time."""

    def __init__(self, root: Root, own: OwnFolder) -> None:
        self._root, self._folder = root, own.full(COPIES)
        self.is_on_windows_drive = is_on_windows_drive(os.fsdecode(root.path))

    def place_of(self, path: bytes, info: FileInfo) -> bytes:
        name = hashlib.sha256(b"%d %d %b" % (info.size, info.written_ns, path)).hexdigest()[:32]
        return os.path.join(self._folder, name.encode())

    def has(self, path: bytes, info: FileInfo) -> bool:
        """Say whether a version can be restored. Folders and links need no spare for that."""
        return info.kind != "file" or is_same(info_of(self.place_of(path, info)), info)

    def _link(self, path: bytes, target: bytes) -> bool:
        """Give a file a second name. False if its file system cannot. Raises FileNotFoundError."""
        os.makedirs(self._folder, exist_ok=True)
        disk.remove(target)
        try:
            os.link(self._root.full(path), target, follow_symlinks=False)
        except FileNotFoundError:
            raise
        except OSError:
            return False
        return True

    @contextmanager
    def to_read(self, path: bytes) -> Iterator[bytes]:
        """Give a name under which a file may be opened. Raises OSError."""
        if not self.is_on_windows_drive:
            yield self._root.full(path)
            return
        if not self._link(path, link := os.path.join(self._folder, b"being-read")):
            raise OSError("that drive has no hard links")
        try:
            yield link
        finally:
            os.unlink(link)

    def link(self, path: bytes, info: FileInfo) -> bool:
        """Keep a version at no cost, against being deleted or replaced, but not against being overwritten."""
        with suppress(FileNotFoundError):
            return self._link(path, self.place_of(path, info))
        return False

    def copy(self, path: bytes, info: FileInfo) -> None:
        """Keep a version against anything, unless it is overwritten before it has been copied."""
        place, unfinished = self.place_of(path, info), os.path.join(self._folder, b"being-copied")

        def copy_from(source: bytes) -> None:
            shutil.copy2(os.fsdecode(source), os.fsdecode(unfinished), follow_symlinks=False)
            if is_same(info_of(source), info):
                disk.flush(unfinished)
                os.replace(unfinished, place)

        try:
            if self.has(path, info):
                copy_from(place)
            elif is_same(self._root.info(path), info):
                with self.to_read(path) as source:
                    copy_from(source)
        except FileNotFoundError:
            pass
        finally:
            disk.remove(unfinished)

    def drop(self, path: bytes, info: FileInfo) -> None:
        disk.remove(self.place_of(path, info))

    def drop_all(self) -> None:
        disk.remove(self._folder)
