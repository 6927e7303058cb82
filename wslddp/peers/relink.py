"""Bring back links that have closed or fallen silent. Only a peer that stays away is lost."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass

from wslddp.patience import SILENCE
from wslddp.peers.dial import DialResult
from wslddp.peers.link import CLOSED, PATIENCE, SILENT
from wslddp.peers.posts import PostExchange
from wslddp.tasks import Tasks

_TICK = 0.25  # seconds
_STALE = 3  # seconds of silence after which we dial again. A link speaks every second.
Way = tuple[str, int]  # an address and a port at which a peer listens


@dataclass(frozen=True)
class Patience:
    """The seconds without a word from a peer after which it is lost, by what else is known."""

    silent: float
    closed: float  # its link has closed
    refused: float  # and nothing listens where it did


DURING_CHECKS = Patience(silent=PATIENCE, closed=6, refused=2)
DURING_A_JOB = Patience(silent=SILENCE, closed=SILENCE, refused=15)  # a job outlives a short loss of Wi-Fi


class Relinker:
    """Watches the links of one meeting, until it is cancelled."""

    def __init__(
        self,
        posts: PostExchange,
        ways_to: Callable[[str], Iterable[Way]],
        link_to: Callable[[str, Way], Awaitable[DialResult]],
    ) -> None:
        self._posts, self._ways_to, self._link_to = posts, ways_to, link_to
        self.patience = DURING_CHECKS
        # Counted in ticks and not by the clock, since no one is to blame for the time that this PC was asleep.
        self._ticks_unheard: Counter[str] = Counter()
        self._dialling: dict[tuple[str, Way], asyncio.Task[None]] = {}
        self._refusing: dict[str, bool] = {}
        self._tasks = Tasks()

    def is_out_of_touch(self, peer: str) -> bool:
        """Say whether a peer has been unheard for longer than a link takes to come back."""
        return self._ticks_unheard[peer] * _TICK >= _STALE

    def why_out_of_touch(self, peer: str) -> str:
        return SILENT if peer in self._posts.links else self._posts.why_unlinked[peer]

    async def _dial(self, peer: str, way: Way) -> None:
        self._refusing[peer] = await self._link_to(peer, way) == "refused"

    def _seconds_allowed(self, peer: str) -> float:
        if self.why_out_of_touch(peer) != CLOSED:
            return self.patience.silent
        return self.patience.refused if self._refusing.get(peer) else self.patience.closed

    def _look_after(self, peer: str) -> None:
        posts, links = self._posts, self._posts.links.get(peer, [])
        stale = [link for link in links if time.monotonic() - link.last_heard > _STALE]
        for link in links:
            link.patience = self.patience.silent - _STALE
        if len(stale) < len(links):
            self._ticks_unheard[peer] = 0
            for link in stale:
                link.close()
            return
        if posts.is_gathering or posts.farewell_of(peer):  # until all are there, the meeting dials
            return
        self._ticks_unheard[peer] = max(self._ticks_unheard[peer] + 1, round(_STALE / _TICK) if stale else 0)
        if not links and self._ticks_unheard[peer] * _TICK >= self._seconds_allowed(peer):
            posts.declare_lost(peer, self.why_out_of_touch(peer))
            self._ticks_unheard[peer] = 0
        for way in self._ways_to(peer):
            if (peer, way) not in self._dialling or self._dialling[peer, way].done():
                self._dialling[peer, way] = self._tasks.start(self._dial(peer, way))
        posts.changed.set()

    async def run(self) -> None:
        try:
            while True:
                await asyncio.sleep(_TICK)
                for peer in {*self._posts.links, *self._posts.why_unlinked}:
                    self._look_after(peer)
        finally:
            self._tasks.cancel()
