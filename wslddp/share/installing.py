"""On one PC: take files, and put whole entries into place. An entry is built aside, and then swapped with the old."""

import os
import shutil

from msgspec.structs import replace

from wslddp.findings import Problem
from wslddp.share import shapes
from wslddp.share.folder import SharedFolder, digest_of, flush, link_or_copy, remove
from wslddp.share.ledger import FOLDER_DIGEST, LINK_DIGEST, Entry, File
from wslddp.share.messages import Install, Take


class Installing:
    """Brings one folder to the wanted state."""

    def __init__(self, folder: SharedFolder) -> None:
        self._folder, self._ledger = folder, folder.ledger
        self._incoming, self._new, self._old = (folder.own(name) for name in (b"incoming", b"new", b"old"))
        self.set_aside: list[bytes] = []

    def recover(self) -> None:
        """Clear up after a swap that was cut off."""
        for name in os.listdir(self._old) if os.path.isdir(self._old) else ():
            if os.path.lexists(self._folder.full(name)):
                self._folder.set_aside(os.path.join(self._old, name), name)
            else:
                os.rename(os.path.join(self._old, name), self._folder.full(name))
        remove(self._new)

    def _arriving(self, digest: bytes) -> bytes:
        return os.path.join(self._incoming, digest.hex().encode())

    def arrived(self) -> dict[bytes, int]:
        return {bytes.fromhex(name.decode()): shape[name].size for name, shape in shapes.scan(self._incoming).items()}

    def take(self, request: Take) -> None:
        os.makedirs(self._incoming, exist_ok=True)
        with open(self._arriving(request.digest), "ab") as file:
            file.truncate(request.offset)
            file.write(request.data)

    def _failure(self, path: bytes, what: str) -> Problem:
        return Problem("share-failed", folder=self._folder.typed, reason=f"{os.fsdecode(path)} {what}")

    def _require_plain(self, name: bytes, entry: Entry) -> None:
        """Raise Problem for a path that could lead out of the folder."""
        for path in entry.files:
            parts, folder = path.split(b"/"), entry.files.get(os.path.dirname(path))
            is_in_a_folder = path == name or (folder is not None and folder.digest == FOLDER_DIGEST)
            if parts[0] != name or b"\0" in path or {b"", b".", b".."} & set(parts) or not is_in_a_folder:
                raise self._failure(path, "leads out of the folder")

    def _make_file(self, path: bytes, file: File, sources: dict[bytes, bytes]) -> None:
        """Make a file of a new entry from the one that has come, or else from one with the same digest."""
        target, arrived = os.path.join(self._new, path), self._arriving(file.digest)
        if not file.size:
            open(target, "xb").close()
        elif file.digest in sources:
            shutil.copyfile(sources[file.digest], target)
        else:
            os.rename(arrived, target)
        if digest_of(target) != file.digest:
            raise self._failure(path, "was damaged on the way, or has changed meanwhile")
        sources[file.digest] = target
        os.chmod(target, file.mode & 0o777)
        flush(target)

    def _build(self, name: bytes, entry: Entry, sources: dict[bytes, bytes]) -> None:
        self._require_plain(name, entry)
        known = self._ledger.entries[name].digests if name in self._ledger.entries else {}
        for path, file in sorted(entry.files.items()):
            target = os.path.join(self._new, path)
            if file.digest == FOLDER_DIGEST:
                os.mkdir(target)
            elif known.get(path) == file.digest:
                link_or_copy(self._folder.full(path), target)
            elif file.has_content:
                self._make_file(path, file, sources)
            else:
                os.symlink(file.digest.removeprefix(LINK_DIGEST), target)
        for path, file in entry.files.items():
            if file.digest == FOLDER_DIGEST or known.get(path) != file.digest:
                os.utime(os.path.join(self._new, path), ns=(file.written_ns,) * 2, follow_symlinks=False)

    def _dispose_of_old(self, name: bytes, known: Entry | None, unchanged: set[bytes], wanted: Entry | None) -> None:
        """Delete the files of an old entry that we have put there, or that the new one has too. Set the rest aside."""
        for path, seen in shapes.shape_of(self._old, name).items():
            file = known.files.get(path) if known and path in unchanged else None
            lives_on = file and wanted and path in wanted.files and wanted.files[path].digest == file.digest
            if not (seen.is_folder or lives_on or (file and file.origin == "received")):
                self._folder.set_aside(os.path.join(self._old, path), path)
                self.set_aside += [] if name in self.set_aside else [name]
        remove(os.path.join(self._old, name))

    def _note(self, name: bytes, wanted: Entry) -> None:
        """Put an entry into the ledger that the folder now has as it is wanted."""
        known, shape = self._ledger.entries.get(name), shapes.shape_of(self._folder.root, name)
        files = {}
        for path, file in wanted.files.items():
            own = known.files.get(path) if known else None
            origin = own.origin if own and own.digest == file.digest else "received"
            files[path] = replace(file, origin=origin, seen=shape.get(path, file.seen))
        self._ledger.entries[name] = replace(wanted, files=files)

    def _swap(self, name: bytes, wanted: Entry | None, unchanged: set[bytes]) -> None:
        known, full = self._ledger.entries.get(name), self._folder.full(name)
        if os.path.lexists(full):
            os.rename(full, os.path.join(self._old, name))
        if wanted:
            os.rename(os.path.join(self._new, name), full)
            self._note(name, wanted)
        else:
            del self._ledger.entries[name]
        self._folder.save_ledger()
        self._dispose_of_old(name, known, unchanged, wanted)

    def install(self, request: Install) -> None:
        folder, ledger = self._folder, self._ledger
        found = {path: seen for shape in shapes.scan(folder.root).values() for path, seen in shape.items()}
        files = {path: file for entry in ledger.entries.values() for path, file in entry.files.items()}
        unchanged = {path for path, file in files.items() if found.get(path) == file.seen}
        if changed := sorted(files.keys() - unchanged):
            raise self._failure(changed[0], "was changed just now")
        sources = {file.digest: folder.full(path) for path, file in files.items()}
        to_build = {
            name: entry
            for name, entry in request.entries.items()
            if name not in ledger.entries or ledger.entries[name].digests != entry.digests
        }
        for path in (self._new, self._old, *([folder.root] if to_build else [])):
            os.makedirs(path, exist_ok=True)
        for name, entry in to_build.items():
            self._build(name, entry, sources)
        for name in [*to_build, *(ledger.entries.keys() & request.remove)]:
            self._swap(name, to_build.get(name), unchanged)
        for name in request.entries.keys() - to_build.keys():
            self._note(name, request.entries[name])
        ledger.generation, ledger.next_attempt, ledger.pruned = request.generation, request.next_attempt, request.pruned
        folder.save_ledger()
        for path in (self._new, self._old, *([self._incoming] if request.entries else [])):
            remove(path)
