"""What a wslddp with no terminal of its own reports: to a job's log, and from there to a seat.

Each event is one line of JSON, after a mark. Other lines among them, such as a shell's, are plain text.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any, Literal

import msgspec

from wslddp.findings import Finding
from wslddp.text import listed

MARK = b"\x1ewslddp "
_Columns = Annotated[int, msgspec.Meta(ge=0, le=100)]
_Step = Annotated[int, msgspec.Meta(ge=0, le=1 << 60)]
EndReason = Literal[
    "succeeded",
    "stopped",  # by the user
    "terminated",  # this PC was told to end the job, as when it shuts down
    "pc-lost",
    "resize",  # a PC's owner has taken it back, or another PC is to join
    "script-failed",  # or its torchrun
    "not-started",
]


class Fact(msgspec.Struct, tag=True, kw_only=True):
    """Something that has happened in a job. A log of format 1 does not say when or where."""

    time: float = 0  # seconds since 1970, by the clock of the PC that keeps the log
    attempt: int = 0
    pc: str = ""


class Queued(Fact):
    """The job is in the queue."""

    waits_for: str = ""  # empty until that is known


class Started(Fact):
    """torchrun runs on these PCs, and all that there is to warn of has been said."""

    pcs: list[str]


class AttemptOver(Fact):
    """An attempt has ended early, and what follows belongs to the next."""

    next: int = 0
    most: int = 0  # 0 if it uses up no retry
    joining: tuple[str, ...] = ()  # the PCs that it was ended for


class PcAway(Fact):
    """The job waits for a PC to come back."""

    name: str
    until: str = ""  # the end of its owner's pause


class HeldUp(Fact):
    """The job waits until the cause of the last findings is gone."""

    is_collecting: bool = False  # the script has finished


class ResultsPending(Fact):
    """The script has finished, and its results could not be fetched yet."""


class Findings(Fact):
    """Findings for the user to read, in this order."""

    items: list[Finding]


class Paragraph(Fact):
    """A remark in words, which may be wrapped. The other fields are as for Screen.say."""

    text: str
    lead: str = ""
    style: str = ""
    indent: _Columns = 0
    hang: _Columns = 0


class Verbatim(Fact):
    """A command or a table's row, which must not be wrapped."""

    text: str
    indent: _Columns = 0


class Conclusion(Fact):
    """The last event: how the command has ended, and what its JSON holds."""

    findings: list[Finding]
    fields: dict[str, Any]
    status: int = 0
    reason: EndReason = "not-started"
    would_repeat: bool = False
    is_scripts_error: bool = False
    has_trained: bool = True
    longest_pause: Annotated[float, msgspec.Meta(ge=0, le=1e9)] = 0


class Output(msgspec.Struct, tag=True, omit_defaults=True):
    """A piece of what torchrun and the script have written."""

    data: bytes
    is_error: bool = True  # it is from standard error, or from a terminal that both streams share
    pc: str = ""  # empty for our own, where no other PC's output comes with it


class Progress(msgspec.Struct, tag=True):
    """What the job is doing at the moment. It holds until the next event."""

    text: str


class Proven(msgspec.Struct, tag=True):
    """From which step to which this PC's last few saves are proven. A part says that to its controller."""

    ranges: Annotated[list[tuple[_Step, _Step]], msgspec.Meta(max_length=8)]


class Header(msgspec.Struct, tag=True):
    """The first line in each file of a job's log."""

    format: int


Milestone = Queued | AttemptOver | PcAway | HeldUp | ResultsPending
Event = Milestone | Started | Findings | Paragraph | Verbatim | Conclusion | Output | Progress | Proven | Header
_DECODER: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)


def in_words(event: Milestone) -> str:
    """Put a job's milestone into a sentence. Empty if it needs none."""
    match event:
        case Queued(waits_for):
            return f"Waiting for {waits_for}." if waits_for else ""
        case AttemptOver(number, joining=[_, *_] as joining):
            return f"The script has saved, so attempt {number} takes {listed(joining)} in. That uses up no retry."
        case AttemptOver(number, most=0) if number:
            return f"Attempt {number} starts as soon as enough PCs are ready. That uses up no retry."
        case AttemptOver(number, most):
            return f"Attempt {number} of {most} starts as soon as every PC is ready." if number else ""
        case PcAway(name, until) if until:
            return f"Waiting for {name}, which its owner has taken back until {until}."
        case PcAway(name):
            return f"Waiting for {name} to come back."
        case HeldUp(is_collecting):
            what_follows = "They are fetched" if is_collecting else "The job starts again"
            return f"{what_follows} as soon as that is out of the way."
        case ResultsPending():
            return "The script has finished, and its results have yet to come here."


def to_line(event: Event) -> bytes:
    return MARK + msgspec.json.encode(event) + b"\n"


def from_lines(lines: bytes) -> Iterator[Event]:
    """Read whole lines. Plain text comes as Output. An event that was cut short, as by a loss of power, is left out."""
    for line in lines.split(b"\n"):
        text, _, encoded = line.partition(MARK)
        if text := text.strip(b"\0"):
            yield Output(text + b"\n")
        with suppress(ValueError):
            yield _DECODER.decode(encoded)
