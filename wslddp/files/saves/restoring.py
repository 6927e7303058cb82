"""Take a folder to another state, from files in our own folder. What is in the way is set aside."""

import os
from collections.abc import Callable, Mapping

from wslddp.files import disk
from wslddp.files.info import FileInfo
from wslddp.files.own_folder import SET_ASIDE
from wslddp.files.saves.folder import SharedFolder
from wslddp.files.saves.ledger import Alternative, File, Pruned, Reason, Stored
from wslddp.files.saves.messages import Swap


def _bring_back(folder: SharedFolder, path: bytes, stored: Stored) -> None:
    if not folder.make_folders_above(path) or folder.root.info(path):
        return
    full = folder.root.full(path)
    if stored.info.kind == "folder":
        os.mkdir(full)
    elif stored.info.kind == "link":
        os.symlink(stored.info.target, full)
        os.utime(full, ns=(stored.info.written_ns,) * 2, follow_symlinks=False)
    elif os.path.lexists(source := folder.own.full(stored.place)):
        disk.move(source, full)


def restore(
    folder: SharedFolder, wanted: Mapping[bytes, Stored | None], reason: Reason, brought_by: Callable[[bytes], str]
) -> dict[bytes, bytes]:
    """Make these paths as they are wanted, and give the places among the set-aside of what was there."""
    places = {}
    for path in sorted(wanted, reverse=True):
        present, stored = folder.root.info(path), wanted[path]
        if present and present.kind != "folder":
            places[path] = folder.set_aside(folder.root.full(path), path, reason, brought_by(path))
        elif present and not (stored and stored.info.kind == "folder"):
            folder.remove_if_empty(path)
    for path in sorted(wanted):
        if stored := wanted[path]:
            _bring_back(folder, path, stored)
    return places


def swap(folder: SharedFolder, to: Swap) -> None:
    """Put the alternative save into the folder, if it is the one that is asked for. The other PCs then get it too."""
    ledger, alternative = folder.ledger, folder.ledger.alternative
    if not alternative.files or to != ("to-the-newer-save" if alternative.is_newer else "to-the-save-before"):
        return
    before, wanted = {path: ledger.files.get(path) for path in alternative.files}, alternative.files
    reason: Reason = "replaced" if alternative.is_newer else "unloadable"
    places = restore(folder, wanted, reason, lambda path: file.borrower if (file := before[path]) else "")
    ledger.generation += 1

    def describe(path: bytes, info: FileInfo) -> File:
        saved_by = stored.saved_by if (stored := wanted[path]) else ""
        return File(info, ledger.generation, folder.batch, saved_by, ledger.history.saves, origin="job")

    folder.take_stock(wanted, describe)
    ledger.pruned |= dict.fromkeys(wanted.keys() - ledger.files.keys(), Pruned(ledger.generation))
    outgoing = {
        path: Stored(file.info, os.path.join(SET_ASIDE, places.get(path, b"")), file.saved_by) if file else None
        for path, file in before.items()
        if path in places or not (file and file.info.kind == "file")
    }
    ledger.alternative = Alternative() if alternative.is_newer else Alternative(outgoing, is_newer=True)
