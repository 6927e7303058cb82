"""With --min-pcs: look for the absent PCs while an attempt runs, and get those ready that have returned."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from wslddp.agent.client import AgentFailed, NoAgent
from wslddp.agent.messages import Look, Occupants
from wslddp.controller import members, reach
from wslddp.controller.gathering import Gathering
from wslddp.controller.members import Candidate
from wslddp.controller.reach import ANSWERS_WITHIN, Connections
from wslddp.controller.roster import Roster
from wslddp.controller.sizing import Sizing
from wslddp.controller.supplies import Supplies
from wslddp.findings import Finding, Problem
from wslddp.group.members import Member
from wslddp.jobs.reporter import Reporter
from wslddp.jobs.reservation import Occupant
from wslddp.settings import Remote
from wslddp.tasks import unattended
from wslddp.text import listed

_SOONEST, _LATEST = 2, 30  # seconds between two calls. Looking a name up costs Windows a second.
_TO_END = 10
_NO_STEPS = "No step has been counted so far, and without those wslddp sees no save. It needs a torch optimiser."


class Returning:
    """One attempt's search, in the background and through connections of its own."""

    def __init__(
        self, gathering: Gathering, sizing: Sizing, supplies: Supplies, occupant: Occupant, reporter: Reporter
    ) -> None:
        self._gathering, self._sizing, self._supplies, self._reporter = gathering, sizing, supplies, reporter
        self._occupant, self._connections, self._is_over = occupant, Connections(), threading.Event()
        self._training = list(gathering.last_used)
        self._absent = [pc for pc in gathering.everyone if pc and pc not in self._training]
        self._ready: set[Remote] = set()
        self.remarks = {gathering.name_of(pc): "away" for pc in self._absent}  # for `top`
        self.joining: dict[Remote, str] = {}  # with their names
        self.has_seen_a_step = False
        self._supplying = threading.Lock()
        unattended(self._keep_searching)

    def _is_free(self, pc: Member) -> bool:
        with suppress(NoAgent, AgentFailed):
            jobs = self._connections.agent(pc).ask(Look(self._occupant.token), Occupants, within=ANSWERS_WITHIN).others
            if jobs:
                self.remarks[pc.label] = f"runs {members.name_of(jobs[0], self._occupant.controller)}"
            return not jobs
        return False

    def _get_ready(self, roster: Roster, pc: Member) -> Sequence[Finding]:
        self.remarks[pc.label], roster.members = "is back, and being got ready", [pc]
        self._reporter.say(f"{pc.label} is back.")
        self._sizing.count_workers([pc], self._connections)
        try:
            with self._supplying:
                return self._supplies.bring(roster)
        except Problem as problem:
            return problem.all_on(self._reporter.pc)

    def _see_to(self, roster: Roster, pc: Member) -> None:
        assert pc.remote
        if pc.failures:
            self.remarks[pc.label] = reach.why_away(pc)
        if pc.failures or not self._is_free(pc):
            self._ready.discard(pc.remote)
        elif pc.remote not in self._ready:
            if not (errors := self._get_ready(roster, pc)):
                self._ready.add(pc.remote)
            elif not self._is_over.is_set():
                self.remarks[pc.label] = "cannot be got ready: see `wslddp logs`"
                self._reporter.warn(replace(item, severity="warning") for item in errors)
                self._sizing.absences.note_trouble(pc.remote, time.monotonic())

    def _choose(self) -> None:
        """Decide which of the PCs that are ready would make the job larger."""
        ready, name_of = [pc for pc in self._absent if pc in self._ready], self._gathering.name_of
        pcs = [*self._training, *ready]
        candidates = [Candidate("", has_run_the_job=pc in self._training) for pc in pcs]
        chosen = [pcs[place] for place in self._sizing.choose(pcs, candidates, only_if_free=False)]
        joining = {pc: name_of(pc) for pc in ready if pc in chosen and len(chosen) > len(self._training)}
        if joining and joining != self.joining:
            verb = "joins" if len(joining) == 1 else "join"
            promise = f"{listed(joining.values())} {verb} after the next save."
            self._reporter.say(promise if self.has_seen_a_step else f"{promise} {_NO_STEPS}")
        if ready and not joining:
            self._reporter.warn(self._sizing.unfit(pcs, is_error=False))
        when = "joins after the next save" if self.has_seen_a_step else "ready, but joins only once steps are counted"
        self.remarks |= {name_of(pc): when if pc in joining else "ready, not needed" for pc in ready}
        self.joining = joining

    def _search(self) -> None:
        held_back = [pc for pc in self._absent if self._sizing.absences.is_held_back(pc, time.monotonic())]
        self.remarks |= {self._gathering.name_of(pc): "left out for a while" for pc in held_back}
        if wanted := [pc for pc in self._absent if pc not in held_back]:
            roster = self._gathering.call(wanted, self._connections)
            for pc in (pc for pc in roster.group.members if pc.remote in wanted and not self._is_over.is_set()):
                self._see_to(roster, pc)
        self.remarks = {name: self.remarks[name] for name in map(self._gathering.name_of, self._absent)}
        self._choose()

    def _keep_searching(self) -> None:
        began = time.monotonic()
        while self._absent and not self._is_over.wait(min(_SOONEST + (time.monotonic() - began) / 20, _LATEST)):
            with suppress(Problem, OSError):
                self._search()

    def close(self) -> None:
        """End the search. What is on its way to a PC is taken up again by the next."""
        self._is_over.set()
        self._connections.cut()
        if self._supplying.acquire(timeout=_TO_END):
            self._supplying.release()
