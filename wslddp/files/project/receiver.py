"""The receiving end of a sync. It never loses work, never leaves half a file, and never changes a running job's."""

import os
import shutil
from contextlib import ExitStack

from wslddp.files import room
from wslddp.files.info import FileInfo, info_of, with_digest
from wslddp.files.location import from_home, is_too_wide
from wslddp.files.messages import Expect, Lacking
from wslddp.files.own_folder import INCOMING, OwnFolder, new_batch
from wslddp.files.project import in_use
from wslddp.files.project.messages import Applied, Apply, Compare, Differences, Present
from wslddp.files.project.record import Note, SyncRecord
from wslddp.files.root import OWN_FOLDER, Root, require_plain, require_plain_files
from wslddp.files.scan import bytes_in
from wslddp.files.store import ContentStore, set_mode
from wslddp.findings import Problem


class Receiver:
    """Brings one folder in line with another PC's: `compare`, then `expect` and the content, and last `apply`."""

    def __init__(self, folder: str) -> None:
        if is_too_wide(os.path.realpath(folder)):
            raise Problem("sync-failed", reason=f"{folder} is a home folder or a drive's root there")
        self._root = Root(folder)
        self._own, self._batch = OwnFolder(os.path.join(self._root.path, OWN_FOLDER)), new_batch()
        self._record = SyncRecord(self._own.full(b"record"))
        self._files: dict[bytes, FileInfo] = {}
        self._set_aside: list[bytes] = []
        self.store = ContentStore(self._own)

    def let_go(self) -> None:
        self._own.unlock()

    def _read(self, path: bytes) -> FileInfo | None:
        """Describe what is at a path, with its digest. A file that is as the record has it is not read for that."""
        info, note = self._root.info(path), self._record.notes.get(path)
        if info and info.kind == "file" and note and note.own_stamp == info.stamp:
            return FileInfo("file", info.mode, *info.stamp, note.digests[-1])
        return info and with_digest(self._root.full(path), info)

    def _is_untouched(self, path: bytes, info: FileInfo | None) -> bool:
        """Say whether a path is as sync has left it. A folder is so if all that is in it is."""
        if info is None or (note := self._record.notes.get(path)) is None or info.digest not in note.digests:
            return False
        names = os.listdir(self._root.full(path)) if info.kind == "folder" else []
        inside = (os.path.join(path, name) for name in names if name != b"__pycache__")
        return all(each in self._record.notes and self._is_untouched(each, self._read(each)) for each in inside)

    def compare(self, request: Compare) -> Differences:
        """Find out what differs. This changes nothing, and reads only the files that may have changed."""
        require_plain_files(request.files)
        self._files, notes, real_folders = request.files, self._record.notes, {b""}
        answer = Differences(
            missing=[],
            present=[],
            unlisted=[path for path in notes if path not in request.files],
            free_bytes=room.free_bytes(self._root.path) + bytes_in(self._own.full(INCOMING)),
            is_first=not os.path.exists(self._own.full(b"record")),
            is_in_use=in_use.is_in_use(self._root.path),
        )
        for path, theirs in request.files.items():
            is_reachable, note = os.path.dirname(path) in real_folders, notes.get(path)
            if not (ours := is_reachable and info_of(os.path.join(self._root.path, path))):
                answer.missing.append(path)
            elif theirs.kind == ours.kind == "folder":
                real_folders.add(path)
            elif not (note and (note.senders_stamp, note.own_stamp) == (theirs.stamp, ours.stamp)):
                ours = self._read(path) or ours
                answer.present.append(Present(path, ours.digest, self._is_untouched(path, ours)))
        return answer

    def _begin(self) -> None:
        if not self._own.lock():
            raise Problem("sync-failed", reason="another sync is writing to that folder")
        self._own.register()
        self._record.save()

    def expect(self, request: Expect) -> Lacking:
        self._begin()
        for path, note in self._record.notes.items():
            if note.digests[-1] in request.sizes and (info := self._root.info(path)) and info.kind == "file":
                self.store.offer(note.digests[-1], self._root, path)
        return self.store.expect(request)

    def _remove(self, path: bytes) -> None:
        """Delete what sync has put at a path, unless someone has edited it or put something into it."""
        note = self._record.notes.get(path)
        if note and not note.found_there and (info := self._read(path)) and self._is_untouched(path, info):
            if info.kind != "folder":
                os.unlink(self._root.full(path))
            elif set(os.listdir(self._root.full(path))) <= {b"__pycache__"}:
                shutil.rmtree(self._root.full(path))
        self._record.notes.pop(path, None)

    def _make_way(self, path: bytes, coming: FileInfo, *, set_aside: bool) -> None:
        """Clear a path. What sync has not put there itself is moved aside, and never deleted."""
        if (info := self._read(path)) is None:
            return
        untouched = self._is_untouched(path, info)
        if not (untouched or set_aside):
            raise Problem("sync-failed", reason=f"{os.fsdecode(path)} was edited there just now")
        if not untouched or self._record.notes[path].found_there or info.kind == "folder":
            self._own.set_aside(self._root.full(path), self._batch, path)
            self._set_aside.append(path)
        elif coming.kind == "folder":
            os.unlink(self._root.full(path))

    def _note(self, path: bytes, digest: bytes, theirs: FileInfo, *, found_there: bool) -> None:
        ours = self._root.info(path)
        self._record.notes[path] = Note(path, (digest,), found_there, theirs.stamp, ours.stamp if ours else None)

    def _put(self, path: bytes, info: FileInfo, *, set_aside: bool) -> None:
        self._make_way(path, info, set_aside=set_aside)
        self._record.announce(path, info.digest)
        self.store.make(self._root, path, info)
        self._note(path, info.digest, info, found_there=False)

    def _note_as_equal(self, equal: Present) -> None:
        theirs, ours, before = self._files[equal.path], self._root.info(equal.path), self._record.notes.get(equal.path)
        found_there = before is None or before.found_there or not equal.replaceable
        if ours and ours.kind == "file" and not found_there:
            set_mode(self._root.full(equal.path), theirs)
        self._note(equal.path, equal.digest, theirs, found_there=found_there)

    def apply(self, request: Apply) -> Applied:
        """Make the changes, if all their content has come. The record is saved however that ends."""
        require_plain_files(request.put)
        require_plain([*request.remove, *(equal.path for equal in request.same)])
        if damaged := [path for path, info in request.put.items() if not self.store.has(info)]:
            reason = f"{os.fsdecode(damaged[0])} was changed just now, or damaged on the way"
            raise Problem("sync-failed", reason=reason)
        with ExitStack() as at_the_end:
            at_the_end.callback(self.let_go)
            self._begin()
            at_the_end.callback(self._record.save)
            if (request.put or request.remove) and not in_use.keep_jobs_out(self._root.path, at_the_end):
                raise Problem("project-in-use", folder=from_home(os.fsdecode(self._root.path)))
            for equal in (each for each in request.same if each.path in self._files):
                self._note_as_equal(equal)
            for path in sorted(request.remove, reverse=True):
                self._remove(path)
            self.store.reserve(request.put.values())
            for path, info in request.put.items():
                self._put(path, info, set_aside=request.set_aside)
            self.store.clear()
        return Applied(self._set_aside, self._own.batch_for_the_user(self._batch))
