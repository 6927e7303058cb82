"""Find the files that differ between the PCs' projects.

A whole list would not fit in a message. So each PC first posts one digest for each of 64 groups of files, and then
lists only the groups that differ.
"""

import hashlib
import os
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Annotated

from msgspec import Meta

from wslddp.files.project.sources import Sources
from wslddp.findings import Finding, finding
from wslddp.peers.messages import Message
from wslddp.text import first_few

_GROUPS = 64
_MOST_LISTED, _LONGEST_NAME = 200, 100
_Digest = Annotated[str, Meta(max_length=12)]


class Outline(Message, frozen=True):
    """A PC's source and configuration files, in short."""

    groups: Annotated[tuple[_Digest, ...], Meta(min_length=_GROUPS, max_length=_GROUPS)]
    count: Annotated[int, Meta(ge=0)]
    complete: bool


class FileDigests(Message, frozen=True):
    """The digests of a PC's files in the groups that differ."""

    digests: Annotated[dict[Annotated[str, Meta(max_length=_LONGEST_NAME)], _Digest], Meta(max_length=_MOST_LISTED)]
    complete: bool


def _group(name: str) -> int:
    return zlib.crc32(os.fsencode(name)) % _GROUPS


def outline(sources: Sources) -> Outline:
    groups = [hashlib.sha256() for _ in range(_GROUPS)]
    for name, digest in sorted(sources.digests.items()):
        groups[_group(name)].update(os.fsencode(f"{name}\0{digest}"))
    return Outline(tuple(group.hexdigest()[:12] for group in groups), len(sources.digests), sources.complete)


def differing_groups(outlines: Collection[Outline]) -> list[int]:
    """List the groups that differ, as many as one message can list the files of."""
    differing = [group for group in range(_GROUPS) if len({each.groups[group] for each in outlines}) > 1]
    per_group = max(each.count for each in outlines) // _GROUPS + 1
    return differing[: max(_MOST_LISTED // (2 * per_group), 1)]


def files_in(sources: Sources, groups: Collection[int]) -> FileDigests:
    names = sorted(name for name in sources.digests if _group(name) in groups)
    shortened = {os.fsencode(name)[-_LONGEST_NAME:].decode(errors="ignore"): name for name in names[:_MOST_LISTED]}
    digests = {short: sources.digests[name] for short, name in shortened.items()}
    return FileDigests(digests, sources.complete and len(names) <= _MOST_LISTED)


def _differing(ours: FileDigests, theirs: FileDigests) -> Mapping[str, str]:
    """Say for each file how it differs. Jobs write JSON, so such a file on one PC alone is no sign of anything."""
    found = {name: "differs" for name, digest in ours.digests.items() if theirs.digests.get(name, digest) != digest}
    for one, other, how in ((ours, theirs, "is extra"), (theirs, ours, "is missing")):
        alone = (name for name in one.digests if name not in other.digests and not name.endswith(".json"))
        found |= dict.fromkeys(alone if other.complete else (), how)
    return found


def judge(files: Sequence[tuple[str, FileDigests]], scripts: Collection[str]) -> Iterator[Finding]:
    """Compare each PC's files with the first one's. The `scripts` have been compared already."""
    first, model = files[0]
    for pc, own in files[1:]:
        found = {name: how for name, how in _differing(own, model).items() if name not in scripts}
        if found:
            seen = first_few([f"{name} {how}" for name, how in found.items()], 12)
            yield finding("job-differs", pc, variant="files", files=first_few(list(found)), other=first, evidence=seen)
