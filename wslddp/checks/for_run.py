"""Which findings matter to `wslddp run`. It uses no names, sets the interfaces itself, and needs one open port."""

from collections.abc import Iterable
from dataclasses import replace

from wslddp.findings import Finding
from wslddp.survey.result import SurveyResult


def _has_open_samples(result: SurveyResult, member: str) -> bool:
    return all(each.samples and each.failures.keys().isdisjoint(each.samples) for each in result.calls_to(member))


def obstacles(result: SurveyResult) -> list[Finding]:
    """Pick the errors of a survey that run cannot get around.

    A fault of one rendezvous port is among them if the store has no other port, or if that PC's other ports fail too.
    """
    has_store = result.store is not None
    return [
        item
        for member, found in result.findings.items()
        for item in found
        if item.severity == "error"
        if item.kind.stops_run
        or (item.kind.needs == "that port" and not (has_store and _has_open_samples(result, member)))
    ]


def worth_saying(findings: Iterable[Finding]) -> list[Finding]:
    """Pick the findings that a job under run would feel, for when it can start."""
    return [item for item in findings if item.severity != "error" and item.kind.needs in ("nothing", "nccl")]


def may_have_kept_peers_away(findings: Iterable[Finding]) -> list[Finding]:
    """Pick this PC's findings that are worth showing when the PCs did not even meet."""
    return [item for item in findings if item.kind.stops_run or item.kind.needs in ("that port", "nccl")]


def softened(findings: Iterable[Finding]) -> list[Finding]:
    """Make warnings of the errors that do not stop run. It cannot know which backend the script takes, for one."""
    return [
        replace(item, severity="warning") if item.severity == "error" and not item.kind.stops_run else item
        for item in findings
    ]
