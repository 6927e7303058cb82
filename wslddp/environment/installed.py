"""Read which packages a Python has, and where each has come from. None of them is imported."""

import csv
import json
import os
import re
import socket
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote, urlparse

from msgspec.structs import replace
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from wslddp.environment.recipe import NAME, OF_PYTORCH, VERSION, EnvironmentRecipe, Package, digest_of
from wslddp.files.location import is_too_wide
from wslddp.findings import Problem

_ASK = (
    "import json, sys; "
    "print('wslddp', json.dumps(['%d.%d' % sys.version_info[:2] + sys.abiflags, sys.prefix, sys.path]))"
)
_OF_THE_SYSTEM = "/usr/lib/"
_OWNED_BY_CONDA = re.compile(rb'site-packages/([^/"]+)-([0-9][^/"-]*)(?:-py[^/"]*)?\.(?:dist|egg)-info')
# conda keeps torch's libraries in other packages. These are about the sizes of torch's wheel with all that it needs.
_CONDA_TORCH_FOR_CPUS, _CONDA_TORCH_FOR_GPUS = 10**9, 6 * 10**9


def _normalised(version: str) -> str:
    """Write a version as a wheel has it. One that no wheel can have stays as it is."""
    with suppress(InvalidVersion):
        return str(Version(version))
    return version


def recorded_files(distribution: metadata.Distribution) -> list[list[str]]:
    """Give each installed file's path, hash and size. That leaves out what Python has compiled."""
    rows = csv.reader((distribution.read_text("RECORD") or "").splitlines())
    return [row for row in rows if len(row) == 3 and "__pycache__" not in row[0]]


@dataclass
class LocalEnvironment:
    """An environment on this PC."""

    recipe: EnvironmentRecipe
    distributions: dict[str, metadata.Distribution]
    left_out: list[str] = field(default_factory=list)  # the packages that no other PC can get

    def size_of(self, package: Package) -> int:
        """Estimate the room that a package takes on another PC."""
        if package.name == "torch" and package.source == "conda":
            return _CONDA_TORCH_FOR_CPUS if package.backend == "cpu" else _CONDA_TORCH_FOR_GPUS
        return sum(int(size) for _, _, size in recorded_files(self.distributions[package.name]) if size.isdecimal())


def _ask(python: str) -> tuple[str, str, list[str]]:
    """Give a Python's version, its prefix and its path. That is without PYTHONPATH and the present folder."""
    try:
        command, nothing = [python, "-E", "-c", _ASK], subprocess.DEVNULL
        said = subprocess.check_output(command, stdin=nothing, stderr=nothing, timeout=60, cwd="/")
        version, prefix, path = json.loads(said.partition(b"wslddp ")[2])
    except (OSError, subprocess.SubprocessError, ValueError):
        raise Problem("no-answer", program=python, reason="it does not say which packages it has") from None
    return version, prefix, list(filter(None, path))


def _owned_by_conda(prefix: str) -> set[tuple[str, str]]:
    """List names and versions. A package's own files do not tell: many say that pip has installed them from a file."""
    found = (
        each for path in Path(prefix).glob("conda-meta/*.json") for each in _OWNED_BY_CONDA.findall(path.read_bytes())
    )
    return {(canonicalize_name(os.fsdecode(name)), _normalised(os.fsdecode(version))) for name, version in set(found)}


def _editable_folder(distribution: metadata.Distribution) -> Path | None:
    with suppress(ValueError, KeyError, TypeError):
        origin = json.loads(distribution.read_text("direct_url.json") or "")
        if origin["dir_info"]["editable"]:
            return Path(unquote(urlparse(origin["url"]).path, errors="surrogateescape")).resolve()
    place = Path(str(distribution.locate_file("")))
    if distribution.read_text("RECORD") or not {"site-packages", "dist-packages"}.isdisjoint(place.parts):
        return None
    from_setup_py_develop = (each.resolve() for each in (place, place.parent) if (each / "setup.py").exists())
    return next(from_setup_py_develop, None)


def _build_of_torch(torch: metadata.Distribution) -> str:
    """Give the tag that PyTorch's own wheel has for the CUDA that this torch was built with."""
    with suppress(OSError):
        text = Path(str(torch.locate_file("torch/version.py"))).read_text(errors="replace")
        if cuda := re.search(r"""^cuda\b.*= *['"](\d+)\.(\d+)""", text, re.MULTILINE):
            return f"cu{cuda[1]}{cuda[2]}"
    return "cpu"


def _as_a_wheel_of_pytorchs(package: Package, torch: metadata.Distribution) -> Package:
    release = re.split(r"[^0-9.]", package.version)[0].rstrip(".")
    return replace(package, version=f"{release}+{_build_of_torch(torch)}")


def _package(name: str, distribution: metadata.Distribution, conda: set[tuple[str, str]]) -> Package:
    version = _normalised(distribution.version or "")
    if (name, version) in conda or str(distribution.locate_file("")).startswith(_OF_THE_SYSTEM):
        return Package(name, version.partition("+")[0], "conda")
    if folder := _editable_folder(distribution):
        return Package(name, version, "editable", folder=bytes(folder))
    package = Package(name, version)
    is_on_no_index = "+" in version and not (name in OF_PYTORCH and package.backend)
    if (is_on_no_index or distribution.read_text("direct_url.json")) and distribution.read_text("WHEEL"):
        return Package(name, version, "seat", content=digest_of(recorded_files(distribution)))
    return package


def _for_a_project(packages: list[Package], project: str) -> Iterator[Package]:
    """Leave out what cannot be named to uv, and what is editable outside the project."""
    root = os.path.realpath(os.fsencode(project))
    for package in (each for each in packages if re.match(NAME, each.name) and re.match(VERSION, each.version)):
        if package.source != "editable":
            yield package
        elif os.path.commonpath([package.folder, root]) == root and not is_too_wide(project):
            yield replace(package, folder=os.path.relpath(package.folder, root))


def read(python: str, project: str) -> LocalEnvironment:
    """Read a Python's environment. Raises Problem."""
    version, prefix, path = _ask(python)
    distributions: dict[str, metadata.Distribution] = {}
    for each in metadata.distributions(path=path):
        if each.read_text("METADATA") or each.read_text("PKG-INFO") or each.read_text(""):
            distributions.setdefault(canonicalize_name(each.name or ""), each)
    conda = _owned_by_conda(prefix)
    packages = [_package(name, distributions[name], conda) for name in sorted(distributions)]
    if torch := distributions.get("torch"):
        packages = [
            _as_a_wheel_of_pytorchs(each, torch) if each.name in OF_PYTORCH and each.source == "conda" else each
            for each in packages
        ]
    wanted = tuple(_for_a_project(packages, project))
    origin = digest_of(socket.gethostname(), os.fsencode(prefix))
    left_out = sorted(distributions.keys() - {each.name for each in wanted})
    return LocalEnvironment(
        EnvironmentRecipe(version, wanted, digest_of(version, packages), origin), distributions, left_out
    )
