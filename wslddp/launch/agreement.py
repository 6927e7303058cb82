"""Whether the PCs are about to run the same job."""

import hashlib
import os
import shlex
from collections.abc import Iterator, Sequence

from wslddp.checks import for_run
from wslddp.checks import software as software_checks
from wslddp.findings import Finding, finding
from wslddp.launch.command import Command
from wslddp.peers.messages import Id, Message, Text
from wslddp.text import one_line
from wslddp.torchrun.process import Software


class Job(Message, frozen=True):
    """What one PC is about to run, for comparing with the others."""

    software: Software
    script: Text
    script_digest: Id
    arguments: Text
    arguments_digest: Id
    restarts: bool

    @classmethod
    def of(cls, command: Command, digest: str, software: Software) -> "Job":
        words = shlex.join(command.arguments)
        hashed = hashlib.sha256(os.fsencode(words)).hexdigest()[:16]
        return cls(software, one_line(command.script), digest, one_line(words), hashed, command.restarts)


def judge(jobs: Sequence[tuple[str, Job]]) -> Iterator[Finding]:
    """Compare each PC's job with the first one's. A difference that may still work is only a warning."""
    yield from for_run.softened(software_checks.judge([(pc, job.software) for pc, job in jobs]))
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
