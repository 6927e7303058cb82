"""Wait for the peers and keep the user informed meanwhile. However the command ends, tell the peers why."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Protocol

from wslddp import instructions
from wslddp.findings import Finding, finding
from wslddp.host import interfaces
from wslddp.peers.meeting import Disagreement, NoMeeting, PeerSearch
from wslddp.peers.posts import Farewell, PeerLeft
from wslddp.settings import Peer
from wslddp.survey.measurements import MissingPeer
from wslddp.survey.network import NetworkSurvey
from wslddp.text import listed

_INSTRUCT_AFTER = 1  # seconds
_REPORT_AFTER = 1.3
_LEFT = {"interrupted": "it was interrupted", "done": "its command ended"}


class MeetingDisplay(Protocol):
    """Where a command shows its progress."""

    def progress(self, text: str) -> None: ...
    def say(self, text: str = "") -> None: ...
    def verbatim(self, text: str, indent: int = 0) -> None: ...
    def job_output(self, data: bytes, is_error: bool) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Invitation:
    """How the peers are expected to join."""

    command: str  # what their users type before the --peer options
    rest: str = ""  # and after them
    seconds: float  # how long they are waited for
    start_without_after: float | None = None  # seconds after which those that have come go on alone
    quick: bool = False  # this PC tests only the network
    started_for_us: Sequence[str] = ()  # the names of peers where another PC starts the command, and no one types it
    ports: tuple[int, ...] = ()  # where they listen, if not on the same ports as we do


class PeersLost(Exception):
    """The PCs did not meet, or one has left."""

    def __init__(self, about_peers: list[Finding], about_this_pc: Sequence[Finding] = ()) -> None:
        self.about_peers, self.about_this_pc = about_peers, about_this_pc


class _WaitingNotices:
    """Tells the user, once each, what to type on the missing PCs and what is known so far."""

    def __init__(self, survey: NetworkSurvey, display: MeetingDisplay, invitation: Invitation) -> None:
        self._survey, self._display, self._invitation = survey, display, invitation
        self._told: set[object] = set()

    def missing(self, search: PeerSearch) -> MissingPeer:
        host, lan, invitation = self._survey.host, self._survey.lan(), self._invitation
        this_pc = Peer(host.name, lan.address if lan else "")
        by_name = host.state.answers_to_its_name and not any(peer.address for peer in host.peers)
        located = [Peer(peer.name, next(iter(host.locate(peer)), "")) for peer in host.peers if peer != search.peer]
        peers = instructions.peers_of(None, this_pc, located, by_name=by_name)
        options = instructions.options(peers, self._survey.typed_ports)
        return MissingPeer(
            search=search,
            seconds=invitation.seconds,
            vacant=frozenset(interfaces.vacant_addresses()),
            command=f"{invitation.command} {options} {invitation.rest}".rstrip(),
            setup_options=options,
        )

    def _is_news(self, subject: object) -> bool:
        """Say whether the user has not been told of this yet. The caller then tells them."""
        is_news = subject not in self._told
        self._told.add(subject)
        return is_news

    def _about_peer(self, search: PeerSearch, waited: float) -> None:
        host, label = self._survey.host, search.peer.label
        if waited > _INSTRUCT_AFTER and self._is_news((label, "what to type")):
            self._display.say(f"Waiting for {label}. There, run:")
            self._display.verbatim(self.missing(search).command, 4)
        if waited <= _REPORT_AFTER:
            return
        if host.locate(search.peer):
            if search.seen_so_far and self._is_news((label, "seen")):
                usual = search.is_only_silent(interfaces.vacant_addresses())
                calming = " That is usual until it runs the command." if usual else ""
                self._display.say(f"So far, {label} at {search.seen_so_far}.{calming}")
        elif host.examine().done() and self._is_news((label, "no address")):
            self._display.say(f"No address is known for {label}; it can still call this PC.")

    def tick(self, waited: float) -> None:
        survey = self._survey
        missing = [search for search in survey.meeting.searches if not search.id]
        self._display.progress(f"Waiting for {listed(search.peer.label for search in missing)}... {waited:.0f} s")
        for search in missing:
            if search.peer.label not in self._invitation.started_for_us:
                self._about_peer(search, waited)
        # This PC is judged twice: at once, and again when Windows has been read.
        if waited > _REPORT_AFTER and self._is_news(("judged", survey.host.examine().done())):
            for item in survey.checks.judge(survey.measure()):
                if self._is_news(item.code):
                    self._display.say(f"So far, on this PC: {item.summary}")
        for name in survey.meeting.strangers:
            if self._is_news((name, "called")):
                self._display.say(f"{name} called, but is not among this PC's peers.")


def _to_blame(searches: Sequence[PeerSearch]) -> Sequence[PeerSearch]:
    """Pick the peers that kept the meeting from coming about: those that never can join, or else those not there."""
    hopeless = [search for search in searches if search.incompatible or search.is_at_odds]
    return hopeless or [search for search in searches if not search.id] or searches


@asynccontextmanager
async def with_peers(survey: NetworkSurvey, display: MeetingDisplay, invitation: Invitation) -> AsyncIterator[None]:
    """Run a block once the peers have come. Raises PeersLost if they do not, or if one leaves during the block."""
    notices, host, farewell = _WaitingNotices(survey, display, invitation), survey.host, Farewell("interrupted")
    try:
        await survey.meet(
            invitation.seconds, invitation.quick, notices.tick, invitation.ports, invitation.start_without_after
        )
        yield
        farewell = Farewell("done")
    except NoMeeting:
        farewell = Farewell("gave-up", "it stopped waiting for another PC")
        await asyncio.gather(host.examine(), host.resolver.settle())
        missing = map(notices.missing, _to_blame(survey.meeting.searches))
        about_peers = [item for peer in missing for item in survey.checks.judge_missing(peer, host.name)]
        raise PeersLost(about_peers, survey.checks.judge(survey.measure())) from None
    except Disagreement as error:
        farewell = Farewell("disagreement", str(error))
        raise PeersLost([finding("peers-disagree", host.name, reason=error)]) from None
    except PeerLeft as left:
        name, reason = survey.meeting.name_of(left.peer), _LEFT.get(left.farewell.why, left.farewell.detail)
        farewell = Farewell("gave-up", f"it lost {name}")
        raise PeersLost([finding("peer-left", name, reason=reason)]) from None
    finally:
        await survey.meeting.leave(farewell)
