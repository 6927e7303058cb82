"""A job's project: which folders are other jobs' results, and what has changed while it was in the queue."""

import os
from contextlib import suppress

import msgspec

from wslddp import stored
from wslddp.files import location
from wslddp.files.project import listing, sources
from wslddp.files.project.listing import Listing
from wslddp.files.project.walk import path_inside
from wslddp.findings import Finding, Problem, finding
from wslddp.jobs import folder
from wslddp.jobs.folder import Job
from wslddp.jobs.spec import FORMAT as SPEC_FORMAT
from wslddp.jobs.spec import JobSpec
from wslddp.text import first_few

_FORMAT = 1


class _Snapshot(stored.Versioned):
    """A mark of each file's content, by its path: a digest for source, and else its size and time."""

    marks: dict[bytes, str]


def require_syncable(spec: JobSpec) -> None:
    if spec.sync and location.is_too_wide(spec.folder):
        raise Problem("sync-too-wide", folder=spec.folder)


def _shared_folders(spec: JobSpec) -> set[str]:
    """List this job's shared folder, those of the project's running jobs, and for a trial those of the other trials."""
    found = {spec.share}
    for job in folder.all_jobs():
        with suppress(Problem):  # a job of release 0.4 has no spec
            other = job.load("spec", JobSpec, SPEC_FORMAT)
            if other.folder == spec.folder and (job.is_alive or (other.queue and spec.queue)):
                found.add(other.share)
    return found - {""}


def to_sync(spec: JobSpec) -> Listing:
    """List what --sync carries, which is not what --share or --data does. Raises Problem."""
    return listing.read(spec.folder, {*_shared_folders(spec), *spec.data})


def _marks(spec: JobSpec) -> dict[bytes, str]:
    """Mark the files that --sync carries, or without that the source files."""
    found = sources.read(spec.folder, spec.command.script, spec.command.arguments, spec.share)
    marks = {os.fsencode(path): digest for path, digest in found.digests.items()}
    if not spec.sync:
        return marks
    files = to_sync(spec).files.items()
    return {path: marks.get(path) or f"{info.size} {info.written_ns}" for path, info in files if info.kind != "folder"}


def remember(job: Job, spec: JobSpec) -> None:
    """Note how the project is as the job is queued. Raises Problem for one that cannot be synced."""
    stored.write(job.path / "project", msgspec.msgpack.encode(_Snapshot(_FORMAT, _marks(spec))))


def changes(job: Job, spec: JobSpec, pc: str) -> list[Finding]:
    """Name the files that have changed since `remember`. A new one counts only if it is synced."""
    if not spec.queue:
        return []
    path = job.path / "project"
    before, now = stored.decode(path.read_bytes(), _Snapshot, _FORMAT, path, msgspec.msgpack).marks, _marks(spec)
    results = tuple(path_inside(spec.folder, each) + b"/" for each in _shared_folders(spec))
    compared = before.keys() | now.keys() if spec.sync else before.keys()
    changed = [each for each in sorted(compared) if before.get(each) != now.get(each) and not each.startswith(results)]
    return [finding("project-changed", pc, files=first_few(list(map(os.fsdecode, changed)), 8))] if changed else []
