"""A job on one PC: meet the peers, check the network and the software, and then train or run trials."""

import asyncio
import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace

from wslddp import tasks
from wslddp.checks import for_run, network
from wslddp.files import leftovers
from wslddp.files.project.in_use import used_by_a_job
from wslddp.findings import Finding, finding, has_error, ordered
from wslddp.inside.traffic import VARIABLE as TRAFFIC_VARIABLE
from wslddp.jobs.attempts import Attempts, Ending
from wslddp.launch import agreement, environment, formats, job_network
from wslddp.launch import choice as choices
from wslddp.launch.activity import Activity, Ready, RunDisplay
from wslddp.launch.agreement import JobFingerprint
from wslddp.launch.command import Command
from wslddp.launch.job_network import JobNetwork, NetworkUnfit
from wslddp.launch.options import RunOptions
from wslddp.linux import keepalive
from wslddp.settings import Peer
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
MEETING_AGAIN_WITHIN = 120  # seconds. For a later attempt, this PC is then read anew, and the wait goes on.


async def _keep_alive(addresses: Iterable[str]) -> None:
    """Keep the job's connections from idling, also where the boot hook does not. It goes on until it is cancelled."""
    keeper = keepalive.Keeper(addresses)
    while True:
        await asyncio.sleep(keepalive.SWEEP_SECONDS)
        await in_thread(keeper.sweep)


def _announce(place: JobNetwork, remarks: list[Finding], display: RunDisplay) -> None:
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

    def __init__(self, command: Command, options: RunOptions, display: RunDisplay, activity: Activity) -> None:
        self._command, self._options, self._display, self._activity = command, options, display, activity
        self._host = ThisPc.read(options.peers, allow_none=True)
        self._host.is_unattended = True
        self.left_out: Sequence[Peer] = ()  # by --available
        choices.narrow(self._host, options)
        python = self._host.python(options.pythons)
        self._env = environment.for_python(python, os.environ) | dict(options.variables)
        self._env.pop(TRAFFIC_VARIABLE, None)  # from `wslddp env`. The PCs agree only on what run is given.
        self._launcher = Launcher(python, self._env)
        self._project = in_thread(lambda: agreement.read_project(command, python, self._env, options.share))
        self._leftovers = in_thread(lambda: sum(each.size for each in leftovers.find(os.getcwd())))

    @property
    def _shared_words(self) -> list[str]:
        """Those of our options that every PC must have alike."""
        return [*self._activity.options, *(self._options.traffic.words if self._options.traffic else ())]

    async def _launch(self, place: JobNetwork, remarks: list[Finding]) -> Ending:
        """Compare the PCs' jobs, and run this one's if nothing stands in the way."""
        host, launcher, command, traffic = self._host, self._launcher, self._command, self._options.traffic
        self._display.progress("Importing torch...")
        project = await self._project
        software = await launcher.software(wsl=host.in_wsl)
        job = JobFingerprint.of(
            command, command.digest(), software, project, " ".join([self._activity.name, *self._shared_words])
        )
        remarks += (
            [finding("arithmetic-changes", "", option=traffic)] if traffic and not self._activity.is_trial else []
        )
        if (size := await self._leftovers) > _WORTH_CLEANING:
            remarks.append(finding("much-set-aside", host.name, size=byte_size(size)))
        remarks = ordered([*await agreement.compare(place, job, project), *place.remarks, *remarks])
        if has_error(remarks):
            return Ending(1, remarks)
        _announce(place, remarks, self._display)
        ready = Ready(
            host=host,
            place=place,
            command=command,
            options=self._options,
            job=job,
            launcher=launcher,
            env=self._env,
            display=self._display,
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
        if found or not self._options.started_for_us:
            found += choices.moving_rank_0(self._host, self._options.choice, first)
        return found

    async def _alone(self, left_out: Iterable[Peer] = ()) -> Ending:
        place = await job_network.alone(self._host, self._options.ports)
        return await self._launch(place, self._about_the_choice(left_out, self._host.name))

    async def _with_peers(self) -> Ending:
        options, host = self._options, self._host
        preference = Preference.of(host.saved_order, options.choice.first, by_a_seat=bool(options.started_for_us))
        survey = NetworkSurvey(
            host, "run", network, options.ports, preference=preference, needs_speed=self._activity.is_trial
        )
        retry = ["--retry", str(options.retry.times)] if options.retry.times else []
        invitation = Invitation(
            command=f"wslddp {self._activity.name}",
            rest=formats.join([*retry, *self._shared_words, *self._command.words]),
            seconds=options.timeout,
            start_without_after=min(_AVAILABLE_WITHIN, options.timeout / 2) if options.choice.available else None,
            started_for_us=options.started_for_us,
        )
        async with with_peers(survey, self._display, invitation):
            left_out = self.left_out = list(survey.meeting.left_out)
            if not survey.meeting.others:
                survey.meeting.listeners.close()
                return await self._alone(left_out)
            survey.require_among_members(options.choice.first, "--first")
            self._display.progress("Testing the network...")
            place = await job_network.surveyed(survey)
            return await self._launch(place, self._about_the_choice(left_out, place.label(place.store.host)))

    async def to_its_end(self) -> Ending:
        try:
            is_quiet = self._activity.is_trial and not log.isEnabledFor(logging.INFO)
            await self._launcher.start(None if is_quiet else self._display.job_output, self._options.streams)
            return await (self._with_peers() if self._host.peers else self._alone())
        except NetworkUnfit as refusal:
            return Ending(1, refusal.findings)
        except PeersLost as lost:
            about_peers = map(choices.with_advice_to_train_without_it, lost.about_peers)
            return Ending(1, ordered([*about_peers, *for_run.may_have_kept_peers_away(lost.about_this_pc)]))
        finally:
            await self._launcher.close()


def run(command: Command, options: RunOptions, display: RunDisplay, activity: Activity) -> Ending:
    """Run the job on this PC, together with its peers, and say how it ended."""

    async def attempt() -> Ending:
        nonlocal options
        this = _Attempt(command, options, display, activity)
        ending = await this.to_its_end()
        same_pcs = replace(options.choice, available=False, without=(*options.choice.without, *this.left_out))
        options = replace(options, choice=same_pcs, timeout=min(options.timeout, MEETING_AGAIN_WITHIN))
        return ending

    with used_by_a_job(os.getcwd()):
        return Attempts(lambda: tasks.run(attempt()), options.retry, display).run()
