"""What a failed script may have missed on this PC, and whether this PC has what another has missed."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from wslddp.explain import missing_file
from wslddp.files.data import glance, hub
from wslddp.files.data.paths import HUB, REPOSITORY
from wslddp.jobs.command import Command

MOST_SUSPECTS, LONGEST_SUSPECT = 12, 200
_LARGEST_SCRIPT = 1 << 20  # bytes


def _has_path(path: str) -> bool:
    """Say whether there is a file at a path, or a folder with something in it."""
    try:
        return os.path.isfile(os.path.expanduser(path)) or bool(os.listdir(os.path.expanduser(path)))
    except (OSError, ValueError):
        return False


def _for_another_pc(path: str) -> str:
    """Write a path so that it means the same in another PC's project."""
    return os.path.normpath(path).removeprefix(os.path.join(os.getcwd(), ""))


class JobsFiles:
    """The files and models that one job can find on this PC. A model is named as --data names it."""

    def __init__(self, command: Command, env: Mapping[str, str]) -> None:
        self._command, self._env = command, env

    def has(self, name: str) -> bool:
        repository = name.removeprefix(HUB)
        if repository == name:
            return _has_path(name)
        return bool(re.fullmatch(REPOSITORY, repository, re.ASCII) and hub.folders_of(repository, self._env))

    def _quoted_in_the_script(self) -> list[str]:
        with suppress(OSError), Path(self._command.script).open(errors="replace") as file:
            return missing_file.quoted(file.read(_LARGEST_SCRIPT))
        return []

    def _models(self, complaint: str) -> list[str]:
        """List the models that a complaint names. Offline it names none, so add those that the job does."""
        words = [word.rpartition("=")[2] for word in self._command.arguments] + self._quoted_in_the_script()
        of_the_job = sorted(
            (word for word in words if re.fullmatch(REPOSITORY, word, re.ASCII)), key=lambda it: "/" not in it
        )
        uncached = [HUB + word for word in dict.fromkeys(of_the_job) if not self.has(HUB + word)]
        return [HUB + name for name in missing_file.repositories(complaint)] + uncached

    def missed(self, output: str) -> tuple[str, ...]:
        """List what the script may have failed for, the likeliest first. Only another PC can tell which it is."""
        if not (complaint := missing_file.complaint(output)):
            return ()
        nearby = [*missing_file.quoted(output)[::-1], *glance.named_by(self._command.arguments)]
        paths = [*missing_file.paths(complaint), *(each for each in nearby if not glance.is_for_results(each))]
        absent = [_for_another_pc(path) for path in paths if not _has_path(path)]
        models = self._models(complaint) if missing_file.is_about_the_hub(complaint) else []
        some_of_each = models[: MOST_SUSPECTS // 2] + absent + models
        fit = (each for each in dict.fromkeys(some_of_each) if len(each) <= LONGEST_SUSPECT and each.isprintable())
        return tuple(fit)[:MOST_SUSPECTS]
