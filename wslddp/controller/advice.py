"""Add what only a seat knows to the remedies in a remote's findings."""

from collections.abc import Collection
from dataclasses import replace

import msgspec

from wslddp import events
from wslddp.findings import Finding

_MENDED_BY_INSTALL = (
    ("no-torch", ""),
    ("import-missing", ""),
    ("backend-missing", ""),
    ("version-mismatch", ""),
    ("version-mismatch", "can-meet"),
    ("nccl-version-mismatch", ""),
    ("job-differs", "packages"),
)


def _advised(item: Finding, pcs: Collection[str]) -> Finding:
    if item.pc not in pcs or (item.code, item.variant) not in _MENDED_BY_INSTALL:
        return item
    first = f"Add `--install` to `wslddp run`, which gives {item.pc} the environment that you train with here."
    return replace(item, remedy=f"{first} Or by hand: {item.remedy}")


def with_advice_to_install(event: events.Event, pcs: Collection[str]) -> events.Event:
    """`pcs` are the remotes that do not train with what --install would make."""
    if isinstance(event, events.Findings):
        return msgspec.structs.replace(event, items=[_advised(item, pcs) for item in event.items])
    if isinstance(event, events.Conclusion):
        return msgspec.structs.replace(event, findings=[_advised(item, pcs) for item in event.findings])
    return event
