"""What to type on another PC, so that it takes part with this one."""

from collections.abc import Iterable, Sequence

from wslddp.settings import Peer


def options(peers: Iterable[Peer], ports: Iterable[int] = (), *, ray: bool = False) -> str:
    """Write the options of setup, verify or run that name these peers and ports."""
    words = [*(f"--peer {peer}" for peer in peers), *(f"--port {port}" for port in ports)]
    return " ".join([*words, "--for ray"] if ray else words)


def peers_of(other: Peer | None, this_pc: Peer, own_peers: Sequence[Peer], *, in_wsl: bool) -> list[Peer]:
    """List the peers that one of our peers has to name: this PC, and the rest of ours.

    A name survives a new lease, so this PC goes by its name alone if the other is likely to find it. That is so for a
    Windows PC whose own user has needed no address.
    """
    found_by_name = in_wsl and not any(peer.address for peer in own_peers)
    return [Peer(this_pc.name) if found_by_name else this_pc, *(peer for peer in own_peers if peer != other)]
