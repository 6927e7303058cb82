"""What wslddp has to say: a stable code, the PC it is about, what was seen and what to do."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from wslddp.findings import network, setup
from wslddp.findings.kind import Kind, Severity
from wslddp.text import one_line

# In order of likelihood as the cause of everything after it.
CATALOGUE: dict[str, Kind] = {**setup.KINDS, **network.KINDS}
_RANK = {code: rank for rank, code in enumerate(CATALOGUE)}
_SEVERITIES = ("error", "warning", "info")


@dataclass(frozen=True)
class Finding:
    code: str
    severity: Severity
    pc: str
    summary: str
    remedy: str
    evidence: str = ""


def finding(
    code: str, pc: str, /, *, severity: Severity | None = None, evidence: str = "", **values: object
) -> Finding:
    """Fill in a catalogue entry. Values may come from users and peers, so each is cut to one printable line."""
    kind = CATALOGUE[code]
    safe = {key: one_line(str(value), 600) for key, value in {**values, "pc": pc}.items()}
    summary, remedy = kind.summary.format_map(safe), kind.remedy.format_map(safe)
    return Finding(code, severity or kind.severity, safe["pc"], summary, remedy, one_line(evidence, 600))


class Problem(Exception):
    """An error on this PC that ends the command."""

    def __init__(self, code: str, /, **values: object) -> None:
        self.finding = finding(code, "", severity="error", evidence="", **{"command": "wslddp", **values})
        super().__init__(self.finding.summary)

    def on(self, pc: str) -> Finding:
        return replace(self.finding, pc=pc)


def ordered(findings: Iterable[Finding]) -> list[Finding]:
    """Most likely cause first, each finding once."""
    return sorted(dict.fromkeys(findings), key=lambda item: (_SEVERITIES.index(item.severity), _RANK[item.code]))


def has_error(findings: Iterable[Finding]) -> bool:
    return any(item.severity == "error" for item in findings)
