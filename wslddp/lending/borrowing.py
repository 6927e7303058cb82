"""The borrower's end of pairing."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import asyncssh
from msgspec.structs import replace

from wslddp import __version__, pairs, releases
from wslddp.findings import Problem
from wslddp.group.lenders import own_address
from wslddp.lending import exchange, key
from wslddp.lending.exchange import BorrowersSide, Identity, Opening
from wslddp.names import short_name
from wslddp.pairs import Pair
from wslddp.peers.messages import Incompatible, Invalid
from wslddp.ports import SERVE_PORT
from wslddp.settings import Peer
from wslddp.setup.state import State

_TO_ANSWER = 8  # seconds


class _Asking(asyncssh.SSHClient):
    """One connection to a lender. Without our identity and digits, it only sees what is offered."""

    def __init__(self, own: Identity | None = None, digits: str = "") -> None:
        self._own, self._digits, self._has_asked = own, digits, False
        self._try: BorrowersSide | None = None
        self.has_answered = self.is_unproven = False
        self.lenders_key = self.incompatible_version = ""
        self.opening: Opening | None = None
        self.lender: Pair | None = None

    def validate_host_public_key(self, host: str, addr: str, port: int, shown: asyncssh.SSHKey) -> bool:
        """Take any key for now. The exchange shows whether it is the lender's."""
        self.lenders_key, self.has_answered = key.public(shown), True
        return True

    def kbdint_auth_requested(self) -> str | None:
        has_asked, self._has_asked = self._has_asked, True
        return None if has_asked else ""

    def kbdint_challenge_received(
        self, name: str, instructions: str, lang: str, prompts: Sequence[tuple[str, bool]]
    ) -> Sequence[str] | None:
        text = "".join(prompt for prompt, _ in prompts)
        try:
            if self.opening is None:
                self.opening = exchange.read_opening(text)
                if self._own:
                    with exchange.taking_a_fixed_time():
                        self._try = BorrowersSide(self._own, self._digits, text, self.lenders_key)
                    return [self._try.answer]
            if self._try:
                self.lender = self._try.finish(text)
        except Incompatible as error:
            self.incompatible_version = error.release.version
        except Invalid:
            self.is_unproven = True
        self._try = None
        return None

    async def call(self, address: str) -> None:
        with suppress(OSError, asyncssh.Error, asyncio.TimeoutError):
            connection = await asyncssh.connect(
                address,
                SERVE_PORT,
                client_factory=lambda: self,
                username=exchange.USER,
                config=None,
                known_hosts=([], [], []),
                server_host_key_algs=["ssh-ed25519"],
                client_keys=None,
                agent_path=None,
                gss_host=None,
                preferred_auth="keyboard-interactive",
                connect_timeout=_TO_ANSWER,
            )
            connection.abort()  # a lender never lets this user in


@dataclass(frozen=True)
class Offering:
    """A PC that offers a code. Nothing that it has said of itself is proven yet."""

    typed: Peer
    address: str
    names: tuple[str, ...]
    key: str

    @property
    def would_replace(self) -> list[Pair]:
        return pairs.namesakes(pairs.load().lenders, self.names, self.key)


def _addresses_of(other: Peer, state: State) -> list[str]:
    """List where a PC may be: where the user says, where the network says, and where setup has saved it."""
    if other.address:
        return [other.address]
    peers = (*state.settings.peers, *(state.journal.target.peers if state.journal else ()))
    saved = [peer.address for peer in peers if peer.address and short_name(peer.name) == short_name(other.name)]
    return list(dict.fromkeys([*state.addresses_of(other.name)[:4], *saved]))


def _require_an_offer(asking: _Asking, other: Peer, address: str, state: State) -> Opening:
    """Give the opening that a call has brought. Raises the Problem of a call that has brought none."""
    host = other.label
    if not asking.has_answered:
        this_pc = Peer(state.name, "" if state.answers_to_its_name else own_address(state, address))
        raise Problem("not-serving", variant="pair", host=host, address=address, this_pc=this_pc)
    if theirs := asking.incompatible_version:
        older = state.name if releases.is_newer_than_ours(theirs) else host
        raise Problem("incompatible-wslddp", variant="pair", host=host, theirs=theirs, ours=__version__, older=older)
    if asking.opening:
        return asking.opening
    if asking.is_unproven:
        raise Problem("wrong-code", variant="unproven", host=host, address=address)
    raise Problem("pairing-closed", host=host)


def find(other: Peer, state: State) -> Offering:
    """Call a PC without using up a try. `state` is this PC's, with the other's name looked up. Raises Problem."""
    if not (addresses := _addresses_of(other, state)):
        raise Problem("unknown-peer", variant="pair", peer=other.name)
    if any(map(state.is_own, addresses)):
        raise Problem("peer-is-this-pc", peer=other)
    for address in addresses:
        asking = _Asking()
        asyncio.run(asking.call(address))
        if asking.has_answered:
            break
    opening = _require_an_offer(asking, other, address if asking.has_answered else addresses[0], state)
    return Offering(other, address, opening.names, asking.lenders_key)


def pair_with(offering: Offering, state: State, digits: str) -> Pair:
    """Exchange keys with a PC, and store its key. Raises Problem."""
    own_key, address = key.stored() or key.new(), offering.address
    asking = _Asking(Identity(state.host_names, key.public(own_key)), digits)
    asyncio.run(asking.call(address))
    if asking.lender is None or (asking.lender.names, asking.lender.key) != (offering.names, offering.key):
        _require_an_offer(asking, offering.typed, address, state)
        variant = "unproven" if asking.is_unproven else ""
        raise Problem("wrong-code", variant=variant, host=offering.typed.label, address=address)
    lender = replace(asking.lender, address=address, own_address=own_address(state, address))
    key.store(own_key)
    pairs.change(lambda now: now.with_lender(lender))
    return lender
