"""The frame around verify and run: wait for the peers, keep the user informed, and always say goodbye."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Protocol

from wslddp.findings import Finding, finding
from wslddp.peers.board import Farewell, PeerLeft
from wslddp.peers.meeting import Disagreement, NoMeeting, Search
from wslddp.settings import Peer
from wslddp.text import listed
from wslddp.verify import absence
from wslddp.verify.survey import Survey

_INSTRUCT_AFTER = 1
_REPORT_AFTER = 1.3
_LEFT = {"interrupted": "it was interrupted", "done": "its command ended"}


class Display(Protocol):
    def progress(self, text: str) -> None: ...
    def say(self, text: str = "") -> None: ...
    def verbatim(self, text: str, indent: int = 0) -> None: ...


class Broken(Exception):
    """The PCs did not meet, or one has left."""

    def __init__(self, findings: list[Finding], own: Sequence[Finding] = ()) -> None:
        """`own` is what this PC has found out about itself."""
        self.findings, self.own = findings, own


class Gathering:
    def __init__(self, survey: Survey, display: Display, command: Sequence[str], typed_ports: Sequence[int]) -> None:
        """`command` is what the peers' users type, split where the --peer options go."""
        self._survey, self._display, self._command = survey, display, command
        self._ports = "".join(f" --port {port}" for port in typed_ports)
        self._told: set[object] = set()

    def _options_for(self, search: Search) -> str:
        host, lan = self._survey.host, self._survey.lan()
        by_address = lan and (not host.state.linux.wsl or any(peer.address for peer in host.peers))
        own = Peer(host.name, lan.address if lan and by_address else "")
        return " ".join(f"--peer {peer}" for peer in (own, *host.peers) if peer != search.peer) + self._ports

    def _command_for(self, search: Search) -> str:
        return " ".join([self._command[0], self._options_for(search), *self._command[1:]])

    def _once(self, key: object, text: str, command: str = "") -> None:
        if text and key not in self._told:
            self._told.add(key)
            self._display.say(text)
            if command:
                self._display.verbatim(command, 4)

    def _tick(self, waited: float) -> None:
        survey = self._survey
        missing = [search for search in survey.meeting.searches if not search.id]
        self._display.progress(f"Waiting for {listed(search.peer.label for search in missing)}... {waited:.0f} s")
        for search in missing if waited > _INSTRUCT_AFTER else ():
            label = search.peer.label
            self._once(search.peer, f"Waiting for {label}. There, run:", self._command_for(search))
            if waited > _REPORT_AFTER and survey.host.locate(search.peer):
                calming = " That is usual until it runs the command." if absence.is_only_silent(search) else ""
                news = absence.seen(search) and f"So far, {label} at {absence.seen(search)}.{calming}"
                self._once((label, "seen"), news)
            elif waited > _REPORT_AFTER and survey.host.examine().done():
                self._once((label, "lost"), f"No address is known for {label}; it can still call this PC.")
        stage = ("judged", survey.host.examine().done()) if waited > _REPORT_AFTER else None
        if stage and stage not in self._told:
            self._told.add(stage)
            for item in survey.judge():
                self._once(item.code, f"So far, on this PC: {item.summary}")
        for name in survey.meeting.strangers:
            self._once(name, f"{name} called, but is not among this PC's peers.")

    def _absences(self, seconds: float) -> list[Finding]:
        survey = self._survey
        missing = [search for search in survey.meeting.searches if not search.id or search.incompatible]
        hopeless = [search for search in missing if search.incompatible or search.refused_us]
        return [
            item
            for search in hopeless or missing or survey.meeting.searches
            for item in absence.judge(
                search, survey.host.name, seconds, self._command_for(search), self._options_for(search)
            )
        ]

    @asynccontextmanager
    async def met(self, seconds: float, quick: bool, ports: tuple[int, ...] = ()) -> AsyncIterator[None]:
        """Raises Broken."""
        survey, farewell = self._survey, Farewell("interrupted")
        try:
            await survey.meet(seconds, quick, self._tick, ports)
            yield
            farewell = Farewell("done")
        except NoMeeting:
            farewell = Farewell("gave-up", "it stopped waiting for another PC")
            await asyncio.gather(survey.host.examine(), survey.host.resolver.settle())
            raise Broken(self._absences(seconds), survey.judge()) from None
        except Disagreement as error:
            farewell = Farewell("disagreement", str(error))
            raise Broken([finding("peers-disagree", survey.host.name, reason=error)]) from None
        except PeerLeft as left:
            name, reason = survey.meeting.name_of(left.peer), _LEFT.get(left.farewell.why, left.farewell.detail)
            farewell = Farewell("gave-up", f"it lost {name}")
            raise Broken([finding("peer-left", name, reason=reason)]) from None
        finally:
            await survey.meeting.leave(farewell)
