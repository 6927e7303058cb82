"""run's side of --compress and --average-every: hand the traffic option to the workers, and say what has come of it."""

import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from wslddp.findings import finding
from wslddp.inside import report
from wslddp.inside.traffic import TrafficOption
from wslddp.jobs.result import AttemptResult

_NO_MODEL = "the script has made no DistributedDataParallel model in a Python that reads PYTHONPATH"
_HAS_LOADED = "import sys; print('wslddp', hasattr(sys.modules.get('wslddp_inside'), 'loading'))"


def can_be_loaded(python: str, env: Mapping[str, str]) -> bool:
    """Say whether a Python takes a traffic option up. One that is too old does not, or that ignores PYTHONPATH."""
    command, variables = [python, "-c", _HAS_LOADED], {**env, **TrafficOption("int4").variables(env)}
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=60, env=variables)
    except (OSError, subprocess.SubprocessError):
        return False
    return b"wslddp True" in done.stdout


@dataclass(frozen=True)
class Handover:
    """One attempt's traffic option, if it has one."""

    traffic: TrafficOption | None = None
    variables: Mapping[str, str] = field(default_factory=dict)

    def with_reports(self, result: AttemptResult, pc: str) -> AttemptResult:
        """Add what the workers have reported. A job that has failed may not have come as far as its model."""
        if self.traffic is None:
            return result
        reports, has_succeeded = report.read_all(self.variables[report.VARIABLE]), not result.status
        if evidence := next(filter(None, (each.models_apart for each in reports)), ""):
            cause = finding("models-apart", pc, option=self.traffic, evidence=evidence)
            ends = [item for item in result.findings if item.code == "job-failed"]
            return replace(result, findings=[cause, *ends], would_repeat=True)
        obstacles = list(dict.fromkeys(reason for each in reports for reason in each.obstacles))
        obstacles += [_NO_MODEL] if has_succeeded and not reports else []
        found = [finding("remedy-not-applied", pc, option=self.traffic, reason=reason) for reason in obstacles]
        if has_succeeded and any(each.weights_differ for each in reports):
            found.append(finding("weights-differ", pc, steps=self.traffic.number))
        return result.with_findings(found)


@contextmanager
def handed_over(traffic: TrafficOption | None, env: Mapping[str, str], link_rate: float) -> Iterator[Handover]:
    if traffic is None:
        yield Handover()
        return
    with tempfile.TemporaryDirectory(prefix="wslddp-reports-") as folder:
        yield Handover(traffic, {**traffic.variables(env, link_rate), report.VARIABLE: folder})
