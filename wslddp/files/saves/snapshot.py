"""On one PC, while an attempt runs: describe the folder as it was at one step, and give that save's content.

It only reads, and only the watcher's spares. So it needs no lock, and leaves no trace on the script's files.
"""

import os
from contextlib import ExitStack, suppress
from typing import BinaryIO

from msgspec.structs import replace

from wslddp.files.info import FileInfo, open_to_read, sha256_of
from wslddp.files.messages import Give, Given
from wslddp.files.root import Root
from wslddp.files.saves import journal as notes
from wslddp.files.saves.folder import own_folder_of, read_ledger, real_path
from wslddp.files.saves.journal import Journal, is_same
from wslddp.files.saves.ledger import File, Ledger
from wslddp.files.saves.messages import Snapshot, TakeSnapshot
from wslddp.files.saves.shapes import superseded
from wslddp.files.saves.spares import Spares

_MOST_HELD = 256  # files that are kept open, so that they outlast their spares


def older_files(ledger: Ledger) -> set[bytes]:
    """Pick the files of a ledger that belong to earlier saves than its newest."""
    saved = {path: file for path, file in ledger.files.items() if file.saved_by and file.info.kind != "folder"}
    return superseded({path: (file.generation, file.save) for path, file in saved.items()})


def _number_at(journal: Journal, step: int) -> int | None:
    """Give the number of the save that is proven for a step. A PC that does not save has only to be past it."""
    number = journal.number_at(step)
    first, last = journal.saves[number].steps or (0, 0)
    only_trains = journal.progress.steps > step and not any(map(journal.written_by, range(len(journal.saves))))
    return number if first <= step <= last or only_trains else None


class Snapshots:
    """One snapshot is open at a time."""

    def __init__(self) -> None:
        self._digests: dict[bytes, bytes] = {}  # by the place of a spare
        self._places: dict[bytes, bytes] = {}  # by digest
        self._held: dict[bytes, BinaryIO] = {}  # by place
        self._holding = ExitStack()

    def let_go(self) -> None:
        self._holding.close()
        self._places, self._held = {}, {}

    def _open(self, place: bytes) -> BinaryIO:
        """A spare begins as a link to the script's file, and then becomes a copy. So it is opened anew if it can be."""
        with suppress(FileNotFoundError):
            return open_to_read(place)
        if place not in self._held:
            raise OSError("the script has replaced the save before it was read")
        return open(os.dup(self._held[place].fileno()), "rb")

    def _digest_of(self, place: bytes, info: FileInfo) -> bytes:
        if info.digest or place in self._digests:
            return info.digest or self._digests[place]
        with self._open(place) as file:
            file.seek(0)
            digest, after = sha256_of(file, info.size).digest(), os.fstat(file.fileno())
        if (after.st_size, after.st_mtime_ns) != (info.size, info.written_ns):
            raise OSError("the script has overwritten the save while it was read")
        return digest

    def _offer(self, files: dict[bytes, File], spares: Spares) -> dict[bytes, File]:
        """Make files ready to be given, and give them with their digests."""
        places = {path: spares.place_of(path, file.info) for path, file in files.items()}
        for path in sorted(files, key=lambda each: files[each].info.size)[-_MOST_HELD:]:
            self._held[places[path]] = self._holding.enter_context(self._open(places[path]))
        self._digests = {places[path]: self._digest_of(places[path], file.info) for path, file in files.items()}
        self._places = {digest: place for place, digest in self._digests.items()}
        return {
            path: replace(file, info=replace(file.info, digest=self._digests[places[path]]))
            for path, file in files.items()
        }

    def take(self, request: TakeSnapshot) -> Snapshot:
        """Say what this PC's ledger would be if the attempt had ended at a step."""
        self.let_go()
        root = Root(real_path(os.fsdecode(request.directory), os.fsdecode(request.folder)))
        own = own_folder_of(root.path)
        before = read_ledger(own)
        journal = notes.read(own, before)
        if not journal or journal.begun.attempt.name != request.attempt:
            return Snapshot()
        if (number := _number_at(journal, request.step)) is None:
            return Snapshot()
        ledger = _as_if_settled(root, before, journal, number)
        older, job = older_files(ledger), journal.begun.attempt.job
        newest = {
            path: file
            for path, file in ledger.files.items()
            if file.info.kind == "file" and path not in older and is_of_the_job(file, job, request.attempt)
        }
        try:
            ledger.files |= self._offer(newest, Spares(root, own)) if request.with_content else {}
        except OSError as error:
            return Snapshot(failure=error.strerror or str(error))
        return Snapshot(ledger)

    def give(self, request: Give) -> Given:
        data = [b""] * len(request.pieces)
        for index, piece in enumerate(request.pieces):
            with suppress(OSError, KeyError), self._open(self._places[piece.digest]) as file:
                data[index] = os.pread(file.fileno(), piece.size, piece.offset)
        return Given(data)


def is_of_the_job(file: File, job: str, attempt: str) -> bool:
    """Say whether a file is in one of a job's saves, or has been set up by its present attempt."""
    return file.condition != "log" and (file.saved_by == job or file.attempt == attempt)


def _as_if_settled(root: Root, before: Ledger, journal: Journal, number: int) -> Ledger:
    begun, state = journal.begun, journal.state_at(number)
    saves = list(filter(None, map(journal.written_by, range(number + 1))))
    save_of = {path: count for count, files in enumerate(saves, before.history.saves + 1) for path in files}
    files = {}
    for path, found in state.items():
        if path in before.files and is_same(before.files[path].info, found):
            files[path] = before.files[path]
        elif path not in journal.logs and (info := root.portable(path, found)):
            saved_by, save = begun.attempt.job * (path in save_of), save_of.get(path, before.history.saves)
            files[path] = File(info, begun.generation, begun.attempt.name, saved_by, save, origin="job")
    return Ledger(
        generation=begun.generation,
        files=files,
        pruned=before.pruned | journal.pruned(before, state),
        history=replace(before.history, saves=len(saves)),
    )
