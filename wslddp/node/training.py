"""What `wslddp run` does once the PCs have met: start torchrun, and watch it to its end."""

import asyncio
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace

from wslddp.files.saves.clock import Clock
from wslddp.inside import trainer
from wslddp.inside.traffic import python_path
from wslddp.jobs.result import AttemptResult
from wslddp.node import environment, saves, traffic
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


async def _train(ready: Ready) -> AttemptResult:
    env = ready.backend_variables(ready.place) | (environment.FOR_RESTARTS if ready.fingerprint.restarts else {})
    env[environment.ATTEMPT] = str(ready.plan.attempt)
    if ready.plan.meant_for:
        env[trainer.VARIABLE] = str(ready.plan.meant_for)
    run = _with_its_saves_watched if ready.spec.share else _to_its_end
    with (
        closing(Clock()) as clock,
        traffic.handed_over(ready.spec.traffic, ready.env, ready.place.link_rate) as handover,
    ):
        counting = {**python_path(ready.env), **clock.variables} if ready.spec.counts_steps else {}
        result = await run(ready, clock, {**env, **counting, **handover.variables})
        return handover.with_reports(result, ready.host.name)


TRAINING = Activity("run", _train)
