"""wslddp run on one PC: meet the peers, check, start torchrun, and watch it."""

import asyncio
import os
from dataclasses import dataclass
from typing import Protocol

from wslddp.checks import for_run, network
from wslddp.findings import Finding, finding, has_error, ordered
from wslddp.launch import agreement, environment, formats
from wslddp.launch.agreement import Job
from wslddp.launch.command import Command
from wslddp.launch.watch import Ending, JobWatcher
from wslddp.linux import keepalive
from wslddp.settings import Peer
from wslddp.survey.network import NetworkSurvey
from wslddp.survey.result import SurveyResult
from wslddp.survey.this_pc import ThisPc
from wslddp.survey.waiting import Display, Invitation, PeersLost, with_peers
from wslddp.tasks import in_thread
from wslddp.text import listed
from wslddp.torchrun import rendezvous
from wslddp.torchrun.process import REPORTS_WITHIN, Launcher

# What `wslddp env` has exported under these names would contradict the options that we give torchrun.
_OVERRULED = ("PET_NNODES", "PET_NODE_RANK", "PET_MASTER_", "PET_RDZV_", "PET_STANDALONE", "PET_LOCAL_ADDR")


class RunDisplay(Display, Protocol):
    """Where run shows its progress and its findings."""

    def findings(self, findings: list[Finding]) -> None: ...


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """What the user has given `wslddp run`, besides the job itself."""

    peers: tuple[Peer, ...]
    ports: tuple[int, ...]
    timeout: float
    python: str
    keep_stdout: bool = False  # for our own JSON, so all of the job's output goes to standard error
    started_for_us: tuple[str, ...] = ()  # peers where another PC starts the command


def _rendezvous_options(store: rendezvous.Store, member: str, address: str, job: Job) -> list[str]:
    """Choose torchrun's rendezvous. The static one cannot restart across PCs. c10d can, but torch 2.4's needs names."""
    quick = ["--monitor-interval", "0.2"] if job.software.minor < (2, 5) else []  # else a failure shows 5 s late
    if job.restarts and job.software.minor != (2, 4):
        return [*store.restarting_arguments(member, address), *quick]
    return [*store.arguments(member), *quick]


async def _keep_alive(result: SurveyResult) -> None:
    """Keep the job's connections from idling, also where the boot hook does not. It goes on until it is cancelled."""
    addresses = {each.address for each in result.all_calls} | {each.address for each in result.endpoints.values()}
    keeper = keepalive.Keeper(address for address in addresses if address)
    while True:
        await asyncio.sleep(keepalive.SWEEP_SECONDS)
        await in_thread(keeper.sweep)


def _why_no_store(survey: NetworkSurvey, result: SurveyResult) -> list[Finding]:
    """Explain why the first PC has no port for the store, where no error says so."""
    warnings = [item for item in result.all_findings if item.severity != "info"]
    return warnings or [finding("unknown-peer", survey.host.name, peer=survey.label(next(iter(result.endpoints))))]


def _announce(survey: NetworkSurvey, store: rendezvous.Store, remarks: list[Finding], display: RunDisplay) -> None:
    if remarks:
        display.findings(remarks)
        display.say()
    names = listed(map(survey.label, store.members))
    display.say(f"Starting on {names}. This PC is node {store.members.index(survey.meeting.id)}.")
    if any(item.code == "nccl-version-mismatch" for item in remarks):
        display.say("If the job hangs at its start, the different versions of NCCL above are why.")


async def _launch(survey: NetworkSurvey, launcher: Launcher, command: Command, display: RunDisplay) -> Ending:
    """Check the network and the job with the peers that have come, and run it if nothing stands in the way."""
    meeting, host = survey.meeting, survey.host
    display.progress("Testing the network...")
    result = await survey.run()
    store, obstacles = result.store, for_run.obstacles(result)
    if obstacles or store is None:
        return Ending(1, ordered(obstacles or _why_no_store(survey, result)))
    meeting.listeners.close()

    display.progress("Importing torch...")
    job = Job.of(command, command.digest(), await launcher.software(wsl=host.in_wsl))
    meeting.posts.post("job", job)
    jobs = await meeting.posts.gather("job", Job, store.members, REPORTS_WITHIN)
    differences = agreement.judge([(survey.label(member), each) for member, each in jobs.items()])
    remarks = ordered([*differences, *for_run.worth_saying(result.all_findings)])
    if has_error(remarks):
        return Ending(1, remarks)
    _announce(survey, store, remarks, display)

    env = environment.for_backends(survey.interface(), host.state.linux.wsl, os.environ)
    env |= environment.FOR_RESTARTS if job.restarts else {}
    options = _rendezvous_options(store, meeting.id, result.endpoints[meeting.id].address or "", job)
    arguments = command.for_torchrun(options, max(job.software.gpus, 1))
    status = await rendezvous.start(meeting, launcher, store, "job", arguments, env)
    keeper = asyncio.ensure_future(_keep_alive(result)) if host.behind_nat else None
    try:
        ending = await JobWatcher(meeting, launcher, survey.label).run(status)
    finally:
        if keeper:
            keeper.cancel()
    return Ending(ending.status, ending.findings, shown=remarks)


async def run(command: Command, options: RunOptions, display: RunDisplay) -> Ending:
    """Run the job on this PC, together with its peers, and say how it ended."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(_OVERRULED)}
    launcher = Launcher(options.python, env)
    invitation = Invitation(
        command="wslddp run",
        rest=formats.join([*command.options, command.script, *command.arguments]),
        seconds=options.timeout,
        started_for_us=options.started_for_us,
    )
    try:
        await launcher.start(display.job_output, streams=(0, 2 if options.keep_stdout else 1))
        survey = NetworkSurvey(ThisPc.read(options.peers), "run", network, options.ports)
        async with with_peers(survey, display, invitation):
            return await _launch(survey, launcher, command, display)
    except PeersLost as lost:
        return Ending(1, ordered([*lost.about_peers, *for_run.may_have_kept_peers_away(lost.about_this_pc)]))
    finally:
        await launcher.close()
