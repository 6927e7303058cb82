"""A short look at the names and sizes of what a script may read, for comparing between PCs."""

import hashlib
import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

from wslddp.files.data.listing import DataListing, root_and_name
from wslddp.files.location import is_too_wide

MOST_PATHS, LONGEST_PATH = 12, 200
_SECONDS = 1.0  # for all paths together
_FIRST_MILESTONE, _MOST_MILESTONES = 16, 12
_SOURCE_SUFFIXES = (".py", ".yaml", ".yml", ".toml")  # which are compared by their content
_OF_RESULTS = re.compile(
    r"(^|[^a-z])(out|outdir|outputs?|sav(e|ed|es)|logs?|logdir|logging|ckpts?|checkpoints?|snapshots?|resume|results?"
    r"|runs?|wandb|mlruns|tensorboard|tb|cache|tmp|temp|build|dist|egg|node_modules)([^a-z]|$)",
    re.IGNORECASE,
)


class Glance(msgspec.Struct, frozen=True):
    """The files below one path. Two PCs that have looked for unequal times still have milestones in common."""

    count: Annotated[int, Meta(ge=0)]
    size: Annotated[int, Meta(ge=0)]
    milestones: Annotated[tuple[Annotated[str, Meta(max_length=8)], ...], Meta(max_length=_MOST_MILESTONES)]
    digest: Annotated[str, Meta(max_length=8)]  # of all; empty if the time has run out

    def differs_from(self, other: "Glance") -> bool:
        """Say whether a difference shows. What either has not got to counts as equal."""
        if self.digest and other.digest:
            return self.digest != other.digest
        has_fewer = any(one.digest and one.count < two.count for one, two in ((self, other), (other, self)))
        return has_fewer or any(one != two for one, two in zip(self.milestones, other.milestones, strict=False))


def is_for_results(name: str) -> bool:
    """Guess from a folder's or an option's name that a job writes there, so that it is bound to differ."""
    return bool(_OF_RESULTS.search(name))


def named_by(arguments: Sequence[str]) -> Iterator[str]:
    """Give the arguments that could be paths which a script reads."""
    for before, word in zip(["", *arguments], arguments, strict=False):
        option, _, value = word.partition("=") if "=" in word else (before * before.startswith("-"), "", word)
        if value and not is_for_results(option) and not value.endswith(_SOURCE_SUFFIXES):
            yield os.path.normpath(value)


def _is_worth_a_look(path: str, left_out: Iterable[str]) -> bool:
    full = os.path.abspath(os.path.expanduser(path))
    if len(os.fsencode(path)) > LONGEST_PATH or not path.isprintable() or not os.path.exists(full):
        return False
    is_left_out = any(Path(full).is_relative_to(os.path.abspath(os.path.expanduser(each))) for each in left_out if each)
    return not (is_left_out or is_too_wide(full) or Path.cwd().is_relative_to(os.path.realpath(full)))


def paths_to_compare(arguments: Sequence[str], unsynced: Iterable[str], left_out: Sequence[str]) -> list[str]:
    """Pick what may hold data: among the paths in a script's arguments, and the folders that --sync leaves out."""
    inputs = (path for path in (*named_by(arguments), *unsynced) if not is_for_results(os.path.basename(path)))
    found = dict.fromkeys(path for path in inputs if _is_worth_a_look(path, left_out))
    outermost = [path for path in found if not any(path.startswith(f"{other}/") for other in found)]
    return outermost[:MOST_PATHS]


def _files(path: str) -> Iterator[tuple[bytes, int | None]]:
    """Give each entry with its size, which is None unless it counts."""
    root, only = root_and_name(os.path.expanduser(path), is_folder=os.path.isdir(os.path.expanduser(path)))
    listing = DataListing(root)
    for name, info in listing.entries(only):
        listing.files = {name: info}
        is_incidental = b"__pycache__" in name or name.endswith(b":Zone.Identifier")
        yield name, None if is_incidental else listing.size_of_content(name)


def _glance(path: str, deadline: float) -> Glance:
    sha256, count, total = hashlib.sha256(), 0, 0
    milestones: list[str] = []
    with suppress(OSError):
        for name, size in _files(path):
            if size is not None:
                sha256.update(b"%b\0%d\0" % (name, size))
                count, total = count + 1, total + size
            if count == _FIRST_MILESTONE << len(milestones):
                milestones.append(sha256.hexdigest()[:8])
            if len(milestones) == _MOST_MILESTONES or time.monotonic() > deadline:
                break
        else:
            return Glance(count, total, tuple(milestones), sha256.hexdigest()[:8])
    return Glance(count, total, tuple(milestones), "")


def glance_at(paths: Sequence[str], seconds: float = _SECONDS) -> dict[str, Glance]:
    """Look at paths, which need not be there. Each gets an equal share of the time that is left."""
    end, found = time.monotonic() + seconds, {}
    for index, path in enumerate(paths):
        now = time.monotonic()
        found[path] = _glance(path, now + (end - now) / (len(paths) - index))
    return found
