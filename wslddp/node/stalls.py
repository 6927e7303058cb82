"""Notice that no rank steps any more, and say where each one stands. The PCs tell each other, so that all agree."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Annotated

from msgspec import Meta

from wslddp.files.saves.clock import Clock
from wslddp.findings import Finding, finding
from wslddp.inside import slots
from wslddp.node.job_network import JobNetwork
from wslddp.peers.messages import Invalid, Message
from wslddp.text import counted, listed, one_line, time_span

_SHORTEST_STALL = 60  # seconds
_TIMES_THE_LONGEST = 5  # pause between two steps so far
_BETWEEN_LOOKS = 0.5
_NOTED_WITHIN_NS = 5 * 10**9
_MOST_POSTS, _MOST_RANKS = 50, 16  # of one PC
_Count = Annotated[int, Meta(ge=0, le=1 << 60)]


class Standing(Message, frozen=True):
    """Where one rank stands."""

    rank: _Count
    progress: tuple[_Count, _Count]  # in steps, and in backward passes
    place: Annotated[str, Meta(max_length=slots.LONGEST_PLACE)] = ""  # empty if its Python does not get to say
    is_waiting: bool = False


class _Stalled(Message, frozen=True):
    ranks: Annotated[tuple[Standing, ...], Meta(max_length=_MOST_RANKS)]


def _awaited(ranks: Sequence[Standing]) -> list[Standing]:
    """Pick the ranks that the others wait for. With NCCL a rank does not show that it waits, but it is further on."""
    busy = [each for each in ranks if not each.is_waiting]
    behind = [each for each in busy if each.progress == min(other.progress for other in busy)]
    return behind if len(behind) < len(ranks) else []


def _named(ranks: Sequence[Standing], pc_of: Mapping[Standing, str]) -> str:
    return f"{counted('rank', (each.rank for each in ranks))} on {listed(dict.fromkeys(map(pc_of.get, ranks)))}"


def describe(standings: Mapping[str, Sequence[Standing]], seconds: float, *, ends_the_attempt: bool) -> Finding:
    """Report a stall. `standings` are by PC."""
    pc_of = {each: pc for pc, ranks in standings.items() for each in ranks}
    ranks = sorted(pc_of, key=lambda each: each.rank)
    awaited = _awaited(ranks)
    if awaited:
        who = f"The others wait for {_named(awaited, pc_of)}."
    elif len(ranks) == 1:
        who = ""
    elif all(each.is_waiting for each in ranks):
        who = "All wait, as when they have called different collectives, or the link has failed."
    else:
        who = "None is seen to wait for another."
    alike: dict[str, list[Standing]] = {}
    for each in (*awaited, *(each for each in ranks if each not in awaited)):
        where = f"{'waiting ' * each.is_waiting}at {each.place}" if each.place else "stopped, or in native code"
        alike.setdefault(where, []).append(each)
    return finding(
        "job-stalled",
        pc_of[awaited[0]] if awaited else "",
        severity="error" if ends_the_attempt else "warning",
        variant="ended" if ends_the_attempt else "",
        evidence="; ".join(f"{_named(group, pc_of)}: {where}" for where, group in alike.items()),
        time=time_span(seconds),
        who=who,
    )


class StepGaps:
    """The times without a step, over all attempts of a job."""

    def __init__(self, limit: float, longest: float = 0) -> None:
        """`limit` is that of --stall-after, or 0."""
        self._limit, self.longest = limit, longest
        self._steps, self._since = 0, 0.0

    def has_stepped(self, steps: int, now: float) -> bool:
        """Take the workers' count, and say whether it has grown."""
        if steps == self._steps:
            return False
        self.longest = max(self.longest, self.present(now))
        self._steps, self._since = steps, now
        return True

    def present(self, now: float) -> float:
        """Give the seconds since the last step. Before the first, the script may take as long as it likes."""
        return now - self._since if self._steps else 0

    def is_a_stall(self, now: float) -> bool:
        return self.present(now) > (self._limit or max(_SHORTEST_STALL, _TIMES_THE_LONGEST * self.longest))


class StallWatch:
    """One attempt on one PC. Each PC posts where its ranks stand once it takes the job for stalled."""

    def __init__(self, place: JobNetwork, clock: Clock, pauses: StepGaps, *, ends_the_attempt: bool) -> None:
        self._place, self._posts, self._clock, self._pauses = place, place.meeting.posts, clock, pauses
        self._ends_the_attempt = ends_the_attempt
        self._taken: Counter[str] = Counter()  # posts, by PC
        self._since_the_last_step: dict[str, Sequence[Standing]] = {}
        self._stall: Finding | None = None

    def _standings(self) -> Iterator[Standing]:
        for index, numbers in enumerate(self._clock.workers()[:_MOST_RANKS]):
            is_noted = time.monotonic_ns() - numbers[slots.PLACE_NOTED_NS] < _NOTED_WITHIN_NS
            yield Standing(
                rank=numbers[slots.RANK],
                progress=(numbers[slots.STEPS], numbers[slots.PASSES]),
                place=one_line(self._clock.place_of(index), slots.LONGEST_PLACE) if is_noted else "",
                is_waiting=is_noted and bool(numbers[slots.IS_WAITING]),
            )

    def _take_the_posts(self) -> None:
        for member in self._place.store.members:
            while post := self._posts.read(f"stall-{self._taken[member]}", _Stalled).get(member):
                self._taken[member] += 1
                self._since_the_last_step[member] = post.ranks

    def _stall_of_all(self) -> Finding | None:
        self._take_the_posts()
        if self._stall is None and len(self._since_the_last_step) == len(self._place.store.members):
            standings = {self._place.label(member): ranks for member, ranks in self._since_the_last_step.items()}
            seconds = self._pauses.present(time.monotonic())
            self._stall = describe(standings, seconds, ends_the_attempt=self._ends_the_attempt)
        return self._stall

    def cause_to_end(self) -> Finding | None:
        """Give the stall for which --stall-after ends the attempt, once there is one."""
        return self._stall_of_all() if self._ends_the_attempt else None

    def summary(self) -> str:
        """Say whom the ranks wait for, while a stall lasts."""
        stall = self._stall
        return one_line(f"{stall.values['who']} `wslddp logs` shows where each rank stands.") if stall else ""

    def _look(self) -> None:
        reading, now, own = self._clock.read(), time.monotonic(), self._place.meeting.id
        self._take_the_posts()
        if self._pauses.has_stepped(reading.most, now):
            self._since_the_last_step, self._stall = {}, self.cause_to_end() if self._stall else None
        is_news = own not in self._since_the_last_step and self._taken[own] < _MOST_POSTS
        # Once a worker has ended, the others are only finishing.
        if is_news and self._pauses.is_a_stall(now) and reading.are_workers_alive():
            with suppress(Invalid):  # there is no room for another post
                self._posts.post(f"stall-{self._taken[own]}", _Stalled(tuple(self._standings())))

    async def keep_watching(self, warn: Callable[[Finding], object]) -> None:
        while not self.cause_to_end():
            await asyncio.sleep(_BETWEEN_LOOKS)
            self._look()
            if not (self._ends_the_attempt or self._stall) and (stall := self._stall_of_all()):
                warn(stall)
