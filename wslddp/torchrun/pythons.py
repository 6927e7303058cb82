"""Which Python trains: one that is named or saved, the environment that is active, or its twin on another PC."""

import importlib.util
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from wslddp.findings import Problem
from wslddp.text import shell_path

_PACKAGES = str(Path(__file__).with_name("packages.py"))
_CONDA_ROOTS = ("~/miniconda3", "~/anaconda3", "~/miniforge3", "~/mambaforge", "~/micromamba", "~/.conda", "/opt/conda")
_MOST_PACKAGES = 12  # in a command that we print
_ON_THE_DISK = "TMPDIR=/var/tmp"  # for pip's downloads, since /tmp may be in RAM. uv has its cache for them.


def package_versions(python: str, names: Iterable[str], env: Mapping[str, str] | None = None) -> dict[str, str]:
    """Ask a Python for the versions of the packages behind these names. Empty if it does not answer."""
    with suppress(OSError, subprocess.SubprocessError, ValueError):
        command = [python, _PACKAGES, *sorted(names)]
        output = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60, env=env).stdout
        versions: dict[str, str] = json.loads(output.rpartition(b"wslddp ")[2])
        return versions
    return {}


@dataclass(frozen=True)
class Environment:
    """A virtual environment or one of conda's."""

    prefix: str
    conda_name: str = ""

    @property
    def python(self) -> str:
        return f"{self.prefix}/bin/python"

    def commands_to_make(self, place: str, imports: Iterable[str]) -> str:
        """Write the commands that make its like at `place` on another PC, which may start with ~."""
        versions = package_versions(self.python, {"torch", *imports})
        wanted = sorted(versions, key=lambda name: (name != "torch", name))[:_MOST_PACKAGES]
        pins = shlex.join(f"{name}=={versions[name].partition('+')[0]}" for name in wanted) or "torch"
        there = shell_path(place)
        folder = next(Path(self.prefix).glob("lib/python3.*"), Path("python3"))
        version = folder.name.removeprefix("python")
        if self.conda_name:
            name = shlex.quote(self.conda_name)
            install = f"{_ON_THE_DISK} conda run -n {name} pip install {pins}"
            return f"conda create -y -n {name} python={version} && {install}"
        with suppress(OSError):
            if re.search(rb"^uv =", Path(self.prefix, "pyvenv.cfg").read_bytes(), re.MULTILINE):
                return f"uv venv --python {version} {there} && uv pip install --python {there} {pins}"
        return f"python3 -m venv {there} && {_ON_THE_DISK} {there}/bin/pip install {pins}"


def active_environment() -> Environment | None:
    """Give the environment that is active in our terminal, if it has torch."""
    if prefix := os.environ.get("VIRTUAL_ENV"):
        active = Environment(prefix)
    elif prefix := os.environ.get("CONDA_PREFIX"):
        active = Environment(prefix, os.path.basename(os.environ.get("CONDA_DEFAULT_ENV") or prefix))
    else:
        return None
    has_torch = any(Path(prefix).glob("lib/python3*/site-packages/torch")) or package_versions(active.python, ["torch"])
    return active if has_torch else None


def conda_pythons(name: str) -> list[str]:
    """List where this PC may have the Python of the conda environment of this name."""
    if name == "base":
        return [f"{root}/bin/python" for root in _CONDA_ROOTS]
    prefixes = [f"{root}/envs/{name}" for root in _CONDA_ROOTS]
    with suppress(OSError):  # conda lists all that it has made
        known = Path("~/.conda/environments.txt").expanduser().read_text(errors="replace").splitlines()
        prefixes = [*(prefix for prefix in known if os.path.basename(prefix) == name), *prefixes]
    return [f"{prefix}/bin/python" for prefix in prefixes]


def program(path: str) -> str | None:
    """Find a program by its path, which may start with ~, or by its name."""
    return shutil.which(os.path.expanduser(path))


def find(named: str, saved: str) -> str:
    """Find the training Python: the one named, saved or active; else ours if it has torch; else the one on PATH."""
    if named and not program(named):
        raise Problem("bad-usage", reason=f"--python names {named!r}, which is not a program.")
    if found := program(named or saved):
        return os.path.abspath(found)
    if saved:
        raise Problem("python-missing", path=saved)
    if active := active_environment():
        return active.python
    if importlib.util.find_spec("torch"):
        return sys.executable
    return shutil.which("python") or shutil.which("python3") or sys.executable
