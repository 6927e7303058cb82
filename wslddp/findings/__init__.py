"""What wslddp has to say: a stable code, the PC it is about, what was seen and what to do."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from wslddp.findings import job, logs, long_jobs, network, pairing, project, remote, setup
from wslddp.findings.kind import Kind, Severity
from wslddp.text import one_line

# In order of likelihood as the cause of everything after it.
CATALOGUE: dict[str, Kind] = {
    **remote.KINDS,
    **pairing.KINDS,
    **setup.KINDS,
    **network.KINDS,
    **project.KINDS,
    **long_jobs.KINDS,
    **job.KINDS,
    **setup.REMARKS,
}
_LOG_ONLY = [code for code in logs.KINDS if code not in CATALOGUE]
_BEFORE_THE_JOB = [*remote.KINDS, *pairing.KINDS, *setup.KINDS, *network.KINDS]
_RANK = {code: rank for rank, code in enumerate(dict.fromkeys([*_BEFORE_THE_JOB, *_LOG_ONLY, *CATALOGUE]))}
_SEVERITIES = ("error", "warning", "info")


@dataclass(frozen=True)
class Finding:
    """One thing that the user should know about one PC."""

    code: str
    severity: Severity
    pc: str
    summary: str
    remedy: str
    evidence: str = ""
    # What it was made from. With these, a peer can make it again from its own catalogue.
    variant: str = field(default="", compare=False)
    values: Mapping[str, str] = field(default_factory=dict, compare=False)

    @property
    def kind(self) -> Kind:
        """Its entry in the catalogue, which gives its layer, what it needs and whether it stops `run`."""
        entry = CATALOGUE.get(self.code) or logs.KINDS[self.code]
        return entry.in_variant(self.variant) if self.variant in entry.variants else entry  # a log has its own variants

    def as_json(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in ("code", "severity", "pc", "summary", "remedy", "evidence")}


def finding(
    code: str, pc: str, /, *, severity: Severity | None = None, evidence: str = "", variant: str = "", **values: object
) -> Finding:
    """Fill in a catalogue entry. Values may come from users and peers, so each is cut to one printable line."""
    return filled(code, pc, values, severity=severity, evidence=evidence, variant=variant)


def filled(
    code: str,
    pc: str,
    values: Mapping[str, object],
    *,
    severity: Severity | None = None,
    evidence: str = "",
    variant: str = "",
    catalogue: Mapping[str, Kind] = CATALOGUE,
) -> Finding:
    """Fill in a catalogue entry from a table of values. Raises KeyError for an unknown code or a missing value."""
    kind = catalogue[code].in_variant(variant)
    safe = {key: one_line(str(value), 600) for key, value in {**values, "pc": pc}.items()}
    summary = kind.summary.format_map(safe).strip()
    remedy = re.sub(r"(`wslddp [^`]*) `", r"\1`", kind.remedy.format_map(safe))  # after a value that is empty
    pc = safe.pop("pc")
    return Finding(code, severity or kind.severity, pc, summary, remedy, one_line(evidence, 600), variant, safe)


def from_log(code: str, pc: str, values: Mapping[str, str], evidence: str, variant: str = "") -> Finding:
    """Make a finding in the words that suit a log. The codes are the same."""
    return filled(code, pc, values, evidence=evidence, variant=variant, catalogue=logs.KINDS)


def _on(item: Finding, pc: str) -> Finding:
    """Name the PC in a finding that was made without one."""
    return filled(item.code, pc, item.values, severity=item.severity, evidence=item.evidence, variant=item.variant)


class Problem(Exception):
    """An error that ends the command on one PC. Whoever catches it knows which PC that is."""

    def __init__(self, code: str, /, *, variant: str = "", **values: object) -> None:
        self.finding = filled(code, "", {"command": "wslddp", **values}, severity="error", variant=variant)
        self.alternatives: list[Finding] = []  # other causes that would look the same
        super().__init__(self.finding.summary)

    def on(self, pc: str) -> Finding:
        return _on(self.finding, pc)

    def all_on(self, pc: str) -> list[Finding]:
        return [_on(item, pc) for item in (self.finding, *self.alternatives)]


def ordered(findings: Iterable[Finding]) -> list[Finding]:
    """Sort findings so that the most likely cause comes first, and drop repeats."""
    return sorted(
        dict.fromkeys(findings), key=lambda item: (_SEVERITIES.index(item.severity), _RANK.get(item.code, len(_RANK)))
    )


def has_error(findings: Iterable[Finding]) -> bool:
    return any(item.severity == "error" for item in findings)
