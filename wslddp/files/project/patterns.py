"""The patterns of one ignore file, as git reads them. They are matched in linear time, however they are written."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any

_CLASSES = b"alnum alpha blank cntrl digit graph lower print punct space upper xdigit".split()
# Git compares the start of a pattern, up to its first wildcard, as plain text. So ** counts there as after a slash.
_PLAIN_START = re.compile(rb"[^*?[\\]*")
_TOKEN = re.compile(
    rb"(?P<any_folders>(?:\A|(?<=/))\*\*+/)|(?P<all_below>(?:\A|(?<=/))\*\*+(?=\Z|\\/))|(?P<star>\*+)|(?P<one>\?)"
    rb"|(?P<set>\[)|\\(?P<escaped>.)|(?P<plain>[^\\])",
    re.DOTALL,
)
_IN_A_SET = re.compile(rb"\[:(?P<name>[^\]]*):\]|(?P<low>\\.|[^\\])(?:-(?P<high>\\.|[^\]\\]))?", re.DOTALL)
_WILDCARDS = {"any_folders": "(?:.*/)?", "all_below": ".*", "star": "[^/]*", "one": "[^/]"}


def _literal(text: bytes) -> str:
    return "".join(f"\\x{byte:02x}" for byte in text)


def _set(pattern: bytes, position: int) -> tuple[str, int]:
    """Translate what follows a [, and give the position after its ]. Raises ValueError."""
    is_negated = pattern[position : position + 1] in (b"!", b"^")
    position = start = position + is_negated
    members: set[int] = set()
    while position == start or pattern[position : position + 1] != b"]":
        if not (part := _IN_A_SET.match(pattern, position)):
            raise ValueError("a set is not closed")
        if part["name"] is None:
            low, high = part["low"][-1], (part["high"] or part["low"])[-1]
            members |= {low, *range(low, high + 1)}
        elif part["name"] in _CLASSES:
            named = _compiled(f"[[:{part['name'].decode()}:]]")
            members |= {byte for byte in range(128) if named.fullmatch(bytes([byte]))}
        else:
            raise ValueError("no such class")
        position = part.end()
    if not (chosen := (set(range(256)) - members if is_negated else members) - {ord("/")}):
        raise ValueError("a set matches nothing")
    return f"[{_literal(bytes(sorted(chosen)))}]", position + 1


def _translated(pattern: bytes) -> Iterator[str]:
    """Give the parts of a regular expression. Raises ValueError for a pattern that git matches with nothing."""
    position = 0
    while position < len(pattern):
        if not (token := _TOKEN.match(pattern, position)):
            raise ValueError("it ends with a backslash")
        position, kind = token.end(), str(token.lastgroup)
        if kind == "set":
            expression, position = _set(pattern, position)
            yield expression
        else:
            yield _WILDCARDS.get(kind) or _literal(token[kind])


def _compiled(expression: str) -> Any:
    import re2

    options = re2.Options()
    options.encoding, options.dot_nl, options.log_errors = re2.Options.Encoding.LATIN1, True, False
    try:
        return re2.compile(expression.encode(), options)
    except re2.error:
        raise ValueError("it is too large") from None


@dataclass(frozen=True)
class _Pattern:
    expression: str  # for a path from the ignore file's folder
    ignores: bool  # False after a !
    only_folders: bool

    @classmethod
    def parse(cls, line: bytes) -> "_Pattern":
        """Read a line. Raises ValueError for one that matches nothing."""
        trimmed = line.rstrip(b" ")
        if (len(trimmed) - len(trimmed.rstrip(b"\\"))) % 2:  # a backslash keeps the blank after it
            trimmed = line[: len(trimmed) + 1]
        pattern = trimmed.removeprefix(b"!").removesuffix(b"/")
        if line.startswith(b"#") or not pattern:
            raise ValueError("it is no pattern")
        if b"/" in pattern:
            pattern = pattern.removeprefix(b"/")
            plain = _PLAIN_START.findall(pattern)[0]
            expression = _literal(plain) + "".join(_translated(pattern.removeprefix(plain)))
        else:
            expression = "(?:.*/)?" + "".join(_translated(pattern))
        return cls(expression, not line.startswith(b"!"), trimmed.endswith(b"/"))


class Patterns:
    """One ignore file."""

    def __init__(self, text: bytes) -> None:
        """Raises ValueError if there are too many patterns."""
        patterns = []
        for line in text.split(b"\n"):
            with suppress(ValueError):  # git passes over a broken pattern too
                patterns.append(_Pattern.parse(line.removesuffix(b"\r")))
        self._for_folders = self._runs(patterns)
        self._for_files = self._runs([each for each in patterns if not each.only_folders])

    @staticmethod
    def _runs(patterns: list[_Pattern]) -> list[tuple[Any, bool]]:
        """Join each run of patterns that have the same effect into one expression, and give the last run first."""
        runs = groupby(reversed(patterns), lambda each: each.ignores)
        return [(_compiled("|".join(each.expression for each in run)), ignores) for ignores, run in runs]

    def ignores(self, path: bytes, *, is_folder: bool) -> bool | None:
        """Say whether the file ignores a path or takes it back in. None if it does not name it."""
        runs = self._for_folders if is_folder else self._for_files
        return next((ignores for expression, ignores in runs if expression.fullmatch(path)), None)
