"""Find the signatures in a log, at close to the speed of reading it.

Searching each piece for a hundred texts would be slow. But a text of 15 bytes or more covers one whole aligned
8-byte word wherever it stands, so one pass over a piece's words shows which anchors it can hold. Only pieces that do,
and the first and the last, are read closely. Case, digits and white space are dropped first, which defeats wrapping.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import BinaryIO

from wslddp.explain import reading
from wslddp.explain.signatures import SIGNATURES, Signature

_LOWER = bytes.maketrans(bytes(range(65, 91)), bytes(range(97, 123)))
_IGNORED = b"0123456789 \t\r\n\0"
_MOST_VISITS = 12  # for a signature whose anchor is everywhere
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


def _words(data: bytes) -> memoryview:
    return memoryview(data)[: len(data) // 8 * 8].cast("Q")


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
    log, visits = Log(), Counter[Signature]()
    wanted: dict[Signature, bytes] = dict(_ANCHORS)
    words: dict[int, set[bytes]] = {}
    for start, piece, last in reading.pieces(stream):
        if start and not last:
            squeezed = _squeezed(piece)
            candidates = {anchor for word in words.keys() & _words(squeezed) for anchor in words[word]}
            if not any(anchor in squeezed for anchor in candidates):
                continue
        text = reading.plain_text(piece)
        squeezed = _squeezed(text.encode())
        for signature, anchor in list((_ANCHORS if last else wanted).items()):
            if anchor in squeezed and (last or r"\Z" not in signature.pattern):
                clues = list(_clues(signature, text, start))
                log.clues += clues if signature.name == "exception" or not log.counts[signature.name] else ()
                log.counts[signature.name] += len(clues)
                visits[signature] += 1
                if (clues and signature.name != "exception") or visits[signature] >= _MOST_VISITS:
                    wanted.pop(signature, None)
            elif anchor in squeezed:
                del wanted[signature]
        log.size, log.tail, words = start + len(text), text[-20000:], {}
        for anchor in () if last else (each for each in wanted.values() if len(each) >= 15):
            for shift in range(8):
                words.setdefault(_words(anchor[-15:][shift:])[0], set()).add(anchor)
    return log
