"""Find a paired PC by its key, wherever its address has gone."""

import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Network

from msgspec.structs import replace

from wslddp import pairs
from wslddp.findings import Problem
from wslddp.network import Adapter
from wslddp.pairs import Pair
from wslddp.ports import SERVE_PORT
from wslddp.settings import Peer
from wslddp.setup.journal import Network
from wslddp.setup.state import State
from wslddp.tasks import side_by_side
from wslddp.transport.paired import Lender, OnLender
from wslddp.transport.pc import Pc

_TO_ANSWER = 5  # seconds
_FIRST_PAUSE, _LONGEST_PAUSE = 20, 900  # seconds between searches, while a job waits for a PC


@dataclass
class Pauses:
    """When the neighbours of one PC may be tried again. Each search doubles the pause before the next."""

    next_search: float = 0
    seconds: float = _FIRST_PAUSE

    def allow_a_search(self, now: float) -> bool:
        if now < self.next_search:
            return False
        self.next_search, self.seconds = now + self.seconds, min(2 * self.seconds, _LONGEST_PAUSE)
        return True


_pauses: dict[str, Pauses] = {}  # by the name of a PC that has not been found again


def own_address(seat: State, towards: str) -> str:
    """Give this PC's address on another one's network; empty if it has none there."""
    near = (adapter.address for adapter in seat.adapters if adapter.on_link(towards))
    return next(near, seat.linux.own_address or "")


def _listens(address: str) -> bool:
    with suppress(OSError), socket.create_connection((address, SERVE_PORT), timeout=1.5):
        return True
    return False


def neighbours(address: str, network: Network, adapters: Sequence[Adapter]) -> list[str]:
    """List the 254 addresses around one, as far as they are on the network that was set up, and we are on it now."""
    at_home = [adapter for adapter in adapters if network.holds(adapter)]
    nearby = map(str, IPv4Network(f"{address}/24", strict=False).hosts())
    return [each for each in nearby if any(adapter.on_link(each) for adapter in at_home)]


def _those_that_serve(addresses: Sequence[str]) -> list[str]:
    calls = side_by_side(_listens, addresses)
    return [address for address, call in zip(addresses, calls, strict=True) if call.result()]


class Search:
    """The search for one lender."""

    def __init__(
        self,
        name: str,
        seat: State,
        look_up: Callable[[str], Sequence[str]],
        adapters: Callable[[], Sequence[Adapter]],
    ) -> None:
        """Raises Problem for a PC that is not paired.

        `look_up` asks the network for a name's addresses. `adapters` gives ours; Windows' once it has been asked.
        """
        if (pair := pairs.load().lender(name)) is None:
            raise Problem("not-paired", host=name)
        self._pair, self._seat, self._look_up, self._adapters = pair, seat, look_up, adapters

    def _own_towards(self, address: str) -> str:
        """Give this PC's address on another one's network. Behind NAT, only Windows knows of a new lease."""
        near = (adapter.address for adapter in self._adapters() if adapter.on_link(address))
        return next(near, "") or own_address(self._seat, address)

    def _addresses(self) -> Iterator[str]:
        """List where the PC may be. Each way of finding out is slower than the one before."""
        yield self._pair.address
        yield from self._look_up(self._pair.names[-1])
        if self._pair.answers_to_its_name or not (journal := self._seat.journal):
            return
        nearby = neighbours(self._pair.address, journal.target.network, self._adapters())
        if nearby and _pauses.setdefault(self._pair.name, Pauses()).allow_a_search(time.monotonic()):
            yield from _those_that_serve(nearby)

    def _note(self, address: str) -> None:
        _pauses.pop(self._pair.name, None)
        found = replace(self._pair, address=address, own_address=self._own_towards(address) or self._pair.own_address)
        if found != self._pair:
            with suppress(OSError):
                pairs.change(lambda now: now.with_lender(found) if self._pair in now.lenders else now)

    def _why_not(self, failure: Problem) -> Problem:
        """Put a new address of our own first, since the PC's firewall admits the old one."""
        pair, seat = self._pair, self._seat
        now = self._own_towards(pair.address)
        if failure.finding.code != "not-serving" or not (now and pair.own_address) or now == pair.own_address:
            return failure
        this_pc = Peer(seat.name, "" if seat.answers_to_its_name else now)
        return Problem("not-serving", variant="moved", host=pair.name, old=pair.own_address, new=now, this_pc=this_pc)

    def connect(self, seconds: int) -> tuple[Pc, str]:
        """Reach the PC, and give it with its address. Raises Problem."""
        failures: dict[str, Problem] = {}
        for address in self._addresses():
            if address in failures:
                continue
            lender = Lender(self._pair.name, address, min(seconds, _TO_ANSWER))
            try:
                hello = lender.greet(self._own_towards(address))
            except Problem as problem:
                if problem.finding.code in ("not-paired", "pc-paused"):
                    raise
                failures[address] = problem
            else:
                self._note(address)
                windows = OnLender(lender, "windows") if hello.has_windows else None
                return Pc(OnLender(lender, "linux"), windows, remote=True, serve_version=hello.version), address
        raise self._why_not(failures[self._pair.address])


def ask_to_forget_us(pair: Pair) -> bool:
    """Have a lender drop our key. False if it does not answer."""
    try:
        return Lender(pair.name, pair.address, 3).run(["forget"], timeout=10).status == 0
    except Problem as problem:
        return problem.finding.code == "not-paired"
