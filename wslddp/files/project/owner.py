"""Whose project a folder is. Two projects that map to one path on another PC get a folder each."""

import hashlib
import os
import socket
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from wslddp import stored
from wslddp.files.location import is_too_wide
from wslddp.files.own_folder import OwnFolder
from wslddp.files.root import OWN_FOLDER
from wslddp.findings import Problem
from wslddp.names import short_name

FORMAT = 1


class _Mark(msgspec.Struct):
    format: int
    project: str = ""  # the PC where it was first used from, and its path there
    folder: str = ""  # that was marked. A copy of it under another name is a project of its own.


def _printable(folder: str) -> str:
    return os.fsencode(os.path.realpath(folder)).decode(errors="backslashreplace")


def _own_folder(folder: str) -> OwnFolder:
    return OwnFolder(os.path.join(os.path.realpath(os.fsencode(folder)), OWN_FOLDER))


def owner_of(folder: str) -> str:
    """Name the project that a folder is marked with; empty if there is none. Raises Problem for a newer format."""
    with suppress(OSError, ValueError), open(path := _own_folder(folder).full(b"owner.json"), "rb") as file:
        mark = stored.decode(file.read(1 << 16), _Mark, FORMAT, path)
        return mark.project if mark.folder == _printable(folder) else ""
    return ""


def names_of(project: str) -> list[str]:
    """Give the names that a project on this PC goes by. A copy that another seat has made here is the same project."""
    return [*filter(None, [owner_of(project)]), f"{short_name(socket.gethostname())}:{_printable(project)}"]


def folder_for(usual: str, names: Sequence[str]) -> str:
    """Give a project's folder on this PC: the usual one, unless that is another project's."""
    if not names or is_too_wide(usual):
        return usual
    of_its_own = [f"{usual}-{hashlib.sha256(name.encode()).hexdigest()[:6]}" for name in names]
    marked = next((folder for folder in (usual, *of_its_own) if owner_of(folder) in names), None)
    return marked or (of_its_own[0] if owner_of(usual) else usual)


def claim(folder: str, names: Sequence[str]) -> None:
    """Mark a folder as a project's, unless it is already. Raises Problem if another has been quicker."""
    if (owner := owner_of(folder)) in names or is_too_wide(folder):
        return
    if owner:
        raise Problem("sync-failed", reason="another project has just taken that folder")
    (own := _own_folder(folder)).make()
    stored.write(own.full(b"owner.json"), stored.as_json(_Mark(FORMAT, names[0], _printable(folder))))
