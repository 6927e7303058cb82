"""The sending end of a sync: decide what has to travel."""

import os
from dataclasses import dataclass, field

from wslddp.files.info import FileInfo, with_digest
from wslddp.files.project.listing import Listing
from wslddp.files.project.messages import Apply, Differences, Present
from wslddp.files.root import require_plain
from wslddp.files.store import Source
from wslddp.findings import Problem


@dataclass
class Delivery:
    """What one PC is to get."""

    put: dict[bytes, FileInfo] = field(default_factory=dict)
    same: list[Present] = field(default_factory=list)
    remove: list[bytes] = field(default_factory=list)
    in_the_way: list[bytes] = field(default_factory=list)  # someone's work, which differs from ours

    @property
    def size(self) -> int:
        return sum(info.size for info in self.put.values() if info.kind == "file")

    def request(self, *, set_aside: bool) -> Apply:
        return Apply(self.put, self.same, self.remove, set_aside)


class Sender(Source):
    """The project, for all receivers. A file is read for its digest only when that is needed, and only once."""

    def __init__(self, listing: Listing) -> None:
        super().__init__()
        self._listing = listing
        self._read: dict[bytes, FileInfo] = {}

    def _with_digest(self, path: bytes) -> FileInfo:
        root = self._listing.root
        if path not in self._read:
            try:
                self._read[path] = with_digest(root.full(path), self._listing.files[path])
            except OSError as error:
                full = os.fsdecode(os.path.join(root.path, path))
                raise Problem("project-unreadable", path=full, reason=error.strerror or error) from None
        return self._read[path]

    def plan(self, differences: Differences) -> Delivery:
        """Decide what to send. Raises LeadsOut if the receiver names a path outside the project."""
        require_plain(differences.unlisted)
        missing, present = set(differences.missing), {each.path: each for each in differences.present}
        listing, delivery = self._listing, Delivery()
        for path, info in listing.files.items():
            if theirs := present.get(path):
                if self._with_digest(path).digest == theirs.digest:
                    delivery.same.append(theirs)
                    continue
                if not theirs.replaceable:
                    delivery.in_the_way.append(path)
            if theirs or path in missing:
                delivery.put[path] = info
        # What is only ignored now stays there, as data that was worth sending once should.
        gone = (path for path in differences.unlisted if not listing.root.info(path))
        left_out = tuple(folder + b"/" for folder in listing.left_out)
        delivery.remove = [path for path in gone if not (path + b"/").startswith(left_out)]
        return delivery

    def pack(self, delivery: Delivery) -> None:
        """Give a delivery's files their digests, and be ready to give their content."""
        delivery.put = {path: self._with_digest(path) for path in delivery.put}
        for path, info in delivery.put.items():
            self.offer(info.digest, self._listing.root, path)
