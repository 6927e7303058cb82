"""run's side of --balance: say what has come of it."""

from collections.abc import Sequence
from dataclasses import replace

from wslddp.findings import finding
from wslddp.inside.balancing import obstacles, shares
from wslddp.inside.report import Report
from wslddp.jobs.result import AttemptResult


def weights_that_fit(history: Sequence[Sequence[int]], pc_of_rank: Sequence[int], full_pc: int) -> dict[int, int]:
    """Give each PC a batch for its ranks, from the sizes that they have had in turn. Empty if that PC's had not grown.

    The PC that has run out of memory goes back to a smaller batch that it has had, and no other gets a larger one
    than it has had.
    """
    last, usual = history[-1], sum(history[-1]) // len(history[-1])
    if all(size <= usual for size, pc in zip(last, pc_of_rank, strict=True) if pc == full_pc):
        return {}
    limits = [
        max([usual, *(sizes[rank] for sizes in history if pc != full_pc or sizes[rank] < last[rank])])
        for rank, pc in enumerate(pc_of_rank)
    ]
    sizes = shares.apportion(sum(last), last, limits)
    return {pc: min(size for size, its in zip(sizes, pc_of_rank, strict=True) if its == pc) for pc in pc_of_rank}


def with_reports(result: AttemptResult, reports: Sequence[Report], pcs: Sequence[str]) -> AttemptResult:
    """Add what this PC's workers have reported. `pcs` are by rank."""
    reasons = list(dict.fromkeys(reason for each in reports for reason in each.not_balanced))
    balanced = next((each for each in reports if each.batch_sizes), None)
    if not (reasons or balanced or result.status or len(pcs) == 1):
        reasons = [obstacles.TOO_FEW_STEPS]
    result = result.with_findings(finding("not-balanced", "", reason=reason) for reason in reasons)
    full = next((item for item in result.findings if item.code == "out-of-memory" and item.pc in pcs), None)
    if not (full and balanced):
        return result
    if not (weights := weights_that_fit(balanced.batch_sizes, balanced.pc_of_rank, pcs.index(full.pc))):
        return result
    last = balanced.batch_sizes[-1]
    cause = finding(
        "balance-too-large",
        full.pc,
        evidence=full.evidence,
        size=last[balanced.pc_of_rank.index(pcs.index(full.pc))],
        usual=sum(last) // len(last),
        weights=" ".join(f"--balance {pcs[pc]}={weight}" for pc, weight in weights.items()),
    )
    return replace(result, findings=[cause if item is full else item for item in result.findings], would_repeat=True)
