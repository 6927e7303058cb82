"""The receiving end of --data. It deletes nothing, and outside the project it moves nothing of this PC's own."""

import hashlib
import os
from contextlib import ExitStack
from functools import cached_property

from wslddp.files import room
from wslddp.files.data import listing, paths
from wslddp.files.data.messages import (
    CloseData,
    CompareData,
    DataClosed,
    DataCompared,
    DataEntry,
    DataOpened,
    OpenData,
    PutData,
)
from wslddp.files.data.record import DataNote, DataRecord, LastTransfer
from wslddp.files.info import FileInfo, info_of
from wslddp.files.location import from_home, is_too_wide
from wslddp.files.messages import Expect, Lacking
from wslddp.files.own_folder import INCOMING, OwnFolder, new_batch
from wslddp.files.project import in_use
from wslddp.files.project.messages import Present
from wslddp.files.root import OWN_FOLDER, Root, folders_above, require_plain, require_plain_files
from wslddp.files.scan import bytes_in
from wslddp.files.store import ContentStore, write_small_file
from wslddp.findings import Problem
from wslddp.state_folder import state_folder

_NAMED = 5  # of the files that only this PC has
_FOR_ANOTHER_TRANSFER = 3600  # seconds, as when the trials of a sweep bring the same data


class DataReceiver:
    """Adds to one folder, or brings one file."""

    def __init__(self, request: OpenData) -> None:
        project = os.fsdecode(request.project)
        self._place = paths.choose(list(map(os.fsdecode, request.candidates)), project)
        if request.is_folder and is_too_wide(self._place):
            raise self._failed("that is a home folder or a drive's root there")
        if os.path.lexists(self._place) and os.path.isdir(self._place) != request.is_folder:
            raise self._failed(f"that PC has something there that is no {'folder' if request.is_folder else 'file'}")
        self._ours = listing.read(self._place, is_folder=request.is_folder)
        self._root, self._project = Root(self._ours.root), Root(project)
        self._is_in_the_project = self._project.holds(self._root.path) and not is_too_wide(project)
        self._own, self._batch = self._own_folder(), new_batch()
        self._of_all_places = OwnFolder(os.path.dirname(self._own.path))  # locked too, since places may overlap
        self._record = DataRecord(self._own.full(b"record"))
        self._unmatched = set(self._ours.files)  # by the seat's entries
        self._set_aside: list[bytes] = []
        self._has_begun = False
        self.store = ContentStore(self._own)

    def _failed(self, reason: str) -> Problem:
        return Problem("data-failed", data=from_home(self._place), reason=reason)

    def _own_folder(self) -> OwnFolder:
        name = hashlib.sha256(os.fsencode(os.path.realpath(self._place))).hexdigest()[:16].encode()
        if self._is_in_the_project:
            return OwnFolder(os.path.join(self._project.path, OWN_FOLDER, b"data", name))
        return OwnFolder(os.path.join(os.path.realpath(bytes(state_folder("data"))), name))

    @cached_property
    def _notes(self) -> dict[bytes, DataNote]:
        return self._record.notes()

    def opened(self) -> DataOpened:
        return DataOpened(
            place=os.fsencode(self._place),
            last=self._record.last if self._record.last.own == self._ours.digest else None,
            is_in_the_project=self._is_in_the_project,
            is_in_use=self._is_in_the_project and in_use.is_in_use(self._project.path),
            free_bytes=room.free_bytes(self._root.path) + bytes_in(self._own.full(INCOMING)),
        )

    def let_go(self) -> None:
        self._own.unlock()
        self._of_all_places.unlock()

    def _untouched_note(self, path: bytes, ours: FileInfo) -> DataNote | None:
        note = self._notes.get(path)
        return note if note and note.own_stamp == ours.stamp and ours.kind != "folder" else None

    def _is_known_to_be_equal(self, path: bytes, ours: FileInfo, theirs: FileInfo) -> bool:
        if ours.kind == theirs.kind != "file" and ours.digest == theirs.digest:
            return True
        note = self._untouched_note(path, ours)
        return note is not None and note.senders_stamp == theirs.stamp

    def _present(self, path: bytes, ours: FileInfo, theirs: FileInfo) -> Present:
        may_be_equal = theirs.kind == "link" or self._ours.size_of_content(path) == theirs.size
        note = self._untouched_note(path, ours)
        replaceable = note is not None and (note.is_brought or self._is_in_the_project)
        replaceable &= path not in self._ours.followed
        return Present(path, self._ours.digest_of_content(path) if may_be_equal else b"", replaceable)

    def compare(self, request: CompareData) -> DataCompared:
        """Find out what differs. This changes nothing, and reads only the files that may be equal."""
        require_plain_files(request.files)
        self._unmatched.difference_update(request.files)
        answer, followed = DataCompared(), self._ours.followed
        for path, theirs in request.files.items():
            if (ours := self._ours.files.get(path)) is None:
                answer.missing.append(path)
            elif self._is_known_to_be_equal(path, ours, theirs):
                continue
            else:
                answer.present.append(self._present(path, ours, theirs))
            if followed and not followed.isdisjoint(folders_above(path)):
                answer.behind_links.append(path)
        return answer

    def _begin(self) -> None:
        if self._has_begun:
            return
        if not all(each.lock(_FOR_ANOTHER_TRANSFER) for each in (self._of_all_places, self._own)):
            raise self._failed("another job is still bringing data there")
        self._own.register()
        self._notes.update(self._record.notes())  # which that job may have added to
        self._record.save(LastTransfer(), list(self._notes.values()))
        os.makedirs(self._own.full(INCOMING), exist_ok=True)
        os.makedirs(self._root.path, exist_ok=True)
        self._has_begun = True

    def expect(self, request: Expect) -> Lacking:
        self._begin()
        return self.store.expect(request)

    def _forget_all_below(self, folder: bytes) -> None:
        for path in [path for path in self._ours.files if path.startswith(folder + b"/")]:
            del self._ours.files[path]
            self._unmatched.discard(path)

    def _make_way(self, path: bytes, ours: FileInfo, coming: FileInfo, *, set_aside: bool) -> None:
        """Clear a path. What we have not put there ourselves is moved aside in the project, and else left alone."""
        note, full = self._untouched_note(path, ours), self._root.full(path)
        if note and note.is_brought:
            if coming.kind == "folder":
                os.unlink(full)
        elif self._is_in_the_project and (note or set_aside):
            self._own.set_aside(full, self._batch, path)
            self._set_aside.append(path)
            if ours.kind == "folder":
                self._forget_all_below(path)
        else:
            raise self._failed(f"{os.fsdecode(path)} is that PC's own")

    def _put(self, entry: DataEntry, folders_checked: set[bytes], *, set_aside: bool) -> None:
        path, info, folder = entry.path, entry.info, entry.path.rpartition(b"/")[0]
        full = self._ours.full(path) if folder in folders_checked else self._root.full(path)
        folders_checked.add(folder)
        if ours := info_of(full):
            if ours.kind == info.kind == "folder":
                return
            self._make_way(path, ours, info, set_aside=set_aside)
            folders_checked.clear()
        if info.kind == "file" and not info.digest:
            write_small_file(full, info, entry.content)
        elif self.store.has(info):
            self.store.make(self._root, path, info)
        else:
            raise self._failed(f"{os.fsdecode(path)} was changed just now, or damaged on the way")

    def _note_as_brought(self, entry: DataEntry) -> list[DataNote]:
        if (ours := info_of(self._ours.full(entry.path))) is None:
            return []
        self._ours.files[entry.path] = ours
        return [DataNote(entry.path, entry.info.stamp, ours.stamp, is_brought=True)] if ours.kind != "folder" else []

    def _note_as_equal(self, path: bytes, theirs: FileInfo) -> DataNote:
        ours = self._ours.files[path]
        before = self._untouched_note(path, ours)
        return DataNote(path, theirs.stamp, ours.stamp, is_brought=before is not None and before.is_brought)

    def put(self, request: PutData) -> PutData:
        """Make some of the changes. What was made is noted however that ends."""
        require_plain_files({entry.path: entry.info for entry in request.entries})
        require_plain(request.same)
        self._begin()
        notes = [self._note_as_equal(path, info) for path, info in request.same.items() if path in self._ours.files]
        self.store.reserve(entry.info for entry in request.entries)
        folders_checked: set[bytes] = set()
        with ExitStack() as meanwhile:
            is_guarded = self._is_in_the_project and request.entries
            if is_guarded and not in_use.keep_jobs_out(self._project.path, meanwhile):
                raise self._failed("a job has just started in that folder")
            meanwhile.callback(lambda: self._record.add(notes))
            for entry in request.entries:
                self._put(entry, folders_checked, set_aside=request.set_aside)
                notes += self._note_as_brought(entry)
        self._notes.update((note.path, note) for note in notes)
        self.store.forget()
        return PutData()

    def close(self, request: CloseData) -> DataClosed:
        self._begin()
        files = self._ours.files
        extra = sorted(path for path in self._unmatched if files[path].kind != "folder")
        last = LastTransfer(
            senders=request.digest, own=listing.digest_of(files), extra=extra[:_NAMED], extra_count=len(extra)
        )
        self._record.save(last, [note for note in self._notes.values() if note.path in files])
        self.store.clear()
        self.let_go()
        return DataClosed(last, self._set_aside, self._own.batch_for_the_user(self._batch))
