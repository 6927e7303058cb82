"""Find out which PCs are free, and reserve those of an attempt: all of them, or none."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial

from wslddp.agent.client import AgentFailed, NoAgent
from wslddp.agent.messages import Look, Occupants, Reserve, Unreserve
from wslddp.controller import members
from wslddp.controller import observations as obs
from wslddp.controller.members import Candidate
from wslddp.controller.reach import ANSWERS_WITHIN, Connections
from wslddp.controller.roster import Roster
from wslddp.controller.sizing import Sizing
from wslddp.findings import Finding, Problem, finding
from wslddp.group.members import Member
from wslddp.jobs.reservation import Occupant
from wslddp.settings import Remote
from wslddp.tasks import are_done, side_by_side

_TO_RELEASE = 5  # seconds. An agent that takes longer is gone, and its reservation ends with it.
_FOR_A_NEW_AGENT = 90


class Reservations:
    """One job's reservations."""

    def __init__(self, occupant: Occupant, connections: Connections, warn: Callable[[list[Finding]], None]) -> None:
        self._occupant, self._connections, self._warn = occupant, connections, warn
        self._held: dict[Remote | None, Member] = {}

    def _ask(self, request: Look | Reserve, pcs: Sequence[Member]) -> dict[Member, list[Occupant]]:
        """Give the other jobs on each PC that answers. The others have that among their failures."""
        found = {}

        def ask(member: Member) -> None:
            within = ANSWERS_WITHIN if member.remote else _FOR_A_NEW_AGENT
            with member.noting_failures():
                try:
                    found[member] = self._connections.agent(member).ask(request, Occupants, within=within).others
                except (NoAgent, AgentFailed):
                    raise Problem("remote-lost", host=member.label, reason="its wslddp has ended") from None

        for asking in side_by_side(ask, [member for member in pcs if not member.failures]):
            asking.result()
        return found

    def release(self, *, keeping: Collection[Member] = ()) -> None:
        kept = {member.remote for member in keeping}
        leaving = [self._held.pop(remote) for remote in list(self._held) if remote not in kept]

        def release(member: Member) -> None:
            with suppress(NoAgent, AgentFailed, Problem):
                if agent := self._connections.open_agent(member):
                    agent.ask(Unreserve(self._occupant.token), Unreserve)

        are_done(side_by_side(release, leaving), _TO_RELEASE)

    def _warn_of_others(self, occupants: dict[Member, list[Occupant]]) -> None:
        in_words = partial(members.with_their_commands, this_pc=self._occupant.controller)
        self._warn([finding("pc-busy", pc.label, jobs=in_words(jobs)) for pc, jobs in occupants.items() if jobs])

    def take(
        self,
        roster: Roster,
        count: int,
        last_used: Collection[Remote | None],
        sizing: Sizing | None,
        *,
        only_if_free: bool,
    ) -> list[Member] | obs.Busy | obs.Obstructed:
        """Reserve `count` of a roster's PCs, or with 0 all of them, and give those. With `sizing`, that decides."""
        pcs = roster.by_preference()
        has_a_choice, count = bool(count or only_if_free), sizing.least if sizing else count or len(pcs)
        occupants = self._ask(Look(self._occupant.token), pcs) if has_a_choice else {}

        def candidates() -> list[Candidate]:
            return [
                Candidate(
                    pc.label, not pc.failures, occupants.get(pc, ()), roster.must_be_first(pc), pc.remote in last_used
                )
                for pc in pcs
            ]

        def choose(*, only_if_free: bool) -> list[int]:
            if sizing:
                return sizing.choose([pc.remote for pc in pcs], candidates(), only_if_free=only_if_free)
            return members.choose(candidates(), count, only_if_free=only_if_free)

        if chosen := [pcs[place] for place in choose(only_if_free=only_if_free)]:
            self.release(keeping=chosen)
            self._held |= {member.remote: member for member in chosen}
            found = self._ask(Reserve(self._occupant, only_if_free), chosen)
            if len(found) == len(chosen) and not (only_if_free and any(found.values())):
                self._warn_of_others({member: found[member] for member in chosen})
                return chosen
            occupants |= found
            if only_if_free:  # another controller has been quicker
                self.release()
        if only_if_free and choose(only_if_free=False) and any(occupants.values()):
            return obs.Busy(members.what_is_awaited(candidates(), count, self._occupant.controller))
        unfit = sizing.unfit([pc.remote for pc in pcs if not pc.failures], is_error=True) if sizing else []
        return obs.Obstructed([*roster.errors, *unfit])
