"""How an attempt, or a whole job, has ended."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from wslddp.events import EndReason
from wslddp.findings import Finding


@dataclass(frozen=True)
class AttemptResult:
    """One attempt's result. That of a job is its last attempt's."""

    status: int  # for wslddp to exit with
    findings: Sequence[Finding]  # that the user has yet to see
    shown: Sequence[Finding] = ()
    reason: EndReason = "not-started"
    fields: Mapping[str, object] = field(default_factory=dict)  # for the JSON
    would_repeat: bool = False  # another attempt would fail alike
    is_scripts_error: bool = False  # it has failed by itself
    has_trained: bool = True  # False only where the steps were counted, and there was none
    longest_pause: float = 0  # seconds between two steps, in this attempt or an earlier one
    has_saved: bool = False  # as far as a controller has heard

    @property
    def all_findings(self) -> list[Finding]:
        return list(dict.fromkeys([*self.findings, *self.shown]))

    def with_findings(self, findings: Iterable[Finding]) -> "AttemptResult":
        return replace(self, findings=[*self.findings, *findings])
