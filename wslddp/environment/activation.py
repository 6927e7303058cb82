"""The variables that activating a Python's environment would give a program."""

import json
import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from wslddp.findings import Problem

_RUN_THE_SCRIPTS = 'for script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$script" >&2; done; exec env -0'
_SCRIPT_SECONDS = 60
_UNSET = "***unset***"  # what `conda env config vars unset` leaves


def _saved_by_conda(prefix: Path) -> dict[str, str]:
    """Read the variables that packages have brought, and then those of `conda env config vars set`."""
    found: dict[str, str] = {}
    for path in (*sorted(prefix.glob("etc/conda/env_vars.d/*")), prefix / "conda-meta/state"):
        with suppress(OSError, ValueError, AttributeError):
            saved = json.loads(path.read_bytes())
            found |= saved.get("env_vars", {}) if path.name == "state" else saved
    return {name: str(value) for name, value in found.items() if value != _UNSET}


def _with_conda(prefix: Path, present: Mapping[str, str]) -> dict[str, str]:
    name = prefix.name if prefix.parent.name == "envs" else "base" if (prefix / "condabin").exists() else str(prefix)
    env = {**present, "CONDA_PREFIX": str(prefix), "CONDA_DEFAULT_ENV": name, **_saved_by_conda(prefix)}
    if not any(prefix.glob("etc/conda/activate.d/*.sh")):
        return env
    try:
        command, nothing = ["bash", "-c", _RUN_THE_SCRIPTS], subprocess.DEVNULL
        said = subprocess.check_output(command, stdin=nothing, stderr=nothing, env=env, timeout=_SCRIPT_SECONDS)
    except subprocess.SubprocessError:
        said = b""
    if not said:
        raise Problem("no-answer", program=f"A script in {prefix}/etc/conda/activate.d", reason="it fails or hangs")
    return dict(os.fsdecode(entry).partition("=")[::2] for entry in said.split(b"\0") if entry)


def activated(python: str, present: Mapping[str, str]) -> dict[str, str]:
    """Add to the `present` variables, unless the environment is active in them. Raises Problem."""
    programs, prefix = os.path.dirname(python), Path(python).parent.parent
    is_active = str(prefix) in (present.get("VIRTUAL_ENV"), present.get("CONDA_PREFIX"))
    path = present.get("PATH", os.defpath)
    first_on_path = {**present, "PATH": f"{programs}:{path}"}
    if not is_active and (prefix / "conda-meta").is_dir():
        return _with_conda(prefix, first_on_path)
    if not is_active and (prefix / "pyvenv.cfg").exists():
        return first_on_path | {"VIRTUAL_ENV": str(prefix)}
    return {**present} if programs in path.split(":") else first_on_path
