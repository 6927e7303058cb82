"""What a PC knows of its shared folder. Attempts are numbered in generations, so no clock decides what is newest."""

from typing import Annotated, Literal

import msgspec

from wslddp.files.info import FileInfo
from wslddp.files.saves.layout import Layout
from wslddp.files.saves.shapes import Shape

FORMAT = 2
Number = Annotated[int, msgspec.Meta(ge=0, le=1 << 60)]
Label = Annotated[str, msgspec.Meta(pattern=r"\A[0-9A-Za-z_-]{0,60}\Z")]  # of a job, an attempt or a batch
# Why something is set aside.
Reason = Literal["unfinished", "replaced", "longest", "unloadable", "overtaken", "home"]


class File(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A file, link or folder. The first six fields travel with it, and the rest are each PC's own."""

    info: FileInfo
    generation: Number  # in which it was written
    attempt: Label = ""  # that has written it; empty for work by hand
    saved_by: Label = ""  # the job, if it is part of a save
    save: Number = 0  # how many saves the folder had seen by then
    condition: Literal["", "log", "broken"] = ""
    origin: Literal["job", "hand", "received"] = "hand"
    arrived_in: Label = ""  # the job, for one that was received
    borrower: str = ""  # who has brought it, or whose job has written it

    @property
    def label(self) -> tuple[object, ...]:
        """What two PCs agree on when they have the same version of a file."""
        return self.info.digest, self.generation, self.attempt, self.saved_by, self.save, self.condition


class Pruned(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Says that the script has deleted a path, so that no other PC brings it back."""

    generation: Number
    with_contents: bool = False  # rank 0 has deleted a folder, and so meant the other ranks' files in it too


class Attempt(msgspec.Struct, frozen=True):
    """One PC's place in an attempt."""

    name: Label = ""
    job: Label = ""
    rank: Number = 0
    pcs: Number = 1


class Verdict(msgspec.Struct, frozen=True):
    """What an attempt's PCs keep."""

    step: Number | None = None  # they go back to their save of this step; None keeps the folder as it is
    step_before: Number | None = None  # of the save to try if the script cannot load that
    is_proven: bool = True  # False if only formats could be asked
    broken: list[bytes] = []  # then, the files and folders that they show to be broken
    saves: Number = 0  # that count
    steps: Number = 0
    shapes: list[Shape] = []  # of the last few saves
    ranks: list[Number] = []  # of the PCs that have reported
    layout: Layout = Layout()
    is_final: bool = False  # the job has gone on from that step, whatever an absent PC has


class Cut(msgspec.Struct, frozen=True):
    """Says that a job has gone on from the middle of an attempt. What that has done afterwards does not count."""

    generation: Number
    kept: frozenset[tuple[bytes, int, int]]  # each path at that moment, with its size and its time on a PC that had it


class Longest(msgspec.Struct, frozen=True):
    """The attempt of a job that has trained for longest."""

    job: Label = ""
    generation: Number = 0
    length: tuple[Number, Number] = (0, 0)  # in steps, and in saves


class History(msgspec.Struct, frozen=True):
    """What all PCs know of the attempts so far."""

    saves: Number = 0
    shapes: list[Shape] = []  # of the last few saves
    pcs: Number = 0  # that have written those
    longest: Longest = Longest()
    layout: Layout = Layout()  # of the last attempt that has saved


class Stored(msgspec.Struct, frozen=True):
    """A file that is kept in our own folder."""

    info: FileInfo
    place: bytes
    saved_by: Label


class Alternative(msgspec.Struct, frozen=True):
    """The save before the one in the folder; or the newer one, while that before is tried."""

    files: dict[bytes, Stored | None] = {}  # where it differs. None is for a path that it lacks.
    is_newer: bool = False


class Notice(msgspec.Struct, frozen=True):
    """Something that has been set aside, which the user is to be told of."""

    reason: Reason
    folder: str
    paths: list[bytes]


class Ledger(msgspec.Struct):
    """One PC's knowledge of its folder."""

    format: int = FORMAT
    generation: Number = 0  # the highest that any PC had when they last compared. The next attempt has one more.
    files: dict[bytes, File] = {}
    pruned: dict[bytes, Pruned] = {}
    history: History = History()
    next_attempt: Attempt = Attempt()
    verdicts: dict[Label, Verdict] = {}  # on the last few attempts, for a PC that was away when they were judged
    cuts: dict[Label, Cut] = {}  # that have been carried out here, by their attempts
    alternative: Alternative = Alternative()
    to_bring_home: dict[bytes, FileInfo] = {}  # unfinished saves, by their places among what is set aside
    notices: list[Notice] = []
