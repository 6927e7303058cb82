"""The PCs of one command: which of them answer, in which order they come, and what each is told."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from wslddp import pairs
from wslddp.controller import reach
from wslddp.controller.pythons import PythonChoice
from wslddp.controller.reach import Connections, Reached
from wslddp.findings import Finding, Problem, finding
from wslddp.group.members import Group, Member
from wslddp.jobs.command import Command
from wslddp.jobs.plan import AttemptPlan
from wslddp.jobs.spec import Choice
from wslddp.names import short_name
from wslddp.node import choice as choices
from wslddp.settings import Peer, Python, Remote
from wslddp.setup import order
from wslddp.setup.order import Known
from wslddp.survey.this_pc import ThisPc


def _remote_as_known(remote: Remote, host: ThisPc) -> Known:
    return choices.as_known(host, Peer.at(remote.host))


@dataclass(frozen=True)
class Invited:
    """The PCs that the user's options name."""

    remotes: tuple[Remote, ...]
    choice: Choice
    peers: tuple[Peer, ...] = ()  # further PCs, where someone else types the command
    pythons: tuple[Python, ...] = ()
    weighted: tuple[Peer, ...] = ()  # by --balance

    def remotes_to_reach(self, host: ThisPc) -> list[Remote]:
        """Leave out the remotes that --without names, so that no one waits for them or asks for their password."""
        return [each for each in self.remotes if not self.choice.leaves_out(_remote_as_known(each, host))]


class Roster:
    """What has come of one try to reach a group."""

    def __init__(self, group: Group, host: ThisPc, invited: Invited) -> None:
        self.group, self.host, self._invited = group, host, invited
        self._project = os.getcwd()
        self.pythons = PythonChoice(invited.pythons, host, self._project)
        self.reached: dict[Member, Reached] = {}
        self.members: list[Member] = []  # that take part
        self.further: list[Peer] = []  # that take part too, where someone else types the command
        self.left_out: list[Finding] = []  # by --available

    def _known(self, member: Member) -> Known:
        """Give all that a member may be called by: its own name, that in --remote, and that which setup has saved."""
        if member.remote is None:
            return choices.this_pc(self.host)
        typed = _remote_as_known(member.remote, self.host)
        return Known((member.label, *typed.names), tuple(filter(None, (member.reached_at, *typed.addresses))))

    def _names(self, member: Member) -> tuple[str, ...]:
        known = self._known(member)
        return (*known.names, *known.addresses)

    def _further_peers(self) -> list[Peer]:
        """List the PCs where someone else types the command. Saved peers count, unless other remotes are typed."""
        host, invited = self.host, self._invited
        if invited.choice.local or invited.choice.count:
            return []
        are_the_usual = invited.peers or invited.remotes == pairs.load().beside(host.state.settings.remotes)
        taken = [*map(self._known, self.group.members), *(_remote_as_known(each, host) for each in invited.remotes)]
        words = {word for pc in taken for word in (*map(short_name, pc.names), *pc.addresses) if word}
        return [
            peer for peer in host.peers if are_the_usual and words.isdisjoint((short_name(peer.name), peer.address))
        ]

    def _apply_the_options(self) -> None:
        choice, host, members, further = self._invited.choice, self.host, self.group.members, self._further_peers()
        everyone = [*map(self._known, members), *(choices.as_known(host, peer) for peer in further)]
        unreached = [_remote_as_known(each, host) for each in self._invited.remotes if each not in self.group.remotes]
        order.require_among(choice.without, [*everyone, *unreached], "--without")
        saved = choices.with_peers(host, host.peers) if choice.local else []
        order.require_pythons_among(self._invited.pythons, [*everyone, *unreached, *saved])
        if not any(member.failures for member in members):  # one that is off may have a name that we do not know
            order.require_among(self._invited.weighted, [*everyone, *unreached, *saved], "--balance")
        members = [member for member in members if not choice.leaves_out(self._known(member))]
        self.members = [member for member in members if not (choice.available and reach.may_be_off(member))]
        self.left_out = [reach.as_left_out(member) for member in members if member not in self.members]
        self.further = [peer for peer in further if not choice.leaves_out(choices.as_known(host, peer))]
        if len(self.members) < max(choice.count, 1):
            left = f"fewer than {choice.count} PCs" if self.members else "no PC"
            raise Problem("bad-usage", reason=f"that leaves {left} to run the job on.")
        if not self.errors:
            order.require_among(choice.first, self._all_known(), "--first")

    def reach(self, connections: Connections, *, job_goes_on: bool = False) -> None:
        """Greet the remotes, and leave out the PCs that the options do. Raises Problem if one names no PC."""
        group, hello = self.group, reach.hello_for(self._project, *self.pythons.to_look_for())
        hello.job_goes_on = job_goes_on
        self.reached = connections.reach(group, hello)
        lan = self.host.lan([member.reached_at for member in group.members if member.reached_at])
        group.seat.label, group.seat.reached_at = self.host.name, lan.address if lan else ""
        self._apply_the_options()

    @property
    def errors(self) -> list[Finding]:
        return [item for member in self.members for item in member.failures]

    @property
    def remotes(self) -> dict[Member, Reached]:
        return {member: self.reached[member] for member in self.members if member.remote}

    def _as_peers(self) -> list[Peer]:
        return [*(Peer(each.label, each.reached_at) for each in self.members), *map(self.host.completed, self.further)]

    def _all_known(self) -> list[Known]:
        return [*map(self._known, self.members), *(choices.as_known(self.host, peer) for peer in self.further)]

    def must_be_first(self, member: Member) -> bool:
        return bool(order.places_of(self._invited.choice.first, [self._known(member)]))

    def by_preference(self) -> list[Member]:
        """List the members in the order that setup has saved. This PC leads those that it does not name."""
        saved = order.places_of(self.host.saved_order, list(map(self._known, self.members)))
        return list(dict.fromkeys([*(self.members[place] for place in saved), *self.members]))

    def ranked(self, earlier: Sequence[Peer] = ()) -> tuple[Peer, ...]:
        """Give the PCs in the order of their ranks. Those of an `earlier` attempt keep theirs."""
        preferred = [*self._invited.choice.first, *earlier, *self.host.saved_order]
        return order.arranged(self._as_peers(), preferred, self._all_known())

    def moving_rank_0(self, first: Peer) -> list[Finding]:
        """Say so if the PC that usually has rank 0 takes no part, and the user has not left that open."""
        choice = self._invited.choice
        if choice.first or choice.count:
            return []
        return order.moving_rank_0(self.host.saved_order, self._all_known(), first.label)

    def missing_folders(self, members: Sequence[Member], job: Command) -> list[Finding]:
        """Report the PCs that lack the project. A job that names its script without the folder's help can still run."""
        return [
            finding(
                "folder-missing",
                member.label,
                severity="error" if job.needs_folder else "warning",
                variant="" if job.needs_folder else "not-needed",
                folder=self.reached[member].folder,
            )
            for member in members
            if not self.reached[member].welcome.has_folder
        ]

    def lacking_environments(self) -> list[Finding]:
        return [
            item
            for member in self.members
            if member in self.reached
            for item in self.pythons.about_a_missing_environment(
                member.label, self._names(member), self.reached[member].welcome
            )
        ]

    def has_its_own_python(self, member: Member) -> bool:
        return self.pythons.is_typed_for(self._names(member))

    def would_gain_by_install(self) -> set[str]:
        """Name the remotes that do not train with what --install makes."""
        return {
            each.label for each, it in self.remotes.items() if not self.pythons.uses_ours(self._names(each), it.welcome)
        }

    def python_of(self, member: Member) -> str:
        """Give a PC's value for --python. Empty leaves the choice to that PC."""
        if member.remote:
            return self.pythons.on_a_remote(self._names(member), self.reached[member].welcome)
        return self.pythons.on_the_seat(self._names(member))

    def folder_of(self, member: Member, *, is_synced: bool = False) -> str:
        """Give the folder that a PC runs the command in."""
        if member.remote is None:
            return self._project
        welcome = self.reached[member].welcome
        return os.fsdecode(welcome.folder if welcome.has_folder or is_synced else welcome.home)

    def plan_for(self, member: Member, timeout: float, *, is_synced: bool = False) -> AttemptPlan:
        """Tell a PC whom it meets, and with which Python."""
        python = self.python_of(member)
        others = [Peer(each.label, each.reached_at) for each in self.members if each is not member]
        return AttemptPlan(
            folder=self.folder_of(member, is_synced=is_synced),
            timeout=timeout,
            peers=(*others, *self.further),
            pythons=(Python("", python),) if python else (),
            started_for_us=tuple(each.label for each in self.members),
        )
