"""List a folder of data, or one file, as a script would find it."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import msgspec

from wslddp.files.info import FileInfo, info_of, sha256_of
from wslddp.files.location import is_too_wide
from wslddp.files.root import is_plain_link
from wslddp.files.scan import scan
from wslddp.findings import Problem

MOST_ENTRIES = 2_000_000


def digest_of(files: dict[bytes, FileInfo]) -> bytes:
    """Give a digest that changes with any file's name, size or times."""
    paths = sorted(files)
    return hashlib.sha256(msgspec.msgpack.encode([paths, [files[path] for path in paths]])).digest()


@dataclass
class DataListing:
    """The entries below a folder, each folder before what is in it."""

    root: bytes
    files: dict[bytes, FileInfo] = field(default_factory=dict)
    followed: set[bytes] = field(default_factory=set)  # links that lead out, and are listed as what they lead to
    left_out: list[bytes] = field(default_factory=list)

    @cached_property
    def digest(self) -> bytes:
        return digest_of(self.files)

    def full(self, path: bytes) -> bytes:
        return self.root + b"/" + path

    def size_of_content(self, path: bytes) -> int | None:
        """Give the size of the file that a path is or leads to; None if it is no file."""
        info = self.files[path]
        if info.kind == "link" and os.path.isfile(self.full(path)):
            return os.path.getsize(self.full(path))
        return info.size if info.kind == "file" else None

    def digest_of_content(self, path: bytes) -> bytes:
        """Read the file that a path is or leads to. Anything else has its digest already."""
        if (size := self.size_of_content(path)) is None:
            return self.files[path].digest
        with open(self.full(path), "rb") as file:
            return sha256_of(file, size).digest()

    def _behind(self, path: bytes, above: tuple[bytes, ...]) -> Iterator[tuple[bytes, FileInfo]]:
        """Give what a link leads to, unless that is nothing, a whole drive, or a folder that we are in already."""
        real = os.path.realpath(self.full(path))
        info, reached_from = info_of(real), (*above, os.path.realpath(os.path.dirname(self.full(path))))
        is_a_loop = any(os.path.commonpath([real, each]) == real for each in reached_from)
        if not info or info.kind not in ("file", "folder") or is_a_loop or is_too_wide(os.fsdecode(real)):
            self.left_out.append(path)
            return
        self.followed.add(path)
        yield path, info
        if info.kind == "folder":
            yield from self._below(path + b"/", reached_from)

    def _below(self, prefix: bytes, above: tuple[bytes, ...]) -> Iterator[tuple[bytes, FileInfo]]:
        for path, info in scan(self.full(prefix).rstrip(b"/"), must_be_readable=True):
            if info.kind == "link" and not is_plain_link(path, info.target):
                yield from self._behind(prefix + path, above)
            elif info.kind != "special":
                yield prefix + path, info

    def entries(self, only: bytes = b"") -> Iterator[tuple[bytes, FileInfo]]:
        """Look at the disk: at all below the root, or `only` at one name in it. Raises OSError."""
        if not only:
            yield from self._below(b"", ())
        elif (info := info_of(self.full(only))) and info.kind == "link":
            yield from self._behind(only, ())
        elif info:
            yield only, info


def root_and_name(place: str, *, is_folder: bool) -> tuple[bytes, bytes]:
    """Give the folder to list for a path, and for a file its name there."""
    folder, name = (place, "") if is_folder else os.path.split(os.path.abspath(place))
    return os.path.realpath(os.fsencode(folder)), os.fsencode(name)


def read(place: str, *, is_folder: bool) -> DataListing:
    """List a folder or a file, which need not be there. Raises Problem."""
    root, only = root_and_name(place, is_folder=is_folder)
    listing = DataListing(root)
    try:
        for path, info in listing.entries(only):
            listing.files[path] = info
            if len(listing.files) > MOST_ENTRIES:
                raise Problem("data-failed", data=place, reason=f"it has more than {MOST_ENTRIES:,} files and folders")
    except OSError as error:
        reason = f"{os.fsdecode(error.filename)} cannot be read ({error.strerror})"
        raise Problem("data-failed", data=place, reason=reason) from None
    return listing
