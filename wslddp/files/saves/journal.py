"""What is noted while an attempt runs. It is on the disk at once, since the PC may lose power at any moment."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field

import msgspec

from wslddp.files import frames
from wslddp.files.info import FileInfo
from wslddp.files.own_folder import JOURNAL, OwnFolder
from wslddp.files.root import folders_above
from wslddp.files.saves import formats
from wslddp.files.saves.agreed import Agreed
from wslddp.files.saves.layout import Layout
from wslddp.files.saves.ledger import FORMAT, Attempt, Ledger, Pruned, Verdict
from wslddp.files.saves.shapes import pattern

# This file says how far the attempt is. The launcher also locks it, and touches it for as long as any worker lives.
PULSE = b"pulse"
Changes = dict[bytes, FileInfo | None]  # None is for a path that is not there


class Begun(msgspec.Struct, tag=True):
    """The first note."""

    generation: int
    attempt: Attempt
    borrower: str = ""
    found: Changes = {}  # how the folder differs from the ledger
    format: int = FORMAT


class Saved(msgspec.Struct, tag=True):
    """The folder has had a whole state, which is flushed. Without steps, only its formats or its quiet show that."""

    changes: Changes  # from the save before
    steps: tuple[int, int] | None = None  # the first and the last that it is proven for


class Lasted(msgspec.Struct, tag=True):
    """The last save has been in the folder up to this step."""

    step: int


class Removed(msgspec.Struct, tag=True):
    files: list[bytes]
    folders: list[bytes] = []


class Logs(msgspec.Struct, tag=True):
    """These files have turned out to be logs, or not to be."""

    paths: dict[bytes, bool]


class Writing(msgspec.Struct, tag=True):
    """These files are open for writing now, and no others."""

    paths: list[bytes]


class Unfinished(msgspec.Struct, tag=True):
    """A journal of format 1 shows that these files and folders are half-written."""

    paths: list[bytes]


class Ended(msgspec.Struct, tag=True):
    has_succeeded: bool


class Judged(msgspec.Struct, tag=True):
    """The verdict, noted before it is carried out."""

    verdict: Verdict


JournalEntry = Begun | Saved | Lasted | Removed | Logs | Writing | Unfinished | Ended | Judged


class Pulse(msgspec.Struct, frozen=True):
    """The content of the pulse file."""

    steps: int = 0
    first_step_ns: int = 0  # by the clock that this PC's files get their times from
    last_step_ns: int = 0
    has_optimiser: bool = False
    can_prove: bool = False
    lacks_room: bool = False
    lasted: tuple[int, int] = (0, 0)  # the number of the last save, and up to which step it has been in the folder
    agreed: Agreed = Agreed()
    layout: Layout = Layout()


def is_same(one: FileInfo | None, other: FileInfo | None) -> bool:
    """Say whether two looks at a path have seen one version. The time of change is left out: our links set it."""
    if one is None or other is None:
        return one is other
    return (one.kind, one.size, one.written_ns) == (other.kind, other.size, other.written_ns)


def changes_from(before: Mapping[bytes, FileInfo], after: Mapping[bytes, FileInfo]) -> Changes:
    written: Changes = {path: info for path, info in after.items() if not is_same(before.get(path), info)}
    return written | dict.fromkeys(before.keys() - after.keys())


def _apply(state: dict[bytes, FileInfo], changes: Changes) -> None:
    for path, info in changes.items():
        if info:
            state[path] = info
        else:
            state.pop(path, None)


@dataclass
class Save:
    """One whole state. Number 0 is the folder as the attempt has found it."""

    steps: tuple[int, int] | None
    written: dict[bytes, FileInfo] = field(default_factory=dict)  # its own files and links
    undo: Changes = field(default_factory=dict)  # what leads back to the save before
    may_hold_set_up: bool = False  # no state was proven before it


class Journal:
    """The notes of one attempt, summed up."""

    def __init__(self, own: OwnFolder, ledger: Ledger, begun: Begun) -> None:
        self._path, self.begun = own.full(JOURNAL), begun
        self.state = {path: file.info for path, file in ledger.files.items()}  # at the last save
        _apply(self.state, begun.found)
        self.found = dict(self.state)
        self._saved_by_this_job = {
            pattern(path) for path, file in ledger.files.items() if file.saved_by == begun.attempt.job
        }
        self.saves = [Save((0, 0))]
        self.removed_files: set[bytes] = set()
        self.removed_folders: set[bytes] = set()
        self.logs: set[bytes] = set()
        self.being_written: set[bytes] = set()
        self.unfinished: list[bytes] = []
        self.ending: Ended | None = None
        self.verdict: Verdict | None = None
        self.may_be_setting_up = True
        self.progress = Pulse()

    def _take_save(self, note: Saved) -> None:
        written = {path: info for path, info in note.changes.items() if info and info.kind != "folder"}
        undo = {path: self.state.get(path) for path in note.changes}
        self.saves.append(Save(note.steps, written, undo, self.may_be_setting_up))
        self.may_be_setting_up &= note.steps is None
        _apply(self.state, note.changes)

    def take(self, note: JournalEntry) -> None:
        match note:
            case Saved():
                self._take_save(note)
            case Lasted(step) if steps := self.saves[-1].steps:
                self.saves[-1].steps = steps[0], max(steps[1], step)
            case Removed(files, folders):
                self.removed_files.update(files)
                self.removed_folders.update(folders)
            case Logs(paths):
                self.logs.update(paths)
                self.logs.difference_update(path for path, is_log in paths.items() if not is_log)
            case Writing(paths):
                self.being_written = set(paths)
            case Unfinished(paths):
                self.unfinished = paths
            case Ended():
                self.ending = note
            case Judged(verdict):
                self.verdict = verdict

    def add(self, *notes: JournalEntry) -> None:
        """Put notes on the disk. A full disk leaves no half of one behind, which would hide all that follow."""
        with open(self._path, "ab", buffering=0) as file:
            size, data = file.tell(), b"".join(frames.framed(msgspec.msgpack.encode(note)) for note in notes)
            if file.write(data) < len(data):
                file.truncate(size)
                raise OSError("the disk is full")
            os.fsync(file.fileno())
        for note in notes:
            self.take(note)

    def is_set_up(self, path: bytes, info: FileInfo) -> bool:
        """Say whether a file is no save, since the script has written it before it began to train.

        A checkpoint is one all the same if the script saves again what it has just loaded, or if its steps are not
        counted, as with a compiled optimiser.
        """
        progress = self.progress
        if formats.has_checkpoint_name(path) and (not progress.steps or pattern(path) in self._saved_by_this_job):
            return False
        return info.written_ns < progress.first_step_ns if progress.steps else progress.has_optimiser

    def written_by(self, number: int) -> dict[bytes, FileInfo]:
        """Give the files that make a state a save: no logs, and nothing from before the training began."""
        save = self.saves[number]
        return {
            path: info
            for path, info in save.written.items()
            if path not in self.logs and not (save.may_hold_set_up and self.is_set_up(path, info))
        }

    def number_at(self, step: int) -> int:
        """Give the number of the last save that was proven by this step."""
        return max(number for number, save in enumerate(self.saves) if save.steps and save.steps[0] <= step)

    def pruned(self, ledger: Ledger, present: Mapping[bytes, FileInfo]) -> dict[bytes, Pruned]:
        """Give what the script has deleted. Rank 0 prunes for all PCs, and any other only what its job has written."""
        files, generation, is_first = ledger.files, self.begun.generation, self.begun.attempt.rank == 0
        folders, found = self.removed_folders - present.keys(), {}
        for path in (self.removed_files | folders) - present.keys():
            if is_first and folders.isdisjoint(folders_above(path)) and (path in folders or path in files):
                found[path] = Pruned(generation, with_contents=path in folders)
            elif not is_first and path in files and files[path].origin == "job":
                found[path] = Pruned(generation)
        return found

    def state_at(self, number: int) -> dict[bytes, FileInfo]:
        state = dict(self.state)
        for save in reversed(self.saves[number + 1 :]):
            _apply(state, save.undo)
        return state


def format_of(own: OwnFolder) -> int | None:
    """Give the format of a folder's journal; None if there is none. Raises Problem for a newer one."""
    return frames.format_of(own.full(JOURNAL), FORMAT)


def read(own: OwnFolder, ledger: Ledger) -> Journal | None:
    """Read a journal as far as it is whole. None if there is none."""
    notes = frames.stored(own.full(JOURNAL), JournalEntry)
    if not isinstance(begun := next(notes, None), Begun):
        return None
    journal = Journal(own, ledger, begun)
    for note in notes:
        journal.take(note)
    journal.progress = next(frames.stored(own.full(PULSE), Pulse), Pulse())
    number, step = journal.progress.lasted
    if number == len(journal.saves) - 1:
        journal.take(Lasted(step))
    return journal
