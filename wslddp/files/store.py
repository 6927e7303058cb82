"""One PC's end of a transfer: it gives the content that it has, takes what it lacks, and puts files into place."""

import hashlib
import os
import shutil
import stat
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

from wslddp.files import disk, frames
from wslddp.files.info import FileInfo, blocks, info_of, open_to_read, sha256_of
from wslddp.files.messages import Expect, Give, Given, Lacking, Take, Taken
from wslddp.files.own_folder import INCOMING, OwnFolder
from wslddp.files.root import ARRIVING, LeadsOut, Root

_ALLOWED_MODE = 0o755  # another PC cannot make a file writable by everyone here


def sizes_of(files: Iterable[FileInfo]) -> dict[bytes, int]:
    """Give the content that these files consist of."""
    return {info.digest: info.size for info in files if info.kind == "file"}


def set_mode(full: bytes, info: FileInfo) -> None:
    with suppress(PermissionError):  # some Windows drives have no modes
        os.chmod(full, info.mode & _ALLOWED_MODE | (stat.S_IRWXU if info.kind == "folder" else stat.S_IRUSR))


def write_small_file(full: bytes, info: FileInfo, content: bytes) -> None:
    """Make a file from content that has come whole, with no need to stage it. It is never half there."""
    beside, mode = full[: full.rindex(b"/") + 1] + ARRIVING, info.mode & _ALLOWED_MODE | stat.S_IRUSR
    try:
        descriptor = os.open(beside, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    except FileExistsError:  # a transfer that was cut has left it
        disk.remove(beside)
        descriptor = os.open(beside, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        while content:
            content = content[os.write(descriptor, content) :]
    finally:
        os.close(descriptor)
    os.replace(beside, full)


class Source:
    """The content that a PC has. Nothing else can be asked of it."""

    def __init__(self) -> None:
        self._places: dict[bytes, tuple[Root, bytes]] = {}

    def offer(self, digest: bytes, root: Root, path: bytes) -> None:
        self._places[digest] = root, path

    def path_of(self, digest: bytes) -> bytes:
        """Raises OSError for content that was not offered, or that is behind a link by now."""
        if digest not in self._places:
            raise FileNotFoundError(digest.hex())
        root, path = self._places[digest]
        return root.full(path)

    def give(self, request: Give) -> Given:
        data = [b""] * len(request.pieces)
        for index, piece in enumerate(request.pieces):
            with suppress(OSError), open_to_read(self.path_of(piece.digest)) as file:
                data[index] = os.pread(file.fileno(), piece.size, piece.offset)
        return Given(data)


class ContentStore(Source):
    """Content arrives in our own folder, under its digest. What a cut transfer has left there is not sent again."""

    def __init__(self, own: OwnFolder) -> None:
        super().__init__()
        self._incoming = own.full(INCOMING)
        self._sizes: dict[bytes, int] = {}
        self._unfinished: dict[bytes, hashlib._Hash] = {}  # the hash of what has come so far
        self._whole: set[bytes] = set()
        self._uses: Counter[bytes] = Counter()

    def _staged(self, digest: bytes) -> bytes:
        return os.path.join(self._incoming, digest.hex().encode())

    def _conclude(self, digest: bytes) -> None:
        """Check content that has its full size. What is damaged is thrown away."""
        if self._unfinished.pop(digest).digest() == digest:
            self._whole.add(digest)
        else:
            os.unlink(self._staged(digest))

    def _append(self, digest: bytes, offset: int, parts: Iterable[bytes]) -> None:
        """Add data that starts at `offset`. What is there already, or would leave a gap, is passed over."""
        with open(self._staged(digest), "ab") as file:
            for part in parts:
                if offset <= file.tell():
                    new = memoryview(part)[file.tell() - offset : max(self._sizes[digest] - offset, 0)]
                    file.write(new)
                    self._unfinished[digest].update(new)
                offset += len(part)
            is_complete = file.tell() >= self._sizes[digest]
        if is_complete:
            self._conclude(digest)

    def _take_up(self, digest: bytes) -> None:
        """Go on from what an earlier transfer has left."""
        with open_to_read(self._staged(digest)) as file:
            self._unfinished[digest] = sha256_of(file, os.fstat(file.fileno()).st_size)
        self._append(digest, 0, [])

    def _copy_own(self, digest: bytes) -> None:
        """Take content from a file that this PC has already, if there is one."""
        self._unfinished.setdefault(digest, hashlib.sha256())
        if not self._sizes[digest]:
            self._append(digest, 0, [])
        elif digest in self._places:
            with suppress(FileNotFoundError, LeadsOut), open_to_read(self.path_of(digest)) as file:
                self._append(digest, 0, blocks(file, self._sizes[digest]))
            if digest not in self._whole:  # that file has changed
                disk.remove(self._staged(digest))
                self._unfinished[digest] = hashlib.sha256()

    def expect(self, request: Expect) -> Lacking:
        if os.path.islink(self._incoming) or os.path.isfile(self._incoming):  # release 0.4 has left a file there
            os.unlink(self._incoming)
        os.makedirs(self._incoming, exist_ok=True)
        self._sizes, left, offsets = request.sizes, set(os.listdir(self._incoming)), {}
        for digest in request.sizes.keys() - self._whole:
            was_left = digest.hex().encode() in left
            if was_left:
                self._take_up(digest)
            if digest not in self._whole:
                self._copy_own(digest)
            if digest not in self._whole:
                staged = self._staged(digest)
                offsets[digest] = os.path.getsize(staged) if was_left and os.path.exists(staged) else 0
        return Lacking(offsets)

    def take(self, request: Take, stream: frames.Readable) -> Taken:
        for piece in request.pieces:
            data = frames.read(stream)
            if piece.digest in self._unfinished:
                self._append(piece.digest, piece.offset, [data])
        return Taken()

    def flush(self, digests: Iterable[bytes]) -> None:
        for digest in digests:
            disk.flush(self._staged(digest))

    def keep_only(self, digests: Collection[bytes]) -> None:
        """Throw away all other content that has come."""
        for name in set(os.listdir(self._incoming)) - {digest.hex().encode() for digest in digests}:
            disk.remove(os.path.join(self._incoming, name))
        self._whole &= set(digests)

    def offer_what_has_come(self, sizes: Mapping[bytes, int]) -> bool:
        """Offer content that an earlier transfer has brought. False if some of it is gone."""
        root = Root(self._incoming)
        for digest in sizes:
            self.offer(digest, root, digest.hex().encode())
        return all((info := info_of(self._staged(digest))) and info.size == size for digest, size in sizes.items())

    def has(self, info: FileInfo) -> bool:
        """Say whether all that it takes to make something is here."""
        return info.kind != "file" or info.digest in self._whole

    def reserve(self, files: Iterable[FileInfo]) -> None:
        """Say which files are about to be made. Content is copied for all but the last that needs it."""
        self._uses = Counter(info.digest for info in files)

    def make(self, root: Root, path: bytes, info: FileInfo, *, is_precious: bool = False) -> None:
        """Put a file, link or folder at a path, in place of a file or link that may be there.

        One that `is_precious` is flushed first, and keeps its time, since scripts sort their checkpoints by that.
        """
        full, ready = root.full(path), os.path.join(self._incoming, b"next")
        if info.kind == "folder":
            os.mkdir(full)
            set_mode(full, info)
            return
        self._uses[info.digest] -= 1
        if info.kind == "link":
            if not root.holds(os.path.join(os.path.dirname(full), info.target)):  # through a link of this PC's own
                raise LeadsOut(path)
            disk.remove(ready)
            os.symlink(info.target, ready)
        elif self._uses[info.digest] > 0:
            disk.remove(ready)
            shutil.copyfile(self._staged(info.digest), ready)
        else:
            ready = self._staged(info.digest)
        if is_precious:
            os.utime(ready, ns=(info.written_ns,) * 2, follow_symlinks=False)
            disk.flush(ready)
        if info.kind == "file":
            set_mode(ready, info)
        disk.move(ready, full)

    def forget(self) -> None:
        """Note that the content so far has been put into place, so that it has to come again if it is needed again."""
        self._whole.clear()

    def clear(self) -> None:
        """Throw away what has come and is not needed."""
        disk.remove(self._incoming)
