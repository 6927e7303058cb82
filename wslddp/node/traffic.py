"""run's side of --compress and --average-every: whether the workers can load them, and what has come of them."""

import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import replace

from wslddp.findings import finding
from wslddp.inside.report import Report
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


def with_reports(result: AttemptResult, reports: Sequence[Report], traffic: TrafficOption, pc: str) -> AttemptResult:
    """Add what the workers have reported. A job that has failed may not have come as far as its model."""
    has_succeeded = not result.status
    if evidence := next(filter(None, (each.models_apart for each in reports)), ""):
        cause = finding("models-apart", pc, option=traffic, evidence=evidence)
        ends = [item for item in result.findings if item.code == "job-failed"]
        return replace(result, findings=[cause, *ends], would_repeat=True)
    obstacles = list(dict.fromkeys(reason for each in reports for reason in each.obstacles))
    obstacles += [_NO_MODEL] if has_succeeded and not (obstacles or any(each.models for each in reports)) else []
    found = [finding("remedy-not-applied", pc, option=traffic, reason=reason) for reason in obstacles]
    if has_succeeded and any(each.weights_differ for each in reports):
        found.append(finding("weights-differ", pc, steps=traffic.number))
    return result.with_findings(found)
