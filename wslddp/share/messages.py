"""What a seat and an agent say about a shared folder: Survey and Settle, then Give and Take, and last Install."""

import msgspec

from wslddp.share.ledger import Entry, Ledger

CHUNK = 4 << 20  # bytes of a file that travel at a time
AS_IT_IS, NONE = 0, -1  # in place of the number of a copy


class Survey(msgspec.Struct, tag=True):
    """Asks what an attempt has saved that no one has judged yet."""

    directory: bytes  # of the job
    folder: bytes  # as it counts from there


class Version(msgspec.Struct, frozen=True):
    """A whole save of an entry, which a PC still has."""

    copy: int  # or AS_IT_IS
    seconds: float = 0  # after the start of its attempt
    text: bytes = b""  # of a pointer


class Save(msgspec.Struct, frozen=True):
    """An entry that an attempt has changed on one PC."""

    versions: tuple[Version, ...]  # the oldest first
    found: Version | None = None  # a copy of it as the attempt has found it
    interval: float = float("inf")  # the fewest seconds that there were between two saves under this name


class Saves(msgspec.Struct, tag=True):
    """The answer to Survey."""

    attempt: str = ""  # empty if there is nothing to judge
    has_succeeded: bool = False
    changed: dict[bytes, Save] = {}
    pruned: list[bytes] = []
    written_before: dict[bytes, str] = {}  # the entries that this PC has had a hand in, and in which attempt
    known: list[bytes] = []  # all entries that it had before


class Settle(msgspec.Struct, tag=True):
    """The judgement on one PC's saves."""

    choices: dict[bytes, int] = {}  # for each changed entry: AS_IT_IS, NONE, or the copy to take its place
    pruned: list[bytes] = []


class Holdings(msgspec.Struct, tag=True):
    """The answer to Settle: all that a PC has now."""

    ledger: Ledger
    arrived: dict[bytes, int] = {}  # the bytes of each digest that an earlier transfer has left
    free_bytes: int = 0
    set_aside: list[bytes] = []
    set_aside_in: str = ""


class Give(msgspec.Struct, tag="GiveChunk"):
    """Asks for a chunk of a file."""

    path: bytes
    offset: int


class Chunk(msgspec.Struct, tag=True):
    """The answer to Give."""

    data: bytes


class Take(msgspec.Struct, tag="TakeChunk"):
    """Brings a chunk of the file that has this digest."""

    digest: bytes
    offset: int
    data: bytes


class Install(msgspec.Struct, tag=True):
    """The last request: make these entries from what the PC has and has been brought, and let go of the folder."""

    generation: int
    next_attempt: str
    entries: dict[bytes, Entry] = {}
    remove: list[bytes] = []
    pruned: dict[bytes, int] = {}


class Done(msgspec.Struct, tag=True):
    """The answer to Take and to Install."""

    set_aside: list[bytes] = []
    set_aside_in: str = ""


Request = Survey | Settle | Give | Take | Install
Answer = Saves | Holdings | Chunk | Done
