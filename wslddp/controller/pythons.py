"""The Python that each PC is to train with."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property

from wslddp.agent.messages import Welcome
from wslddp.files import location
from wslddp.findings import Finding, finding
from wslddp.settings import Python, python_for
from wslddp.torchrun import pythons


def _places(path: str, project: str) -> list[str]:
    """List where another PC may have what is at this path here: in the project, in its home folder, or at that path."""
    in_project = path.startswith(f"{project}/") and not location.is_too_wide(project)
    return list(
        dict.fromkeys([*([os.path.relpath(path, project)] if in_project else []), location.from_home(path), path])
    )


class PythonChoice:
    """Takes the Python that is typed, or else the one that is saved, or else the twin of the active environment."""

    def __init__(self, typed: Sequence[Python], saved: Sequence[Python], project: str) -> None:
        self._typed, self._saved, self._project = typed, saved, project

    @cached_property
    def _active(self) -> pythons.Environment | None:
        return pythons.active_environment()

    def to_look_for(self) -> tuple[list[str], str]:
        """Give the paths that every PC is asked for, and the name of a conda environment."""
        if typed := python_for(self._typed, ()):
            return _places(typed, self._project), ""
        if self._active and not python_for(self._saved, ()):
            return _places(self._active.python, self._project), self._active.conda_name
        return [], ""

    def on_the_seat(self, names: Sequence[str]) -> str:
        return python_for(self._typed, names)

    def on_a_remote(self, names: Sequence[str], welcome: Welcome) -> str:
        """Give a PC's value for --python. Empty leaves the choice to that PC."""
        found = os.fsdecode(welcome.python)
        if typed := python_for(self._typed, names):
            return found if found and typed == python_for(self._typed, ()) else location.from_home(typed)
        saved_for_it = python_for([each for each in self._saved if each.pc], names)
        return saved_for_it or ("" if welcome.has_saved_python else python_for(self._saved, ()) or found)

    def lacks_environment(self, names: Sequence[str], welcome: Welcome) -> bool:
        """Say whether a PC has no twin of the active environment, and nothing else says which Python it is to use."""
        return not (self.on_a_remote(names, welcome) or welcome.has_saved_python or self._active is None)

    def how_to_make_it(self, pc: str, welcome: Welcome, imports: Iterable[str]) -> Finding:
        assert self._active
        place = _places(self._active.prefix, self._project)[0]
        if not place.startswith(("/", "~")):
            place = os.path.join(os.fsdecode(welcome.folder), place)
        commands = self._active.commands_to_make(place, imports)
        return finding("environment-missing", pc, name=self._active.conda_name or place, command=commands)
