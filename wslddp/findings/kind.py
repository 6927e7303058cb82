"""An entry in the catalogue of findings: its words, and all that the rest of wslddp needs to know about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

Severity = Literal["error", "warning", "info"]
# The lines of verify's checklist. 'local' is this PC's own set-up.
Layer = Literal[
    "peers", "local", "names", "rendezvous", "addresses", "kernel-ports", "path", "versions", "collective", "nccl"
]
# What a job has to rely on before a fault can touch it.
Need = Literal[
    "nothing",  # it touches every job
    "names",  # the job finds PCs by name, as c10d rendezvous does
    "name server",  # the job looks names up, and only waits if no one answers
    "default interface",  # the job leaves the choice of an interface to the user's environment
    "that port",  # the job's rendezvous is on the very port that the finding is about
    "nccl",
    "ray",
]


@dataclass(frozen=True)
class Variant:
    """How an entry differs in one circumstance. What is left out stays as the entry has it."""

    when: str  # the circumstance, in words for the manual
    remedy: str = ""
    summary: str = ""
    layer: Layer | None = None
    stops_run: bool | None = None


@dataclass(frozen=True)
class Kind:
    """One finding's entry. The texts are format strings, and what the user types stands in backquotes."""

    severity: Severity
    summary: str
    remedy: str
    layer: Layer = "local"
    needs: Need = "nothing"
    stops_run: bool = True  # as an error, it keeps `wslddp run` from starting the job
    unread: str = ""  # for a finding that something could not be checked: what that is
    variants: Mapping[str, Variant] = field(default_factory=dict)

    def in_variant(self, name: str) -> "Kind":
        """Give the entry as it is in that circumstance; '' is the usual one. Raises KeyError for an unknown name."""
        if not name:
            return self
        variant = self.variants[name]
        return replace(
            self,
            summary=variant.summary or self.summary,
            remedy=variant.remedy or self.remedy,
            layer=variant.layer or self.layer,
            stops_run=self.stops_run if variant.stops_run is None else variant.stops_run,
        )
