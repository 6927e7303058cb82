"""On one PC: put what has arrived into place. The plan is stored first, so that one that is cut off gets finished."""

import os
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from wslddp import stored
from wslddp.files import disk
from wslddp.files.info import FileInfo
from wslddp.files.messages import Expect
from wslddp.files.own_folder import BEFORE, PLAN
from wslddp.files.root import folders_above, require_plain, require_plain_files
from wslddp.files.saves.folder import SharedFolder
from wslddp.files.saves.keeping import last_save_of_the_longest_attempt
from wslddp.files.saves.ledger import FORMAT, Alternative, File
from wslddp.files.saves.messages import Install
from wslddp.files.store import ContentStore, sizes_of
from wslddp.state_folder import borrower


class _Plan(msgspec.Struct):
    format: int
    request: Install


class _Installing:
    """One request."""

    def __init__(self, folder: SharedFolder, store: ContentStore, request: Install) -> None:
        self._folder, self._ledger, self._store, self._request = folder, folder.ledger, store, request
        self._ledger.history, self._overtaken = request.history, set(request.overtaken)
        self._of_the_longest_attempt = last_save_of_the_longest_attempt(self._ledger, request.job)

    def _may_drop(self, known: File, coming: File | None) -> bool:
        """Say whether a file is a copy that this very job has brought, and that two later saves have replaced."""
        is_log = "log" in (known.condition, coming.condition if coming else "")
        is_our_copy = known.origin == "received" and known.arrived_in == self._request.job != ""
        return is_our_copy and (is_log or self._ledger.history.saves >= known.save + 2)

    def _clear(self, path: bytes, coming: File | None) -> None:
        folder, known = self._folder, self._ledger.files.pop(path, None)
        if (present := folder.root.info(path)) and present.kind == "folder":
            folder.remove_if_empty(path)
            present = folder.root.info(path) if coming else None
        if present is None:
            return
        known = known if known and known.info.stamp == present.stamp else None
        if known and path in self._overtaken:
            folder.set_aside(folder.root.full(path), path, "overtaken", known.borrower)
        elif known and path in self._of_the_longest_attempt:
            folder.set_aside(folder.root.full(path), path, "longest", known.borrower)
        elif known and present.kind != "folder" and self._may_drop(known, coming):
            os.unlink(folder.root.full(path))
        else:
            folder.set_aside(folder.root.full(path), path, "replaced", known.borrower if known else "")

    def _put(self, path: bytes, file: File) -> None:
        folder, known = self._folder, self._ledger.files.get(path)
        if known and known.info.digest == file.info.digest:
            own = {"origin": known.origin, "arrived_in": known.arrived_in, "borrower": known.borrower}
            self._ledger.files[path] = replace(file, info=known.info, **own)
        elif self._store.has(file.info) and folder.make_folders_above(path):
            present = folder.root.info(path)
            if not (present and present.kind == file.info.kind == "folder"):
                self._clear(path, file)
                self._store.make(folder.root, path, file.info, is_precious=True)
            made = replace(folder.root.info(path) or file.info, digest=file.info.digest)
            own = {"origin": "received", "arrived_in": self._request.job, "borrower": borrower()}
            self._ledger.files[path] = replace(file, info=made, **own)

    def _date_the_folders(self, made: dict[bytes, FileInfo]) -> None:
        """Give each folder the time of the newest file that has come into it, since scripts sort their saves by it."""
        times: dict[bytes, int] = {}
        for path, info in made.items():
            for above in folders_above(path) if info.kind == "file" else ():
                times[above] = max(times.get(above, info.written_ns), info.written_ns)
        for path, written_ns in times.items():
            with suppress(OSError):
                os.utime(self._folder.root.full(path), ns=(written_ns, written_ns), follow_symlinks=False)

    def _bring_home(self, place: bytes, info: FileInfo) -> None:
        aside = self._folder.own.aside
        if self._store.has(info) and not aside.info(place):
            os.makedirs(os.path.dirname(aside.full(place)), exist_ok=True)
            self._store.make(aside, place, info, is_precious=True)
            batch, _, path = place.partition(b"/")
            self._folder.note("home", batch, path)

    def run(self) -> None:
        folder, ledger, request = self._folder, self._ledger, self._request
        made = new_content(ledger.files, request.put)
        for path in sorted(request.remove, reverse=True):
            if path in ledger.files:
                self._clear(path, None)
        self._store.reserve([*made.values(), *request.home.values()])
        for path in sorted(request.put):
            self._put(path, request.put[path])
        self._date_the_folders(made)
        for place, info in request.home.items():
            self._bring_home(place, info)
        if request.next_attempt.job != ledger.next_attempt.job:
            ledger.alternative = Alternative()
            disk.remove(folder.own.full(BEFORE))
        ledger.generation, ledger.pruned, ledger.next_attempt = request.generation, request.pruned, request.next_attempt
        ledger.cuts = request.cuts
        folder.save_ledger()
        disk.remove(folder.own.full(PLAN))


def new_content(present: dict[bytes, File], put: dict[bytes, File]) -> dict[bytes, FileInfo]:
    """Pick the paths that have to be made, and not only entered in the ledger anew."""
    return {
        path: file.info
        for path, file in put.items()
        if path not in present or present[path].info.digest != file.info.digest
    }


def install(folder: SharedFolder, store: ContentStore, request: Install) -> None:
    """Make the changes, if all their content has come. A log that was rewritten meanwhile is passed over."""
    require_plain_files({path: file.info for path, file in request.put.items()})
    require_plain_files(request.home)
    require_plain([*request.remove, *request.pruned])
    for path, info in new_content(folder.ledger.files, request.put).items():
        if not store.has(info) and request.put[path].condition != "log":
            raise folder.failure(f"{os.fsdecode(path)} was changed just now, or damaged on the way")
    stored.write(folder.own.full(PLAN), msgspec.msgpack.encode(_Plan(FORMAT, request)))
    _Installing(folder, store, request).run()


def finish_a_cut_install(folder: SharedFolder) -> None:
    """Go through a stored plan again. What has been put into place already has no content waiting any more."""
    with suppress(FileNotFoundError, ValueError), open(path := folder.own.full(PLAN), "rb") as file:
        request, store = (
            stored.decode(file.read(), _Plan, FORMAT, path, msgspec.msgpack).request,
            ContentStore(folder.own),
        )
        store.expect(Expect(sizes_of([*(each.info for each in request.put.values()), *request.home.values()])))
        folder.take_stock()
        _Installing(folder, store, request).run()
