"""From one or more logs to findings: the first real failure, and its causes in order of likelihood."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from wslddp.explain import causes
from wslddp.explain.causes import Context, address_kind, is_kernel_chosen, within
from wslddp.explain.decision import decisive_clue, failure_clue
from wslddp.explain.scan import Log
from wslddp.explain.signature import Clue
from wslddp.findings import Finding, from_log
from wslddp.ports import DEFAULT_PORTS

_FOREIGN = ("foreign", "foreign-build", "windows-socket")
# Causes that lie with the PC that was dialled.
_THERE = re.compile(r".*-port-blocked|gloo-advertises-.*|relay-dead-backend|no-store-host|wrong-nccl-ifname")
# Among several PCs, the log with the lowest number is the most likely to hold the first failure.
_BLAME = {
    "root": 0,
    "warning": 0,
    "killed": 1,
    "dialling": 2,
    "hint": 2,
    "unknown": 3,
    "waiting": 4,
    "ending": 4,
    "echo": 5,
}
_CRASHED, _OF_ITS_OWN, _HEALTHY = 1, 2, 9


@dataclass(frozen=True)
class _Reading:
    """What one log says."""

    pc: str
    log: Log
    clue: Clue | None
    causes: Sequence[str]

    @property
    def blame(self) -> int:
        if self.clue is None:
            return _HEALTHY
        if self.clue.signature.role == "ending" and self.causes[0] in ("worker-crashed", "peer-died"):
            return _CRASHED if self.causes[0] == "worker-crashed" else _BLAME["echo"]
        return _BLAME[self.clue.signature.role]

    @property
    def is_foreign(self) -> bool:
        """Whether the log is from macOS or from native Windows."""
        return any(clue.signature.name in _FOREIGN for clue in self.log.clues)


def _read(label: str, log: Log, named: bool) -> _Reading:
    values = {clue.signature.name: clue.values for clue in log.clues}
    pc = label if named else next((values[name]["name"] for name in ("pc", "node", "nccl-pc") if name in values), label)
    if (clue := decisive_clue(log)) is None:
        return _Reading(pc, log, None, ["healthy" if log.has_progress else "healthy:no-progress"])
    context = Context(clue.values, values)
    return _Reading(pc, log, clue, causes.possible(clue.signature.causes_in(context), context))


def _seen(reading: _Reading) -> str:
    if reading.clue is None:
        noise = dict.fromkeys(clue.signature.says for clue in reading.log.clues if clue.signature.role == "noise")
        return f"Its warnings are harmless: {'; '.join(noise)}." if noise else ""
    values = reading.clue.values
    seen, host = reading.clue.signature.says.format_map(values), values.get("host", "")
    if host.endswith("."):
        seen += " c10d rendezvous hands out such a name, with its dot, for the PC that has rank 0."
    elif reading.clue.signature.name.startswith("store") and address_kind(host) == "nat":
        seen += " If that is an address inside WSL, use that PC's LAN address."
    return seen


def _with_foreign_python(ranked: Sequence[str], clue: Clue | None) -> list[str]:
    """Add a PC that is not Linux to the causes. It comes first where gloo's own set-up has failed or stalled."""
    if clue is None or clue.signature.role not in ("dialling", "echo") or "foreign-python" in ranked:
        return list(ranked)
    in_gloo = clue.signature.name.startswith("gloo") or clue.signature.causes is causes.store_wait
    return ["foreign-python", *ranked] if in_gloo and list(ranked) != ["peer-died"] else [*ranked, "foreign-python"]


def _findings(reading: _Reading, others: Sequence[_Reading]) -> list[Finding]:
    clue = reading.clue
    values = clue.values if clue else {}
    foreign = next((each for each in (reading, *others) if each.is_foreign), None)
    ranked = _with_foreign_python(reading.causes, clue) if foreign else reading.causes

    host, port = values.get("host", "").removeprefix("::ffff:"), values.get("port", "")
    name = host if within(host, "0.0.0.0/0", "::/0") else host.split(".")[0]
    there = others[0].pc if len(others) == 1 else name if name and not address_kind(host) else "the other PC"
    own_port = port and not is_kernel_chosen(port) and int(port) not in DEFAULT_PORTS
    store_port = own_port and clue and clue.signature.name.startswith(("store", "retried"))
    fields = {"name": name or "NAME", "port": f"--port {port}" if store_port else ""}
    was_calling = clue and clue.signature.role != "root" and clue.signature.name != "gloo-fallback"

    findings: list[Finding] = []
    for cause in ranked:
        code, _, variant = cause.partition(":")
        pc = there if was_calling and _THERE.fullmatch(code) else reading.pc
        if foreign and code == "foreign-python":
            pc = foreign.pc
        seen = "Less likely:" if findings else _seen(reading)
        if len(ranked) > 1 and not findings:
            seen += f" Of {len(ranked)} causes, the likeliest:"
        findings.append(from_log(code, pc, {"seen": seen, **fields}, clue.quote if clue else "", variant))
    return findings


def _readings(logs: Sequence[tuple[str, Log]], named: bool) -> list[_Reading]:
    """Interpret each log, and put the one with the first failure first.

    Between equals the time stamps decide, which are only as good as the PCs' clocks.
    """
    readings = [_read(label, log, named) for label, log in logs]
    return sorted(readings, key=lambda each: (each.blame, (each.clue.time if each.clue else ()) or (99,)))


def first_failure(logs: Sequence[tuple[str, Log]]) -> str:
    """Give the label of the log that shows the first failure."""
    return _readings(logs, named=True)[0].pc


def diagnose(logs: Sequence[tuple[str, Log]], *, named: bool = False) -> list[Finding]:
    """List the causes that the logs show, the most likely first.

    Each log comes with a label, which is its PC's name if `named`, and else only a fallback.
    """
    first, *others = _readings(logs, named)
    findings = _findings(first, others)
    for other in others:
        if other.clue and other.blame == first.blame <= _OF_ITS_OWN:
            findings += _findings(other, [first])[:1]
        elif other.clue and other.blame > first.blame:
            findings.append(from_log("echo", other.pc, {"seen": _seen(other)}, other.clue.quote))
    return list(dict.fromkeys(findings))


def is_its_own_error(log: Log) -> bool:
    """Say whether a job has failed by a mistake of its own, and not by being killed or cut off from the others."""
    if (clue := failure_clue(log)) is None or clue.values.get("network"):
        return False
    if clue.signature.name == "crashed":
        return int(clue.values["status"]) > 0  # a negative one is a signal
    return clue.signature.role in ("root", "unknown") and clue.signature.causes != "port-in-use"
