"""This system's GPUs, processor and memory, as far as they can be read without torch."""

import re
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path


def _nvidia_smi(*arguments: str) -> list[str]:
    """Run nvidia-smi, and give the lines that it prints; none if it is missing or fails."""
    # WSL has it in a folder that is not on the PATH of a remote session.
    if program := shutil.which("nvidia-smi") or shutil.which("/usr/lib/wsl/lib/nvidia-smi"):
        with suppress(OSError, subprocess.SubprocessError):
            output = subprocess.run([program, *arguments], capture_output=True, timeout=20, check=True).stdout
            return output.decode(errors="replace").splitlines()
    return []


def visible_gpus(env: Mapping[str, str]) -> list[int]:
    """List the numbers of the GPUs that a job would use, in its order. Importing torch to ask would take seconds."""
    rows = [re.match(r"GPU [0-9]+: .*\(UUID: (\S+)\)", line) for line in _nvidia_smi("-L")]
    uuids = [row[1] for row in rows if row]
    if "CUDA_VISIBLE_DEVICES" not in env:
        return list(range(len(uuids)))
    numbers: list[int] = []
    for word in map(str.strip, env["CUDA_VISIBLE_DEVICES"].split(",")):
        named = [number for number, uuid in enumerate(uuids) if word == str(number) or (word and uuid.startswith(word))]
        if len(named) != 1:  # CUDA ignores the rest of the list from here on
            break
        numbers += named
    return numbers


def driver_version() -> str:
    """Give the version of NVIDIA's driver; empty if there is none."""
    return next(iter(_nvidia_smi("--query-gpu=driver_version", "--format=csv,noheader")), "").strip()


def cpu_vendor() -> str:
    """Name the processor's maker, such as GenuineIntel; empty if the system does not say."""
    with suppress(OSError):
        if match := re.search(r"^vendor_id\s*: (\w+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
            return match[1]
    return ""
