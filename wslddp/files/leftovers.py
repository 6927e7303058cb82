"""What wslddp has set aside or cached on this PC, for `wslddp clean`. A borrower sees only what it has brought."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import msgspec

from wslddp.files import disk
from wslddp.files.info import Size
from wslddp.files.own_folder import BEFORE, COPIES, INCOMING, JOURNAL, NEWEST, PLAN, SET_ASIDE, OwnFolder, registered
from wslddp.files.root import OWN_FOLDER, folders_above
from wslddp.files.scan import bytes_in
from wslddp.state_folder import borrower


class Leftover(msgspec.Struct, frozen=True):
    """One folder of ours."""

    path: bytes
    kind: Literal["set aside", "cached", "installed"]
    size: Size


class Inventory(msgspec.Struct, tag=True):
    """Asks for a PC's leftovers, and is answered with them."""

    leftovers: list[Leftover] = []


class Discard(msgspec.Struct, tag=True):
    """Asks that some of those be deleted, and is answered with the ones that were."""

    paths: list[bytes]


@dataclass(frozen=True)
class _Found:
    leftover: Leftover
    own: OwnFolder
    only: Collection[bytes] | None = None  # the places of the files that count, if not all do


def _names_in(folder: bytes) -> list[bytes]:
    """List the folders in one of ours, unless a link has taken its place."""
    with suppress(OSError), os.scandir(folder) as entries:
        if not os.path.islink(folder):
            return sorted(entry.name for entry in entries if entry.is_dir(follow_symlinks=False))
    return []


def _own_folders(project: str) -> dict[bytes, str]:
    """Give our folders, each with the borrower who has used it last. Release 0.4 has not registered its own."""
    of_the_project = os.path.join(os.path.realpath(os.fsencode(project)), OWN_FOLDER)
    shared = os.path.join(of_the_project, b"share")
    paths = dict.fromkeys([of_the_project, *(os.path.join(shared, name) for name in _names_in(shared))], "")
    paths |= {entry.path: entry.borrower for entry in registered()}
    return {path: paths[path] for path in sorted(paths) if os.path.realpath(path) == path}


def _set_aside(own: OwnFolder) -> Iterator[_Found]:
    if not borrower():
        for batch in (own.full(SET_ASIDE, name) for name in _names_in(own.full(SET_ASIDE))):
            yield _Found(Leftover(batch, "set aside", bytes_in(batch)), own)
        return
    aside, batches = own.aside, dict[bytes, dict[bytes, int]]()
    for place in sorted(own.brought_by(borrower())):
        if (info := aside.info(place)) and info.kind != "folder":
            batches.setdefault(place.partition(b"/")[0], {})[place] = info.size
    for name, sizes in batches.items():
        yield _Found(Leftover(own.full(SET_ASIDE, name), "set aside", sum(sizes.values())), own, sizes)


def _is_still_needed(own: OwnFolder) -> bool:
    """Say whether an attempt has yet to be judged, or an install to be finished."""
    return any(os.path.lexists(own.full(name)) for name in (JOURNAL, PLAN))


def _find(project: str) -> Iterator[_Found]:
    for path, last_user in _own_folders(project).items():
        yield from _set_aside(own := OwnFolder(path))
        if borrower() in ("", last_user) and not _is_still_needed(own):
            for name in (name for name in _names_in(path) if name in (INCOMING, COPIES, BEFORE, NEWEST)):
                if size := bytes_in(own.full(name)):
                    yield _Found(Leftover(own.full(name), "cached", size), own)


def find(project: str) -> list[Leftover]:
    return [each.leftover for each in _find(project)]


def _delete(found: _Found) -> bool:
    """Delete a leftover. False for a cache that another wslddp is using."""
    own = found.own
    if found.only is not None:
        for place in found.only:
            os.unlink(own.aside.full(place))
            with suppress(OSError):
                for folder in folders_above(place):
                    os.rmdir(own.aside.full(folder))
    elif found.leftover.kind == "set aside" or own.lock():
        disk.remove(found.leftover.path)
        own.unlock()
    else:
        return False
    return True


def discard(project: str, paths: Collection[bytes]) -> list[bytes]:
    """Delete those of the paths that are leftovers, and give them. No other path is touched."""
    return [each.leftover.path for each in list(_find(project)) if each.leftover.path in paths and _delete(each)]
