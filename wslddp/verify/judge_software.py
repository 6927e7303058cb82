"""Whether the PCs' Pythons can form one job."""

from collections import Counter
from collections.abc import Iterator, Sequence

from wslddp.findings import Finding, finding
from wslddp.text import listed
from wslddp.torchrun.process import Software

_SYSTEMS = {"darwin": "macOS", "win32": "Windows"}
_OLDEST = (2, 1)


def backend(software: Sequence[tuple[str, Software]]) -> str:
    return "nccl" if all(each.gpus for _, each in software) else "gloo"


def _versions(usable: Sequence[tuple[str, Software]]) -> Iterator[Finding]:
    """The odd one out is told to change; between two, the older one."""
    votes = Counter(each.minor for _, each in usable)
    other, wanted = max(usable, key=lambda item: (votes[item[1].minor], item[1].minor))
    for pc, each in usable:
        if each.minor != wanted.minor:
            yield finding("version-mismatch", pc, version=each.release, other=other, wanted=wanted.release)
        elif each.minor < _OLDEST:
            yield finding("torch-too-old", pc, version=each.release)


def judge(software: Sequence[tuple[str, Software]], *, one_pc: bool = False) -> Iterator[Finding]:
    """Each entry has its PC's name."""
    usable = []
    for pc, each in software:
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
    equipped = [pc for pc, each in usable if each.gpus]
    for pc, each in usable if equipped else ():
        if not each.gpus:
            yield finding("gpu-missing", pc, others=listed(equipped))
