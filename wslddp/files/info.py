"""A file, link or folder, as PCs describe it to each other. Paths are bytes, as Linux has them."""

import hashlib
import os
import stat
from collections.abc import Iterator
from typing import Annotated, BinaryIO, Literal

import msgspec
from msgspec.structs import replace

BLOCK = 1 << 20  # bytes of a file that are read or written at a time
FOLDER_DIGEST, LINK_DIGEST = b"folder", b"link "  # a link's target follows

EntryKind = Literal["file", "link", "folder", "special"]
Size = Annotated[int, msgspec.Meta(ge=0, le=1 << 60)]
Stamp = tuple[int, int, int]


class FileInfo(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What is at one path. A folder has no size or times, so that it stays equal while its content changes."""

    kind: EntryKind
    mode: int = 0
    size: Size = 0
    written_ns: int = 0
    changed_ns: int = 0  # which a program cannot set
    digest: Annotated[bytes, msgspec.Meta(max_length=4200)] = b""  # a file's SHA-256; empty until that has been read

    @property
    def stamp(self) -> Stamp:
        """A file with the same stamp is taken to be unchanged."""
        return self.size, self.written_ns, self.changed_ns

    @property
    def target(self) -> bytes:
        """Where a link leads."""
        return self.digest.removeprefix(LINK_DIGEST)


def info_of(full: bytes) -> FileInfo | None:
    """Look at a path, without following a link or reading a file. None if nothing is there."""
    try:
        status = os.lstat(full)
        mode, stamp = status.st_mode & 0o777, (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if stat.S_ISREG(status.st_mode):
            return FileInfo("file", mode, *stamp)
        if stat.S_ISDIR(status.st_mode):
            return FileInfo("folder", mode, digest=FOLDER_DIGEST)
        if stat.S_ISLNK(status.st_mode):
            return FileInfo("link", 0, *stamp, LINK_DIGEST + os.readlink(full))
    except (FileNotFoundError, NotADirectoryError):
        return None
    return FileInfo("special", digest=b"special")


def open_to_read(full: bytes) -> BinaryIO:
    """Open a file, but not through a link, and without waiting if a pipe has taken its place."""
    return open(os.open(full, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb")


def blocks(file: BinaryIO, size: int) -> Iterator[bytes]:
    """Read up to `size` bytes. So a log that grows meanwhile is read as it was."""
    while size and (block := file.read(min(size, BLOCK))):
        size -= len(block)
        yield block


def sha256_of(file: BinaryIO, size: int) -> "hashlib._Hash":
    sha256 = hashlib.sha256()
    for block in blocks(file, size):
        sha256.update(block)
    return sha256


def with_digest(full: bytes, info: FileInfo) -> FileInfo:
    """Read a file for its digest, unless that is known."""
    if info.digest:
        return info
    with open_to_read(full) as file:
        return replace(info, digest=sha256_of(file, info.size).digest())
