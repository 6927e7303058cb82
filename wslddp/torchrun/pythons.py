"""Which Python trains: one that is named or saved, the environment that is active, or its twin on another PC."""

import importlib.util
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from wslddp.findings import Problem

_PACKAGES = str(Path(__file__).with_name("packages.py"))
_CONDA_ROOTS = ("~/miniconda3", "~/anaconda3", "~/miniforge3", "~/mambaforge", "~/micromamba", "~/.conda", "/opt/conda")


class Importable(msgspec.Struct):
    """What a Python has for some imported names."""

    versions: dict[str, str] = {}  # of the packages behind them
    absent: list[str] = []  # the names that it would not find


def look_for(python: str, names: Iterable[str], env: Mapping[str, str] | None = None, beside: str = "/") -> Importable:
    """Ask a Python about names that a script in the folder `beside` imports. Empty if it does not answer."""
    with suppress(OSError, subprocess.SubprocessError, ValueError):
        command = [python, _PACKAGES, beside, *sorted(names)]
        output = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60, env=env).stdout
        return msgspec.json.decode(output.rpartition(b"wslddp ")[2], type=Importable)
    return Importable()


@dataclass(frozen=True)
class Environment:
    """A virtual environment or one of conda's."""

    prefix: str
    conda_name: str = ""

    @property
    def python(self) -> str:
        return f"{self.prefix}/bin/python"


def active_environment() -> Environment | None:
    """Give the environment that is active in our terminal, or else that of the uv project here, if it has torch."""
    if prefix := os.environ.get("VIRTUAL_ENV"):
        active = Environment(prefix)
    elif prefix := os.environ.get("CONDA_PREFIX"):
        active = Environment(prefix, os.path.basename(os.environ.get("CONDA_DEFAULT_ENV") or prefix))
    elif os.path.exists("uv.lock") and os.path.exists(".venv/bin/python"):
        active = Environment(prefix := os.path.abspath(".venv"))
    else:
        return None
    has_torch = (
        any(Path(prefix).glob("lib/python3*/site-packages/torch")) or look_for(active.python, ["torch"]).versions
    )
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
