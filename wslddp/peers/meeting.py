"""Meet the peers: listen and dial until each is found, then agree on who takes part."""

import asyncio
import secrets
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal, Protocol

from msgspec import Meta
from msgspec.structs import replace

from wslddp import __version__
from wslddp.names import short_name
from wslddp.pairs import Pair
from wslddp.peers import proofs
from wslddp.peers.dial import DESCRIPTIONS, UNANSWERED, Call, DialResult
from wslddp.peers.link import Link
from wslddp.peers.listener import PROVEN_WELCOME, REFUSAL, WELCOME, Listeners
from wslddp.peers.messages import MOST_PCS, PROTOCOL, Greeting, Id, Message, Name, Release, encode_greeting
from wslddp.peers.posts import Farewell, PeerLeft, PostExchange
from wslddp.peers.relink import Relinker, Way
from wslddp.settings import Peer
from wslddp.tasks import Tasks
from wslddp.text import counted, listed

_REDIAL = 0.25
_GRACE = 5  # seconds to work out that a PC which has come is one that we named


class Host(Protocol):
    """What the meeting needs to know about this PC. The answers may improve while it waits."""

    def names(self) -> tuple[str, ...]: ...
    def addresses(self) -> tuple[str, ...]: ...
    def locate(self, peer: Peer) -> list[str]: ...


class Introduction(Message, frozen=True):
    """What a PC posts when it joins a meeting."""

    greeting: Greeting
    expects: Annotated[tuple[Name, ...], Meta(max_length=MOST_PCS)]  # its peers, as its user typed them
    quick: bool = False


class PeersFound(Message, frozen=True):
    """The peers that one PC has found, with what its user calls each."""

    calls: Annotated[dict[Id, Name], Meta(max_length=MOST_PCS)]


@dataclass
class PeerSearch:
    """How the search for one peer stands."""

    peer: Peer
    id: str = ""
    outcomes: dict[tuple[str, int], DialResult] = field(default_factory=dict)
    refused_us: bool = False
    is_unproven: bool = False  # a machine has greeted as this paired PC, without its secret
    other_command: str = ""
    incompatible: Release | None = None

    @property
    def seen_so_far(self) -> str:
        """What dialling has shown, in words."""
        groups: dict[tuple[str, str], list[int]] = {}
        for (address, port), outcome in self.outcomes.items():
            groups.setdefault((address, DESCRIPTIONS[outcome]), []).append(port)
        views = [f"{address}, {counted('port', sorted(ports))}: {text}" for (address, text), ports in groups.items()]
        return "; ".join(views) + (f" (it runs `wslddp {self.other_command}`)" if self.other_command else "")

    def is_only_silent(self, vacant: Collection[str]) -> bool:
        """Say whether the peer ignores our calls and may well be there, as a mirrored PC does while nothing listens.

        `vacant` are the addresses that no machine is known to have.
        """
        ignoring = [address for (address, _), outcome in self.outcomes.items() if outcome == "dropped"]
        return set(self.outcomes.values()) <= UNANSWERED and any(address not in vacant for address in ignoring)

    @property
    def is_at_odds(self) -> bool:
        """Whether the peer has answered, and one of the two does not take the other for its peer."""
        return (self.refused_us or self.is_unproven) and not self.id

    def is_named(self, release: Release) -> bool:
        return bool(self.peer.host_name) and short_name(self.peer.host_name) in map(short_name, release.names)


class NoMeeting(Exception):
    """The time is up, or waiting is of no use. The searches say why."""


class Disagreement(Exception):
    """The PCs do not name the same PCs."""


class PeerMeeting:
    """Finds the peers, links to them, and agrees with them on who takes part. A survey then runs inside it."""

    def __init__(
        self, host: Host, command: Literal["verify", "run"], peers: Sequence[Peer], paired: Sequence[Pair] = ()
    ) -> None:
        self._host, self._command, self._proofs = host, command, proofs.Proofs(paired)
        self.id = secrets.token_hex(8)
        self.posts = PostExchange(self.id)
        self.listeners = Listeners(self.greeting, self._reply, self._attach_caller, self._note_incompatible)
        self.searches = [PeerSearch(peer) for peer in peers]
        self.left_out: list[Peer] = []  # they had not come when the meeting was closed
        self.strangers: dict[str, None] = {}  # PCs that called and are not among our peers
        self.members: dict[str, Introduction] = {}  # after the meeting: everyone, in the same order on every PC
        self.rosters: dict[str, PeersFound] = {}
        self.relinker = Relinker(self.posts, self._ways_to, self._link_to_member)
        self._meeting_ports: Sequence[int] = ()  # where the peers listen, until they hand those ports over to torch
        self._lasting_ways: dict[str, Way] = {}  # to a kernel-chosen port of a peer, which it keeps open for us
        self._called_on: set[int] = set()  # our ports through which peers have linked to us
        self._dialling: dict[tuple[Peer, str, int], asyncio.Task[None]] = {}
        self._tasks = Tasks()

    def greeting(self) -> Greeting:
        names, addresses = self._host.names(), self._host.addresses()[:12]
        return Greeting(
            PROTOCOL, __version__, names, self.id, self._command, addresses, challenge=secrets.token_hex(16)
        )

    @property
    def others(self) -> list[str]:
        return [member for member in self.members if member != self.id]

    def name_of(self, member: str) -> str:
        known = self.members.get(member) or self.posts.read("member", Introduction).get(member)
        return known.greeting.names[0] if known else "a peer"

    def search_for(self, member: str) -> PeerSearch:
        return next(search for search in self.searches if search.id == member)

    def _match(self, greeting: Greeting, source: str = "", dialled: PeerSearch | None = None) -> PeerSearch | None:
        """Find the peer that a PC says it is. Behind portproxy, the source address is only the gateway's."""
        if greeting.id == self.id or greeting.command != self._command:
            return None
        if known := [search for search in self.searches if search.id == greeting.id]:
            return known[0]

        def merit(search: PeerSearch) -> tuple[bool, bool]:
            at_address = search is dialled or not {source, *greeting.addresses}.isdisjoint(
                self._host.locate(search.peer)
            )
            return search.is_named(greeting), at_address

        best = max((search for search in self.searches if not search.id), key=merit, default=None)
        return best if best and any(merit(best)) else None

    def _claim(self, search: PeerSearch | None, greeting: Greeting, proven: Pair | None = None) -> bool:
        """Take a PC for this peer, unless that is a paired one and the PC has not `proven` to be it."""
        if search is None:
            return False
        by_address = "" if search.is_named(greeting) else search.peer.address
        if not self._proofs.suffices(proven, search.peer.host_name, *greeting.names, address=by_address):
            return False
        search.id, search.is_unproven = greeting.id, False
        return True

    def _reply(self, own: Greeting, caller: Greeting, source: str) -> bytes:
        self._forget_the_departed()
        search, proven = self._match(caller, source), self._proofs.proven_by(caller.proofs, "caller", own, caller)
        if search is None and len(self.strangers) < MOST_PCS:
            self.strangers[caller.names[0]] = None
        is_only_measuring = caller.wants == "stream" and search and search.id == caller.id  # it gets nothing but zeros
        if (
            not (is_only_measuring or self._claim(search, caller, proven))
            or len(self.posts.links.get(caller.id, ())) >= 8
        ):
            return REFUSAL
        return PROVEN_WELCOME + proofs.proof(proven, "listener", own, caller).encode() if proven else WELCOME

    def _attach_caller(self, greeting: Greeting, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._called_on.add(port := writer.get_extra_info("sockname")[1])
        self.posts.attach(greeting.id, Link(reader, writer, port))

    def _note_incompatible(self, release: Release) -> None:
        for search in self.searches:
            if search.is_named(release):
                search.incompatible = release

    def _forget_the_departed(self) -> None:
        """Search again for peers that have left.

        Until everyone is there, a peer may stop its command and start it again.
        """
        for search in self.searches:
            if not self.members and search.id and self.posts.farewell_of(search.id):
                search.id = ""

    async def _dial(self, search: PeerSearch, address: str, port: int) -> None:
        call = Call(address, port)
        # A silent port takes seconds to give up on, and the user is told sooner.
        asyncio.get_running_loop().call_later(1, lambda: search.outcomes.setdefault((address, port), call.outcome))
        try:
            await call.dial(connect_within=1.5, greet_within=4)
            search.outcomes[address, port] = call.outcome
            search.incompatible = search.incompatible or call.incompatible
            if call.streams and call.incompatible:
                call.streams[1].write(encode_greeting(self.greeting()))  # so that it can tell its user, too
            elif call.streams and call.greeting and await self._link(search, call.greeting, port, *call.streams):
                call.streams = None
        finally:
            call.hang_up()
        await asyncio.sleep(_REDIAL)

    async def _ask_for_link(
        self, listener: Greeting, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> tuple[bytes, Pair | None]:
        """Answer a listener's greeting with ours.

        Gives WELCOME, REFUSAL, or nothing if it does not reply; and the pairing that it has proven.
        """
        writer.write(encode_greeting(own := self._proofs.answer(listener, self.greeting())))
        try:
            if (reply := await asyncio.wait_for(reader.read(1), 5)) != PROVEN_WELCOME:
                return reply, None
            given = await asyncio.wait_for(reader.readexactly(proofs.LENGTH), 5)
        except (OSError, EOFError, asyncio.TimeoutError):
            return b"", None
        return WELCOME, self._proofs.proven_by([given.decode(errors="replace")], "listener", listener, own)

    async def _link(
        self,
        search: PeerSearch,
        greeting: Greeting,
        port: int,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> bool:
        search.other_command = greeting.command if greeting.command != self._command else ""
        if search.other_command or greeting.id in self.posts.links or greeting.id == self.id:
            return False
        answer, proven = await self._ask_for_link(greeting, reader, writer)
        search.refused_us = answer == REFUSAL and (search.is_named(greeting) or not search.peer.host_name)
        if answer != WELCOME or (matched := self._match(greeting, dialled=search)) is None:
            return False
        if not self._claim(matched, greeting, proven):
            matched.is_unproven = True
            return False
        self.posts.attach(greeting.id, Link(reader, writer, port))
        return True

    def _ways_to(self, member: str) -> list[Way]:
        if member in self._lasting_ways:
            return [self._lasting_ways[member]]
        addresses = self._host.locate(self.search_for(member).peer) if member in self.members else ()
        return [(address, port) for address in addresses for port in self._meeting_ports]

    async def _link_to_member(self, member: str, way: Way, connect_within: float = 1.5) -> DialResult:
        """Add a link to a PC that has met us. Gives 'ok' only if that has worked."""
        call = Call(*way)
        try:
            await call.dial(connect_within, greet_within=5)
            if call.streams and call.greeting and call.greeting.id == member:
                answer, proven = await self._ask_for_link(call.greeting, *call.streams)
                if answer == WELCOME and self._claim(self.search_for(member), call.greeting, proven):
                    self.posts.attach(member, Link(*call.streams, call.port))
                    call.streams = None
                    return "ok"
        finally:
            call.hang_up()
        return "stranger" if call.outcome == "ok" else call.outcome

    async def move_link(self, member: str, address: str, port: int, away_from: Collection[int]) -> None:
        """Link to a PC through one of its kernel-chosen ports, and close our links with it on the ports `away_from`.

        The rendezvous ports are handed over to torch while the PCs still talk. In mirrored mode, WSL before 2.8.5
        cuts a connection once the fixed port that accepted it has no listener. It never does so on a kernel-chosen one.
        """
        if await self._link_to_member(member, (address, port), connect_within=5) == "ok":
            self._lasting_ways[member] = address, port
            for link in self.posts.links[member]:
                if link.port in away_from:
                    link.close()

    def hand_ports_over(self, rendezvous_ports: Collection[int]) -> None:
        """Free our ports for torch. Only the kernel-chosen ones that peers have linked through stay open for them."""
        self._meeting_ports = ()
        self.listeners.keep_only(self._called_on.difference(rendezvous_ports))

    def _dial_the_missing(self, ports: Sequence[int]) -> None:
        for search in self.searches:
            for address in self._host.locate(search.peer) if search.id not in self.posts.links else ():
                for port in ports:
                    key = search.peer, address, port
                    if key not in self._dialling or self._dialling[key].done():
                        self._dialling[key] = self._tasks.start(self._dial(search, address, port))

    def _present(self) -> dict[str, Introduction]:
        members = self.posts.read("member", Introduction)
        for member in members:
            if (farewell := self.posts.farewell_of(member)) and farewell.why == "disagreement":
                raise Disagreement(farewell.detail)
        self._forget_the_departed()
        return {
            origin: member
            for origin, member in sorted(members.items())
            if member.greeting.id == origin and not self.posts.farewell_of(origin)
        }

    @staticmethod
    def _disagreement(members: dict[str, Introduction]) -> Disagreement:
        views = sorted(f"{member.greeting.names[0]} names {listed(member.expects)}" for member in members.values())
        return Disagreement("; ".join(views)[:600])

    async def meet(
        self,
        ports: Sequence[int],
        seconds: float,
        quick: bool,
        on_tick: Callable[[float], None],
        close_after: float | None = None,
    ) -> None:
        """Wait until all peers are there and agree.

        Our listeners must be open. `on_tick` is told how long we have waited. After `close_after` seconds on any PC,
        the meeting goes on with those that are there.
        """
        self.posts.post(
            "member", Introduction(self.greeting(), tuple(search.peer.plain_label for search in self.searches), quick)
        )
        self._meeting_ports = ports
        self._tasks.start(self.relinker.run())
        started, full_since, refused_since = time.monotonic(), 0.0, 0.0
        while True:
            present, now = self._present(), time.monotonic()
            for member in present.values():
                self._claim(self._match(member.greeting), member.greeting)
            if any(len(member.expects) != len(self.searches) for member in present.values()):
                raise self._disagreement(present)
            if close_after is not None and now - started > close_after:
                self.posts.post("closed", Message())
            if self.posts.read("closed", Message).keys() & present.keys():
                self.left_out = [search.peer for search in self.searches if search.id not in present]
                self.searches = [search for search in self.searches if search.id in present]
            if all(search.id in present for search in self.searches):
                break
            full_since = (full_since or now) if len(present) > len(self.searches) else 0.0
            if full_since and now - full_since > _GRACE:
                raise self._disagreement(present)
            refused = any(search.is_at_odds for search in self.searches)
            refused_since = (refused_since or now) if refused else 0.0
            hopeless = any(search.incompatible for search in self.searches) or (
                refused and now - refused_since > _GRACE
            )
            if hopeless or now - started > seconds:
                raise NoMeeting
            self._dial_the_missing(ports)
            on_tick(now - started)
            self.posts.changed.clear()
            await self.posts.wait(self.posts.changed.is_set, 0.05)
        await self._agree(present, max(seconds - (now - started), 30))

    async def _agree(self, present: dict[str, Introduction], seconds: float) -> None:
        calls = {search.id: search.peer.plain_label for search in self.searches}
        self.members = {origin: member for origin, member in present.items() if origin in calls or origin == self.id}
        self.posts.is_gathering = False
        self.posts.post("roster", PeersFound(calls))
        try:
            self.rosters = await self.posts.gather("roster", PeersFound, self.members, seconds)
        except PeerLeft as left:
            if left.farewell.why == "disagreement":
                raise Disagreement(left.farewell.detail) from None
            raise
        if any({origin, *roster.calls} != self.members.keys() for origin, roster in self.rosters.items()):
            raise self._disagreement(self.members)

    def stream_request(self) -> bytes:
        return encode_greeting(replace(self.greeting(), wants="stream"))

    async def leave(self, farewell: Farewell) -> None:
        posts = self.posts

        def all_can_hear() -> bool:
            return all(peer in posts.links or posts.farewell_of(peer) for peer in posts.why_unlinked)

        if farewell.why == "done":  # a link that is just coming back still has to carry our last posts
            await posts.wait(all_can_hear, 1)
        await self.posts.leave(farewell)  # first, since a link may still depend on its listener
        self.listeners.close()
        self._tasks.cancel()
