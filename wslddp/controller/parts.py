"""Start each PC's part in an attempt, and follow it. A connection that drops is made again, and the part goes on."""

import os
import queue
import threading
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from wslddp import events
from wslddp.agent.client import AgentFailed, NoAgent
from wslddp.agent.parts import Follow, News, Start, StartVerify
from wslddp.controller import observations as obs
from wslddp.controller.advice import with_advice_to_install
from wslddp.controller.reach import ANSWERS_WITHIN, Connections
from wslddp.files.saves.agreed import Agreed, Ranges
from wslddp.findings import Problem
from wslddp.group.members import Member
from wslddp.jobs.live import Sample
from wslddp.tasks import unattended

_TO_START = 60  # seconds
_BETWEEN_TRIES = 0.5
_TICK = 0.05


@dataclass(eq=False)
class Part:
    """wslddp on one member, as this PC follows it."""

    member: Member
    request: Start | StartVerify
    rank: int = 0
    number: str = ""  # of the part, among that PC's jobs
    signals: list[int] = field(default_factory=list)  # that have yet to be sent
    has_started: bool = False  # its torchrun has
    is_silent: bool = False
    status: int | None = None
    was_told_to_end: bool = False  # so what it says from then on is no news
    conclusion: events.Conclusion | None = None
    sample: Sample | None = None


class Parts:
    """The parts of one attempt. Each is followed by a thread, and `listen` takes what they bring."""

    def __init__(
        self,
        parts: Sequence[Part],
        connections: Connections,
        show: Callable[[Part, events.Event], None],
        would_gain_by_install: Collection[str] = (),
    ) -> None:
        self.all, self._connections, self._show = parts, connections, show
        self._would_gain_by_install = would_gain_by_install
        self._arrivals: queue.Queue[tuple[Part, events.Event | obs.OfTheParts]] = queue.Queue(256)
        self.ranges, self._is_over = Ranges(), threading.Event()

    @property
    def agreed(self) -> Agreed:
        return self.ranges.agreed

    def _bring(self, part: Part, arrival: events.Event | obs.OfTheParts) -> None:
        while not self._is_over.is_set():
            with suppress(queue.Full):
                return self._arrivals.put((part, arrival), timeout=_BETWEEN_TRIES)
        return None

    def _start(self, part: Part) -> Follow:
        member = part.member
        try:
            return self._connections.agent(member).ask(part.request, Follow, within=_TO_START)
        except NoAgent:
            raise Problem("remote-lost", host=member.label, reason="it ended before the job began") from None
        except AgentFailed as error:
            raise Problem("no-answer", program=f"wslddp on {member.label}", reason=error) from None

    def _next_news(self, part: Part, request: Follow) -> News | None:
        """Ask until the PC answers. None if the attempt is over before that."""
        since, failures = time.monotonic(), 0
        while not self._is_over.wait(_BETWEEN_TRIES if failures > 1 else 0):
            try:
                news = self._connections.agent(part.member).ask(request, News, within=ANSWERS_WITHIN)
            except (NoAgent, AgentFailed, Problem):
                failures += 1
                self._bring(part, obs.PartSilent(part.member.label, time.monotonic() - since))
            else:
                if failures:
                    self._bring(part, obs.PartHeard(part.member.label))
                return news
        return None

    def _follow_to_its_end(self, part: Part) -> None:
        request, has_concluded = self._start(part), False
        part.number = os.path.basename(os.fsdecode(request.part))
        while not has_concluded:
            request.signal, request.agreed = int(part.signals.pop(0)) if part.signals else 0, self.agreed
            if (news := self._next_news(part, request)) is None:
                return
            if news.is_over:
                raise Problem("job-failed", how="was lost (its wslddp has ended without a word)")
            request.position, part.sample = news.position, news.sample
            for event in events.from_lines(news.lines):
                self._bring(part, with_advice_to_install(event, self._would_gain_by_install))
                has_concluded |= isinstance(event, events.Conclusion)

    def _follow(self, part: Part) -> None:
        has_followed = False
        try:
            with part.member.noting_failures():
                self._follow_to_its_end(part)
                has_followed = True
        finally:
            if not has_followed:
                self._bring(part, obs.PartEnded(part.member.label, is_lost=True))

    def start(self) -> None:
        for part in self.all:
            unattended(partial(self._follow, part))

    def listen(self) -> obs.OfTheParts:
        """Wait a moment for something to arrive, and show it unless it is for the state machine."""
        try:
            part, arrival = self._arrivals.get(timeout=_TICK)
        except queue.Empty:
            return obs.Tick()
        match arrival:
            case events.Started(pcs):
                part.has_started = True
                return obs.PartStarted(part.member.label, tuple(pcs))
            case events.Conclusion():
                part.conclusion, part.status = arrival, arrival.status
                return obs.PartEnded(part.member.label, has_failed=bool(arrival.status))
            case events.Proven(ranges):
                self.ranges.hear(part.rank, ranges)
            case obs.PartEnded():
                part.status = 1
                return arrival
            case obs.PartSilent() | obs.PartHeard():
                part.is_silent = isinstance(arrival, obs.PartSilent)
                return arrival
            case _ if not isinstance(arrival, obs.Tick | obs.PartStarted | obs.TimeToGrow):
                self._show(part, arrival)
        return obs.Tick()

    def signal(self, number: int) -> None:
        for part in self.all:
            if part.status is None:
                part.was_told_to_end = not part.member.failures
                part.signals.append(number)

    def give_up_on(self, pc: str) -> None:
        for part in (each for each in self.all if each.member.label == pc):
            part.status = 1
            part.member.failures.append(Problem("remote-lost", host=pc, reason="it no longer answers").on(pc))

    def stop_following(self) -> None:
        self._is_over.set()
