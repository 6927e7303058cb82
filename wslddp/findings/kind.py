"""An entry in the catalogue of findings."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning", "info"]


@dataclass(frozen=True)
class Kind:
    """`summary` and `remedy` are format strings. What the user types stands in backquotes."""

    severity: Severity
    summary: str
    remedy: str
