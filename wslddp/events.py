"""What a wslddp with no terminal of its own says, in place of lines on a screen: in a job's log, or to a seat.

Each event is one line of JSON, after a mark. Other lines among them, such as a shell's, are plain text.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any, Literal

import msgspec

from wslddp.findings import Finding

MARK = b"\x1ewslddp "
_Columns = Annotated[int, msgspec.Meta(ge=0, le=100)]
_Step = Annotated[int, msgspec.Meta(ge=0, le=1 << 60)]
# What the end of one attempt at a job means for the next.
Outlook = Literal[
    "unstarted",  # torchrun was not started
    "done",
    "stopped",  # by the user
    "terminated",  # this PC was told to end it, as when it shuts down
    "passing",  # a failure that another attempt may not have
    "lasting",  # a failure that would only repeat
]


class Paragraph(msgspec.Struct, tag=True):
    """Text to wrap, as for Screen.say."""

    text: str
    lead: str = ""
    style: str = ""
    indent: _Columns = 0
    hang: _Columns = 0


class Verbatim(msgspec.Struct, tag=True):
    """A line that must not be wrapped."""

    text: str
    indent: _Columns = 0


class Progress(msgspec.Struct, tag=True):
    """A line that the next output replaces."""

    text: str


class Output(msgspec.Struct, tag=True, omit_defaults=True):
    """A piece of what torchrun and the script have written."""

    data: bytes
    is_error: bool = True  # it is from standard error, or from a terminal that both streams share
    pc: str = ""  # empty for our own, where no other PC's output comes with it


class Started(msgspec.Struct, tag=True):
    """torchrun runs on these PCs, and all that there is to warn of has been said."""

    pcs: list[str]


class AttemptOver(msgspec.Struct, tag=True):
    """What follows belongs to the next attempt."""


class Proven(msgspec.Struct, tag=True):
    """From which step to which this PC's last few saves are proven. A part says that to its controller."""

    ranges: Annotated[list[tuple[_Step, _Step]], msgspec.Meta(max_length=8)]


class Header(msgspec.Struct, tag=True):
    """The first line in each file of a job's log."""

    format: int


class Findings(msgspec.Struct, tag=True):
    """Findings for the user to read, in this order."""

    items: list[Finding]


class Conclusion(msgspec.Struct, tag=True):
    """The last event: what the command's JSON would hold."""

    findings: list[Finding]
    fields: dict[str, Any]
    status: int = 0
    outlook: Outlook = "unstarted"
    is_scripts_error: bool = False
    has_trained: bool = True


Event = Paragraph | Verbatim | Progress | Output | Started | AttemptOver | Proven | Header | Findings | Conclusion
_DECODER: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)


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
