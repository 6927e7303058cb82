"""What a controller and an agent say about a shared folder: Survey, Settle, the lacking content, Install and Close."""

from typing import Annotated, Literal

import msgspec

from wslddp.files.info import FileInfo, Size
from wslddp.files.saves.agreed import Agreed
from wslddp.files.saves.formats import Soundness
from wslddp.files.saves.layout import Layout
from wslddp.files.saves.ledger import Attempt, Cut, File, History, Label, Ledger, Notice, Number, Pruned, Verdict
from wslddp.files.saves.shapes import Shape

Swap = Literal["", "to-the-save-before", "to-the-newer-save"]


class Survey(msgspec.Struct, tag=True):
    """Opens the folder, and asks about an attempt that no one has judged yet."""

    directory: bytes  # of the job
    folder: bytes  # as it counts from there
    batch: Label  # for all that is set aside now


class ProvenRange(msgspec.Struct, frozen=True, array_like=True):
    """A state that one PC's folder is proven to have had from the first step to the last."""

    first: Number
    last: Number
    written: Shape  # empty if the script has only deleted or set up
    is_restorable: bool = False


class Unproven(msgspec.Struct, frozen=True, array_like=True):
    """A file that the script has written after its last save."""

    size: Size
    soundness: Soundness
    was_open: bool = False
    is_after_the_last_step: bool = True


class AttemptReport(msgspec.Struct, frozen=True, kw_only=True):
    """An attempt, as one PC has seen it."""

    attempt: Attempt
    has_succeeded: bool = False
    steps: Number = 0
    can_prove: bool = True  # the script has an optimiser, and the folder has rested across a step now and then
    lacks_room: bool = False
    save_count: Number = 0  # of those that have written something
    saves: Annotated[
        list[ProvenRange], msgspec.Meta(min_length=1)
    ]  # the oldest first, which is the folder as it was found
    unproven: dict[bytes, Unproven] = {}
    has_deleted_its_last_save: bool = False
    agreed: Agreed = Agreed()
    layout: Layout = Layout()
    earlier_shapes: list[Shape] = []  # of the saves of earlier attempts
    found_shapes: list[Shape] = []  # of files that lie together, and that no attempt was seen to save
    broken: list[bytes] = []  # files, or the folders that were made for them
    shard_folders: list[bytes] = []  # where torch.distributed.checkpoint has written
    finished_folders: list[bytes] = []  # where it has written its index too, or that have been pruned


class Surveyed(msgspec.Struct, tag=True):
    """The answer to Survey."""

    report: AttemptReport | None
    verdicts: dict[Label, Verdict]
    generation: Number = 0


class Settle(msgspec.Struct, tag=True):
    """Has a PC carry out the verdict on its attempt, and then take stock."""

    verdict: Verdict | None
    swap: Swap = ""


class Holdings(msgspec.Struct, tag=True):
    """The answer to Settle."""

    ledger: Ledger
    free_bytes: int


class Install(msgspec.Struct, tag=True, kw_only=True):
    """Asks for changes. The content of the files in `put` and `home` has arrived."""

    job: Label = ""
    generation: Number = 0
    history: History = History()
    pruned: dict[bytes, Pruned] = {}
    put: dict[bytes, File] = {}
    remove: list[bytes] = []
    cuts: dict[Label, Cut] = {}
    overtaken: list[bytes] = []  # the files that those make void
    home: dict[bytes, FileInfo] = {}  # the other PCs' unfinished saves, by their places among what is set aside
    next_attempt: Attempt = Attempt()


class Installed(msgspec.Struct, tag=True):
    """The answer to Install."""

    notices: list[Notice]


class Close(msgspec.Struct, tag=True):
    """Says that the user has been told, and lets go of the folder. It is answered with the same."""

    are_results_home: bool = False


class TakeSnapshot(msgspec.Struct, tag=True):
    """Asks, while an attempt runs, for the folder as it was at a step. Give may follow."""

    directory: bytes
    folder: bytes
    attempt: Label
    step: Number
    with_content: bool


class Snapshot(msgspec.Struct, tag=True):
    """The answer to TakeSnapshot. It has no ledger while that step is not proven here, or if it has failed."""

    ledger: Ledger | None = None  # its history counts only this attempt's saves
    failure: str = ""


ShareRequest = Survey | Settle | Install | Close | TakeSnapshot
ShareAnswer = Surveyed | Holdings | Installed | Close | Snapshot
