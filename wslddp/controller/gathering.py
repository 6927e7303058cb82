"""Reach a job's PCs for each attempt, and choose and reserve them."""

import time
from collections.abc import Sequence
from dataclasses import replace

from wslddp.controller import machine, reach
from wslddp.controller import observations as obs
from wslddp.controller.reach import Connections
from wslddp.controller.reserving import Reservations
from wslddp.controller.roster import Invited, Roster
from wslddp.findings import Finding
from wslddp.group.members import Group, Member, no_progress
from wslddp.jobs.reporter import Reporter
from wslddp.jobs.reservation import Occupant
from wslddp.jobs.spec import JobSpec
from wslddp.network import is_address
from wslddp.node.choice import with_advice_to_train_without_it
from wslddp.settings import Remote
from wslddp.survey.this_pc import ThisPc
from wslddp.transport import CONNECT_SECONDS
from wslddp.transport.pc import this_pc

_HURRIED_SECONDS = 4  # to connect, where the job can do without a PC, and while a lost one is waited for
_FRESH_FOR = 30  # seconds for which a queued job relies on what it has read of the PCs


class Gathering:
    """Gathers the PCs of one job. Later attempts get those of the first, unless --pcs leaves the choice open."""

    roster: Roster  # of the last try

    def __init__(self, spec: JobSpec, occupant: Occupant, connections: Connections, reporter: Reporter) -> None:
        self._spec, self._connections, self._reporter = spec, connections, reporter
        self._invited = Invited(spec.remotes, spec.choice, spec.peers, spec.pythons)
        self.reservations = Reservations(occupant, connections, reporter.warn)
        self._tries, self._reached_at, self._is_waiting = 0, 0.0, False
        self._names: dict[Remote, str] = {}  # of the remotes that have answered once
        self._refusals: dict[Remote, list[Finding]] = {}  # that would only repeat, such as of a password
        self.last_used: list[Remote | None] = []  # by the last attempt; None is this PC

    def _new_group(self, host: ThisPc, remotes: Sequence[Remote]) -> Group:
        is_first, choice = self._tries == 1, self._spec.choice
        seconds = CONNECT_SECONDS if is_first and not (choice.available or choice.count) else _HURRIED_SECONDS
        # A PC that is known by its address may have a new lease. Every other try looks for it by its name.
        names = {each.host: name for each, name in self._names.items() if is_address(each.host) and self._tries % 2}
        # Later on, progress would hide what the job waits for.
        progress = self._reporter.progress_of if is_first and not self._spec.queue else no_progress
        group = Group(Member(host.name, None, this_pc()), remotes, "", progress, seconds, names)
        for member, remote in zip(group.members[1:], remotes, strict=True):
            member.label, member.failures = self._names.get(remote, member.label), [*self._refusals.get(remote, ())]
        return group

    def reach(self, *, only_the_last: bool) -> None:
        """Make a new roster: of the last attempt's PCs, or of all that the job may use. Raises Problem."""
        self._tries += 1
        host, invited = ThisPc.read(self._spec.peers, allow_none=True), self._invited
        if only_the_last:
            invited = replace(invited, choice=replace(invited.choice, count=min(invited.choice.count, 1)))
        remotes = [each for each in self.last_used if each] if only_the_last else invited.remotes_to_reach(host)
        self.roster = Roster(self._new_group(host, remotes), host, invited)
        self._connections.agent(self.roster.group.seat)  # which starts while the others are reached
        self.roster.reach(self._connections, job_goes_on=only_the_last)
        self._reached_at = time.monotonic()
        for member in self.roster.group.members:
            if member.remote and any(item.code in machine.HOPELESS for item in member.failures):
                self._refusals[member.remote] = member.failures
            elif member.remote and not member.failures:
                self._names[member.remote] = member.label

    def _take(self, *, only_if_free: bool) -> list[Member] | obs.Busy | obs.Obstructed:
        return self.reservations.take(self.roster, self._spec.choice.count, self.last_used, only_if_free=only_if_free)

    def _reach_and_take(self, *, only_if_free: bool) -> list[Member] | obs.Busy | obs.Obstructed:
        """While the PCs stay busy, only ask their agents. An old roster is renewed to use it, or to add a PC."""
        if self._is_waiting:
            taken, is_fresh = self._take(only_if_free=only_if_free), time.monotonic() < self._reached_at + _FRESH_FOR
            if is_fresh or (isinstance(taken, obs.Busy) and not self.roster.errors):
                return taken
        self.reach(only_the_last=bool(self.last_used) and not self._spec.choice.count)
        self._reporter.warn(self.roster.left_out)
        if self.roster.errors and not self._spec.choice.count:
            return obs.Obstructed(self.roster.errors)
        return self._take(only_if_free=only_if_free)

    def gather(self, *, only_if_free: bool) -> obs.Gathered | obs.Busy | obs.Obstructed:
        """Leave only the reserved PCs as the roster's members. Raises Problem."""
        taken = self._reach_and_take(only_if_free=only_if_free)
        self._is_waiting = isinstance(taken, obs.Busy)
        if isinstance(taken, obs.Busy):
            self.reservations.release()
            return taken
        if isinstance(taken, obs.Obstructed):
            if self.last_used or self._spec.choice.count:  # the user no longer chooses the PCs
                return taken
            return obs.Obstructed(list(map(with_advice_to_train_without_it, taken.errors)))
        roster = self.roster
        self._reporter.warn(reach.as_left_out(member) for member in roster.members if member.failures)
        roster.members = [member for member in roster.members if member in taken]
        return obs.Gathered()

    def note_as_used(self) -> None:
        """Make later attempts keep to the roster's PCs. Of typed peers, only their own PCs know who has come."""
        roster, choice = self.roster, self._invited.choice
        self.last_used = [member.remote for member in roster.members]
        self._invited = replace(
            self._invited, choice=replace(choice, available=choice.available and bool(roster.further))
        )
