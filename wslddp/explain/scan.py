"""Find the signatures in a log.

Each signature has an anchor, which is text that every match contains. RE2 looks for all anchors in one pass over a
piece of the log, and only the signatures that it finds are then matched in full. Case, digits and white space are
dropped before that pass, so that a message is found however a terminal has wrapped it.
"""

import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import BinaryIO

import re2

from wslddp.explain import reading
from wslddp.explain.signatures import SIGNATURES, Signature

_LOWER = bytes.maketrans(bytes(range(65, 91)), bytes(range(97, 123)))
_IGNORED = b"0123456789 \t\r\n\0'\"" + bytes(range(128, 256))  # also what a word processor changes
_COLOUR_CODE = rb"\x1b|\^\[\[|\\(xb)?\["  # its start, in each spelling, once the digits are gone
_MOST_CLUES = 12
_TIME = re.compile(
    r"\b[EWIF](\d\d)(\d\d) (\d\d):(\d\d):(\d\d[.\d]*)|\d{4}-(\d\d)-(\d\d)[ T_](\d\d):(\d\d):(\d\d[.,\d]*)"
)
# The launchers' own exceptions, which only carry another.
_WRAPPERS = re.compile(
    r"ChildFailedError|SignalException|Process(Exited|Raised)Exception|CalledProcessError|Rendezvous"
)


def _squeezed(data: bytes) -> bytes:
    return data.translate(_LOWER, _IGNORED)


@cache
def _anchors() -> re2.Set:
    """Compile the anchors, in the order of the signatures. One more pattern at the end finds colour codes."""
    patterns = re2.Set.SearchSet()
    for signature in SIGNATURES:
        alternatives = _squeezed(signature.anchor.encode()).split(b"|")
        patterns.Add(b"|".join(map(re2.escape, alternatives)))
    patterns.Add(_COLOUR_CODE)
    patterns.Compile()
    return patterns


def _candidates(piece: bytes) -> list[Signature]:
    """List the signatures whose anchor is in a piece."""
    found = _anchors().Match(_squeezed(piece)) or ()
    if len(SIGNATURES) in found:  # a colour code can stand in the middle of an anchor
        found = _anchors().Match(_squeezed(reading.plain_text(piece).encode())) or ()
    return [signature for index, signature in enumerate(SIGNATURES) if index in found]


@cache
def _pattern(signature: Signature) -> re.Pattern[str]:
    source = signature.pattern or re.escape(signature.anchor).replace("\\ ", " ")
    spaced = re.sub(r"(\\.|\[(?:\\.|[^\]\\])*\])| ", lambda match: match[1] or r"\s{0,40}", source)
    return re.compile(spaced, re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Clue:
    """One match of a signature in a log."""

    signature: Signature
    position: int
    values: Mapping[str, str]
    quote: str
    time: tuple[float, ...]  # month to second; empty if the log has no clock


@dataclass
class Log:
    """What a scan keeps of a log: its clues, and its end."""

    clues: list[Clue] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    size: int = 0
    tail: str = ""


def _quote(text: str, match: re.Match[str]) -> str:
    start = max(text.rfind("\n", 0, match.start()) + 1, match.start() - 120)
    end = text.find("\n", match.end() - 1)
    words = text[start : min(end if end >= 0 else len(text), match.end() + 120)].split()
    return " ".join(words if start == 0 or text[start - 1] == "\n" else ["...", *words[1:]])


def _time(text: str, position: int) -> tuple[float, ...]:
    """Find the time stamp on the same line or the next one after it, since a traceback has none of its own."""
    found = _TIME.search(text, max(text.rfind("\n", 0, position), position - 200, 0))
    parts = [part.replace(",", ".").rstrip(".") for part in found.groups() if part] if found else []
    return tuple(float(".".join(part.split(".")[:2])) for part in parts)


def _clues(signature: Signature, text: str, start: int) -> Iterator[Clue]:
    pattern = _pattern(signature)
    if signature.name == "exception":
        first = text.find("Traceback (most")
        matches = [m for m in pattern.finditer(text, max(first, 0)) if not _WRAPPERS.search(m["type"])]
    else:
        if not pattern.search(text):  # perhaps because a line was broken inside a word
            text = text.replace("\n", "")
        matches = list(pattern.finditer(text))
    for match in matches[:_MOST_CLUES]:
        values = {name: value for name, value in match.groupdict().items() if value}
        if "swapped" in values:  # gloo prints its ports with their two bytes swapped
            port = int(values.pop("swapped"))
            values["port"] = str((port & 255) << 8 | port >> 8 & 255)
        yield Clue(signature, start + match.start(), values, _quote(text, match), _time(text, match.start()))


def scan(stream: BinaryIO) -> Log:
    """Collect the clues in a log of any size. Raises reading.NotALog."""
    log = Log()

    def is_wanted(signature: Signature, last: bool) -> bool:
        """Say whether to look for a signature. Its first match is enough, but a first exception may be harmless."""
        enough = _MOST_CLUES if signature.name == "exception" else 1
        return log.counts[signature.name] < enough and (last or r"\Z" not in signature.pattern)

    for start, piece, last in reading.pieces(stream):
        wanted = [signature for signature in _candidates(piece) if is_wanted(signature, last)]
        if not (wanted or last):
            continue
        text = reading.plain_text(piece)
        for signature in wanted:
            clues = list(_clues(signature, text, start))
            log.clues += clues
            log.counts[signature.name] += len(clues)
        log.size, log.tail = start + len(text), text[-20000:]
    return log


def scan_text(text: str) -> Log:
    """Scan a job's own output, which may be empty or hold anything."""
    with suppress(reading.NotALog):
        return scan(io.BytesIO(text.encode(errors="replace")))
    return Log()
