"""What `wslddp run` does once the PCs have met: start torchrun, and watch it to its end."""

import asyncio
import tempfile
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace

from wslddp.files.saves.clock import Clock
from wslddp.inside import report, trainer
from wslddp.inside.balancing import shares
from wslddp.inside.traffic import python_path
from wslddp.jobs.result import AttemptResult
from wslddp.node import balancing, choice, environment, saves, traffic
from wslddp.node.activity import Activity, Ready
from wslddp.node.agreement import JobFingerprint
from wslddp.node.job_network import JobNetwork
from wslddp.node.missing import JobsFiles
from wslddp.node.sampling import Sampler
from wslddp.node.stalls import StallWatch, StepGaps
from wslddp.node.watch import JobWatcher
from wslddp.tasks import in_thread
from wslddp.torchrun import rendezvous


def _rendezvous_options(place: JobNetwork, job: JobFingerprint) -> list[str]:
    """Choose torchrun's rendezvous. The static one cannot restart across PCs. c10d can, but torch 2.4's needs names."""
    quick = ["--monitor-interval", "0.2"] if job.software.minor < (2, 5) else []  # else a failure shows 5 s late
    if job.restarts and job.software.minor != (2, 4):
        return [*place.store.restarting_arguments(place.meeting.id, place.addresses), *quick]
    return [*place.store.arguments(place.meeting.id), *quick]


async def _to_its_end(ready: Ready, clock: Clock, env: Mapping[str, str]) -> AttemptResult:
    place, launcher, limit = ready.place, ready.launcher, ready.spec.stall_after
    arguments = ready.command.for_torchrun(_rendezvous_options(place, ready.fingerprint), ready.processes)
    status = await rendezvous.start(place.meeting, launcher, place.store, "job", arguments, env)
    ready.on_start(pcs := [place.label(member) for member in place.store.members])
    pauses = StepGaps(limit, ready.plan.longest_pause)
    stalls = StallWatch(place, clock, pauses, ends_the_attempt=bool(limit))
    watcher = JobWatcher(place.meeting, launcher, place.label, JobsFiles(ready.command, ready.env), stalls.cause_to_end)
    watching = asyncio.ensure_future(stalls.keep_watching(lambda stall: ready.display.findings([stall])))
    try:
        with closing(Sampler(ready.job, pcs, place.label(place.meeting.id), clock, place.interface, stalls.summary)):
            return replace(await watcher.run(status), longest_pause=pauses.longest)
    finally:
        watching.cancel()


async def _with_its_saves_watched(ready: Ready, clock: Clock, env: Mapping[str, str]) -> AttemptResult:
    watching, has_succeeded = await in_thread(lambda: saves.Watching(ready, clock)), False
    try:
        result = await _to_its_end(ready, clock, env)
        has_succeeded = result.reason == "succeeded"
    finally:
        has_trained = await in_thread(lambda: watching.finish(has_succeeded=has_succeeded))
    return replace(result, has_trained=has_trained)


def _variables(ready: Ready, clock: Clock, reports: str) -> dict[str, str]:
    """Give what the workers need besides the user's own environment. `reports` is the folder for theirs."""
    spec, env = ready.spec, ready.backend_variables(ready.place)
    env |= environment.FOR_RESTARTS if ready.fingerprint.restarts else {}
    env[environment.ATTEMPT] = str(ready.plan.attempt)
    if spec.counts_steps:
        env |= python_path(ready.env) | clock.variables
    if ready.plan.meant_for:
        env[trainer.VARIABLE] = str(ready.plan.meant_for)
    if spec.speed_options:
        env |= python_path(ready.env) | {report.VARIABLE: reports}
    if spec.traffic:
        env |= spec.traffic.variables(ready.env, ready.place.link_rate)
    if spec.balance:
        env[shares.VARIABLE] = spec.balance.for_the_workers_on(choice.this_pc(ready.host))
        env[shares.MEMORY_VARIABLE] = str(ready.job.path)
    return env


async def _train(ready: Ready) -> AttemptResult:
    spec, place = ready.spec, ready.place
    run = _with_its_saves_watched if spec.share else _to_its_end
    with closing(Clock()) as clock, tempfile.TemporaryDirectory(prefix="wslddp-reports-") as folder:
        result = await run(ready, clock, _variables(ready, clock, folder))
        reports = report.read_all(folder)
    if spec.traffic:
        result = traffic.with_reports(result, reports, spec.traffic, ready.host.name)
    if spec.balance:
        result = balancing.with_reports(result, reports, list(map(place.label, place.store.members)))
    return result


TRAINING = Activity("run", _train)
