"""A job that this PC controls. Each attempt gathers the PCs, carries files, and starts one part on each."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace

import msgspec

from wslddp.agent.parts import Start
from wslddp.controller import observations as obs
from wslddp.controller import project, reach
from wslddp.controller.gathering import Gathering
from wslddp.controller.parts import Part, Parts
from wslddp.controller.pcs import Observe, Pcs
from wslddp.controller.reach import Connections
from wslddp.controller.reports import Reports
from wslddp.controller.share import Sharing
from wslddp.controller.sync import Sync, claim
from wslddp.files.data import hub
from wslddp.files.data.paths import HUB
from wslddp.files.project.listing import Listing
from wslddp.findings import Finding, Problem, has_error
from wslddp.group.members import Member
from wslddp.jobs import resuming, variables
from wslddp.jobs.folder import Job, JobRecord
from wslddp.jobs.plan import MEETING_AGAIN_WITHIN, AttemptPlan
from wslddp.jobs.reporter import Reporter
from wslddp.jobs.reservation import Occupant
from wslddp.jobs.result import AttemptResult
from wslddp.jobs.spec import Choice, JobSpec
from wslddp.node.inputs import PLACE_VARIABLES
from wslddp.settings import Peer, Remote
from wslddp.stored import AnyTextJson
from wslddp.tasks import in_background
from wslddp.text import listed
from wslddp.torchrun.process import Streams, TerminalSize

_NARROWEST = 20  # columns


class WithRemotes(Pcs):
    """This PC and its remotes, each through its agent."""

    _parts: Parts  # of the last attempt
    _reports: Reports

    def __init__(
        self,
        job: Job,
        spec: JobSpec,
        occupant: Occupant,
        values: Mapping[str, str],
        reporter: Reporter,
        connections: Connections,
    ) -> None:
        """`values` are those of --env."""
        self._job, self._spec, self._occupant, self._values = job, spec, occupant, values
        self._reporter, self._connections = reporter, connections
        self._command = spec.command.relative_to(spec.folder) if spec.sync else spec.command
        self._gathering = Gathering(spec, occupant, connections, reporter)
        self._sharing = Sharing(spec.share, occupant.token, connections, reporter) if spec.share else None
        self._listing: Future[Listing] | None = None  # read ahead, while the PCs are reached
        if spec.sync and spec.remotes and not spec.queue:
            self._listing = in_background(lambda: project.to_sync(spec))
        self._served: set[Remote | None] = set()  # the PCs that an attempt has been prepared on
        here = {os.path.abspath(each): os.path.abspath(each) for each in spec.data if not each.startswith(HUB)}
        self._data_places: dict[Remote | None, dict[str, str]] = {None: here}
        self._ranked: tuple[Peer, ...] = ()
        self._attempt = 0
        self._started_parts: Sequence[Part] = ()  # of the last attempt in which a torchrun has started
        self._numbers: dict[str, str] = {}  # of the parts on remotes, by PC
        self._has_a_save = False  # of this job, to go on from
        self._only_fetching_is_left = False
        self._resume = {
            has_a_save: resuming.for_job(spec, has_started=True, more_arguments=self._resume_words * has_a_save)
            for has_a_save in (False, True)
        }

    @property
    def _resume_words(self) -> tuple[str, ...]:
        return tuple(self._spec.command.lacking(self._spec.resume_with))

    def gather(self, *, only_if_free: bool) -> obs.Gathered | obs.Busy | obs.Obstructed:
        return self._gathering.gather(only_if_free=only_if_free)

    def _bring_the_project(self, newcomers: Sequence[Member]) -> None:
        """Sync the remotes that the job has not run on yet, or only mark their folders as this project's."""
        roster, spec = self._gathering.roster, self._spec
        remotes = {member: reached for member, reached in roster.remotes.items() if member in newcomers}
        if spec.sync and remotes:
            ahead, self._listing = self._listing, None
            files = ahead.result() if ahead else project.to_sync(spec)
            Sync(roster.group, remotes, files, set_aside=spec.set_aside).run(self._reporter)
        elif spec.share:
            unclaimed = [pc for pc, each in remotes.items() if each.welcome.has_folder and not each.welcome.is_claimed]
            roster.group.each("connecting", lambda member: claim(member, remotes[member]), unclaimed, quietly=True)

    def _bring_what_it_needs(self, newcomers: Sequence[Member]) -> None:
        """Bring the environment, which may have changed since the last attempt, and the newcomers' data."""
        roster, spec = self._gathering.roster, self._spec
        if spec.install and not roster.errors:
            from wslddp.controller import install

            install.everywhere(roster, self._values, self._reporter)
        if not roster.errors:
            self._reporter.warn(roster.lacking_environments())
        if spec.data and not roster.errors and (remotes := [member for member in newcomers if member.remote]):
            from wslddp.controller import data

            places = data.bring(spec, roster, remotes, self._values, self._reporter)
            self._data_places |= {member.remote: places[member] for member in remotes}

    def _share_among_the_members(self, sharing: Sharing, bystanders: Sequence[Member] = ()) -> None:
        roster, ranks = self._gathering.roster, [pc.label for pc in self._ranked]
        by_rank = sorted(
            roster.members, key=lambda member: ranks.index(member.label) if member.label in ranks else len(ranks)
        )
        pcs = dict.fromkeys([*by_rank, *bystanders, roster.group.seat])
        sharing.use([(member, roster.folder_of(member, is_synced=self._spec.sync)) for member in pcs])

    def _bring_the_newest_save(self, sharing: Sharing) -> Sequence[Finding]:
        """A job that has moved also takes the saves of its earlier PCs, if those answer."""
        roster = self._gathering.roster
        self._share_among_the_members(
            sharing, [pc for pc in roster.reached if pc.remote in self._served and not pc.failures]
        )
        errors = sharing.before_an_attempt(len(roster.members))
        self._share_among_the_members(sharing)
        if not errors:
            self._has_a_save = sharing.outcome.has_a_save_of_this_job
        return errors

    def prepare(self) -> obs.Prepared | obs.Obstructed:
        roster, spec, warn = self._gathering.roster, self._spec, self._reporter.warn
        if spec.share and roster.further:
            raise Problem("share-needs-remotes", reason=f"{listed(peer.label for peer in roster.further)} is no remote")
        newcomers = [member for member in roster.members if member.remote not in self._served]
        unsynced = [member for member in roster.remotes if not (spec.sync and member in newcomers)]
        if has_error(missing := roster.missing_folders(unsynced, self._command)):
            return obs.Obstructed(missing)
        ranked = roster.ranked(earlier=[Peer(pc.name) if pc.name else pc for pc in self._ranked])
        if newcomers:
            warn(roster.moving_rank_0(ranked[0]))
            warn([*missing, *reach.outdated_serves(roster.members)])
            warn(project.changes(self._job, spec, roster.host.name))
            self._bring_the_project(newcomers)
        self._bring_what_it_needs(newcomers)
        if roster.errors:
            return obs.Obstructed(roster.errors)
        self._ranked = ranked
        self._gathering.note_as_used()
        self._served |= {member.remote for member in roster.members}
        if self._sharing and (errors := self._bring_the_newest_save(self._sharing)):
            return obs.Obstructed(errors)
        self._connections.keep_only(self._served | {None})
        return obs.Prepared(tuple(member.label for member in roster.members), tuple(pc.label for pc in ranked))

    def _streams(self) -> Streams:
        """Give the parts a terminal as wide as what is left of the user's after a PC's name."""
        if not self._spec.columns:
            return Streams(joined=False)
        longest_name = max(len(pc.label) for pc in self._ranked)
        return Streams(stderr_terminal=TerminalSize(max(self._spec.columns - longest_name - len("[] "), _NARROWEST)))

    def _plan_for(self, member: Member) -> AttemptPlan:
        roster, spec = self._gathering.roster, self._spec
        timeout = spec.timeout if self._attempt == 1 else MEETING_AGAIN_WITHIN
        plan = roster.plan_for(member, timeout, is_synced=spec.sync)
        in_order = tuple(Peer.at(pc.address or pc.name) for pc in self._ranked)
        with_peers = Choice(first=in_order, available=spec.choice.available and bool(roster.further))
        return replace(
            plan,
            attempt=self._attempt,
            choice=with_peers if plan.peers else Choice(local=True),
            streams=self._streams(),
            resume_words=self._resume_words if self._has_a_save else (),
            data=self._data_places.get(member.remote, {}),
            seats_variables=tuple(name for name in PLACE_VARIABLES if os.environ.get(name)),
        )

    def start_parts(self, attempt: int) -> None:
        self._attempt, ranks = attempt, [pc.label for pc in self._ranked]
        record = JobRecord(
            attempt=attempt,
            pcs=tuple(ranks),
            command=self._occupant.command,
            controller=self._occupant.controller,
            controllers_job=self._occupant.job,
            token=self._occupant.token,
        )
        spec = AnyTextJson.encode(replace(self._spec, command=self._command).for_a_part())

        def part_on(member: Member) -> Part:
            inside = b"" if member.remote else os.fsencode(self._job.path)
            has_models = member.remote and any(each.startswith(HUB) for each in self._spec.data)
            offline = hub.staying_offline(self._values) if has_models else {}
            request = Start(
                record,
                spec,
                AnyTextJson.encode(self._plan_for(member)),
                variables.packed({**self._values, **offline}),
                inside,
            )
            return Part(member, request, ranks.index(member.label))

        parts = list(map(part_on, self._gathering.roster.members))
        self._reports = Reports(parts, self._reporter.tell)
        self._parts = Parts(
            parts, self._connections, self._reports.on_event, self._gathering.roster.would_gain_by_install()
        )
        self._parts.start()

    def listen(self, meanwhile: Observe) -> obs.OfTheParts:
        seen = self._parts.listen()
        self._has_a_save |= bool(self._parts.agreed.step)
        self._numbers |= {
            part.member.label: part.number for part in self._parts.all if part.member.remote and part.number
        }
        return seen

    def signal_parts(self, number: int) -> None:
        self._parts.signal(number)

    def give_up_on(self, pc: str) -> None:
        self._parts.give_up_on(pc)

    def conclude(self, *, may_try_again: bool) -> AttemptResult:
        """Give the attempt's result. A script that could not go on from one save may still from another."""
        self._parts.stop_following()
        if any(part.has_started for part in self._parts.all):
            self._started_parts = self._parts.all
        result = self._reports.result()
        self._only_fetching_is_left = result.reason == "succeeded"
        has_failed_at_its_start = result.is_scripts_error and not result.has_trained and self._attempt > 1
        if (
            self._sharing
            and has_failed_at_its_start
            and self._sharing.after_a_failed_start(may_try_again=may_try_again)
        ):
            return replace(result, would_repeat=False)
        return result

    def _reach_again(self, sharing: Sharing) -> Sequence[Finding]:
        """Reach the last attempt's PCs anew, and give the errors of those that do not answer."""
        try:
            self._gathering.reach(only_the_last=True)
        except Problem as problem:
            return problem.all_on(self._reporter.pc)
        if not (errors := self._gathering.roster.errors):
            self._share_among_the_members(sharing)
        return errors

    def collect(self, *, has_succeeded: bool, is_again: bool) -> obs.Collected | obs.NotCollected:
        """Bring the results here. After a failure, a PC that is away is not tried."""
        sharing = self._sharing
        assert sharing
        away = [part.member.label for part in self._started_parts if part.is_silent or part.member.failures]
        if away and not has_succeeded:
            return obs.NotCollected([], sharing.left_behind(away[0], f"{away[0]} was lost", is_error=False))
        if causes := (self._reach_again(sharing) if is_again else ()) or sharing.bring_home():
            return obs.NotCollected(causes, sharing.left_behind_by(causes[0], is_error=has_succeeded))
        self._has_a_save = sharing.outcome.has_a_save_of_this_job
        return obs.Collected()

    def say_how_to_fetch(self) -> None:
        assert self._sharing
        self._reporter.warn([self._sharing.left_behind("", "the job was ended before that", is_error=False)])

    def release(self) -> None:
        self._gathering.reservations.release()

    def close(self) -> None:
        self.release()
        self._connections.close()
        if not self._job.own_part.is_alive:  # all that it has said is in the job's own log
            self._job.own_part.remove()

    def noted_in(self, record: JobRecord) -> JobRecord:
        record = msgspec.structs.replace(record, parts=dict(self._numbers))
        if self._sharing and self._only_fetching_is_left:
            return msgspec.structs.replace(record, resume=self._sharing.command_to_fetch, variables=())
        return msgspec.structs.replace(record, resume=self._resume[self._has_a_save]) if record.has_started else record
