"""Where a job takes place: the PCs that have met for it, and its store."""

import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from wslddp.checks import for_run
from wslddp.findings import Finding, finding, ordered
from wslddp.host import interfaces
from wslddp.peers.meeting import PeerMeeting
from wslddp.survey.network import NetworkSurvey
from wslddp.survey.this_pc import ThisPc
from wslddp.torchrun.rendezvous import Store

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True, kw_only=True)
class JobNetwork:
    """All that a job needs to know about the network."""

    meeting: PeerMeeting
    label: Callable[[str], str]  # names a member for the user
    store: Store
    addresses: tuple[str, ...]  # each PC's own, in the order of ranks
    interface: str
    remarks: Sequence[Finding] = ()
    to_keep_alive: frozenset[str] = frozenset()  # addresses whose idle connections a NAT would drop
    link_rate: float = 0  # bytes a second, on the slowest path


class NetworkUnfit(Exception):
    """The PCs have met, and cannot hold a job."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        self.findings = ordered(findings)


async def surveyed(survey: NetworkSurvey) -> JobNetwork:
    """Test the network between the PCs that have met, and free the ports for torch. Raises NetworkUnfit."""
    result = await survey.run()
    if obstacles := [*for_run.obstacles(result), *survey.order_differences(result, "error")]:
        raise NetworkUnfit(obstacles)
    if result.store is None:
        warnings = [item for item in result.all_findings if item.severity != "info"]
        first = survey.label(next(iter(result.endpoints)))
        raise NetworkUnfit(warnings or [finding("unknown-peer", survey.host.name, peer=first)])
    survey.hand_ports_over()
    own = tuple(each.address or "" for each in result.endpoints.values())
    called = (each.address for each in result.all_calls)
    return JobNetwork(
        meeting=survey.meeting,
        label=survey.label,
        store=result.store,
        addresses=own,
        interface=survey.interface(),
        link_rate=min((each.transfer.rate for each in result.all_calls if each.transfer), default=0),
        remarks=for_run.worth_saying(result.all_findings),
        to_keep_alive=frozenset(filter(None, (*own, *called)) if survey.host.behind_nat else ()),
    )


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("", 0))
        port: int = probe.getsockname()[1]
        return port


def on_this_pc(meeting: PeerMeeting, host: ThisPc, typed_ports: Sequence[int] = ()) -> JobNetwork:
    """Give a place on loopback, whoever else is in the meeting."""
    return JobNetwork(
        meeting=meeting,
        label=lambda _: host.name,
        store=Store((meeting.id,), LOOPBACK, typed_ports[0] if typed_ports else _free_port()),
        addresses=(LOOPBACK,),
        interface=interfaces.interface_with(host.interfaces, LOOPBACK),
    )


async def alone(host: ThisPc, typed_ports: Sequence[int]) -> JobNetwork:
    """Hold a job on this PC alone. That needs no set-up and no network."""
    meeting = PeerMeeting(host, "run", ())
    await meeting.meet((), 1, False, lambda _: None)
    return on_this_pc(meeting, host, typed_ports)
