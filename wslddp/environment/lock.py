"""Take the files and hashes of the installed packages from a project's uv.lock.

`uv sync` would choose extras and groups anew, and those often decide the build of torch. So the lock says where each
package comes from, and the seat's environment says which of them are wanted.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from wslddp.environment.recipe import Package
from wslddp.findings import Problem

NAME = "uv.lock"
_VERSION = 1


class LockedFile(msgspec.Struct, frozen=True):
    url: str = ""  # empty for a file in a folder
    hash: str = ""


class LockedPackage(msgspec.Struct, frozen=True):
    name: str
    version: str = ""
    source: dict[str, Any] = {}
    wheels: tuple[LockedFile, ...] = ()
    sdist: LockedFile | None = None

    @property
    def is_on_an_index(self) -> bool:
        return str(self.source.get("registry")).startswith(("http://", "https://"))


class _Lock(msgspec.Struct):
    version: int
    package: list[LockedPackage] = []


def locked(project: str, packages: Iterable[Package]) -> list[LockedPackage]:
    """Give the entries of those packages that a project has locked in these versions. Raises Problem."""
    path = Path(project, NAME)
    if not path.is_file():
        return []
    try:
        lock = msgspec.toml.decode(path.read_text("utf-8-sig"), type=_Lock)
    except (OSError, ValueError) as error:
        raise Problem("install-failed", variant="lock", reason=getattr(error, "strerror", error)) from None
    if lock.version != _VERSION:
        raise Problem("install-failed", variant="lock", reason=f"it has version {lock.version}, which is new to us")
    entries = {(each.name, each.version): each for each in lock.package if each.is_on_an_index}
    return [
        entries[key] for each in packages if each.source == "index" and (key := (each.name, each.version)) in entries
    ]


def _file(file: LockedFile) -> Mapping[str, object]:
    algorithm, _, value = file.hash.partition(":")
    return {"url": file.url, "hashes": {algorithm: value} if value else {}}


def as_pylock(entries: Iterable[LockedPackage]) -> bytes:
    """Write a pylock.toml, the standard form of a lock that uv installs from."""
    packages = [
        {
            "name": each.name,
            "version": each.version,
            "index": each.source["registry"],
            **({"wheels": list(map(_file, each.wheels))} if each.wheels else {}),
            **({"sdist": _file(each.sdist)} if each.sdist else {}),
        }
        for each in entries
    ]
    return msgspec.toml.encode({"lock-version": "1.0", "created-by": "wslddp", "packages": packages})
