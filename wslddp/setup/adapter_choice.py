"""Choose the adapter that connects this PC to its peers."""

from collections.abc import Sequence

from wslddp.findings import Finding, Problem, finding
from wslddp.network import Adapter, choose_adapter
from wslddp.settings import Settings
from wslddp.setup.state import State
from wslddp.text import bit_rate, listed

PeersAddresses = Sequence[Sequence[str]]  # for each peer, all that it is known to have


def _shared(state: State, peers: PeersAddresses) -> list[Adapter]:
    """List the real adapters that have every peer on their own network."""
    real = [adapter for adapter in state.adapters if adapter.physical and peers]
    return [adapter for adapter in real if all(any(map(adapter.on_link, addresses)) for addresses in peers)]


def _named(state: State, name: str) -> list[Adapter]:
    named = [adapter for adapter in state.adapters if adapter.name.lower() == name.lower()]
    if not named:
        names = listed(dict.fromkeys(f"'{adapter.name}'" for adapter in state.adapters))
        raise Problem("unknown-interface", name=f"'{name}'", names=names)
    return named


def choose(state: State, settings: Settings, peers: PeersAddresses) -> tuple[Adapter, list[Finding]]:
    """Take the adapter that the user has named, or else the one in use, or else the fastest that the peers share."""
    before = state.journal.target if state.journal else None
    in_use = before.network.interface if before and not before.settings.interface else ""
    shared = _shared(state, peers)
    notes = []
    if settings.interface:
        candidates = _named(state, settings.interface)
    elif len({adapter.name for adapter in shared}) < 2 or any(adapter.name == in_use for adapter in shared):
        candidates = [adapter for adapter in shared if adapter.name == in_use] or shared or state.adapters
    else:
        best = max(adapter.likely_speed for adapter in shared)
        candidates = [adapter for adapter in shared if adapter.likely_speed == best]
        if slower := [adapter.name for adapter in shared if adapter not in candidates]:
            speed = bit_rate(candidates[0].speed / 8)
            notes.append(finding("fastest-adapter", state.name, name=candidates[0].name, speed=speed, other=slower[0]))
    adapter = choose_adapter(candidates, [each for addresses in peers for each in addresses], used_before=in_use)
    if adapter is None:
        raise Problem("no-network")
    return adapter, notes
