"""Make one environment on this PC. It counts as there only when all of it is."""

import json
import math
import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path

from wslddp.environment import indexes, kept, lock
from wslddp.environment.kept import MadeEnvironment
from wslddp.environment.messages import BeginInstall, InstallPlanned, InstallProgress
from wslddp.environment.recipe import OF_PYTORCH, EnvironmentRecipe, Package
from wslddp.environment.uv import Uv, UvFailed
from wslddp.files import disk, room
from wslddp.files.messages import Expect, Lacking
from wslddp.files.own_folder import OwnFolder
from wslddp.files.root import Root, require_plain
from wslddp.files.store import ContentStore
from wslddp.tasks import are_done, in_background

_A_MOMENT = 0.25  # seconds
# Take a version from whichever index has it, as pip does. Every version is pinned, so no newer one can slip in.
_FROM_ANY_INDEX = ("--index-strategy", "unsafe-first-match")


class _Steps:
    """The commands of uv's that make an environment."""

    def __init__(self, uv: Uv, recipe: EnvironmentRecipe, environment: Path, project: str) -> None:
        self._uv, self._recipe, self._environment, self._project = uv, recipe, environment, project
        self._backend: tuple[str, ...] = ()
        self.left_out: list[str] = []

    def _install(self, *words: str, variables: Mapping[str, str] | None = None) -> None:
        """Try uv's own choice of an index first, since only then does it say that one has refused a login."""
        command = ("pip", "install", "--python", str(self._environment), *self._backend, *words)
        try:
            self._uv.run(*command, variables=variables)
        except UvFailed as failure:
            if not failure.has_not_found_a_version:
                raise
            self._uv.run(*command, *_FROM_ANY_INDEX, variables=variables)

    def make_it_empty(self) -> None:
        """Take our own Python if it has the right version. uv looks for any other, and else downloads it."""
        is_ours = self._recipe.python == f"{sys.version_info[0]}.{sys.version_info[1]}{sys.abiflags}"
        try:
            python = sys.executable if is_ours else self._recipe.python
            self._uv.run("venv", "--no-project", "--python", python, str(self._environment))
        except UvFailed as failure:
            failure.at = f"Python {self._recipe.python}"
            raise

    def add_locked(self, entries: Sequence[lock.LockedPackage]) -> None:
        if entries:
            (path := self._environment / "pylock.toml").write_bytes(lock.as_pylock(entries))
            self._install("--no-deps", "--requirements", str(path))

    def add_from_indexes(self, packages: list[Package], wheels: Sequence[Path]) -> None:
        """Turn to PyTorch's own index if the usual ones lack the build. Do without what only conda has."""
        while packages or wheels:
            try:
                return self._install("--no-deps", *(each.pin for each in packages), *(each.as_uri() for each in wheels))
            except UvFailed as failure:
                lacking = failure.culprit(packages) if failure.lacks_a_wheel else None
                if lacking and lacking.backend and not self._backend:
                    self._backend = ("--torch-backend", lacking.backend)
                elif lacking and lacking.source == "conda" and lacking.name not in OF_PYTORCH:
                    packages.remove(lacking)
                    self.left_out.append(lacking.name)
                else:
                    raise
        return None

    def add_what_the_wheel_of_torch_needs(self, packages: Sequence[Package]) -> None:
        """conda's torch has CUDA from conda, and the wheel has it from further wheels. No version is changed."""
        for torch in (each for each in packages if each.name == "torch" and each.source == "conda"):
            (path := self._environment / "pins.txt").write_text("".join(f"{each.pin}\n" for each in packages))
            self._install(torch.pin, "--overrides", os.path.relpath(path, self._environment.parent))

    def add_editable(self, package: Package) -> None:
        """A package may take its version from git's history, which is not synced."""
        require_plain([package.folder] if package.folder != b"." else [])
        folder = Path(self._project, os.fsdecode(package.folder)).resolve()
        try:
            version = {"SETUPTOOLS_SCM_PRETEND_VERSION": package.version}
            self._install("--no-deps", "--editable", folder.as_uri(), variables=version)
        except UvFailed as failure:
            failure.at = str(package)
            raise


class Installation:
    """One install, as an agent carries it out. It keeps other installs and `wslddp clean` away until `let_go`."""

    def __init__(self, recipe: EnvironmentRecipe, project: str, env: Mapping[str, str]) -> None:
        self._recipe, self._project, self._env = recipe, project, env
        self._folder, self._key = kept.folder(), recipe.key(os.fsencode(project))
        self._own = OwnFolder(bytes(self._folder))
        self._own.lock(math.inf)
        kept.remove_unfinished()
        self._free_at_first = shutil.disk_usage(self._folder).free
        self._work: tuple[Uv, Future[InstallProgress]] | None = None
        self.store = ContentStore(self._own)

    def planned(self) -> InstallPlanned:
        finished = kept.finished()
        made = next((each for each in finished if each.key == self._key), None)
        if made:
            self.let_go()
        return InstallPlanned(
            made, sorted({pin for each in finished for pin in each.pins}), room.free_bytes(self._own.path)
        )

    def expect(self, request: Expect) -> Lacking:
        return self.store.expect(request)

    def let_go(self) -> None:
        if self._work:
            self._work[0].stop()
            are_done([self._work[1]], None)
        self._own.unlock()

    def _place_wheels(self, request: BeginInstall, folder: Path) -> list[Path]:
        folder.mkdir()
        self.store.reserve(request.wheels.values())
        for name, info in request.wheels.items():
            if not self.store.has(info):
                raise OSError(f"{name} was damaged on the way")
            self.store.make(Root(bytes(folder)), name.encode(), info)
        self.store.clear()
        return [folder / name for name in request.wheels]

    def _make(self, uv: Uv, request: BeginInstall, environment: Path) -> MadeEnvironment:
        recipe, steps = self._recipe, _Steps(uv, self._recipe, environment, self._project)
        locked = {each.name for each in request.locked}
        pinned = [each for each in recipe.packages if each.source in ("index", "conda") and each.name not in locked]
        steps.make_it_empty()
        steps.add_locked(request.locked)
        steps.add_from_indexes(pinned, self._place_wheels(request, environment / "wheels"))
        disk.remove(bytes(environment / "wheels"))
        steps.add_what_the_wheel_of_torch_needs(pinned)
        for package in (each for each in recipe.packages if each.source == "editable"):
            steps.add_editable(package)
        pins = tuple(each.pin for each in recipe.packages if each.source in ("index", "conda"))
        python = bytes(environment / "bin/python")
        return MadeEnvironment(kept.FORMAT, self._key, recipe.contents, recipe.origin, python, pins, (*steps.left_out,))

    def _to_its_end(self, uv: Uv, request: BeginInstall) -> InstallProgress:
        environment = self._folder / self._key
        try:
            kept.remove(environment)  # one whose Python has gone
            kept.note_as_finished(made := self._make(uv, request, environment))
            return InstallProgress(made=made)
        except (UvFailed, OSError) as error:
            kept.remove(environment)
            if isinstance(error, OSError):
                return InstallProgress(failed_at="the packages", reason=str(error))
            at = error.at or str(error.culprit(self._recipe.packages) or "the packages")
            return InstallProgress(failed_at=at, reason=error.words[:4000], lacks_a_wheel=error.lacks_a_wheel)

    def begin(self, request: BeginInstall) -> InstallProgress:
        """Start uv. Its index is that of --env, or else this PC's own, or else the seat's."""
        variables: dict[str, str] = json.loads(request.variables)
        chosen = indexes.from_variables(variables).before(indexes.configured(self._env)).before(request.indexes)
        uv = Uv(self._folder, {**self._env, **variables, **chosen.variables()})
        self._work = uv, in_background(lambda: self._to_its_end(uv, request))
        return self.progress()

    def progress(self) -> InstallProgress:
        if self._work is None:
            raise OSError("no install has begun")
        uv, outcome = self._work
        if not are_done([outcome], _A_MOMENT):
            return InstallProgress(max(self._free_at_first - shutil.disk_usage(self._folder).free, 0), uv.last_line)
        self.let_go()
        return outcome.result()
