"""Say what changes when a training goes on with another number of ranks."""

from wslddp.files.saves.layout import Layout
from wslddp.findings import Finding, finding


def unfit(layout: Layout, ranks: int, pc: str = "", *, is_error: bool) -> Finding:
    """Report that --min-pcs does not go on with this many ranks."""
    return finding(
        "ranks-changed",
        pc,
        severity="error" if is_error else "warning",
        variant="needs-every-rank" if layout.needs_every_rank else "does-not-divide",
        before=layout.ranks,
        now=ranks,
        batches=layout.batches,
    )


def changes(layout: Layout, ranks: int, *, keeps_the_batch: bool) -> list[Finding]:
    """Compare an attempt with the training so far. A Trainer whose batch is kept says that itself."""
    if not layout.ranks:
        return []
    if keeps_the_batch and not layout.fits(ranks):
        return [unfit(layout, ranks, is_error=True)]
    if ranks == layout.meant_for or (keeps_the_batch and layout.batches):
        return []
    variant = "trainer" if layout.batches else ""
    share = f"{ranks / layout.meant_for:.0%}"
    return [finding("ranks-changed", "", variant=variant, before=layout.meant_for, now=ranks, share=share)]
