"""What `wslddp top` shows: a job as its files have it, or the idle PCs as they answer."""

import time
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from wslddp.checks.bottleneck import what_holds_it_back
from wslddp.findings import Problem
from wslddp.jobs import folder, live, reading
from wslddp.jobs import spec as specs
from wslddp.jobs.folder import Job, JobRecord
from wslddp.jobs.live import LastSave, Live, PcNow, Timeline
from wslddp.jobs.spec import JobSpec

if TYPE_CHECKING:
    from wslddp.controller.idle_pcs import IdlePcs


@dataclass(frozen=True)
class Overview:
    """One moment. Without a job it has only PCs."""

    pcs: list[PcNow]
    job: str = ""
    record: JobRecord | None = None
    timeline: Timeline | None = None
    last_save: LastSave | None = None
    copied_save: LastSave | None = None
    shares: bool = False  # the job has --share
    keeps_a_copy: bool = False
    held_back_by: str = ""
    queue: list[str] = field(default_factory=list)  # of jobs


def _active_jobs() -> dict[Job, JobRecord]:
    """Give them with the newest first."""
    found = {}
    for job in folder.all_jobs():
        with suppress(Problem):
            if job.is_alive:
                found[job] = job.read()
    return found


def newest_job() -> Job | None:
    """Find the newest job that has left the queue, or else the next in it. None if none runs or waits."""
    jobs = _active_jobs()
    return next((job for job, record in jobs.items() if record.phase != "queued"), next(reversed(jobs), None))


def _spec_of(job: Job) -> JobSpec | None:
    """A job of release 0.4 has none."""
    with suppress(Problem):
        return job.load("spec", JobSpec, specs.FORMAT)
    return None


def _pcs_of(record: JobRecord, now: Live | None) -> list[PcNow]:
    """Figures that are old are not known."""
    is_fresh = now is not None and now.pcs and abs(time.time() - now.written) < live.STALE_AFTER
    return now.pcs if now and is_fresh and record.state == "running" else list(map(PcNow, record.pcs))


def _held_back_by(job: Job, record: JobRecord, spec: JobSpec | None, pcs: list[PcNow]) -> str:
    if not record.is_active:
        return ""
    if record.phase == "queued":
        return f"It waits for {record.waits_for or 'its turn'}."
    if record.state == "waiting":
        could_go_on = spec and spec.share and spec.remotes and not spec.min_pcs and record.phase == "gathering"
        hint = " With `--min-pcs`, a job goes on without a PC." if could_go_on and record.has_started else ""
        return reading.last_line(job) + hint
    if spec and not spec.counts_steps:
        return f"Not known, since {specs.COUNTING_VARIABLE}=0 says not to count steps."
    samples = {pc.name: pc.sample for pc in pcs if pc.name in record.pcs}
    return what_holds_it_back(samples, spec.traffic if spec else None, is_balanced=bool(spec and spec.balance))


def of_a_job(job: Job) -> Overview:
    """Raises Problem."""
    record, now, spec = job.read(), live.read(job), _spec_of(job)
    pcs = _pcs_of(record, now)
    return Overview(
        pcs=pcs,
        job=job.id,
        record=record,
        timeline=now.timeline if now else None,
        last_save=now.last_save if now else None,
        copied_save=now.copied_save if now else None,
        shares=bool(spec and spec.share and not record.controller),
        keeps_a_copy=bool(spec and spec.min_pcs),
        held_back_by=_held_back_by(job, record, spec, pcs),
        queue=[each.id for each, it in reversed(_active_jobs().items()) if it.phase == "queued"],
    )


def as_it_goes_on(job: Job | None, reach_the_pcs: Callable[[], "IdlePcs"]) -> Generator[Overview, None, None]:
    """Give an overview whenever one is asked for: of a job, or else of whichever is the newest by then."""
    while job is None:
        if newest := newest_job():
            yield of_a_job(newest)
            continue
        with closing(reach_the_pcs()) as idle:
            yield Overview(idle.read())
            while not newest_job():
                yield Overview(idle.read())
    while True:
        yield of_a_job(job)
