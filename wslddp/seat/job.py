"""A job that this PC controls. Each attempt reaches the PCs, carries files, and starts one part on each."""

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Protocol

from wslddp import events, interrupts
from wslddp.findings import Finding, has_error
from wslddp.group.connect import ask_for_passwords
from wslddp.group.everywhere import StartedCommand, Supervisor
from wslddp.group.members import Group, Member, ProgressDisplay, no_progress
from wslddp.jobs.attempts import Attempts, Ending
from wslddp.jobs.folder import Job, JobRecord
from wslddp.launch.start import MEETING_AGAIN_WITHIN
from wslddp.network import is_address
from wslddp.seat import gathering
from wslddp.seat.following import Following
from wslddp.seat.prepare import Prepared, Seat, remotes_to_reach
from wslddp.seat.reach import Connections
from wslddp.seat.reports import Reports
from wslddp.seat.request import Request
from wslddp.seat.share import Sharing
from wslddp.settings import Peer, Remote
from wslddp.survey.this_pc import ThisPc
from wslddp.transport import CONNECT_SECONDS
from wslddp.transport.pc import this_pc

_HURRIED_SECONDS = 4  # to connect, with --available and while a lost PC is waited for


class JobDisplay(Protocol):
    """Where the controller tells how its job goes."""

    def say(self, text: str = "") -> None: ...
    def progress(self, text: str) -> None: ...
    def findings(self, findings: Iterable[Finding]) -> None: ...
    def send(self, event: events.Event) -> None: ...
    def started(self, pcs: Sequence[str]) -> None: ...
    def attempt_over(self) -> None: ...
    def resume_with(self, words: Sequence[str]) -> None: ...
    def resume_by(self, command: str) -> None: ...


def passwords_for(remotes: Sequence[Remote], host: ThisPc, request: Request) -> None:
    """Ask for the passwords now, since the job will have no terminal."""
    ask_for_passwords(remotes_to_reach(remotes, host, request))


class ControlledJob:
    """Runs one job on this PC and its remotes."""

    def __init__(
        self, job: Job, remotes: Sequence[Remote], request: Request, display: JobDisplay, progress: ProgressDisplay
    ) -> None:
        self._job, self._all_remotes, self._request = job, remotes, request
        self._display, self._progress = display, progress
        self._connections, self._token = Connections(), secrets.token_hex(8)
        self._names: dict[Remote, str] = {}  # of the remotes that the first attempt has had; the later ones keep them
        self._tries = self._started = 0
        self._retry = request.retry
        self._sharing = Sharing(request.share, self._token, self._connections, display) if request.share else None
        self._commands: Sequence[StartedCommand] = ()  # of the last attempt that has started

    def _new_group(self, host: ThisPc) -> Group:
        is_first = self._tries == 1
        remotes = remotes_to_reach(self._all_remotes, host, self._request) if is_first else list(self._names)
        seconds = CONNECT_SECONDS if is_first and not self._request.choice.available else _HURRIED_SECONDS
        # A PC that is known by its address may have a new lease. Every other try looks for it by its name.
        names = {each.host: name for each, name in self._names.items() if is_address(each.host) and self._tries % 2}
        progress = self._progress if is_first else no_progress  # which would hide what the job waits for
        group = Group(Member(host.name, None, this_pc()), remotes, "", progress, seconds, names)
        for member, name in zip(group.members[1:], self._names.values(), strict=False):
            member.label = name
        return group

    def _keep_to(self, prepared: Prepared) -> None:
        """Make the later attempts use the same PCs in the same order, and leave the project as it is."""
        request, members = self._request, [command.member for command in prepared.commands]
        self._names = {member.remote: member.label for member in members if member.remote}
        has_typed_peers = len(prepared.ranked) > len(members)  # of those, only their own PCs know who has come
        first = tuple(Peer(pc.name) if pc.name else pc for pc in prepared.ranked)
        self._request = replace(
            request,
            choice=replace(request.choice, first=first, available=request.choice.available and has_typed_peers),
            options=(*request.options, f"--timeout={MEETING_AGAIN_WITHIN}"),
            job=prepared.job,
            sync=False,
            set_aside=False,
            is_again=True,
        )

    def _run_parts(self, host: ThisPc, prepared: Prepared) -> Ending:
        commands, pcs = prepared.commands, [pc.label for pc in prepared.ranked]
        announced = False

        def show(event: events.Event) -> None:
            nonlocal announced
            if isinstance(event, events.Started):
                announced = True
                self._display.started(event.pcs)
            else:
                self._display.send(event)

        self._job.update(pcs=tuple(pcs))
        part = JobRecord(
            attempt=self._started + 1,
            pcs=tuple(pcs),
            command=self._job.record.command,
            controller=host.name,
            token=self._token,
        )
        following = Following(commands, self._connections, self._job, part, lambda: self._note_a_save(exists=True))
        reports = Reports(commands, show)
        try:
            Supervisor(commands, following.attend, reports).run()
        finally:
            if any(command.has_started_torchrun for command in commands):
                self._started, self._commands = self._started + 1, commands
                if not announced:
                    self._display.started(pcs)
        return reports.ending()

    def _note_a_save(self, *, exists: bool) -> Sequence[str]:
        """Note whether this job has a save to go on from, and give the words that the script needs then."""
        words = self._request.resume_with if exists else ()
        if self._request.resume_with:
            self._display.resume_with(words)
        return words

    def _reach(self) -> tuple[ThisPc, Prepared]:
        self._tries += 1
        host = ThisPc.read(self._request.peers, allow_none=True)
        group = self._new_group(host)
        prepared = Seat(group, self._all_remotes, host, self._request, self._display).prepare(self._connections)
        if self._sharing and not prepared.errors:
            self._sharing.use(prepared, group.seat)
        return host, prepared

    def _from_the_newest_save(self, sharing: Sharing, host: ThisPc, prepared: Prepared) -> Ending:
        if errors := sharing.before_an_attempt(len(prepared.commands)):
            return Ending(1, errors)
        words = self._note_a_save(exists=sharing.outcome.has_a_save_of_this_job)
        for command in prepared.commands:
            command.arguments = [*command.arguments, *words]
        ending = self._run_parts(host, prepared)
        has_failed_at_its_start = ending.is_scripts_error and not ending.has_trained and self._started > 1
        if has_failed_at_its_start and sharing.after_a_failed_start(may_try_again=self._started <= self._retry.times):
            return replace(ending, outlook="passing")
        return ending

    def _attempt(self) -> Ending:
        host, prepared = self._reach()
        if prepared.errors:
            return Ending(1, prepared.errors, prepared.shown)
        if self._tries == 1:
            self._keep_to(prepared)
        if self._sharing:
            ending = self._from_the_newest_save(self._sharing, host, prepared)
        else:
            ending = self._run_parts(host, prepared)
        return replace(ending, shown=[*ending.shown, *prepared.shown])

    def _gather(self, sharing: Sharing, *, has_succeeded: bool) -> list[Finding]:
        if has_succeeded:
            self._display.resume_by(sharing.command_to_fetch)
            return gathering.after_a_success(sharing, self._retry, lambda: self._reach()[1].errors, self._display)
        if not (found := gathering.after_a_failure(sharing, self._commands)):
            self._note_a_save(exists=sharing.outcome.has_a_save_of_this_job)
        return found

    def _with_results(self, sharing: Sharing) -> Ending:
        try:
            ending = Attempts(self._attempt, self._retry, self._display).run()
        except KeyboardInterrupt as interrupt:
            if interrupts.is_on_purpose(interrupts.number_of(interrupt)):
                self._display.findings(self._gather(sharing, has_succeeded=False))
            raise
        found = self._gather(sharing, has_succeeded=not ending.status)
        ending = replace(ending.with_findings(found), shown=[*ending.shown, *sharing.shown])
        return replace(ending, status=1) if has_error(found) else ending

    def run(self) -> Ending:
        try:
            if self._sharing:
                return self._with_results(self._sharing)
            return Attempts(self._attempt, self._retry, self._display).run()
        finally:
            self._connections.close()
            if not self._job.own_part.is_alive:  # all that it has said is in the job's own log
                self._job.own_part.remove()
