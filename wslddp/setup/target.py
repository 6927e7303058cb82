"""Turn the user's settings and the facts into a target: the mode, the network, the peers' addresses and the ports."""

from collections.abc import Iterable

from msgspec.structs import replace

from wslddp.findings import Finding, Problem, finding
from wslddp.network import Adapter, choose_adapter
from wslddp.settings import Peer, Settings, short_name
from wslddp.setup import portmap
from wslddp.setup.journal import Network, Target
from wslddp.setup.mode import Mode
from wslddp.setup.state import State
from wslddp.text import listed


def known_address(state: State, name: str, adapters: Iterable[Adapter]) -> str:
    """Say where a peer was at the last setup. That says nothing on another network."""
    if not state.journal or all(str(adapter.subnet) != state.journal.target.network.subnet for adapter in adapters):
        return ""
    return next((peer.address for peer in state.journal.target.peers if short_name(peer.name) == short_name(name)), "")


def locate(state: State, peer: Peer) -> Peer:
    """Give the peer with its address, if one can be found. One that is switched off keeps the address that it had."""
    own_names = {"localhost", *map(short_name, state.names)}
    if not peer.address and short_name(peer.name) in own_names:
        raise Problem("peer-is-this-pc", peer=peer)
    home = [adapter for adapter in state.adapters if state.journal and state.journal.target.network.holds(adapter)]
    found, known = (
        [peer.address] if peer.address else state.addresses_of(peer.name),
        known_address(state, peer.name, home),
    )
    address = found[0] if found and known not in found else known
    if state.is_own(address):
        raise Problem("peer-is-this-pc", peer=peer)
    return replace(peer, address=address)


def _peers(state: State, settings: Settings) -> tuple[Peer, ...]:
    peers = tuple(locate(state, peer) for peer in settings.peers)
    for peer in peers:
        if not peer.address:
            raise Problem("unknown-peer", peer=peer.name)
        if short_name(peer.name) in map(short_name, state.names):
            raise Problem("peer-is-this-pc", peer=peer)
    return peers


def _adapter(state: State, settings: Settings, peers: tuple[Peer, ...]) -> Adapter:
    named = [adapter for adapter in state.adapters if adapter.name.lower() == settings.interface.lower()]
    if settings.interface and not named and state.adapters:
        names = listed(dict.fromkeys(f"'{adapter.name}'" for adapter in state.adapters))
        raise Problem("unknown-interface", name=f"'{settings.interface}'", names=names)
    before = state.journal.target if state.journal else None
    kept = before.network.interface if before and not before.settings.interface else ""
    adapter = choose_adapter(named or state.adapters, [peer.address for peer in peers], used_before=kept)
    if adapter is None:
        raise Problem("no-network")
    return adapter


def _peer_findings(state: State, settings: Settings, target: Target, lan: Adapter) -> list[Finding]:
    findings = []
    for asked, peer in zip(settings.peers, target.peers, strict=True):
        if not peer.name:
            findings.append(finding("peer-unnamed", state.name, address=peer.address))
        if not lan.on_link(peer.address):
            findings.append(finding("peer-off-link", state.name, address=peer.address, subnet=lan.subnet))
        if not asked.address and len(found := state.addresses_of(peer.name)) > 1:
            findings.append(
                finding("peer-ambiguous", state.name, peer=peer.name, addresses=listed(found), address=peer.address)
            )
    if not target.peers and state.windows:
        findings.append(finding("subnet-admitted", state.name, subnet=lan.subnet))
    return findings


def choose(state: State, settings: Settings, mode: Mode) -> tuple[Target, list[Finding]]:
    """Make every choice that the settings leave open. Raises Problem where they cannot be met."""
    if not state.adapters:
        raise Problem("no-network")
    peers = _peers(state, settings)
    lan = _adapter(state, settings, peers)
    if lan.identifying:  # its name and its profile are about to change
        raise Problem("network-identifying", adapter=lan.name)
    if state.windows and not peers and lan.profile == "Public" and not settings.allow_subnet:
        raise Problem("public-network", subnet=lan.subnet, network=lan.network)
    ports, findings = portmap.choose_ports(state, settings, mode)
    block = mode.choose_block(state, settings)
    target = Target(mode.name, settings, Network(lan.network, str(lan.subnet), lan.name), peers, ports, block)
    return target, findings + _peer_findings(state, settings, target, lan)


def moved_peers(state: State, target: Target) -> list[Finding]:
    """Peers that the network now finds somewhere else than where setup admitted them."""
    findings = []
    for asked, peer in zip(target.settings.peers, target.peers, strict=False):
        found = [] if asked.address else state.addresses_of(asked.name)
        if found and peer.address not in found:
            findings.append(finding("peer-moved", state.name, peer=peer.name, old=peer.address, new=found[0]))
    return findings
