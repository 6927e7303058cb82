"""Which of the usual PCs take part in one job, and which come first."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from wslddp.findings import Finding, Problem
from wslddp.findings.remote import MAY_BE_OFF
from wslddp.jobs.spec import Choice
from wslddp.names import is_host_name
from wslddp.settings import Peer, Python
from wslddp.setup import order
from wslddp.setup.order import Known
from wslddp.survey.this_pc import ThisPc


def this_pc(host: ThisPc) -> Known:
    return Known((*host.names(), host.state.name), host.addresses())


def as_known(host: ThisPc, peer: Peer) -> Known:
    return Known.of(host.completed(peer))


def with_peers(host: ThisPc, peers: Iterable[Peer]) -> list[Known]:
    """Describe this PC, and then these peers."""
    return [this_pc(host), *(as_known(host, peer) for peer in peers)]


def narrow(host: ThisPc, choice: Choice, pythons: Sequence[Python]) -> None:
    """Leave only the chosen PCs as this one's peers. Raises Problem if an option names no PC, or if none is named."""
    everyone = with_peers(host, host.peers)
    order.require_pythons_among(pythons, everyone)
    if not (host.peers or choice.local):
        raise Problem("bad-usage", reason="name the other PC with --peer, since setup has named none. Or add --local.")
    if choice.local:
        host.peers = ()
        return
    order.require_among(choice.without, everyone, "--without")
    if choice.leaves_out(this_pc(host)):
        raise Problem("bad-usage", reason="--without names this PC, so the command belongs on the others only.")
    host.peers = [peer for peer in host.peers if not choice.leaves_out(as_known(host, peer))]


def moving_rank_0(host: ThisPc, choice: Choice, first: str) -> list[Finding]:
    """Say so if the PC that usually has rank 0 takes no part, and the user has not chosen another."""
    return [] if choice.first else order.moving_rank_0(host.saved_order, with_peers(host, host.peers), first)


def with_advice_to_train_without_it(item: Finding) -> Finding:
    """Add to the finding of a PC that may be off how a job can run without it."""
    name = item.values.get("peer") or item.pc
    if item.code not in MAY_BE_OFF or not is_host_name(name):
        return item
    ways = f"Or train without it: add `--without {name}`, `--available` (those that are on) or `--local` (this PC)."
    return replace(item, remedy=f"{item.remedy} {ways}")
