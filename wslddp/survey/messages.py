"""What PCs post to each other during a survey."""

import re
from collections.abc import Iterable
from dataclasses import replace
from string import Formatter
from typing import Annotated, Literal

from msgspec import Meta

from wslddp.findings import Finding, filled
from wslddp.findings.kind import Severity
from wslddp.host.container import GPU_OPTION, NCCL_CONF_OPTION, RUN_OPTIONS
from wslddp.peers.dial import ACCEPTED, DialResult
from wslddp.peers.messages import MOST_PCS, Address, Amount, Id, Ids, Message, Name, Port, Text

Ports = Annotated[tuple[Port, ...], Meta(max_length=40)]
Addresses = Annotated[tuple[Address, ...], Meta(max_length=4)]
OrderSource = Literal["", "saved", "typed", "seat"]
_FIRST_RATE_LAN = 1e9  # bits a second. A faster adapter is not expected to reach its speed in a short test.


class Endpoints(Message, frozen=True):
    """Where a PC listens, so that the others can test it."""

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
    order: Ids = ()  # the PCs that it wants to have the first ranks
    order_from: OrderSource = ""


class Transfer(Message, frozen=True):
    """How a large download from one PC went."""

    outcome: Literal["ok", "stalled", "cut"]
    size: Amount
    rate: Amount  # bytes a second
    round_trip: Amount

    def is_slow(self, *adapter_speeds: float) -> bool:
        """Say whether it got less than an eighth of the slower adapter's speed.

        Over a long path TCP is still speeding up when the test ends, so only a LAN's speed is judged.
        """
        expected = min([*adapter_speeds, _FIRST_RATE_LAN])
        return self.outcome == "ok" and self.round_trip < 0.02 and 8 * self.rate < expected / 8


class Reachability(Message, frozen=True):
    """What came of one PC's calls to another."""

    address: Address | None  # where it was called; None if no address was known
    failures: Annotated[dict[Port, DialResult], Meta(max_length=80)]
    samples: Ports = ()  # the kernel-chosen ports that were tried
    reached: Addresses = ()  # those of its adverts that answered
    transfer: Transfer | None = None  # from the called PC to the caller

    @property
    def working_addresses(self) -> tuple[str, ...]:
        return (*self.reached, self.address) if self.address and self.transfer else self.reached

    @property
    def working_samples(self) -> list[int]:
        return [port for port in self.samples if port not in self.failures]

    @property
    def remote_failures(self) -> dict[int, DialResult]:
        """The failures, without those that are the caller's own fault."""
        return {port: result for port, result in self.failures.items() if result != "no-port"}

    @property
    def is_shut(self) -> bool:
        """Whether every rendezvous port and every sample is out of reach, which is one fault and not two."""
        return {port for port, result in self.remote_failures.items() if result not in ACCEPTED} > set(self.samples)


class ProbeReport(Message, frozen=True):
    """What came of one PC's calls to each of the others."""

    of: Annotated[dict[Id, Reachability], Meta(max_length=MOST_PCS)]


class PostedFinding(Message, frozen=True):
    """A finding of a PC about itself. It travels as values, and the words come from the reader's own catalogue."""

    code: Text
    severity: Severity
    values: Annotated[dict[Text, Text], Meta(max_length=12)]
    variant: Text = ""
    evidence: Text = ""


class OwnFindings(Message, frozen=True):
    """A PC's findings about itself, after one round of tests."""

    findings: Annotated[tuple[PostedFinding, ...], Meta(max_length=40)]
    again: bool = False  # the PC has mended or learnt something since it posted its endpoints


def for_posting(findings: Iterable[Finding]) -> tuple[PostedFinding, ...]:
    posted = (PostedFinding(f.code, f.severity, dict(f.values), f.variant, f.evidence) for f in dict.fromkeys(findings))
    return tuple(posted)[:24]


_WORD = r"[\w=][\w.:=-]*"
_DOCKER_OPTION = "|".join(map(re.escape, (*RUN_OPTIONS, GPU_OPTION, NCCL_CONF_OPTION)))
_HARMLESS = {
    "arguments": rf"--peer {_WORD}( --(peer|port|for) {_WORD})*",
    "adapter": r"\w[\w .-]*",
    "options": rf"( ?({_DOCKER_OPTION}))+",
}
_WHOLE_COMMANDS = ("command", "fix", "install")


def finding_from(posted: PostedFinding, pc: str) -> Finding | None:
    """Put a peer's finding into words. None for one that this release does not know.

    A peer's text never stands in a command unless it is one word, or has a shape that is known to be harmless.
    """
    try:
        found = filled(
            posted.code, pc, posted.values, severity=posted.severity, evidence=posted.evidence, variant=posted.variant
        )
    except KeyError:
        return None
    template = found.kind.remedy
    commands = template.split("`")[1::2]
    typed = {name for command in commands for _, name, _, _ in Formatter().parse(command) if name}
    unsafe = any(not re.fullmatch(_HARMLESS.get(name, _WORD), posted.values.get(name, pc)) for name in typed)
    if unsafe or any(f"{{{name}}}" in template for name in _WHOLE_COMMANDS) or "`" in "".join(posted.values.values()):
        remedy = f"The screen on {pc} shows what to type there."
        return replace(found, summary=found.summary.replace("`", "'"), remedy=remedy)
    return found
