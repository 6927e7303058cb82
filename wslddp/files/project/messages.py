"""What a seat and an agent say about a project: Compare, then the content that is lacking, and last Apply."""

import msgspec

from wslddp.files.info import FileInfo


class Compare(msgspec.Struct, tag=True):
    """Asks how the receiver's folder differs from these files. Each folder stands before what is in it."""

    files: dict[bytes, FileInfo]


class Present(msgspec.Struct, frozen=True, array_like=True):
    """What the receiver has at a path, where that may be something else."""

    path: bytes
    digest: bytes
    replaceable: bool  # it is as the last sync has left it


class Differences(msgspec.Struct, tag=True):
    """The answer to Compare. A path that it does not name is there, and unchanged on both sides."""

    missing: list[bytes]
    present: list[Present]
    unlisted: list[bytes]  # what an earlier sync has put there, and the project no longer has
    free_bytes: int
    is_first: bool  # no sync has been to that folder yet
    is_in_use: bool  # by a job


class Apply(msgspec.Struct, tag=True):
    """Asks for changes. The content of the files in `put` has arrived."""

    put: dict[bytes, FileInfo]
    same: list[Present]  # equal on both sides, which the receiver notes
    remove: list[bytes]
    set_aside: bool


class Applied(msgspec.Struct, tag=True):
    """The answer to Apply."""

    set_aside: list[bytes]
    set_aside_in: str


class Claim(msgspec.Struct, tag=True):
    """Asks that the folder be marked as this project's, and is answered with the same."""
