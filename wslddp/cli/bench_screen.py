"""The verdict that a bench job has ended with."""

import shlex
from collections.abc import Mapping, Sequence

import msgspec

from wslddp.bench.series import BenchVerdict
from wslddp.cli import speedup_screen
from wslddp.cli.screen import Screen
from wslddp.jobs import spec as specs
from wslddp.jobs.folder import Job


def _options_for_run(typed: Sequence[str]) -> list[str]:
    """Pick those of bench's options that the job itself needs."""
    valued = ("--steps", "--timeout", "--compress", "--average-every", "--balance")
    left_out = (*valued, "--yes", "-y", "--json", "--verbose")
    pairs = zip(["", *typed], typed, strict=False)
    return [word for before, word in pairs if before not in valued and word.partition("=")[0] not in left_out]


def show_verdict(screen: Screen, job: Job, fields: Mapping[str, object]) -> dict[str, object]:
    """Show the verdict in a conclusion's fields, and give what the JSON says of it."""
    verdict, spec = msgspec.convert(fields["verdict"], BenchVerdict), job.load("spec", specs.JobSpec, specs.FORMAT)
    advice = [shlex.join(["wslddp", "run", *_options_for_run(spec.typed)]), shlex.join(spec.command.words)]
    speedup_screen.show(screen, verdict.profile, verdict.trials, advice)
    return speedup_screen.fields(verdict.profile, verdict.trials)
