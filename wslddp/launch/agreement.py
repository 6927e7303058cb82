"""Whether the PCs are about to run the same job."""

import hashlib
import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from wslddp.findings import Finding, finding
from wslddp.launch.command import Command
from wslddp.peers.messages import Id, Message, Text
from wslddp.text import one_line
from wslddp.torchrun.process import Software
from wslddp.verify import judge_software

_ONLY_WITH_NCCL = ("gpu-missing", "nccl-version-mismatch")  # run cannot know which backend the script takes


class Job(Message, frozen=True):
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
    """Each PC is compared with the first. What may still work is only a warning."""
    for item in judge_software.judge([(pc, job.software) for pc, job in jobs]):
        may_work = item.code in _ONLY_WITH_NCCL or item.way == judge_software.CAN_MEET
        yield replace(item, severity="warning") if may_work else item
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
