"""Whether each PC's torch has kernels for its GPUs, and whether the GPUs are alike in bf16."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal

from wslddp.findings import Finding, finding
from wslddp.text import listed
from wslddp.torchrun.process import Gpu, Software

# Compute capabilities are numbers here, as in the names of architectures: 8.6 is 86.
_FIRST_WITH_BF16 = 80  # before it, torch emulates bf16
_OLDEST_IN_CURRENT_BUILDS = 75  # PyTorch's builds for CUDA 12.9 and later start here
_NEWEST_IN_OLDER_BUILDS = 90  # and those for CUDA 12.6 end here
_JETSONS = (53, 62, 72, 87, 101)  # they share no binaries with their generation
_RENUMBERED = {101: 110}  # by CUDA 13
_ARCHITECTURE = re.compile(r"(sm|compute)_([0-9]{2,3})([af]?)")

# 'ptx' means that there is only intermediate code, which the driver must compile first.
Kernels = Literal["binary", "ptx", "none", "unknown"]


def _runs_on(capability: int, form: str, built_for: int, suffix: str) -> bool:
    """Say whether a GPU can run the code of one architecture, given in its parts, such as sm, 90 and a."""
    if capability in (built_for, _RENUMBERED.get(built_for)):
        return True
    if suffix == "a" or capability < built_for:  # 'a' is for that very capability
        return False
    if form == "compute" and suffix != "f":  # 'f' keeps PTX to its family, like a binary
        return True
    return capability // 10 == built_for // 10 and capability not in _JETSONS and built_for not in _JETSONS


def kernels_for(capability: int | None, architectures: str) -> Kernels:
    """Say what a torch that is built for these architectures has for a GPU."""
    parsed = [_ARCHITECTURE.fullmatch(name) for name in architectures.split()]
    if capability is None or not parsed:
        return "unknown"
    forms = {each[1] for each in parsed if each and _runs_on(capability, each[1], int(each[2]), each[3])}
    if "sm" in forms:
        return "binary"
    if not all(parsed):  # a kind of name that is newer than this code
        return "unknown"
    return "ptx" if forms else "none"


def _names(gpus: Sequence[Gpu]) -> str:
    return listed(dict.fromkeys(gpu.name for gpu in gpus))


def _way_out(capability: int, architectures: str, all_capabilities: Sequence[int]) -> str:
    """Pick the variant of no-kernels whose remedy suits this GPU, and every other GPU of the job too."""
    has_old = min(all_capabilities) < _OLDEST_IN_CURRENT_BUILDS
    if has_old and max(all_capabilities) > _NEWEST_IN_OLDER_BUILDS:
        return "far-apart"
    if has_old:
        return "old"
    return "new" if all(capability > int(number) for number in re.findall("[0-9]+", architectures)) else ""


def _kernels(pc: str, software: Software, all_capabilities: Sequence[int]) -> Iterator[Finding]:
    architectures = software.architectures
    kernels = {gpu: kernels_for(gpu.capability, architectures) for gpu in software.devices}
    if len(software.devices) < software.gpus or "unknown" in kernels.values():
        yield finding("gpus-unchecked", pc)
    for gpu, found in kernels.items():
        if gpu.capability is None or found not in ("none", "ptx"):
            continue
        yield finding(
            "no-kernels" if found == "none" else "kernels-not-compiled",
            pc,
            variant=_way_out(gpu.capability, architectures, all_capabilities) if found == "none" else "",
            evidence=f"the GPU is sm_{gpu.capability}, and torch is built for {architectures}",
            version=software.torch,
            gpu=gpu.name,
        )


def _bf16(software: Sequence[tuple[str, Software]]) -> Iterator[Finding]:
    """Name the GPUs that lack bf16, if another one has it."""
    real = [pc for pc, each in software for gpu in each.devices if (gpu.capability or 0) >= _FIRST_WITH_BF16]
    for pc, each in software:
        lacking = [gpu for gpu in each.devices if gpu.capability and gpu.capability < _FIRST_WITH_BF16]
        if real and lacking:
            yield finding("mixed-bf16", pc, gpus=_names(lacking), others=listed(dict.fromkeys(real)))


def judge(software: Sequence[tuple[str, Software]]) -> Iterator[Finding]:
    """Judge the GPUs of all PCs together. Each entry has its PC's name."""
    capabilities = [gpu.capability for _, each in software for gpu in each.devices if gpu.capability is not None]
    for pc, each in software:
        yield from _kernels(pc, each, capabilities)
    yield from _bf16(software)
