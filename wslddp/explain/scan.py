"""Find the signatures in a log, at close to the speed of reading it.

Searching each piece for a hundred texts would be slow. But wherever a text of 23 bytes stands, it covers one of every
second aligned 8-byte word, so one pass over those words shows which anchors a piece can hold. Only pieces that do, and
the first and the last, are read closely, and then for shorter anchors too. Case, digits and white space are dropped
first, which defeats wrapping.
"""

import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import BinaryIO

from wslddp.explain import reading
from wslddp.explain.signatures import SIGNATURES, Signature

_LOWER = bytes.maketrans(bytes(range(65, 91)), bytes(range(97, 123)))
_IGNORED = b"0123456789 \t\r\n\0"
_SHORTEST = 23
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


_ANCHORS = {signature: _squeezed(signature.anchor.encode()) for signature in SIGNATURES}
_LONGEST = max(map(len, _ANCHORS.values()))


def _words(data: bytes) -> "memoryview[float]":
    """As floats, which Python makes faster than large integers."""
    return memoryview(data)[: len(data) // 8 * 8].cast("d")


def _without_repeats(data: bytes) -> bytes:
    """Once its digits are gone, much of a long log is one passage over and over. Every anchor in it is kept."""
    period = 0
    for _ in range(16):
        if (period := data.find(data[:256], period + 1)) < 0:
            break
        if data.startswith(memoryview(data)[period:]):
            return data[: period + _LONGEST]
    return data


class _Sieve:
    def __init__(self, anchors: Iterable[bytes]) -> None:
        self._words = {
            anchor: frozenset(_words(anchor[-_SHORTEST:][shift:])[0] for shift in range(16))
            for anchor in anchors
            if len(anchor) >= _SHORTEST
        }
        self._all = frozenset[float]().union(*self._words.values())

    def passes(self, piece: bytes) -> bool:
        squeezed = _without_repeats(_squeezed(piece))
        found = self._all.intersection(_words(squeezed)[::2])
        candidates = [anchor for anchor, words in self._words.items() if not words.isdisjoint(found)] if found else []
        return any(anchor in squeezed for anchor in candidates)


@cache
def _pattern(signature: Signature) -> re.Pattern[str]:
    source = signature.pattern or re.escape(signature.anchor).replace("\\ ", " ")
    spaced = re.sub(r"(\\.|\[(?:\\.|[^\]\\])*\])| ", lambda match: match[1] or r"\s{0,40}", source)
    return re.compile(spaced, re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Clue:
    signature: Signature
    position: int
    values: Mapping[str, str]
    quote: str
    time: tuple[float, ...]  # month to second; empty if the log has no clock


@dataclass
class Log:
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
    """The stamp on the same line or the next one after it, since a traceback has none of its own."""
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
    """Raises reading.NotALog."""
    log, visits, sieve = Log(), Counter[Signature](), _Sieve(())

    def is_open(signature: Signature) -> bool:
        """The first match is the one that counts. Of exceptions, the first may be harmless."""
        return log.counts[signature.name] < (_MOST_CLUES if signature.name == "exception" else 1)

    for start, piece, last in reading.pieces(stream):
        if start and not last and not sieve.passes(piece):
            continue
        text = reading.plain_text(piece)
        squeezed = _squeezed(text.encode())
        for signature, anchor in _ANCHORS.items():
            if is_open(signature) and anchor in squeezed:
                visits[signature] += 1
                clues = list(_clues(signature, text, start)) if last or r"\Z" not in signature.pattern else []
                log.clues += clues
                log.counts[signature.name] += len(clues)
        log.size, log.tail = start + len(text), text[-20000:]
        if not last:  # an anchor that is everywhere, with no match, stops being a reason to read closely
            patience = {signature: _MOST_CLUES if signature.name == "exception" else 2 for signature in SIGNATURES}
            sieve = _Sieve(_ANCHORS[each] for each in SIGNATURES if is_open(each) and visits[each] < patience[each])
    return log


def scan_text(text: str) -> Log:
    """For a job's own output, which may be empty or hold anything."""
    with suppress(reading.NotALog):
        return scan(io.BytesIO(text.encode(errors="replace")))
    return Log()
