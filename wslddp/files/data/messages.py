"""What a seat and an agent say about data: OpenData, and after any change CompareData, PutData and CloseData."""

import msgspec

from wslddp.files.data.hub import Cache
from wslddp.files.data.record import LastTransfer
from wslddp.files.info import FileInfo
from wslddp.files.project.messages import Present


class FindCache(msgspec.Struct, tag=True):
    """Asks where a job with this Python and these variables has one of Hugging Face's caches."""

    cache: Cache
    python: bytes
    variables: bytes  # as JSON, which can carry any text


class CacheFound(msgspec.Struct, tag=True):
    """The answer to FindCache."""

    folder: bytes


class OpenData(msgspec.Struct, tag=True):
    """Asks a PC to choose a place for a folder or a file, and to look at what it has there."""

    candidates: list[bytes]  # which may start with ~, or count from the project
    project: bytes  # the folder that the job runs in
    is_folder: bool


class DataOpened(msgspec.Struct, tag=True):
    """The answer to OpenData."""

    place: bytes
    last: LastTransfer | None  # if nothing has changed on that PC since
    is_in_the_project: bool
    is_in_use: bool  # by a job
    free_bytes: int


class CompareData(msgspec.Struct, tag=True):
    """Asks about some of the seat's entries."""

    files: dict[bytes, FileInfo]


class DataCompared(msgspec.Struct, tag=True):
    """The answer to CompareData. A path that it does not name is there, and unchanged on both sides."""

    missing: list[bytes] = []
    present: list[Present] = []  # the digest is empty where the sizes already show a difference
    behind_links: list[bytes] = []  # those of the above that cannot be written, since a link of that PC's leads there


class DataEntry(msgspec.Struct, array_like=True, gc=False):
    """Something to put into place. A file with no digest comes with its content; that of any other has arrived."""

    path: bytes
    info: FileInfo
    content: bytes = b""


class PutData(msgspec.Struct, tag=True):
    """Asks for changes, and is answered with one that asks for none."""

    entries: list[DataEntry] = []
    same: dict[bytes, FileInfo] = {}  # equal on both sides, which the receiver notes
    set_aside: bool = False


class CloseData(msgspec.Struct, tag=True):
    """Ends a transfer."""

    digest: bytes  # of the seat's listing; empty if some of its files still differ there


class DataClosed(msgspec.Struct, tag=True):
    """The answer to CloseData."""

    last: LastTransfer
    set_aside: list[bytes]
    set_aside_in: str


DataRequest = OpenData | CompareData | PutData | CloseData
DataAnswer = DataOpened | DataCompared | PutData | DataClosed
