"""The Python that each PC is to train with."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from wslddp.agent.messages import Welcome
from wslddp.environment.kept import MadeEnvironment
from wslddp.files import location
from wslddp.findings import Finding, Problem, finding
from wslddp.settings import Python, python_for
from wslddp.survey.this_pc import ThisPc
from wslddp.torchrun import pythons

if TYPE_CHECKING:
    from wslddp.environment.installed import LocalEnvironment


def _places(path: str, project: str) -> list[str]:
    """List where another PC may have what is at this path here: in the project, in its home folder, or at that path."""
    in_project = path.startswith(f"{project}/") and not location.is_too_wide(project)
    return list(
        dict.fromkeys([*([os.path.relpath(path, project)] if in_project else []), location.from_home(path), path])
    )


class PythonChoice:
    """Takes the first that there is for a remote, in this order.

    The Python that is typed for that PC; the like of the seat's environment, from --install; the one that is typed or
    saved; the twin of the active environment; what --install has made before the seat's environment changed.
    """

    def __init__(self, typed: Sequence[Python], host: ThisPc, project: str) -> None:
        self._typed, self._host, self._saved, self._project = typed, host, host.state.settings.python, project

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

    @cached_property
    def seats_python(self) -> str:
        """Raises Problem if the one that is typed or saved is not there."""
        return self._host.python(self._typed)

    @cached_property
    def seats_environment(self) -> "LocalEnvironment":
        """Raises Problem."""
        from wslddp.environment import installed

        return installed.read(self.seats_python, self._project)

    def _made_on(self, welcome: Welcome) -> tuple[MadeEnvironment | None, bool]:
        """Find what --install has made of the seat's environment, and say whether that has stayed the same since."""
        with suppress(Problem):  # this PC may take no part, and have no such Python
            if welcome.environments:
                recipe = self.seats_environment.recipe
                equal = [each for each in welcome.environments if each.contents == recipe.contents]
                earlier = [each for each in welcome.environments if each.origin == recipe.origin]
                best = self.exactly_ours(welcome) or next(iter(equal), None)
                return best or next(iter(earlier), None), best is not None
        return None, False

    def exactly_ours(self, welcome: Welcome) -> MadeEnvironment | None:
        """Find the environment that --install would make on a PC now. Raises Problem."""
        key = self.seats_environment.recipe.key(welcome.folder)
        return next((each for each in welcome.environments if each.key == key), None)

    def is_typed_for(self, names: Sequence[str]) -> bool:
        """Say whether --python names a Python for this very PC."""
        return bool(python_for([each for each in self._typed if each.pc], names))

    def uses_ours(self, names: Sequence[str], welcome: Welcome) -> bool:
        """Say whether a PC trains with an environment from --install that equals the seat's."""
        return not self.is_typed_for(names) and self._made_on(welcome)[1]

    def _its_own(self, names: Sequence[str], welcome: Welcome) -> str:
        found = os.fsdecode(welcome.python)
        if typed := python_for(self._typed, names):
            return found if found and typed == python_for(self._typed, ()) else location.from_home(typed)
        saved_for_it = python_for([each for each in self._saved if each.pc], names)
        return saved_for_it or ("" if welcome.has_saved_python else python_for(self._saved, ()) or found)

    def _has_its_own(self, names: Sequence[str], welcome: Welcome) -> bool:
        return bool(self._its_own(names, welcome) or welcome.has_saved_python)

    def on_a_remote(self, names: Sequence[str], welcome: Welcome) -> str:
        """Give a PC's value for --python. Empty leaves the choice to that PC."""
        made, _ = self._made_on(welcome)
        if made and (self.uses_ours(names, welcome) or not self._has_its_own(names, welcome)):
            return os.fsdecode(made.python)
        return self._its_own(names, welcome)

    def about_a_missing_environment(self, pc: str, names: Sequence[str], welcome: Welcome) -> list[Finding]:
        """Warn if a PC has nothing like the seat's environment, and nothing else says which Python it is to use."""
        made, is_equal = self._made_on(welcome)
        if is_equal or self._has_its_own(names, welcome):
            return []
        if made:
            return [finding("environment-missing", pc, variant="outdated")]
        if self._active:
            name = self._active.conda_name or _places(self._active.prefix, self._project)[0]
            return [finding("environment-missing", pc, name=name)]
        return []
