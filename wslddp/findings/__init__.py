"""What wslddp has to say: a stable code, the PC it is about, what was seen and what to do."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from wslddp.findings import job, logs, network, remote, setup
from wslddp.findings.kind import Kind, Severity
from wslddp.text import one_line

# In order of likelihood as the cause of everything after it.
CATALOGUE: dict[str, Kind] = {**remote.KINDS, **setup.KINDS, **network.KINDS, **job.KINDS, **setup.REMARKS}
_LOG_ONLY = [code for code in logs.KINDS if code not in CATALOGUE]
_RANK = {
    code: rank
    for rank, code in enumerate([*remote.KINDS, *setup.KINDS, *network.KINDS, *_LOG_ONLY, *job.KINDS, *setup.REMARKS])
}
_SEVERITIES = ("error", "warning", "info")


@dataclass(frozen=True)
class Finding:
    code: str
    severity: Severity
    pc: str
    summary: str
    remedy: str
    evidence: str = ""
    # What it was made from, so that a peer can make it again from its own catalogue.
    way: str = field(default="", compare=False)
    values: Mapping[str, str] = field(default_factory=dict, compare=False)

    def as_json(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in ("code", "severity", "pc", "summary", "remedy", "evidence")}


def finding(
    code: str, pc: str, /, *, severity: Severity | None = None, evidence: str = "", way: str = "", **values: object
) -> Finding:
    """Fill in a catalogue entry. Values may come from users and peers, so each is cut to one printable line."""
    return filled(code, pc, values, severity, evidence, way)


def filled(
    code: str, pc: str, values: Mapping[str, object], severity: Severity | None, evidence: str = "", way: str = ""
) -> Finding:
    return _made(CATALOGUE[code], code, pc, values, severity, evidence, way)


def from_log(code: str, pc: str, values: Mapping[str, str], evidence: str) -> Finding:
    """The same codes, in the words that suit a log."""
    return _made(logs.KINDS[code], code, pc, values, None, evidence, "")


def _made(
    kind: Kind, code: str, pc: str, values: Mapping[str, object], severity: Severity | None, evidence: str, way: str
) -> Finding:
    safe = {key: one_line(str(value), 600) for key, value in {**values, "pc": pc}.items()}
    summary, remedy = (text.format_map(safe) for text in kind.texts(way))
    summary, remedy = summary.strip(), re.sub(r"(`wslddp [^`]*) `", r"\1`", remedy)  # after a value that is empty
    return Finding(code, severity or kind.severity, safe.pop("pc"), summary, remedy, one_line(evidence, 600), way, safe)


class Problem(Exception):
    """An error on this PC that ends the command."""

    def __init__(self, code: str, /, *, way: str = "", **values: object) -> None:
        self.finding = filled(code, "", {"command": "wslddp", **values}, "error", way=way)
        self.alternatives: list[Finding] = []  # other causes that would look the same
        super().__init__(self.finding.summary)

    def on(self, pc: str) -> Finding:
        return replace(self.finding, pc=pc)

    def all_on(self, pc: str) -> list[Finding]:
        return [replace(item, pc=pc) for item in (self.finding, *self.alternatives)]


def ordered(findings: Iterable[Finding]) -> list[Finding]:
    """Most likely cause first, each finding once."""
    return sorted(dict.fromkeys(findings), key=lambda item: (_SEVERITIES.index(item.severity), _RANK[item.code]))


def has_error(findings: Iterable[Finding]) -> bool:
    return any(item.severity == "error" for item in findings)
