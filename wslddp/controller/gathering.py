"""Reach a job's PCs for each attempt, and choose and reserve them."""

import time
from collections.abc import Collection, Sequence
from dataclasses import replace

from wslddp.controller import machine, reach
from wslddp.controller import observations as obs
from wslddp.controller.reach import Connections
from wslddp.controller.reserving import Reservations
from wslddp.controller.roster import Invited, Roster
from wslddp.controller.sizing import Sizing
from wslddp.findings import Finding, finding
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
    """Gathers the PCs of one job. Later attempts get those of the first, unless --pcs or --min-pcs is given."""

    roster: Roster  # of the last try

    def __init__(
        self, spec: JobSpec, occupant: Occupant, connections: Connections, reporter: Reporter, sizing: Sizing | None
    ) -> None:
        self._spec, self._connections, self._reporter = spec, connections, reporter
        self._sizing = sizing
        self._invited = Invited(
            spec.remotes, spec.choice, spec.peers, spec.pythons, tuple(spec.balance.pcs if spec.balance else ())
        )
        self.reservations = Reservations(occupant, connections, reporter.warn)
        self._tries, self._reached_at, self._is_waiting = 0, 0.0, False
        self._names: dict[Remote, str] = {}  # of the remotes that have answered once
        self._refusals: dict[Remote, list[Finding]] = {}  # that would only repeat, such as of a password
        self.everyone: list[Remote | None] = []  # that the job may use
        self.last_used: list[Remote | None] = []  # by the last attempt; None is this PC

    @property
    def _has_a_choice(self) -> bool:
        return bool(self._spec.choice.count or self._sizing)

    def name_of(self, remote: Remote) -> str:
        return self._names.get(remote, remote.host)

    def _new_group(self, host: ThisPc, remotes: Sequence[Remote], only: Collection[Remote | None] | None) -> Group:
        """Make a group of these remotes. If `only` some are to be called, the others count as failed."""
        is_first, choice = self._tries == 1, self._spec.choice
        seconds = CONNECT_SECONDS if is_first and not (choice.available or self._has_a_choice) else _HURRIED_SECONDS
        # A PC that is known by its address may have a new lease. Every other try looks for it by its name.
        names = {each.host: name for each, name in self._names.items() if is_address(each.host) and self._tries % 2}
        # Later on, progress would hide what the job waits for.
        progress = self._reporter.progress_of if is_first and not self._spec.queue else no_progress
        group = Group(Member(host.name, None, this_pc()), remotes, "", progress, seconds, names)
        for member, remote in zip(group.members[1:], remotes, strict=True):
            member.label, member.failures = self._names.get(remote, member.label), [*self._refusals.get(remote, ())]
            if only is not None and remote not in only:
                member.failures.append(finding("remote-lost", member.label, host=member.label, reason="it has left"))
        return group

    def _note_the_answers(self, roster: Roster) -> None:
        for member in roster.group.members:
            if member.remote and any(item.code in machine.HOPELESS for item in member.failures):
                self._refusals[member.remote] = member.failures
            elif member.remote and not member.failures:
                self._names[member.remote] = member.label

    def call(self, remotes: Collection[Remote], connections: Connections) -> Roster:
        """Reach some of the job's PCs beside a running attempt. Raises Problem."""
        self._tries += 1
        host = self.roster.host
        roster = Roster(self._new_group(host, self._invited.remotes_to_reach(host), remotes), host, self._invited)
        roster.reach(connections)
        self._note_the_answers(roster)
        return roster

    def reach(self, *, only_the_last: bool, only: Collection[Remote | None] | None = None) -> None:
        """Make a new roster: of the last attempt's PCs, or of all that the job may use. Raises Problem."""
        self._tries += 1
        host, invited = ThisPc.read(self._spec.peers, allow_none=True), self._invited
        if only_the_last and self._sizing:
            only = self.last_used
        elif only_the_last:
            invited = replace(invited, choice=replace(invited.choice, count=min(invited.choice.count, 1)))
        remotes = invited.remotes_to_reach(host) if only or not only_the_last else list(filter(None, self.last_used))
        self.roster = Roster(self._new_group(host, remotes, only), host, invited)
        self._connections.agent(self.roster.group.seat)  # which starts while the others are reached
        self.roster.reach(self._connections, job_goes_on=only_the_last)
        self._reached_at = time.monotonic()
        self._note_the_answers(self.roster)
        self.everyone = [member.remote for member in self.roster.by_preference()]
        if only_the_last:
            self.roster.members = [member for member in self.roster.members if member.remote in self.last_used]

    def _take(self, *, only_if_free: bool) -> list[Member] | obs.Busy | obs.Obstructed:
        roster, count = self.roster, self._spec.choice.count
        if self._sizing:
            self._sizing.count_workers(roster.members, self._connections)
        return self.reservations.take(roster, count, self.last_used, self._sizing, only_if_free=only_if_free)

    def _reach_and_take(self, *, only_if_free: bool) -> list[Member] | obs.Busy | obs.Obstructed:
        """While the PCs stay busy, only ask their agents. An old roster is renewed to use it, or to add a PC."""
        if self._is_waiting:
            taken, is_fresh = self._take(only_if_free=only_if_free), time.monotonic() < self._reached_at + _FRESH_FOR
            if is_fresh or (isinstance(taken, obs.Busy) and not self.roster.errors):
                return taken
        if self._sizing and self._sizing.expected:  # a call to a PC that is off would hold the others up
            expected, self._sizing.expected = self._sizing.expected, set()
            self.reach(only_the_last=False, only=expected)
            if isinstance(taken := self._take(only_if_free=only_if_free), list):
                return taken
        self.reach(only_the_last=bool(self.last_used) and not self._has_a_choice)
        self._reporter.warn(self.roster.left_out)
        if self.roster.errors and not self._has_a_choice:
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
            if self.last_used or self._has_a_choice:  # the user no longer chooses the PCs
                return taken
            return obs.Obstructed(list(map(with_advice_to_train_without_it, taken.errors)))
        roster = self.roster
        if not (self._sizing and self.last_used):  # which has told of each PC as it left
            self._reporter.warn(
                reach.as_left_out(pc, for_now=bool(self._sizing)) for pc in roster.members if pc.failures
            )
        if self._sizing:
            self._reporter.warn(
                self._sizing.unfit([pc.remote for pc in roster.members if not pc.failures], is_error=False)
            )
        roster.members = [member for member in roster.members if member in taken]
        return obs.Gathered()

    def note_as_used(self) -> None:
        """Make later attempts keep to the roster's PCs. Of typed peers, only their own PCs know who has come."""
        roster, choice = self.roster, self._invited.choice
        self.last_used = [member.remote for member in roster.members]
        self._invited = replace(
            self._invited, choice=replace(choice, available=choice.available and bool(roster.further)), weighted=()
        )
