"""wslddp run on one PC: meet, check, start torchrun, and watch it."""

import asyncio
import os
import sys
from collections.abc import Sequence
from typing import Protocol

from wslddp.findings import Finding, finding, has_error, ordered
from wslddp.launch import agreement, environment, formats
from wslddp.launch.agreement import Job
from wslddp.launch.command import Command
from wslddp.launch.watch import Ending, Watch
from wslddp.linux import keepalive
from wslddp.peers.tasks import in_thread
from wslddp.settings import Peer
from wslddp.text import listed
from wslddp.torchrun import rendezvous
from wslddp.torchrun.process import Launcher
from wslddp.verify.checklist import AVOIDED_BY_RUN
from wslddp.verify.gathering import Broken, Display, Gathering
from wslddp.verify.host import ThisPc
from wslddp.verify.session import IMPORT_WITHIN, RENDEZVOUS_PORT_CODES, stops_run, store_for
from wslddp.verify.survey import Result, Survey

_UNUSED = AVOIDED_BY_RUN | {*RENDEZVOUS_PORT_CODES, "ray-ports-blocked", "ray-token"}


class Narrator(Display, Protocol):
    def findings(self, findings: list[Finding]) -> None: ...


def _echo(data: bytes) -> None:
    sys.stderr.buffer.write(data)
    sys.stderr.buffer.flush()


def _rendezvous(store: rendezvous.Store, member: str, address: str, job: Job) -> list[str]:
    """Static rendezvous cannot restart across PCs. c10d can, but torch 2.4's needs names."""
    quick = ["--monitor-interval", "0.2"] if job.software.minor < (2, 5) else []  # else a failure shows 5 s late
    if job.restarts and job.software.minor != (2, 4):
        return [*store.restarting_arguments(member, address), *quick]
    return [*store.arguments(member), *quick]


async def _keep_alive(result: Result) -> None:
    """Keep the job's connections from idling, also where the boot hook does not. It goes on until it is cancelled."""
    dialled = [seen.address for view in result.sightings.values() for seen in view.values()]
    addresses = {*dialled, *(profile.address for profile in result.profiles.values())}
    keeper = keepalive.Keeper(address for address in addresses if address)
    while True:
        await asyncio.sleep(keepalive.SWEEP_SECONDS)
        await in_thread(keeper.sweep)


async def _launch(survey: Survey, launcher: Launcher, command: Command, digest: str, display: Narrator) -> Ending:
    meeting, host = survey.meeting, survey.host
    display.progress("Testing the network...")
    result = await survey.run()
    findings = [item for found in result.findings.values() for item in found]
    store = store_for(survey, result)
    if (errors := stops_run(survey, result)) or store is None:
        first = next(iter(result.profiles))
        lost = [finding("unknown-peer", host.name, peer=survey.label(first))]
        return Ending(1, ordered(errors or [item for item in findings if item.severity != "info"] or lost))
    meeting.door.close()
    display.progress("Importing torch...")
    meeting.board.post("job", Job.of(command, digest, await launcher.software(wsl=host.in_wsl)))
    jobs = await meeting.board.gather("job", Job, store.members, IMPORT_WITHIN)
    remarks = [item for item in findings if item.severity != "error" and item.code not in _UNUSED]
    remarks = ordered([*agreement.judge([(survey.label(member), job) for member, job in jobs.items()]), *remarks])
    if has_error(remarks):
        return Ending(1, remarks)
    if remarks:
        display.findings(remarks)
        display.say()
    names = listed(map(survey.label, store.members))
    display.say(f"Starting on {names}. This PC is node {store.members.index(meeting.id)}.")
    if any(item.code == "nccl-version-mismatch" for item in remarks):
        display.say("If the job hangs at its start, the different versions of NCCL above are why.")
    job, address = jobs[meeting.id], result.profiles[meeting.id].address or ""
    env = environment.for_backends(survey.interface(), host.state.linux.wsl, os.environ)
    arguments = command.for_torchrun(_rendezvous(store, meeting.id, address, job), max(job.software.gpus, 1))
    env |= environment.FOR_RESTARTS if job.restarts else {}
    status = await rendezvous.start(meeting, launcher, store, "job", arguments, env)
    keeper = asyncio.ensure_future(_keep_alive(result)) if host.behind_nat else None
    try:
        ending = await Watch(meeting, launcher, survey.label).run(status)
    finally:
        if keeper:
            keeper.cancel()
    return Ending(ending.status, ending.findings, shown=remarks)


async def run(
    peers: Sequence[Peer],
    command: Command,
    ports: Sequence[int],
    timeout: float,
    python: str,
    display: Narrator,
    *,
    keep_stdout: bool,
) -> Ending:
    """With `keep_stdout`, all of the job's output goes to standard error."""
    digest = command.digest()
    # What `wslddp env` has exported would contradict us.
    ours = ("NNODES", "NODE_RANK", "MASTER_", "RDZV_", "STANDALONE", "LOCAL_ADDR")
    env = {name: value for name, value in os.environ.items() if not name.startswith(tuple(f"PET_{x}" for x in ours))}
    launcher = Launcher(python, env)
    try:
        await launcher.start(_echo, streams=(0, 2 if keep_stdout else 1))
        survey = Survey(ThisPc.read(peers), "run", tuple(ports))
        words = formats.join([*command.options, command.script, *command.arguments])
        async with Gathering(survey, display, ["wslddp run", words], ports).met(timeout, quick=False):
            return await _launch(survey, launcher, command, digest, display)
    except Broken as broken:
        own = [item for item in broken.own if item.code not in AVOIDED_BY_RUN or item.way == "NAT, not set up"]
        return Ending(1, ordered([*broken.findings, *own]))
    finally:
        await launcher.close()
