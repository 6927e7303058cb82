"""The command line that starts a job again, from any terminal of this PC."""

import os
import shlex
from collections.abc import Sequence

from wslddp.files.location import from_home
from wslddp.jobs.spec import JobSpec
from wslddp.text import printable, shell_path


def _activation() -> list[str]:
    if prefix := os.environ.get("VIRTUAL_ENV"):
        return [f"source {shell_path(from_home(f'{prefix}/bin/activate'))}"]
    name = os.environ.get("CONDA_DEFAULT_ENV")
    return [f"conda activate {shlex.quote(name)}"] if name else []


def command_line(arguments: Sequence[str], command: str = "run") -> str:
    """Write a command of ours with these arguments, for the present folder and environment."""
    steps = [f"cd {shell_path(from_home(os.getcwd()))}", *_activation(), shlex.join(["wslddp", command, *arguments])]
    return printable(" && ".join(steps))


def for_job(spec: JobSpec, *, has_started: bool, more_arguments: Sequence[str] = ()) -> str:
    """Write the command that goes on with a job. Once that has started, its PCs have the project."""
    if spec.is_bench:
        return ""
    done_with = ("--sync", "--set-aside") if has_started and not spec.choice.count else ()
    return command_line([*(word for word in spec.typed if word not in done_with), *spec.command.words, *more_arguments])
