"""List what is in a folder, without reading a file or following a link."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator

from wslddp.files.info import FileInfo, info_of
from wslddp.files.root import is_reserved

# Is given a folder's path from the root, with a slash at its end unless it is the root, and that folder's entries.
Choose = Callable[[bytes, list[os.DirEntry[bytes]]], Iterable[os.DirEntry[bytes]]]


def scan(
    root: bytes, choose: Choose = lambda _, entries: entries, *, must_be_readable: bool = False
) -> Iterator[tuple[bytes, FileInfo]]:
    """Give each path that `choose` picks, the nearest first, and each folder before what is in it.

    What a running job removes meanwhile is left out. So is a folder that we may not list, such as lost+found, unless it
    `must_be_readable`.
    """
    waiting = deque([b""])
    while waiting:
        prefix = waiting.popleft()
        try:
            with os.scandir(root + b"/" + prefix) as listing:
                entries = [entry for entry in listing if not is_reserved(entry.name)]
        except (FileNotFoundError, NotADirectoryError):
            continue
        except PermissionError:
            if must_be_readable:
                raise
            continue
        for entry in choose(prefix, sorted(entries, key=lambda each: each.name)):
            if info := info_of(entry.path):
                yield prefix + entry.name, info
                if info.kind == "folder":
                    waiting.append(prefix + entry.name + b"/")


def bytes_in(folder: bytes) -> int:
    return sum(info.size for _, info in scan(folder) if info.kind == "file")
