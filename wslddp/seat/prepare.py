"""From one request to a command for each PC."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from wslddp import pairs
from wslddp.files import location
from wslddp.files.project import listing, sources
from wslddp.findings import Finding, Problem, finding, has_error
from wslddp.group.everywhere import StartedCommand
from wslddp.group.members import Group, Member
from wslddp.launch import choice as choices
from wslddp.launch import variables
from wslddp.launch.command import Command
from wslddp.names import short_name
from wslddp.seat import reach
from wslddp.seat.pythons import PythonChoice
from wslddp.seat.reach import Connections, Reached
from wslddp.seat.request import Display, Request
from wslddp.seat.sync import Sync, claim
from wslddp.settings import Peer, Remote
from wslddp.setup import order
from wslddp.setup.order import Known
from wslddp.survey.this_pc import ThisPc
from wslddp.tasks import in_background
from wslddp.text import listed


@dataclass
class Prepared:
    """The commands to start, or the errors that stand in the way."""

    commands: list[StartedCommand] = field(default_factory=list)
    ranked: Sequence[Peer] = ()  # all PCs that take part, also those where someone else types the command
    job: Command | None = None  # as the PCs get it
    errors: list[Finding] = field(default_factory=list)
    shown: list[Finding] = field(default_factory=list)  # the warnings that the user has seen


def _remote_as_known(remote: Remote, host: ThisPc) -> Known:
    return choices.as_known(host, Peer.at(remote.host))


def remotes_to_reach(remotes: Sequence[Remote], host: ThisPc, request: Request) -> list[Remote]:
    """Leave out the remotes that --without names, so that no one waits for them or asks for their password."""
    return [each for each in remotes if not request.choice.leaves_out(_remote_as_known(each, host))]


class Seat:
    """Prepares one command for a group."""

    def __init__(
        self, group: Group, all_remotes: Sequence[Remote], host: ThisPc, request: Request, display: Display
    ) -> None:
        """`all_remotes` are the group's, and those that were left out of it."""
        self._group, self._all_remotes, self._host = group, tuple(all_remotes), host
        self._request, self._display = request, display
        self._project = os.getcwd()
        self._pythons = PythonChoice(request.pythons, host.state.settings.python, self._project)
        self._reached: dict[Member, Reached] = {}
        self._result = Prepared()

    def _known(self, member: Member) -> Known:
        """Give all that a member may be called by: its own name, that in --remote, and that which setup has saved."""
        if member.remote is None:
            return choices.this_pc(self._host)
        typed = _remote_as_known(member.remote, self._host)
        return Known((member.label, *typed.names), tuple(filter(None, (member.reached_at, *typed.addresses))))

    def _names(self, member: Member) -> tuple[str, ...]:
        known = self._known(member)
        return (*known.names, *known.addresses)

    def _further_peers(self) -> list[Peer]:
        """List the PCs where someone else types the command. Saved peers count, unless other remotes are typed."""
        host, typed = self._host, self._request.peers
        if self._request.choice.local:
            return []
        peers = host.peers if typed or self._all_remotes == pairs.load().beside(host.state.settings.remotes) else ()
        taken = [*map(self._known, self._group.members), *(_remote_as_known(each, host) for each in self._all_remotes)]
        words = {word for pc in taken for word in (*map(short_name, pc.names), *pc.addresses) if word}
        return [peer for peer in peers if words.isdisjoint((short_name(peer.name), peer.address))]

    def _warn(self, findings: list[Finding]) -> None:
        self._result.shown += findings
        if findings and not self._request.is_again:
            self._display.findings(findings)
            self._display.say()

    def _choose(self) -> tuple[list[Member], list[Peer]]:
        """Give the members and the further peers that take part. Raises Problem if an option names no PC."""
        choice, host, members, further = self._request.choice, self._host, self._group.members, self._further_peers()
        everyone = [*map(self._known, members), *(choices.as_known(host, peer) for peer in further)]
        unreached = [_remote_as_known(each, host) for each in self._all_remotes if each not in self._group.remotes]
        order.require_among(choice.without, [*everyone, *unreached], "--without")
        saved = choices.with_peers(host, host.peers) if choice.local else []
        order.require_pythons_among(self._request.pythons, [*everyone, *unreached, *saved])
        members = [member for member in members if not choice.leaves_out(self._known(member))]
        if choice.available and (off := [member for member in members if reach.may_be_off(member)]):
            self._warn([finding("left-out", member.label, evidence=member.failures[0].summary) for member in off])
            members = [member for member in members if member not in off]
        if not members:
            raise Problem("bad-usage", reason="that leaves no PC to run the job on.")
        return members, [peer for peer in further if not choice.leaves_out(choices.as_known(host, peer))]

    def _order(self, members: Sequence[Member], further: Sequence[Peer]) -> tuple[Peer, ...]:
        """Give the PCs in the order of their ranks."""
        host, first = self._host, self._request.choice.first
        pcs = [*(Peer(each.label, each.reached_at) for each in members), *(host.completed(peer) for peer in further)]
        known = [*map(self._known, members), *(choices.as_known(host, peer) for peer in further)]
        order.require_among(first, known, "--first")
        ranked = order.arranged(pcs, [*first, *host.saved_order], known)
        if self._request.job and not first:
            self._warn(order.moving_rank_0(host.saved_order, known, ranked[0].label))
        return ranked

    def _missing_folders(self, members: Sequence[Member], job: Command) -> list[Finding]:
        """Report the PCs that lack the project. A job that names its script without the folder's help can still run."""
        variant = "" if job.needs_folder else "not-needed"
        return [
            finding(
                "folder-missing",
                member.label,
                severity="error" if job.needs_folder else "warning",
                variant=variant,
                folder=self._reached[member].folder,
            )
            for member in members
            if member.remote and not self._reached[member].welcome.has_folder
        ]

    def _lacking_environments(self, members: Sequence[Member]) -> list[Finding]:
        job, found = self._request.job, []
        for member in members:
            if member.remote and self._pythons.lacks_environment(self._names(member), self._reached[member].welcome):
                imports = sources.read(self._project, job.script, job.arguments).imports if job else set()
                found.append(self._pythons.how_to_make_it(member.label, self._reached[member].welcome, imports))
        return found

    def _command(
        self, member: Member, pcs: Sequence[Peer], members: Sequence[Member], ranked: Sequence[Peer]
    ) -> StartedCommand:
        request = self._request
        others = [peer for index, peer in enumerate(pcs) if index != members.index(member)]
        arguments = [request.name, "--remote=none", *(f"--peer={peer}" for peer in others), *request.options]
        arguments += [f"--started-with={each.label}" for each in members]
        if member.remote:
            welcome = self._reached[member].welcome
            python = self._pythons.on_a_remote(self._names(member), welcome)
            folder = os.fsdecode(welcome.folder if welcome.has_folder or request.sync else welcome.home)
        else:
            python, folder = self._pythons.on_the_seat(self._names(member)), self._project
        arguments += [f"--python={python}"] if python else []
        if request.job:
            arguments += [f"--first={pc.address or pc.name}" for pc in ranked] if others else ["--local"]
            arguments += ["--available"] if request.choice.available and len(pcs) > len(members) else []
            arguments += request.job.words
        return StartedCommand(member, arguments, folder, variables.packed(request.variables))

    def _prepare(self, connections: Connections) -> None:
        group, request, result = self._group, self._request, self._result
        hello = reach.hello_for(self._project, *self._pythons.to_look_for())
        hello.job_goes_on = request.is_again
        files = in_background(lambda: listing.read(self._project, request.share)) if request.sync else None
        self._reached = connections.reach(group, hello)
        lan = self._host.lan([member.reached_at for member in group.members if member.reached_at])
        group.seat.label, group.seat.reached_at = self._host.name, lan.address if lan else ""

        members, further = self._choose()
        result.errors = [item for member in members for item in member.failures]
        if result.errors:
            if request.job and not request.is_again:
                result.errors = list(map(choices.with_advice_to_train_without_it, result.errors))
            return
        if request.job and request.share and further:
            reason = f"{listed(peer.label for peer in further)} is no remote"
            raise Problem("share-needs-remotes", reason=reason)
        missing = self._missing_folders(members, request.job) if request.job and not request.sync else []
        if has_error(missing):
            result.errors = missing
            return
        ranked = result.ranked = self._order(members, further)
        lacking = self._lacking_environments(members) if request.needs_torch else []
        self._warn([*missing, *lacking, *reach.outdated_serves(members)])
        remotes = {member: self._reached[member] for member in members if member.remote}
        if files and remotes:
            sync = Sync(group, remotes, files.result(), set_aside=request.set_aside)
            sync.run(self._display)
            result.shown += sync.findings
        elif request.job and request.share:
            unclaimed = [pc for pc, each in remotes.items() if each.welcome.has_folder and not each.welcome.is_claimed]
            group.each("connecting", lambda member: claim(member, remotes[member]), unclaimed, quietly=True)
        result.errors = [item for member in members for item in member.failures]
        pcs = [*(Peer(each.label, each.reached_at) for each in members), *further]
        result.commands = [self._command(member, pcs, members, ranked) for member in members]

    def prepare(self, connections: Connections) -> Prepared:
        """Reach the PCs, and carry the project if that is wanted. Raises Problem for a request that cannot be met."""
        if self._request.sync and self._request.job:
            if location.is_too_wide(self._project):
                raise Problem("sync-too-wide", folder=self._project)
            self._request = replace(self._request, job=self._request.job.relative_to(self._project))
        self._result.job = self._request.job
        self._prepare(connections)
        return self._result
