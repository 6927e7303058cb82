"""Each PC's rank, worked out without meeting. That is the order which setup has saved, or else by address."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import dataclass

from wslddp.findings import Problem
from wslddp.host import hardware, interfaces
from wslddp.node import choice
from wslddp.node.job_network import LOOPBACK
from wslddp.ports import rendezvous_ports
from wslddp.settings import Peer
from wslddp.setup import order
from wslddp.setup.target import known_address
from wslddp.survey.this_pc import ThisPc


@dataclass(frozen=True)
class Placement:
    """This PC's place in a job, worked out without meeting the others."""

    pcs: tuple[Peer, ...]  # in the order of ranks, each with its address
    rank: int
    port: int
    interface: str
    wsl: bool
    gpus: tuple[int, ...] = ()  # the numbers of those that are visible on this PC

    @property
    def address(self) -> str:
        return self.pcs[self.rank].address

    @property
    def master(self) -> str:
        return self.pcs[0].address


async def place(host: ThisPc, typed_ports: tuple[int, ...], first: Sequence[Peer] = ()) -> Placement:
    """Rank this PC and its peers, with `first` in front. With no peer, the job is on loopback."""
    stored, gpus = host.state.journal, tuple(hardware.visible_gpus(os.environ))
    ports = typed_ports or (stored.target.ports if stored else rendezvous_ports(host.state.settings.ports))
    if not host.peers:
        interface = interfaces.interface_with(host.interfaces, LOOPBACK)
        return Placement((Peer(host.name, LOOPBACK),), 0, ports[0], interface, host.state.linux.wsl, gpus)
    if host.behind_nat and not host.state.linux.own_address and not host.state.journal:
        raise Problem("not-set-up")

    def noted(peer: Peer) -> str:
        return peer.address or known_address(host.state, peer.name, host.lan_adapters)

    if not all(map(noted, host.peers)):
        host.resolver.ask(peer.plain_label for peer in host.peers if not noted(peer))
        await asyncio.gather(host.examine(), host.resolver.settle())
    peers = [Peer(peer.name, noted(peer) or next(iter(host.locate(peer)), "")) for peer in host.peers]
    if lost := [peer for peer in peers if not peer.address]:
        raise Problem("unknown-peer", peer=lost[0].name)
    lan = host.lan([peer.address for peer in peers])
    if not (lan and (interface := interfaces.interface_with(host.interfaces, lan.address))):
        raise Problem("drift", changes="put this PC's address in place") if host.behind_nat else Problem("no-network")
    own, known = Peer(host.name, lan.address), choice.with_peers(host, peers)
    order.require_among(first, known, "--first")
    pcs = order.arranged([own, *peers], [*first, *host.saved_order], known)
    return Placement(pcs, pcs.index(own), ports[0], interface, host.state.linux.wsl, gpus)
