"""What PCs post during the checks."""

import re
from collections.abc import Iterable
from string import Formatter
from typing import Annotated, Literal

from msgspec import Meta

from wslddp.findings import CATALOGUE, Finding, filled
from wslddp.findings.kind import Severity
from wslddp.linux.container import GPU_OPTION, NCCL_CONF_OPTION, RUN_OPTIONS
from wslddp.peers.dial import Outcome
from wslddp.peers.messages import MOST_PCS, Address, Amount, Id, Message, Name, Port, Text

Ports = Annotated[tuple[Port, ...], Meta(max_length=40)]
Addresses = Annotated[tuple[Address, ...], Meta(max_length=4)]


class Profile(Message, frozen=True):
    """Where a PC can be tested."""

    full_name: Name
    address: Address | None  # on the LAN
    ports: Ports  # for rendezvous, in the order of preference; only those that it listens on
    samples: Ports  # listeners spread over the range that its kernel picks from
    adverts: Addresses = ()  # what gloo and NCCL would advertise, where that is another address
    ipv6: Annotated[tuple[Text, ...], Meta(max_length=8)] = ()
    speed: Amount = 0  # of its adapter, in bits a second
    ray_ports: Ports = ()
    ray_token: Text = ""  # a proof of it
    behind_nat: bool = False


class Transfer(Message, frozen=True):
    outcome: Literal["ok", "stalled", "cut"]
    size: Amount
    rate: Amount  # bytes a second
    round_trip: Amount


class Sighting(Message, frozen=True):
    """What one PC saw of another."""

    address: Address | None  # where it was tested; None if nowhere
    failures: Annotated[dict[Port, Outcome], Meta(max_length=80)]
    samples: Ports = ()  # those that were tried
    reached: Addresses = ()  # of its adverts
    transfer: Transfer | None = None  # from it to the observer


class Sightings(Message, frozen=True):
    of: Annotated[dict[Id, Sighting], Meta(max_length=MOST_PCS)]


class Note(Message, frozen=True):
    """A finding of a PC about itself. It travels as values, and the words come from the reader's own catalogue."""

    code: Text
    severity: Severity
    values: Annotated[dict[Text, Text], Meta(max_length=12)]
    way: Text = ""
    evidence: Text = ""


class Verdict(Message, frozen=True):
    notes: Annotated[tuple[Note, ...], Meta(max_length=40)]
    again: bool = False  # the PC has changed since its profile


def notes(findings: Iterable[Finding]) -> tuple[Note, ...]:
    return tuple(Note(f.code, f.severity, dict(f.values), f.way, f.evidence) for f in dict.fromkeys(findings))[:24]


_WORD = r"[\w=][\w.:=-]*"
_HARMLESS = {"arguments": rf"--peer {_WORD}( --(peer|port|for) {_WORD})*", "adapter": r"\w[\w .-]*"}
_HARMLESS["options"] = "( ?({}))+".format("|".join(map(re.escape, (*RUN_OPTIONS, GPU_OPTION, NCCL_CONF_OPTION))))
_WHOLE_COMMANDS = ("command", "fix", "install")


def finding_from(note: Note, pc: str) -> Finding | None:
    """None for one that this release does not know. A peer's text never stands in a command unless it is one word."""
    try:
        found = filled(note.code, pc, note.values, note.severity, note.evidence, note.way)
    except KeyError:
        return None
    kind = CATALOGUE[note.code]
    template = kind.ways.get(note.way, kind.remedy)
    typed = {name for part in template.split("`")[1::2] for _, name, _, _ in Formatter().parse(part) if name}
    unsafe = any(not re.fullmatch(_HARMLESS.get(name, _WORD), note.values.get(name, pc)) for name in typed)
    if unsafe or any(f"{{{name}}}" in template for name in _WHOLE_COMMANDS) or "`" in "".join(note.values.values()):
        remedy = f"The screen on {pc} shows what to type there."
        return Finding(found.code, found.severity, pc, found.summary.replace("`", "'"), remedy, found.evidence)
    return found
