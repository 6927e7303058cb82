"""Whether the PCs are about to run the same job."""

import hashlib
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated

from msgspec import Meta

from wslddp.checks import for_run
from wslddp.checks import software as software_checks
from wslddp.files.data import glance
from wslddp.files.data.glance import Glance
from wslddp.files.project import imports, sources
from wslddp.files.project.sources import Sources
from wslddp.findings import Finding, finding
from wslddp.inside.traffic import REVISION
from wslddp.jobs.command import Command
from wslddp.node import inputs, project_check
from wslddp.node.job_network import JobNetwork
from wslddp.node.project_check import FileDigests, Outline
from wslddp.peers.messages import Id, Message, Text
from wslddp.text import first_few, one_line
from wslddp.torchrun import pythons
from wslddp.torchrun.process import REPORTS_WITHIN, Software

_MOST_PACKAGES = 100
_WORD = r"\A[A-Za-z0-9][A-Za-z0-9._-]{0,59}\Z"  # fit for a command
_Word = Annotated[str, Meta(pattern=_WORD)]


@dataclass(frozen=True)
class Project:
    """This PC's files, the versions of the packages that they import, and its data."""

    sources: Sources = field(default_factory=Sources)
    packages: dict[str, str] = field(default_factory=dict)
    lacks: tuple[str, ...] = ()  # modules without which the script cannot begin
    data: dict[str, Glance] = field(default_factory=dict)


def read_project(command: Command, python: str, env: Mapping[str, str], carried: Sequence[str]) -> Project:
    """Read the present folder, without the paths that --share and --data have `carried`."""
    found = sources.read(os.getcwd(), command.script, command.arguments, *carried)
    others = found.imports - {"torch"}  # which has a check of its own
    beside = os.path.dirname(os.path.realpath(command.script))
    importable = pythons.look_for(python, others, env, beside) if others else pythons.Importable()
    required = imports.required_by(command.script, project_changes_the_path=found.changes_the_path)
    lacks = [name for name in required if name in importable.absent] if command.is_a_file else []
    data = glance.glance_at(glance.paths_to_compare(command.arguments, found.unsynced, carried))
    public = sorted((name, version.partition("+")[0]) for name, version in importable.versions.items())
    plain = [pair for pair in public if all(re.match(_WORD, word) for word in pair)]
    lacking = tuple(name for name in dict.fromkeys(lacks) if re.match(_WORD, name))
    return Project(found, dict(plain[:_MOST_PACKAGES]), lacking[:_MOST_PACKAGES], data)


class JobFingerprint(Message, frozen=True):
    """What one PC is about to run, for comparing with the others."""

    software: Software
    script: Text
    script_digest: Id
    arguments: Text
    arguments_digest: Id
    restarts: bool
    outline: Outline
    packages: Annotated[dict[_Word, _Word], Meta(max_length=_MOST_PACKAGES)]
    how: Text = "run"  # our command, with the options that must be alike
    traffic_revision: Annotated[int, Meta(ge=1, le=1000)] = 1
    loads_traffic: bool = True  # its Python can load the code for the traffic options, if the job needs that
    lacks: Annotated[tuple[_Word, ...], Meta(max_length=_MOST_PACKAGES)] = ()
    data: inputs.Glances | None = None  # None from a release that does not compare data
    is_the_seat: bool = False
    processes: Annotated[int, Meta(ge=0, le=1 << 16)] = 0  # 0 if that is not known

    @classmethod
    def of(
        cls,
        command: Command,
        digest: str,
        software: Software,
        project: Project,
        how: str = "run",
        *,
        loads_traffic: bool = True,
        is_the_seat: bool = False,
    ) -> "JobFingerprint":
        words = shlex.join(command.arguments)
        return cls(
            software=software,
            script=one_line(command.script),
            script_digest=digest,
            arguments=one_line(words),
            arguments_digest=hashlib.sha256(os.fsencode(words)).hexdigest()[:16],
            restarts=command.restarts,
            outline=project_check.outline(project.sources),
            packages=project.packages,
            how=how,
            traffic_revision=REVISION,
            loads_traffic=loads_traffic,
            lacks=project.lacks,
            data=project.data,
            is_the_seat=is_the_seat,
            processes=min(command.processes(software.gpus), 1 << 16),
        )


def _other_packages(pc: str, ours: Mapping[str, str], first: str, theirs: Mapping[str, str]) -> Iterator[Finding]:
    """Compare two PCs' packages. What only the second PC has does it no harm."""
    if names := [name for name in theirs if ours.get(name) != theirs[name]]:
        seen = first_few([f"{name} {ours.get(name, 'missing')} against {theirs[name]}" for name in names], 12)
        pins = " ".join(f"{name}=={theirs[name]}" for name in names[:8])
        which = first_few(names)
        yield finding("job-differs", pc, variant="packages", evidence=seen, packages=which, other=first, pins=pins)


def _lacking_modules(jobs: Sequence[tuple[str, JobFingerprint]]) -> Iterator[Finding]:
    """Name each PC on which the script would fail at once. A missing torch has its own finding."""
    for pc, job in jobs:
        if job.lacks and job.software.torch:
            variant = "everywhere" if all(set(job.lacks) & set(each.lacks) for _, each in jobs) else ""
            yield finding("import-missing", pc, variant=variant, python=job.software.python, names=first_few(job.lacks))


def judge(jobs: Sequence[tuple[str, JobFingerprint]]) -> Iterator[Finding]:
    """Compare each PC's job with the first one's. A difference that may still work is only a warning."""
    yield from for_run.softened(software_checks.judge([(pc, job.software) for pc, job in jobs]))
    yield from _lacking_modules(jobs)
    first, model = jobs[0]
    for pc, job in jobs[1:]:
        ours, theirs = job.software, model.software
        for differs, what, seen in (
            (job.script_digest != model.script_digest, "another script", f"{job.script} and {model.script}"),
            (
                job.arguments_digest != model.arguments_digest,
                "other arguments",
                f"'{job.arguments}' and '{model.arguments}'",
            ),
            (
                ours.minor == theirs.minor and ours.torch != theirs.torch,
                "another torch",
                f"{ours.torch} and {theirs.torch}",
            ),
        ):
            if differs:
                yield finding("job-differs", pc, what=what, other=first, evidence=seen)
        if job.restarts != model.restarts:
            yield finding("job-differs", pc, severity="error", what="another --max-restarts", other=first)
        if job.how != model.how:
            what, seen = "another command", f"`wslddp {job.how}` and `wslddp {model.how}`"
            yield finding("job-differs", pc, severity="error", what=what, other=first, evidence=seen)
        if ours.torch and theirs.torch and not job.lacks:
            yield from _other_packages(pc, job.packages, first, model.packages)


def judge_traffic(jobs: Sequence[tuple[str, JobFingerprint]], option: str) -> Iterator[Finding]:
    """Name each PC that could not take part in a traffic option, or in bench. A missing torch has its own finding."""
    newest, its_job = max(jobs, key=lambda item: item[1].traffic_revision)
    for pc, job in jobs:
        if job.traffic_revision < its_job.traffic_revision:
            yield finding("option-not-loaded", pc, variant="older", option=option, other=newest)
        elif job.software.torch and not job.loads_traffic:
            yield finding("option-not-loaded", pc, option=option)


def ranks_of(place: JobNetwork) -> int:
    """Count the ranks of the jobs that have been compared; 0 if a PC cannot tell."""
    jobs = place.meeting.posts.read("job", JobFingerprint)
    counts = [jobs[member].processes for member in place.store.members]
    return sum(counts) if all(counts) else 0


async def compare(place: JobNetwork, job: JobFingerprint, project: Project, option: str) -> list[Finding]:
    """Exchange jobs with the other PCs, and then the digests of the files and the data that may differ.

    `option` names what needs wslddp's code in the workers; it is empty if nothing does.
    """
    posts, members = place.meeting.posts, place.store.members
    posts.post("job", job)
    jobs = await posts.gather("job", JobFingerprint, members, REPORTS_WITHIN)
    labelled = [(place.label(member), each) for member, each in jobs.items()]
    findings = [*judge(labelled), *(judge_traffic(labelled, option) if option else ())]
    if groups := project_check.differing_groups([each.outline for each in jobs.values()]):
        posts.post("files", project_check.files_in(project.sources, groups))
        files = await posts.gather("files", FileDigests, members)
        scripts = {os.path.normpath(each.script) for each in jobs.values()}
        findings += project_check.judge([(place.label(member), each) for member, each in files.items()], scripts)
    glances = {member: each.data for member, each in jobs.items() if each.data is not None}
    if len(glances) == len(jobs) > 1:
        model = next((member for member, each in jobs.items() if each.is_the_seat), members[0])
        findings += await inputs.compare(place, model, glances)
    return findings
