"""What a save looks like: which kinds of file it has, how many and how large. That only counts for an unproven one."""

import re
from collections.abc import Iterable, Mapping, Sequence

import msgspec

from wslddp.files.info import Size

# How much of its usual size a kind of file must have, if its format shows it to be whole, and if it shows nothing.
_ENOUGH_IF_WHOLE, _ENOUGH_IF_UNKNOWN = 0.5, 0.9
_NUMBER = re.compile(rb"[0-9]+")


class FileGroup(msgspec.Struct, frozen=True, array_like=True):
    """The files of one save that have the same pattern."""

    sizes: list[Size]  # the smallest first
    is_whole: bool = False  # as their formats show


Shape = dict[bytes, FileGroup]  # by pattern


def pattern(path: bytes) -> bytes:
    """Blank out a path's numbers. Paths with one pattern are a series, as checkpoint-10 and checkpoint-20 are."""
    return _NUMBER.sub(b"#", path)


def numbers_in(path: bytes) -> tuple[int, ...]:
    return tuple(map(int, _NUMBER.findall(path)))


def joined(shapes: Iterable[Shape]) -> Shape:
    """Add up the parts of one save."""
    parts: dict[bytes, list[FileGroup]] = {}
    for name, kind in (item for shape in shapes for item in shape.items()):
        parts.setdefault(name, []).append(kind)
    return {
        name: FileGroup(sorted(size for kind in kinds for size in kind.sizes), all(kind.is_whole for kind in kinds))
        for name, kinds in parts.items()
    }


def shape_of(sizes: Mapping[bytes, int]) -> Shape:
    return joined({pattern(path): FileGroup([size])} for path, size in sizes.items())


def _has_all_of(shape: Shape, usual: Shape) -> bool:
    def is_enough(kind: FileGroup, before: FileGroup) -> bool:
        share = _ENOUGH_IF_WHOLE if kind.is_whole else _ENOUGH_IF_UNKNOWN
        pairs = zip(kind.sizes, before.sizes, strict=False)
        return len(kind.sizes) >= len(before.sizes) and all(size >= share * usual_size for size, usual_size in pairs)

    return all(name in shape and is_enough(shape[name], before) for name, before in usual.items())


def is_complete(shape: Shape, earlier: Sequence[Shape]) -> bool:
    """Say whether each kind of file comes with all that it came with in some earlier save, if it was in any."""
    matched = {name for usual in earlier if _has_all_of(shape, usual) for name in usual}
    return all(name in matched or not any(name in usual for usual in earlier) for name in shape)


def superseded(ages: Mapping[bytes, tuple[int, ...]]) -> set[bytes]:
    """Pick the files whose series has gone on under another name. `ages` says which save has written each."""
    newest: dict[bytes, tuple[int, ...]] = {}
    for path, age in ages.items():
        newest[pattern(path)] = max(age, newest.get(pattern(path), age))
    return {path for path, age in ages.items() if age < newest[pattern(path)]}
