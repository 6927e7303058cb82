"""Whether the PCs' Pythons and hardware can form one job."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from wslddp.checks import gpus
from wslddp.findings import Finding, filled, finding
from wslddp.text import listed, memory_size
from wslddp.torchrun.process import Software

_SYSTEMS = {"darwin": "macOS", "win32": "Windows"}
_OLDEST = (2, 1)
_STORE_PROTOCOLS = ((2, 2), (2, 5))  # the releases of torch that changed what its store speaks
_NCCL_FOR_MIXED_CPUS = (2, 22)
_GIB_FOR_THE_SYSTEM, _GIB_FOR_A_WORKER = 1, 2  # a rule of thumb: torch, CUDA and NCCL, with a small model


def backend(software: Sequence[tuple[str, Software]]) -> str:
    return "nccl" if all(each.gpus for _, each in software) else "gloo"


def can_meet(one: Software, other: Software) -> bool:
    """Say whether the stores of two versions of torch speak the same protocol."""
    return all((one.minor >= release) == (other.minor >= release) for release in _STORE_PROTOCOLS)


def _commonest(
    software: Sequence[tuple[str, Software]], version: Callable[[Software], tuple[int, ...]]
) -> tuple[str, Software]:
    """Pick the PC whose version the others are told to take: the one that most have, and between equals the newest."""
    votes = Counter(version(each) for _, each in software)
    return max(software, key=lambda item: (votes[version(item[1])], version(item[1])))


def _versions(usable: Sequence[tuple[str, Software]]) -> Iterator[Finding]:
    other, wanted = _commonest(usable, lambda each: each.minor)
    for pc, each in usable:
        if each.minor != wanted.minor:
            variant = "can-meet" if can_meet(each, wanted) else ""
            yield finding(
                "version-mismatch", pc, variant=variant, version=each.release, other=other, wanted=wanted.release
            )
        elif each.minor < _OLDEST:
            yield finding("torch-too-old", pc, version=each.release)


def _nccl(known: Sequence[tuple[str, Software]]) -> Iterator[Finding]:
    """Find what makes NCCL hang with no message, among PCs whose version of it is known."""
    other, wanted = _commonest(known, lambda each: each.nccl_release)
    for pc, each in known:
        if each.nccl_release != wanted.nccl_release:
            versions = {"version": each.nccl_version, "wanted": wanted.nccl_version, "torch": wanted.release}
            yield filled("nccl-version-mismatch", pc, {"other": other, **versions})
    intel, amd = ([pc for pc, each in known if each.cpu_vendor == maker] for maker in ("GenuineIntel", "AuthenticAMD"))
    if intel and amd and wanted.nccl_release < _NCCL_FOR_MIXED_CPUS:
        yield finding("mixed-cpus", intel[0], intel=listed(intel), amd=listed(amd), version=wanted.nccl_version)


def _memory(pc: str, software: Software) -> Iterator[Finding]:
    needed = _GIB_FOR_THE_SYSTEM + _GIB_FOR_A_WORKER * max(software.gpus, 1)
    if software.wsl and software.memory_bytes < needed * 2**30:
        yield finding("low-memory", pc, memory=memory_size(software.memory_bytes), needed=needed, wanted=2 * needed)


def judge(software: Sequence[tuple[str, Software]], *, one_pc: bool = False) -> Iterator[Finding]:
    """Judge the software of all PCs together. Each entry has its PC's name."""
    usable = []
    for pc, each in software:
        yield from _memory(pc, each)
        if each.system != "linux" and not (one_pc and each.torch):
            yield finding("foreign-python", pc, python=each.python, system=_SYSTEMS.get(each.system, each.system))
        elif each.error:
            yield finding("no-torch", pc, python=each.python, reason=each.error.rstrip("."))
        elif not each.gloo or (each.gpus and not each.nccl):
            yield finding("backend-missing", pc, backend="NCCL" if each.gloo else "gloo", version=each.release)
        else:
            usable.append((pc, each))
    if usable:
        yield from _versions(usable)
    known = [(pc, each) for pc, each in usable if each.nccl_version]
    if known and backend(software) == "nccl":
        yield from _nccl(known)
    yield from gpus.judge(usable)
    equipped = [pc for pc, each in usable if each.gpus]
    for pc, each in usable if equipped else ():
        if not each.gpus:
            yield finding("gpu-missing", pc, others=listed(equipped))
