"""run's side of --compress and --average-every: hand the traffic option to the workers, and say what has come of it."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from wslddp.findings import Finding, finding
from wslddp.inside import report
from wslddp.inside.traffic import TrafficOption

_NO_MODEL = "the script has made no DistributedDataParallel model in a Python that reads PYTHONPATH"


@dataclass(frozen=True)
class Handover:
    """One attempt's traffic option, if it has one."""

    traffic: TrafficOption | None = None
    variables: Mapping[str, str] = field(default_factory=dict)

    def findings(self, pc: str, *, has_succeeded: bool) -> list[Finding]:
        """Read what the workers have reported. A job that has failed may not have come as far as its model."""
        if self.traffic is None:
            return []
        reports = report.read_all(self.variables[report.VARIABLE])
        obstacles = list(dict.fromkeys(reason for each in reports for reason in each.obstacles))
        obstacles += [_NO_MODEL] if has_succeeded and not reports else []
        found = [finding("remedy-not-applied", pc, option=self.traffic, reason=reason) for reason in obstacles]
        differ = has_succeeded and any(each.weights_differ for each in reports)
        return [*found, *([finding("weights-differ", pc, steps=self.traffic.number)] if differ else [])]


@contextmanager
def handed_over(traffic: TrafficOption | None, env: Mapping[str, str]) -> Iterator[Handover]:
    if traffic is None:
        yield Handover()
        return
    with tempfile.TemporaryDirectory(prefix="wslddp-reports-") as folder:
        yield Handover(traffic, {**traffic.variables(env), report.VARIABLE: folder})
