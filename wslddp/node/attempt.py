"""One attempt on one PC: meet the peers, check the network and the software, and then train or run trials."""

import asyncio
import logging
import os
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from wslddp import shell, tasks
from wslddp.checks import for_run, network
from wslddp.checks.speedup import what_it_changes
from wslddp.files import leftovers
from wslddp.files.data import paths as data_paths
from wslddp.findings import Finding, finding, has_error, ordered
from wslddp.inside.balancing import shares
from wslddp.inside.traffic import VARIABLE as TRAFFIC_VARIABLE
from wslddp.jobs.plan import AttemptPlan
from wslddp.jobs.reporter import Reporter
from wslddp.jobs.result import AttemptResult
from wslddp.jobs.spec import JobSpec
from wslddp.linux import keepalive
from wslddp.node import agreement, environment, inputs, job_network, rank_count
from wslddp.node import choice as choices
from wslddp.node.activity import Activity, Ready, Surroundings
from wslddp.node.agreement import JobFingerprint
from wslddp.node.job_network import JobNetwork, NetworkUnfit
from wslddp.node.traffic import can_be_loaded
from wslddp.settings import Peer
from wslddp.setup import order
from wslddp.survey.network import NetworkSurvey
from wslddp.survey.ranks import Preference
from wslddp.survey.this_pc import ThisPc
from wslddp.survey.waiting import Invitation, PeersLost, with_peers
from wslddp.tasks import in_thread
from wslddp.text import byte_size, listed
from wslddp.torchrun.process import Launcher
from wslddp.transport import log

_WORTH_CLEANING = 5 * 10**9  # bytes
_AVAILABLE_WITHIN = 15  # seconds, in which the user types the command on the other PCs


async def _keep_alive(addresses: Iterable[str]) -> None:
    """Keep the job's connections from idling, also where the boot hook does not. It goes on until it is cancelled."""
    keeper = keepalive.Keeper(addresses)
    while True:
        await asyncio.sleep(keepalive.SWEEP_SECONDS)
        await in_thread(keeper.sweep)


def _announce(place: JobNetwork, remarks: list[Finding], display: Reporter) -> None:
    if remarks:
        display.findings(remarks)
        display.say()
    members = place.store.members
    own = f". This PC is node {members.index(place.meeting.id)}" if len(members) > 1 else " alone"
    display.say(f"Starting on {listed(map(place.label, members))}{own}.")
    if any(item.code == "nccl-version-mismatch" for item in remarks):
        display.say("If the job hangs at its start, the different versions of NCCL above are why.")


class _Attempt:
    """One attempt at a job, as this PC takes part in it."""

    def __init__(
        self, spec: JobSpec, plan: AttemptPlan, activity: Activity, around: Surroundings, left_out: list[Peer]
    ) -> None:
        self._spec, self._plan, self._activity = spec, plan, activity
        self._display, self._left_out = around.display, left_out
        command = self._command = replace(spec.command, arguments=(*spec.command.arguments, *plan.resume_words))
        moved = partial(data_paths.moved, places=plan.data)
        self._command_here = replace(command, arguments=tuple(map(moved, command.arguments)))
        around = self._around = replace(
            around, variables={name: moved(each) for name, each in around.variables.items()}
        )
        self._host = ThisPc.read(plan.peers, allow_none=True)
        self._host.is_unattended = True
        if spec.balance and not plan.started_for_us:  # a seat knows the PCs that are away too
            order.require_among(spec.balance.pcs, choices.with_peers(self._host, self._host.peers), "--balance")
        choices.narrow(self._host, plan.choice, plan.pythons)
        python = self._python = self._host.python(plan.pythons)
        self._env = environment.for_python(python, os.environ) | dict(around.variables)
        for name in (TRAFFIC_VARIABLE, shares.VARIABLE):  # from `wslddp env`. The PCs agree only on what run is given.
            self._env.pop(name, None)
        self._launcher = Launcher(python, self._env)
        carried = [spec.share, *plan.data.values()]
        self._project = in_thread(lambda: agreement.read_project(self._command_here, python, self._env, carried))
        self._leftovers = in_thread(lambda: sum(each.size for each in leftovers.find(os.getcwd())))

    @property
    def _shared_words(self) -> list[str]:
        """Those of our options that every PC must have alike."""
        spec = self._spec
        stall_after = ["--stall-after", f"{spec.stall_after:g}"] if spec.stall_after else []
        return [*self._activity.options, *spec.speed_options, *stall_after]

    async def _launch(self, place: JobNetwork, remarks: list[Finding]) -> AttemptResult:
        """Compare the PCs' jobs, and run this one's if nothing stands in the way."""
        host, launcher, command, traffic = self._host, self._launcher, self._command, self._spec.traffic
        option = "bench" if self._activity.is_trial else " ".join(self._spec.speed_options)
        self._display.progress("Importing torch...")
        project = await self._project
        software = await launcher.software(wsl=host.in_wsl)
        loads_traffic = not option or await in_thread(lambda: can_be_loaded(self._python, self._env))
        how = " ".join([self._activity.name, *self._shared_words])
        is_the_seat = self._around.job.whole is not None
        job = JobFingerprint.of(
            command, command.digest(), software, project, how, loads_traffic=loads_traffic, is_the_seat=is_the_seat
        )
        remarks += inputs.variables_left_behind(host.name, self._plan.seats_variables, self._env)
        if traffic and not self._activity.is_trial:
            remarks.append(what_it_changes(traffic))
        if (size := await self._leftovers) > _WORTH_CLEANING:
            remarks.append(finding("much-set-aside", host.name, size=byte_size(size)))
        differences = await agreement.compare(place, job, project, option)
        if ranks := agreement.ranks_of(place):
            remarks += rank_count.changes(self._plan.layout, ranks, keeps_the_batch=bool(self._plan.meant_for))
        remarks = ordered([*differences, *place.remarks, *remarks])
        if has_error(remarks):
            return AttemptResult(1, remarks)
        _announce(place, remarks, self._display)
        ready = Ready(
            host=host,
            place=place,
            command=self._command_here,
            spec=self._spec,
            plan=self._plan,
            fingerprint=job,
            launcher=launcher,
            env=self._env,
            **vars(self._around),
        )
        keeper = asyncio.ensure_future(_keep_alive(place.to_keep_alive)) if place.to_keep_alive else None
        try:
            return replace(await self._activity.carry_out(ready), shown=remarks)
        finally:
            if keeper:
                keeper.cancel()

    def _about_the_choice(self, left_out: Iterable[Peer], first: str) -> list[Finding]:
        """Say who has not come, and whether rank 0 has to move. A seat has said what it knows already."""
        found = [finding("left-out", peer.label) for peer in left_out]
        if found or not self._plan.started_for_us:
            found += choices.moving_rank_0(self._host, self._plan.choice, first)
        return found

    async def _alone(self, left_out: Iterable[Peer] = ()) -> AttemptResult:
        place = await job_network.alone(self._host, self._spec.ports)
        return await self._launch(place, self._about_the_choice(left_out, self._host.name))

    async def _with_peers(self) -> AttemptResult:
        spec, plan, host = self._spec, self._plan, self._host
        preference = Preference.of(host.saved_order, plan.choice.first, by_a_seat=bool(plan.started_for_us))
        survey = NetworkSurvey(
            host, "run", network, spec.ports, preference=preference, needs_speed=self._activity.is_trial
        )
        retry = ["--retry", str(spec.retry.times)] if spec.retry.times else []
        invitation = Invitation(
            command=f"wslddp {self._activity.name}",
            rest=shell.join([*retry, *self._shared_words, *self._command.words]),
            seconds=plan.timeout,
            start_without_after=min(_AVAILABLE_WITHIN, plan.timeout / 2) if plan.choice.available else None,
            started_for_us=plan.started_for_us,
        )
        async with with_peers(survey, self._display, invitation):
            left_out = list(survey.meeting.left_out)
            self._left_out += left_out
            if not survey.meeting.others:
                survey.meeting.listeners.close()
                return await self._alone(left_out)
            survey.require_among_members(plan.choice.first, "--first")
            self._display.progress("Testing the network...")
            place = await job_network.surveyed(survey)
            return await self._launch(place, self._about_the_choice(left_out, place.label(place.store.host)))

    async def to_its_end(self) -> AttemptResult:
        try:
            is_quiet = self._activity.is_trial and not log.isEnabledFor(logging.INFO)
            await self._launcher.start(None if is_quiet else self._display.job_output, self._plan.streams)
            return await (self._with_peers() if self._host.peers else self._alone())
        except NetworkUnfit as refusal:
            return AttemptResult(1, refusal.findings)
        except PeersLost as lost:
            about_peers = map(choices.with_advice_to_train_without_it, lost.about_peers)
            return AttemptResult(1, ordered([*about_peers, *for_run.may_have_kept_peers_away(lost.about_this_pc)]))
        finally:
            await self._launcher.close()


def run_attempt(
    spec: JobSpec, plan: AttemptPlan, activity: Activity, around: Surroundings, left_out: list[Peer]
) -> AttemptResult:
    """Run one attempt on this PC, together with its peers. `left_out` gains those that --available leaves out."""

    async def attempt() -> AttemptResult:
        return await _Attempt(spec, plan, activity, around, left_out).to_its_end()

    return tasks.run(attempt())
