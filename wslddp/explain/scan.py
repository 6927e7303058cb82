"""Find the signatures and the exceptions in a log.

Each signature has an anchor, which is text that every match contains. RE2 looks for all anchors in one pass over a
piece of the log, and only the signatures that it finds are then matched in full. Case, digits and white space are
dropped before that pass, so that a message is found however a terminal has wrapped it.
"""

import io
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import BinaryIO

import re2

from wslddp.explain import exceptions, lines, reading
from wslddp.explain.exceptions import Raised
from wslddp.explain.signature import Clue, Signature
from wslddp.explain.signatures import SIGNATURES

_LOWER = bytes.maketrans(bytes(range(65, 91)), bytes(range(97, 123)))
_IGNORED = b"0123456789 \t\r\n\0'\"" + bytes(range(128, 256))  # also what a word processor changes
_COLOUR_CODE = rb"\x1b|\^\[\[|\\(xb)?\["  # its start, in each spelling, once the digits are gone
_BLOCK, _LONGEST_ANCHOR = 4096, 400  # characters. No match reaches further than one block from its anchor.
_MOST_EXCEPTIONS = 40
_TIME = re.compile(
    r"\b[EWIF](\d\d)(\d\d) (\d\d):(\d\d):(\d\d[.\d]*)|\d{4}-(\d\d)-(\d\d)[ T_](\d\d):(\d\d):(\d\d[.,\d]*)"
)


@dataclass(frozen=True)
class LoggedException:
    """An exception, with its place in the whole log."""

    raised: Raised
    position: int
    quote: str
    time: tuple[float, ...]


@dataclass
class Log:
    """What a scan keeps of a log."""

    clues: list[Clue] = field(default_factory=list)  # the first match of each signature, in the order of their table
    exceptions: list[LoggedException] = field(default_factory=list)  # in the log's order
    ends_with: set[str] = field(default_factory=set)  # the hints and waits that the job has not got past, by name
    no_progress_after: set[str] = field(default_factory=set)  # of the signatures that explain others, by name
    failure: str = ""  # a line that reads like one, whether or not a signature knows it
    has_progress: bool = False  # towards its end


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


def _signatures(found: Iterable[int]) -> list[Signature]:
    """List the signatures of the anchors that were found."""
    return [SIGNATURES[index] for index in sorted(found) if index < len(SIGNATURES)]


@cache
def _signs_of_failure() -> re2.Set:
    """Compile two patterns: for an exception's name, and for a line that reads like a failure."""
    patterns = re2.Set.SearchSet()
    patterns.Add(exceptions.NAME_ENDS.encode())
    patterns.Add(lines.FAILURE.encode())
    patterns.Compile()
    return patterns


def _time(text: str, position: int) -> tuple[float, ...]:
    """Find the time stamp on the same line or the next one after it, since a traceback has none of its own."""
    found = _TIME.search(text, max(text.rfind("\n", 0, position), position - 200, 0), position + 20000)
    parts = [part.replace(",", ".").rstrip(".") for part in found.groups() if part] if found else []
    return tuple(float(".".join(part.split(".")[:2])) for part in parts)


def _first_match(signature: Signature, text: str) -> re.Match[str] | None:
    for match in signature.regex.finditer(text):
        if not signature.raised_in or re.search(signature.raised_in, exceptions.frame_before(text, match.start())):
            return match
    return None


class _Piece:
    """A part of a log. It is decoded only if something in it has to be read closely."""

    def __init__(self, start: int, data: bytes) -> None:
        self.start, self._data = start, data
        found = _anchors().Match(_squeezed(data)) or ()
        if len(SIGNATURES) in found:  # a colour code can stand in the middle of an anchor
            data = self.text.encode()
            found = _anchors().Match(_squeezed(data)) or ()
        self.candidates = _signatures(found)
        signs = _signs_of_failure().Match(data) or ()
        self.may_have_exception, self.may_have_failure = 0 in signs, 1 in signs

    @cached_property
    def text(self) -> str:
        return reading.plain_text(self._data)

    @cached_property
    def _places(self) -> dict[Signature, list[int]]:
        """For each signature, where the blocks of text start that have its anchor."""
        places = defaultdict(list)
        for start in range(0, len(self.text), _BLOCK):
            block = self.text[start : start + _BLOCK + _LONGEST_ANCHOR].encode()
            for signature in _signatures(_anchors().Match(_squeezed(block)) or ()):
                places[signature].append(start)
        return places

    def clue(self, signature: Signature) -> Clue | None:
        """Find a signature's first match, also where a line was broken inside a word."""
        if not (places := self._places.get(signature)):
            return None
        start = max(places[0] - _BLOCK, 0)
        text = self.text[start : places[-1] + 2 * _BLOCK]
        if not (match := _first_match(signature, text) or _first_match(signature, text.replace("\n", ""))):
            return None
        values = {name: " ".join(value.split()) for name, value in match.groupdict().items() if value}
        if "swapped" in values:
            port = int(values.pop("swapped"))
            values["port"] = str((port & 255) << 8 | port >> 8 & 255)
        quote = lines.quote(match.string, *match.span())
        return Clue(
            signature, self.start + start + match.start(), values, quote, _time(self.text, start + match.start())
        )

    def exceptions(self) -> list[LoggedException]:
        text = self.text
        return [
            LoggedException(
                each, self.start + each.start, lines.quote(text, each.start, each.end), _time(text, each.start)
            )
            for each in exceptions.find(text)
        ]

    def ends_with(self, signature: Signature) -> bool:
        """Say whether the job has not got past a signature's last match."""
        ends = [match.end() for match in signature.regex.finditer(self.text)]
        return bool(ends) and not lines.goes_on(self.text[ends[-1] :])

    def has_no_progress_after(self, signature: Signature) -> bool:
        """Say whether a signature matches, and the job has neither connected nor trained after its last match."""
        for text in (self.text, self.text.replace("\n", "")):
            if ends := [match.end() for match in signature.regex.finditer(text)]:
                return not lines.shows_progress(lines.until_the_stop(text[ends[-1] :]))
        return False


def _keep_exceptions(log: Log, new: list[LoggedException]) -> None:
    """Add exceptions that the log has not had yet. Where there are too many, those that the job survived go first."""
    last = log.exceptions[-1].position if log.exceptions else -1
    log.exceptions += [each for each in new if each.position > last]
    if len(log.exceptions) > _MOST_EXCEPTIONS:
        fatal = [each for each in log.exceptions if not each.raised.survived]
        log.exceptions = (fatal or log.exceptions)[:_MOST_EXCEPTIONS]


def scan(stream: BinaryIO) -> Log:
    """Collect what a log of any size shows. Raises reading.NotALog."""
    log, met = Log(), set()
    for start, data in reading.pieces(stream):
        piece = _Piece(start, data)
        wanted = (each for each in piece.candidates if each.name not in met and each.role != "waiting")
        for clue in filter(None, map(piece.clue, wanted)):
            log.clues.append(clue)
            met.add(clue.signature.name)
        has_enough = len(log.exceptions) == _MOST_EXCEPTIONS and not log.exceptions[0].raised.survived
        if piece.may_have_exception and not has_enough:
            _keep_exceptions(log, piece.exceptions())
        if piece.may_have_failure and not log.failure:
            log.failure = lines.first_failure(piece.text)
    log.clues += filter(None, (piece.clue(each) for each in piece.candidates if each.role == "waiting"))
    log.clues.sort(key=lambda clue: SIGNATURES.index(clue.signature))
    pending = (each for each in piece.candidates if each.role in ("hint", "waiting"))
    log.ends_with = {each.name for each in pending if piece.ends_with(each)}
    reasons = (each for each in piece.candidates if each.explains)
    log.no_progress_after = {each.name for each in reasons if piece.has_no_progress_after(each)}
    log.failure = log.failure or lines.failure_at_the_end(piece.text)
    log.has_progress = lines.shows_progress(piece.text)
    return log


def scan_text(text: str) -> Log:
    """Scan a job's own output, which may be empty or hold anything."""
    with suppress(reading.NotALog):
        return scan(io.BytesIO(text.encode(errors="replace")))
    return Log()
