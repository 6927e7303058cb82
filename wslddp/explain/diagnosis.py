"""From the clues in one or more logs to findings: the first real failure, and its causes in order of likelihood."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from wslddp.explain.causes import Context, address_kind, is_kernel_chosen, within
from wslddp.explain.scan import Clue, Log
from wslddp.findings import Finding, from_log
from wslddp.ports import DEFAULT_PORTS

_DISTRIBUTED = re.compile(r"Dist\w*Error|gloo|nccl|c10d|tcpstore|socket", re.IGNORECASE)
_TROUBLE = re.compile(
    r"^.{0,200}?\b(error|fatal|aborted|killed|traceback|command not found)\b(?![ =:]*[\d.]).{0,200}", re.I | re.M
)
_FOREIGN = ("foreign", "foreign-build", "windows-socket")
_ENDS_THERE = 600  # characters
# Causes that lie with the PC that was dialled.
_THERE = re.compile(r".*-port-blocked|gloo-advertises-.*|relay-dead-backend|no-store-host|wrong-nccl-ifname")


@dataclass(frozen=True)
class _Reading:
    """What one log says."""

    pc: str
    log: Log
    clue: Clue | None
    codes: Sequence[str]

    @property
    def blame(self) -> int:
        """Lower is more likely to be the first failure among several PCs."""
        if self.clue is None:
            return 3 if self.codes == ["unknown"] else 9
        if self.codes[0] in ("out-of-memory", "worker-crashed"):
            return 0 if self.clue.signature.role == "root" else 1
        roles = {"root": 0, "dialling": 2, "hint": 2, "echo": 5, "ending": 4 if self.codes[0] == "job-stopped" else 5}
        return roles[self.clue.signature.role]


def _values(log: Log) -> dict[str, Mapping[str, str]]:
    return {clue.signature.name: clue.values for clue in reversed(log.clues)}


def _is_the_scripts(exception: Clue, clues: Sequence[Clue]) -> bool:
    """Say whether an exception is neither torch.distributed's nor one that a signature describes."""
    message = exception.values.get("message", "")
    described = any(
        0 <= clue.position - exception.position <= len(exception.values["type"] + message)
        or (len(message) > 10 and message[:40] in clue.quote)
        for clue in clues
        if clue.signature.role in ("root", "dialling", "echo") and clue.signature.name != "exception"
    )
    return not described and not _DISTRIBUTED.search(f"{exception.values['type']} {message}")


def _decisive(log: Log) -> Clue | None:
    """Pick the earliest cause, or else the best that the log has."""
    clues = [clue for clue in log.clues if clue.signature.name != "exception" or _is_the_scripts(clue, log.clues)]
    failed = any(clue.signature.role in ("root", "dialling", "echo", "ending") for clue in log.clues)

    def first(*roles: str) -> Clue | None:
        return min((clue for clue in clues if clue.signature.role in roles), key=lambda c: c.position, default=None)

    def counts(hint: Clue) -> bool:
        repeated = log.counts[hint.signature.name] > 2 and "host" in hint.values
        return failed or repeated or log.size - hint.position < _ENDS_THERE

    hints = [clue for clue in clues if clue.signature.role == "hint" and counts(clue)]
    if cause := first("root", "dialling"):
        # Several signatures can match one message. The table lists the more exact ones first.
        return next(
            c for c in clues if c.signature.role in ("root", "dialling") and abs(c.position - cause.position) < 200
        )
    echo = first("echo")
    if hints and not (echo and echo.signature.causes == "peer-died" and hints[0].signature.name == "gloo-fallback"):
        return hints[0]
    unknown = any(clue.signature.name == "exception" for clue in log.clues)
    ending = next((clue for clue in clues if clue.signature.role == "ending"), None)
    return echo or (None if unknown and ending and ending.signature.name == "crashed" else ending)


def _read(label: str, log: Log, named: bool) -> _Reading:
    values = _values(log)
    pc = label if named else next((values[name]["name"] for name in ("pc", "node", "nccl-pc") if name in values), label)
    if (clue := _decisive(log)) is None:
        return _Reading(pc, log, None, ["unknown" if _trouble(log) else "healthy"])
    causes = clue.signature.causes
    return _Reading(pc, log, clue, causes.split() if isinstance(causes, str) else causes(Context(clue.values, values)))


def _trouble(log: Log) -> str:
    """Find a line that shows a failure which no signature knows."""
    signs = [clue for clue in log.clues if clue.signature.name in ("exception", "abort", "fault", "wrapped", "nccl-pc")]
    if signs:
        return signs[0].quote
    noisy = any(clue.signature.role in ("noise", "hint") for clue in log.clues)
    found = None if noisy else _TROUBLE.search(log.tail)
    return found[0] if found else ""


def _seen(reading: _Reading) -> str:
    if reading.clue is None:
        noise = dict.fromkeys(clue.signature.says for clue in reading.log.clues if clue.signature.role == "noise")
        if reading.codes == ["unknown"]:
            return "The job failed."
        return f"Its warnings are harmless: {'; '.join(noise)}." if noise else ""
    values = reading.clue.values
    seen, host = reading.clue.signature.says.format_map(values), values.get("host", "")
    if host.endswith("."):
        seen += " c10d rendezvous hands out such a name, with its dot, for the PC that has rank 0."
    elif reading.clue.signature.name.startswith("store") and address_kind(host) == "nat":
        seen += " If that is an address inside WSL, use that PC's LAN address."
    return seen


def _findings(reading: _Reading, others: Sequence[_Reading]) -> list[Finding]:
    clue, codes = reading.clue, list(reading.codes)
    values = clue.values if clue else {}
    foreign = next((each for each in (reading, *others) if any(each.log.counts[name] for name in _FOREIGN)), None)
    if foreign and clue and clue.signature.role in ("dialling", "echo") and "foreign-python" not in codes:
        in_gloo = clue.signature.name.startswith("gloo") or "wait" in clue.signature.name
        codes.insert(0 if in_gloo and codes != ["peer-died"] else len(codes), "foreign-python")
    host, port = values.get("host", "").removeprefix("::ffff:"), values.get("port", "")
    name = host if within(host, "0.0.0.0/0", "::/0") else host.split(".")[0]
    there = others[0].pc if len(others) == 1 else name if name and not address_kind(host) else "the other PC"
    own_port = port and not is_kernel_chosen(port) and int(port) not in DEFAULT_PORTS
    store_port = own_port and clue and clue.signature.name.startswith("store")
    fields = {"name": name or "NAME", "port": f"--port {port}" if store_port else ""}
    findings = []
    for rank, code in enumerate(codes):
        dialled = (
            _THERE.fullmatch(code) and clue and clue.signature.role != "root" and clue.signature.name != "gloo-fallback"
        )
        pc = foreign.pc if foreign and code == "foreign-python" else there if dialled else reading.pc
        seen = (
            "Less likely:" if rank else _seen(reading) + f" Of {len(codes)} causes, the likeliest:" * (len(codes) > 1)
        )
        findings.append(from_log(code, pc, {"seen": seen, **fields}, clue.quote if clue else _trouble(reading.log)))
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
        if other.clue and other.blame == first.blame <= 2:  # a failure of its own
            findings += _findings(other, [first])[:1]
        elif other.clue and other.blame > first.blame:
            findings.append(from_log("echo", other.pc, {"seen": _seen(other)}, other.clue.quote))
    return list(dict.fromkeys(findings))
