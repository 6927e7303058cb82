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
    summaries: Mapping[str, str] = field(default_factory=dict)  # other summaries, by the same circumstances

    def texts(self, way: str) -> tuple[str, str]:
        """The summary and the remedy for a circumstance; '' is the usual one. Raises KeyError for an unknown one."""
        if way and way not in self.ways and way not in self.summaries:
            raise KeyError(way)
        return self.summaries.get(way, self.summary), self.ways.get(way, self.remedy)
