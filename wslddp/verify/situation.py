"""All that one PC knows when it judges itself. It is plain data, so the judges are pure."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from wslddp.findings import Finding, finding
from wslddp.findings.kind import Severity
from wslddp.network import Adapter
from wslddp.settings import Peer, short_name
from wslddp.setup.state import State
from wslddp.verify.interfaces import Advert
from wslddp.verify.reports import Profile, Sighting


@dataclass(frozen=True)
class Other:
    """A peer that has been met."""

    name: str
    typed: Peer  # as our user named it
    calls_us: str  # as its user named this PC
    addresses: tuple[str, ...]  # all that are known to be its own
    profile: Profile
    saw: Sighting  # its view of this PC
    seen: Sighting  # ours of it

    @property
    def address(self) -> str:
        return self.seen.address or self.profile.address or ""


@dataclass(frozen=True)
class Situation:
    label: str  # its name, made unique
    name: str
    state: State
    lan: Adapter | None
    interface: str  # the one that holds the LAN address; behind NAT there is none until setup adds it
    gloo: Advert
    nccl: Advert
    ports: Mapping[int, Severity]  # for rendezvous, and how bad it is if one fails
    peers: tuple[Peer, ...] = ()  # as typed
    others: tuple[Other, ...] = ()
    holders: Mapping[int, str] = field(default_factory=dict)  # of the ports that could not be opened
    range_holder: str = ""
    lookups: Mapping[str, list[str]] = field(default_factory=dict)
    dns_silent: bool = False
    gpu: bool = False
    behind_nat: bool = False
    intact: bool = False
    for_ray: bool = False

    @property
    def arguments(self) -> str:
        """For a `wslddp setup` that admits every peer on every port, and drops none that it has."""
        settings = self.state.settings
        met = [
            Peer(other.name, "" if other.address in self.state.answers.get(other.name, ()) else other.address)
            for other in self.others
        ]
        met = [Peer(address=peer.address) if short_name(peer.name) == short_name(self.name) else peer for peer in met]
        current = met or list(self.peers)
        known = {short_name(peer.name) for peer in (*current, *self.peers)} | {other.address for other in self.others}
        kept = [peer for peer in settings.peers if {short_name(peer.name), peer.address}.isdisjoint(known - {""})]
        ports = dict.fromkeys([*settings.ports, *(port for port in self.ports if port not in (29400, 29500))])
        return " ".join(
            [
                *(f"--peer {peer}" for peer in (*current, *kept)),
                *(f"--port {port}" for port in ports),
                *["--for ray"] * self.for_ray,
            ]
        )

    def finding(
        self, code: str, *, severity: Severity | None = None, evidence: str = "", way: str = "", **values: object
    ) -> Finding:
        return finding(
            code, self.label, severity=severity, evidence=evidence, way=way, arguments=self.arguments, **values
        )
