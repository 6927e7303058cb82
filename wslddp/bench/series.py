"""The trials of one bench, in their order, and what they come to."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from wslddp.bench.copy import ProjectCopy
from wslddp.bench.outcome import Pace, TrialOutcome
from wslddp.bench.trial import TrialRunner
from wslddp.checks import speedup
from wslddp.checks.speedup import Share, StepProfile, Trial
from wslddp.findings import Finding, finding
from wslddp.inside.traffic import TrafficOption
from wslddp.jobs.balance import Balance
from wslddp.jobs.result import AttemptResult
from wslddp.node import choice, failure
from wslddp.node.activity import Activity, Ready
from wslddp.peers.relink import DURING_A_JOB
from wslddp.tasks import in_thread

_Outcomes = Mapping[str, TrialOutcome]
_SHOWN_LINES = 60  # of a script that has failed


@dataclass(frozen=True)
class BenchVerdict:
    """What bench has found out. It travels in the fields of a job's result."""

    profile: StepProfile
    trials: list[Trial]


def _paces(outcomes: _Outcomes) -> dict[str, Pace]:
    """Give every PC's pace; none unless all have one."""
    paces = {pc: each.pace for pc, each in outcomes.items() if each.pace}
    return paces if len(paces) == len(outcomes) else {}


def _rate(outcomes: _Outcomes) -> float | None:
    return sum(each.rate for each in _paces(outcomes).values()) or None


def _why_untimed(outcomes: _Outcomes, patience: float) -> list[Finding]:
    if ends := {pc: each.end for pc, each in outcomes.items() if each.end}:
        return list(failure.explain(ends, {}).findings)
    pc, outcome = min(outcomes.items(), key=lambda item: (item[1].pace is not None, item[1].how == "stopped"))
    variant = "hung" if outcome.how == "hung" else "few" if outcome.untimed_steps else ""
    return [finding("no-step", pc, variant=variant, seconds=f"{patience:g}")]


def _profile(alone: _Outcomes, together: Mapping[str, Pace], link_rate: float) -> StepProfile:
    def share(pc: str) -> Share:
        own, samples = alone[pc].pace, together[pc].samples
        return Share(pc, samples, samples / own.rate if own else None)

    shares, first = tuple(map(share, together)), next(iter(together.values()))
    seconds = sum(each.samples for each in shares) / sum(each.rate for each in together.values())
    return StepProfile(
        shares, seconds, link_rate, first.gradient_bytes, max(round(first.passes), 1), round(first.syncs)
    )


class _Series:
    """One PC's part in the trials."""

    def __init__(self, ready: Ready, runner: TrialRunner) -> None:
        self._ready, self._runner = ready, runner
        self._findings: list[Finding] = []

    async def _trial(
        self, title: str, traffic: TrafficOption | None = None, balance: str = "", *, alone: bool = False
    ) -> _Outcomes:
        self._ready.display.progress(f"Timing {title}...")
        return await self._runner.run(traffic, balance, alone=alone)

    def _failure(self, outcomes: _Outcomes) -> AttemptResult:
        last_lines = self._runner.output.splitlines(keepends=True)[-_SHOWN_LINES:]
        if last_lines:
            self._ready.display.job_output("".join(last_lines).encode(), True)
        return AttemptResult(
            1, _why_untimed(outcomes, self._ready.spec.timeout), reason="script-failed", would_repeat=True
        )

    def _traffic_options(self) -> Iterator[TrafficOption]:
        typed = self._ready.spec.traffic
        return (typed if typed and typed.kind == usual.kind else usual for usual in speedup.TRAFFIC_OPTIONS)

    def _note_the_failure(self, outcomes: _Outcomes, options: str) -> None:
        reason = _why_untimed(outcomes, self._ready.spec.timeout)[0]
        self._findings.append(finding("trial-failed", reason.pc, trial=f"with {options}", evidence=reason.summary))

    def _own_weight(self, now: StepProfile) -> str:
        """In place of waiting for `auto` to settle, take each GPU's speed on its own PC."""
        ready, typed = self._ready, self._ready.spec.balance
        if typed and (typed.weights or not now.is_known):
            return typed.for_the_workers_on(choice.this_pc(ready.host))
        own = next(each for each in now.shares if each.pc == ready.place.label(ready.place.meeting.id))
        return f"{own.rate / own.samples:g}"

    async def _balanced(self, now: StepProfile, traffic: TrafficOption | None = None) -> list[Trial]:
        how = " ".join(map(str, filter(None, (traffic, self._ready.spec.balance or Balance()))))
        outcomes = await self._trial(f"all PCs with {how}", traffic, self._own_weight(now))
        if rate := _rate(outcomes):
            name = f"{traffic.kind}+{speedup.BALANCE}" if traffic else speedup.BALANCE
            return [now.trial(name, how, rate, measured=True)]
        if obstacle := next(filter(None, (each.obstacle for each in outcomes.values())), ""):
            self._findings.append(finding("not-balanced", "", variant="bench", reason=obstacle))
        else:
            self._note_the_failure(outcomes, how)
        return []

    async def _with_balance(self, now: StepProfile, so_far: Sequence[Trial]) -> list[Trial]:
        """Try it alone, and with the fastest option that only rounds if that has helped."""
        if not (now.has_unequal_pcs or self._ready.spec.balance) or not (trials := await self._balanced(now)):
            return []
        rates = {each.name: each.samples_per_second or 0 for each in so_far}
        rounding = max((each for each in speedup.TRAFFIC_OPTIONS if each.bits), key=lambda each: rates[each.kind])
        has_helped = rates[rounding.kind] >= speedup.WORTH_IT * rates["plain"]
        return [*trials, *(await self._balanced(now, rounding) if has_helped else [])]

    async def _with_traffic_options(self, now: StepProfile) -> list[Trial]:
        pc, trials = now.shares[0].pc, []
        obstacle = "" if now.syncs else "the script does not use DistributedDataParallel"
        for traffic in self._traffic_options():
            outcomes = {} if obstacle else await self._trial(f"all PCs with {traffic}", traffic)
            obstacle = obstacle or next(filter(None, (each.obstacle for each in outcomes.values())), "")
            rate = _rate(outcomes)
            trials.append(now.trial(traffic.kind, str(traffic), rate, measured=bool(rate)))
            if not (rate or obstacle):
                self._note_the_failure(outcomes, str(traffic))
        if obstacle:
            variant = "bench" if any(speedup.changes(now)) else "no-other-way"
            self._findings.append(finding("remedy-not-applied", pc, variant=variant, reason=obstacle))
        return trials

    async def run(self) -> AttemptResult:
        place = self._ready.place
        alone = await self._trial("each PC alone", alone=True)
        has_peers = len(alone) > 1
        if not any(
            each.pace or (each.end and has_peers) for each in alone.values()
        ):  # a failure may be for lack of them
            return self._failure(alone)
        together = await self._trial("all PCs together") if has_peers else alone
        if not (paces := _paces(together)):
            return self._failure(together)
        for pc, outcome in alone.items():
            if outcome.pace is None:
                reason = _why_untimed({pc: outcome}, self._ready.spec.timeout)[0]
                self._findings.append(finding("trial-failed", pc, trial="on this PC alone", evidence=reason.summary))
        now = _profile(alone, paces, place.link_rate)
        trials = [now.trial("plain", "As it is", _rate(together), measured=True)]
        if has_peers:
            trials += await self._with_traffic_options(now)
            trials += await self._with_balance(now, trials)
        verdict = BenchVerdict(now, [*trials, *speedup.changes(now)])
        return AttemptResult(0, self._findings, reason="succeeded", fields={"verdict": msgspec.to_builtins(verdict)})


def activity(steps: int) -> Activity:
    """Make what the PCs do once they have met. The copy of the project is kept in the job's folder."""

    async def run_trials(ready: Ready) -> AttemptResult:
        place, copy = ready.place, ProjectCopy(Path(os.getcwd()), ready.job.path / "copy")
        place.meeting.relinker.patience = DURING_A_JOB
        ready.on_start([place.label(member) for member in place.store.members])
        ready.launcher.folder = str(copy.folder)
        try:
            ready.display.progress("Copying the project...")
            await in_thread(copy.plan)
            return await _Series(ready, TrialRunner(ready, copy, steps)).run()
        finally:
            await ready.launcher.end_torchrun()
            copy.remove()

    return Activity("bench", run_trials, ("--yes", *(("--steps", str(steps)) if steps else ())))
