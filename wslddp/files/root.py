"""The one guard. A transfer has one root, and no path or link from another PC leads out of it."""

import os
from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from wslddp.files.info import LINK_DIGEST, FileInfo, info_of

OWN_FOLDER = b".wslddp"
ARRIVING = b".wslddp.tmp"  # a file on its way from another disk
_RESERVED = frozenset((b".git", OWN_FOLDER, ARRIVING))
_NO_NAMES = frozenset((b"", b".", b"..", *_RESERVED))
_LONGEST_PATH = 4095


class LeadsOut(OSError):
    """A path or a link would leave the root."""

    def __init__(self, path: bytes) -> None:
        super().__init__(f"{path[:200].decode(errors='replace')} leads out of the folder")


def is_reserved(name: bytes) -> bool:
    """Say whether a name is git's or ours. A Windows drive takes it in any letter case."""
    return name.lower() in _RESERVED


def is_plain(path: bytes) -> bool:
    """Say whether a path goes only downwards, and into no folder of git's or ours."""
    return len(path) <= _LONGEST_PATH and b"\0" not in path and _NO_NAMES.isdisjoint(path.lower().split(b"/"))


def is_plain_link(path: bytes, target: bytes) -> bool:
    """Say whether a link, by its words alone, stays below the root that its path counts from."""
    reached = os.path.normpath(os.path.join(os.path.dirname(path), target))
    return target == os.path.normpath(target) and b"\0" not in target and (reached == b"." or is_plain(reached))


def require_plain(paths: Iterable[bytes]) -> None:
    """Check paths that another PC has sent. Raises LeadsOut."""
    for path in paths:
        if not is_plain(path):
            raise LeadsOut(path)


def require_plain_files(files: Mapping[bytes, FileInfo]) -> None:
    """Check the paths and the links' targets that another PC has sent. Raises LeadsOut."""
    require_plain(files)
    for path, info in files.items():
        if info.kind == "special" or (info.kind == "link" and not is_plain_link(path, info.target)):
            raise LeadsOut(path)


def folders_above(path: bytes) -> Iterator[bytes]:
    """Give the folders on the way to a path, the nearest first."""
    while path := path.rpartition(b"/")[0]:
        yield path


class Root:
    """A folder, which need not be there yet. Every path below it is reached through `full`."""

    def __init__(self, path: str | bytes) -> None:
        self.path = os.path.realpath(os.fsencode(path))

    def _is_behind_a_link(self, path: bytes) -> bool:
        return any(os.path.islink(self.path + b"/" + folder) for folder in folders_above(path))

    def full(self, path: bytes) -> bytes:
        """Give a path in full. Raises LeadsOut unless it is plain, with no link on the way."""
        if not is_plain(path) or self._is_behind_a_link(path):
            raise LeadsOut(path)
        return self.path + b"/" + path

    def info(self, path: bytes) -> FileInfo | None:
        """Look at a path. What is behind a link is not in this folder. Raises LeadsOut for a path that is not plain."""
        require_plain([path])
        return None if self._is_behind_a_link(path) else info_of(self.path + b"/" + path)

    def holds(self, full: bytes) -> bool:
        """Say whether a path ends up in this folder when its links are followed."""
        return (os.path.realpath(full) + b"/").startswith(self.path + b"/")

    def portable(self, path: bytes, info: FileInfo) -> FileInfo | None:
        """Describe one of our own paths for another PC. None for a link that leads out, or for a device or pipe."""
        if info.kind != "link":
            return None if info.kind == "special" else info
        full = self.full(path)
        if not self.holds(full):
            return None
        relative = os.path.relpath(os.path.realpath(full), os.path.dirname(full))
        target = next((each for each in (info.target, relative) if is_plain_link(path, each)), None)
        return replace(info, digest=LINK_DIGEST + target) if target else None
