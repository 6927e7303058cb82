"""What `wslddp run` does once the PCs have met: start torchrun, and watch it to its end."""

from collections.abc import Mapping
from dataclasses import replace

from wslddp.jobs.result import AttemptResult
from wslddp.node import environment, saves, traffic
from wslddp.node.activity import Activity, Ready
from wslddp.node.agreement import JobFingerprint
from wslddp.node.job_network import JobNetwork
from wslddp.node.missing import JobsFiles
from wslddp.node.watch import JobWatcher
from wslddp.tasks import in_thread
from wslddp.torchrun import rendezvous


def _rendezvous_options(place: JobNetwork, job: JobFingerprint) -> list[str]:
    """Choose torchrun's rendezvous. The static one cannot restart across PCs. c10d can, but torch 2.4's needs names."""
    quick = ["--monitor-interval", "0.2"] if job.software.minor < (2, 5) else []  # else a failure shows 5 s late
    if job.restarts and job.software.minor != (2, 4):
        return [*place.store.restarting_arguments(place.meeting.id, place.addresses), *quick]
    return [*place.store.arguments(place.meeting.id), *quick]


async def _to_its_end(ready: Ready, env: Mapping[str, str]) -> AttemptResult:
    place, launcher = ready.place, ready.launcher
    arguments = ready.command.for_torchrun(_rendezvous_options(place, ready.fingerprint), ready.processes)
    status = await rendezvous.start(place.meeting, launcher, place.store, "job", arguments, env)
    ready.on_start([place.label(member) for member in place.store.members])
    return await JobWatcher(place.meeting, launcher, place.label, JobsFiles(ready.command, ready.env)).run(status)


async def _with_its_saves_watched(ready: Ready, env: Mapping[str, str]) -> AttemptResult:
    watching, has_succeeded = await in_thread(lambda: saves.Watching(ready)), False
    try:
        result = await _to_its_end(ready, {**watching.variables, **env})
        has_succeeded = result.reason == "succeeded"
    finally:
        has_trained = await in_thread(lambda: watching.finish(has_succeeded=has_succeeded))
    return replace(result, has_trained=has_trained)


async def _train(ready: Ready) -> AttemptResult:
    env = ready.backend_variables(ready.place) | (environment.FOR_RESTARTS if ready.fingerprint.restarts else {})
    env[environment.ATTEMPT] = str(ready.plan.attempt)
    run = _with_its_saves_watched if ready.spec.share else _to_its_end
    with traffic.handed_over(ready.spec.traffic, ready.env, ready.place.link_rate) as handover:
        result = await run(ready, {**env, **handover.variables})
        return handover.with_reports(result, ready.host.name)


TRAINING = Activity("run", _train)
