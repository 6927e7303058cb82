"""Add one PC to the saved ones, or take one out, without naming the others again."""

from collections.abc import Sequence

from msgspec.structs import replace

from wslddp.findings import Problem
from wslddp.settings import Peer, Wishes, parse_peers, parse_remotes
from wslddp.setup import order
from wslddp.setup.order import Known
from wslddp.setup.state import State


def amended(wishes: Wishes, state: State, add: Sequence[str], remove: Sequence[Peer]) -> Wishes:
    """Give the wishes with all peers and remotes spelt out. Raises ValueError or Problem for a PC that cannot be meant.

    Each of `add` is a peer, or the URL of a remote. It replaces a saved one of the same name.
    """
    saved, admitted = state.settings, state.journal.target.peers if state.journal else ()

    def known(pc: Peer) -> Known:
        return Known.of(order.completed(pc, admitted))

    def stays(pc: Peer, leaving: Sequence[Peer]) -> bool:
        return not order.places_of(leaving, [known(pc)])

    everyone = [*saved.peers, *(Peer.at(remote.host) for remote in saved.remotes)]
    if remove and not everyone:
        raise Problem("bad-usage", reason="--remove names a PC, and setup has saved none.")
    order.require_among(remove, list(map(known, everyone)), "--remove")
    new_peers = parse_peers(text for text in add if "://" not in text)
    new_remotes = parse_remotes(text for text in add if "://" in text)
    replaced = [*remove, *(Peer.at(remote.host) for remote in new_remotes)]
    peers = [*(peer for peer in saved.peers if stays(peer, [*remove, *new_peers])), *new_peers]
    remotes = [*(remote for remote in saved.remotes if stays(Peer.at(remote.host), replaced)), *new_remotes]
    if not (peers or remotes):
        raise Problem("bad-usage", reason="that leaves no other PC. `wslddp undo` takes the whole set-up back.")
    return replace(wishes, peers=parse_peers(map(str, peers)), remotes=parse_remotes(map(str, remotes)))
