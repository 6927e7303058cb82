"""A job that this PC controls. Each attempt gathers the PCs, carries files, and starts one part on each."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

import msgspec

from wslddp.agent.parts import Start
from wslddp.controller import observations as obs
from wslddp.controller.dashboard import Dashboard
from wslddp.controller.gathering import Gathering
from wslddp.controller.parts import Part, Parts
from wslddp.controller.pcs import Observe, Pcs
from wslddp.controller.reach import Connections
from wslddp.controller.reports import Reports
from wslddp.controller.resizing import Resizing
from wslddp.controller.share import Sharing
from wslddp.controller.sizing import Sizing
from wslddp.controller.supplies import Supplies
from wslddp.files.data import hub
from wslddp.files.data.paths import HUB
from wslddp.files.saves.layout import Layout
from wslddp.findings import Finding, Problem
from wslddp.group.members import Member
from wslddp.jobs import resuming, variables
from wslddp.jobs.folder import Job, JobRecord
from wslddp.jobs.plan import MEETING_AGAIN_WITHIN, AttemptPlan
from wslddp.jobs.reporter import Reporter
from wslddp.jobs.reservation import Occupant
from wslddp.jobs.result import AttemptResult
from wslddp.jobs.spec import Choice, JobSpec
from wslddp.node.inputs import PLACE_VARIABLES
from wslddp.settings import Peer
from wslddp.stored import AnyTextJson
from wslddp.text import listed
from wslddp.torchrun.process import Streams, TerminalSize

_NARROWEST = 20  # columns


class WithRemotes(Pcs):
    """This PC and its remotes, each through its agent."""

    _parts: Parts  # of the last attempt
    _reports: Reports
    _dashboard: Dashboard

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
        sizing = Sizing(spec, values) if spec.min_pcs else None
        self._gathering = Gathering(spec, occupant, connections, reporter, sizing)
        self._supplies = Supplies(job, spec, values, reporter)
        self._sharing, self._resizing = None, None
        if spec.share:
            self._sharing = Sharing(spec.share, occupant.token, connections, reporter, keeps_a_copy=bool(sizing))
        if self._sharing and sizing:
            self._resizing = Resizing(sizing, self._gathering, self._supplies, self._sharing, occupant, reporter)
        self._longest_pause = 0.0
        self._missed: set[str] = set()  # PCs that have saves which no other has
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
            sharing, [pc for pc in roster.reached if pc.remote in self._supplies.served and not pc.failures]
        )
        errors = sharing.before_an_attempt(len(roster.members))
        self._share_among_the_members(sharing)
        if not errors:
            self._has_a_save = sharing.outcome.has_a_save_of_this_job
            self._missed = (self._missed | {sharing.outcome.missed_pc}) - {"", *(pc.label for pc in roster.members)}
        return errors

    def _prepare(self) -> Sequence[Finding]:
        roster = self._gathering.roster
        if self._spec.share and roster.further:
            raise Problem("share-needs-remotes", reason=f"{listed(peer.label for peer in roster.further)} is no remote")
        ranked = roster.ranked(earlier=[Peer(pc.name) if pc.name else pc for pc in self._ranked])
        if self._supplies.newcomers(roster):
            self._reporter.warn(roster.moving_rank_0(ranked[0]))
        if errors := self._supplies.bring(roster):
            return errors
        self._ranked = ranked
        self._gathering.note_as_used()
        return self._bring_the_newest_save(self._sharing) if self._sharing else ()

    def prepare(self) -> obs.Prepared | obs.Obstructed:
        errors, resizing = self._prepare(), self._resizing
        if resizing and not errors and resizing.has_to_choose_again():
            gathered = self.gather(only_if_free=False)
            errors = gathered.errors if isinstance(gathered, obs.Obstructed) else self._prepare()
        if errors:
            if resizing:
                resizing.blame(errors)
            return obs.Obstructed(errors)
        self._connections.keep_only(self._supplies.served | {None})
        members = self._gathering.roster.members
        return obs.Prepared(tuple(member.label for member in members), tuple(pc.label for pc in self._ranked))

    def _streams(self) -> Streams:
        """Give the parts a terminal as wide as what is left of the user's after a PC's name."""
        if not self._spec.columns:
            return Streams(joined=False)
        longest_name = max(len(pc.label) for pc in self._ranked)
        return Streams(stderr_terminal=TerminalSize(max(self._spec.columns - longest_name - len("[] "), _NARROWEST)))

    def _plan_for(self, member: Member) -> AttemptPlan:
        roster, spec = self._gathering.roster, self._spec
        sizing = self._resizing.sizing if self._resizing else None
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
            data=self._supplies.data_places.get(member.remote, {}),
            seats_variables=tuple(name for name in PLACE_VARIABLES if os.environ.get(name)),
            longest_pause=self._longest_pause,
            layout=sizing.layout if sizing else self._sharing.outcome.layout if self._sharing else Layout(),
            meant_for=sizing.meant_for(self._gathering.everyone) if sizing else 0,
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
        spec = AnyTextJson.encode(replace(self._spec, command=self._supplies.command).for_a_part())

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
        self._dashboard = Dashboard(self._job, attempt, parts, ranks)
        self._parts.start()
        if self._resizing:
            self._resizing.begin()

    def listen(self, meanwhile: Observe) -> obs.OfTheParts:
        seen = self._parts.listen()
        self._has_a_save |= bool(self._parts.agreed.step)
        self._numbers |= {
            part.member.label: part.number for part in self._parts.all if part.member.remote and part.number
        }
        dashboard, resizing = self._dashboard, self._resizing
        dashboard.note_the_saves(self._parts.ranges)
        dashboard.write_if_due(resizing.remarks if resizing else {}, resizing.copied_save if resizing else None)
        if resizing and (time_to_grow := resizing.hear(self._parts.all, self._parts.agreed, dashboard.last_save)):
            return time_to_grow if isinstance(seen, obs.Tick) else seen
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
        result = replace(self._reports.result(), has_saved=bool(self._parts.agreed.step))
        self._longest_pause = max(self._longest_pause, result.longest_pause)
        self._only_fetching_is_left = result.reason == "succeeded"
        has_failed_at_its_start = result.is_scripts_error and not result.has_trained
        if self._resizing:
            self._resizing.end(self._parts.all, result)
            if has_failed_at_its_start and (refusal := self._resizing.refuse_this_size(self._parts.all)):
                return replace(result, reason="resize", findings=refusal)
        if (
            self._sharing
            and has_failed_at_its_start
            and self._attempt > 1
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
        for pc in sorted(self._missed):
            self._reporter.warn([sharing.left_behind(pc, f"{pc} is away with earlier saves and logs", is_error=False)])
        return obs.Collected()

    def say_how_to_fetch(self) -> None:
        assert self._sharing
        self._reporter.warn([self._sharing.left_behind("", "the job was ended before that", is_error=False)])

    def release(self) -> None:
        self._gathering.reservations.release()

    def close(self) -> None:
        if self._resizing:
            self._resizing.close()
        self.release()
        self._connections.close()
        if not self._job.own_part.is_alive:  # all that it has said is in the job's own log
            self._job.own_part.remove()

    def noted_in(self, record: JobRecord) -> JobRecord:
        record = msgspec.structs.replace(record, parts=dict(self._numbers))
        if self._sharing and self._only_fetching_is_left:
            return msgspec.structs.replace(record, resume=self._sharing.command_to_fetch, variables=())
        return msgspec.structs.replace(record, resume=self._resume[self._has_a_save]) if record.has_started else record
