"""An entry in the catalogue of findings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Severity = Literal["error", "warning", "info"]


@dataclass(frozen=True)
class Kind:
    """The texts are format strings. What the user types stands in backquotes."""

    severity: Severity
    summary: str
    remedy: str
    ways: Mapping[str, str] = field(default_factory=dict)  # other remedies, by the circumstance that calls for them
