"""The controller's copy of the newest save, from which a job with --min-pcs goes on when a PC that saves is away."""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from wslddp import stored
from wslddp.files import disk
from wslddp.files.own_folder import NEWEST, OwnFolder
from wslddp.files.root import folders_above
from wslddp.files.saves.folder import own_folder_of, real_path
from wslddp.files.saves.layout import has_a_file_for_each_rank
from wslddp.files.saves.ledger import Attempt, Cut, File, Label, Ledger, Number, Pruned
from wslddp.files.saves.merge import Merged
from wslddp.files.saves.messages import AttemptReport
from wslddp.files.saves.snapshot import is_of_the_job, older_files
from wslddp.files.store import ContentStore, sizes_of

FORMAT = 1


class NewestSave(msgspec.Struct, frozen=True, kw_only=True):
    """The state of the folder on all PCs of an attempt, at one step. Step 0 is how the attempt has found it."""

    format: int = FORMAT
    attempt: Attempt
    pcs: tuple[str, ...]  # by rank
    step: Number = 0
    saves: Number = 0  # of the attempt, up to that step
    savers: tuple[int, ...] = ()  # the ranks of the PCs that write them
    cut: Cut
    files: dict[bytes, File]  # of the newest save, and the folders that they are in
    pruned: dict[bytes, Pruned]
    has_content: bool = False

    @classmethod
    def of(
        cls, attempt: Attempt, pcs: Sequence[str], generation: int, held: Sequence[Mapping[bytes, File]], merged: Merged
    ) -> "NewestSave":
        """Pick the newest save from the files that are `held` on each PC, and their merge."""
        older = {path for files in merged.wanted for path in older_files(Ledger(files=files))}
        everything = merged.wanted[0]
        paths = {
            path
            for path, file in everything.items()
            if file.info.kind != "folder" and path not in older and is_of_the_job(file, attempt.job, attempt.name)
        }
        paths |= {folder for path in paths for folder in folders_above(path)}
        kept = {(path, file.info.size, file.info.written_ns) for each in held for path, file in each.items()}
        return cls(
            attempt=attempt,
            pcs=tuple(pcs),
            cut=Cut(generation, frozenset(kept)),
            files={path: replace(everything[path], origin="received") for path in paths},
            pruned=merged.pruned,
        )

    @property
    def cuts(self) -> dict[Label, Cut]:
        return {self.attempt.name: self.cut}

    def as_a_ledger(self) -> Ledger:
        """Give it as that of one more PC."""
        files = self.files if self.has_content else {}
        return Ledger(generation=self.cut.generation, files=files, pruned=self.pruned, cuts=self.cuts)

    def has_a_file_for_each_rank(self, ranks: int) -> bool:
        return has_a_file_for_each_rank((path for path, file in self.files.items() if file.saved_by), ranks)

    def missed_pc(self, present: Collection[str], reports: Sequence[AttemptReport]) -> str:
        """Name an absent PC without which the others cannot tell what the attempt's last save is. Empty if none is."""
        absent = [rank for rank, name in enumerate(self.pcs) if name not in present]
        savers = {*self.savers, *(rank for report in reports for rank in report.agreed.ranks)}
        if any(report.has_succeeded for report in reports):
            return ""
        if not all(report.steps and report.can_prove for report in reports):
            savers = savers or {0}  # with no steps to go by, nothing is ever copied
        return next((self.pcs[rank] for rank in absent if rank in savers or not savers), "")

    def is_all_in(self, files: Mapping[bytes, File]) -> bool:
        return all(path in files and files[path].generation >= file.generation for path, file in self.files.items())


class SaveCopy:
    """A NewestSave and its content, in our own folder beside the shared one."""

    def __init__(self, directory: str, typed: str) -> None:
        self._own = OwnFolder(own_folder_of(os.fsencode(real_path(directory, typed))).full(NEWEST))
        self._record = self._own.full(b"save")
        self.path = self._own.path
        self.store = ContentStore(self._own)

    def read(self) -> NewestSave | None:
        """Raises Problem for a newer format."""
        with suppress(FileNotFoundError, ValueError), open(self._record, "rb") as file:
            return stored.decode(file.read(), NewestSave, FORMAT, self._record, msgspec.msgpack)
        return None

    def write(self, save: NewestSave) -> None:
        """Make this the save to go on from. Content that it does not need stays, unless it has some. Raises OSError."""
        os.makedirs(self.path, exist_ok=True)
        digests = sizes_of(file.info for file in save.files.values())
        if save.has_content:
            self.store.flush(digests)
        stored.write(self._record, msgspec.msgpack.encode(save))
        if save.has_content:
            self.store.keep_only(digests)

    def offer(self, save: NewestSave) -> NewestSave:
        """Let the store give a save's content, and give that save; as one without content if some is gone."""
        sizes = sizes_of(file.info for file in save.files.values())
        return replace(save, has_content=save.has_content and self.store.offer_what_has_come(sizes))

    def remove(self) -> None:
        disk.remove(self.path)
        self.store.forget()
