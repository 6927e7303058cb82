"""How one trial has gone on one PC, as that PC tells the others."""

from collections.abc import Sequence
from statistics import fmean
from typing import Literal

from wslddp.inside.report import Report
from wslddp.node.failure import TorchrunExit
from wslddp.peers.messages import Amount, Message, Text


class Pace(Message, frozen=True):
    """What one step takes, for all of a PC's workers together."""

    seconds: Amount
    samples: Amount
    passes: Amount
    syncs: Amount
    gradient_bytes: Amount

    @property
    def rate(self) -> float:
        return self.samples / self.seconds

    @classmethod
    def of(cls, reports: Sequence[Report]) -> "Pace | None":
        """None unless every worker has timed some steps."""
        timings = [each.timing for each in reports]
        if not (reports and len(reports) >= reports[0].workers and all(each.steps for each in timings)):
            return None
        return cls(
            seconds=fmean(each.seconds / each.steps for each in timings),
            samples=sum(max(each.samples / each.steps, 1) for each in timings),
            passes=timings[0].passes / timings[0].steps,
            syncs=timings[0].syncs / timings[0].steps,
            gradient_bytes=timings[0].gradient_bytes,
        )


class TrialOutcome(Message, frozen=True):
    """`pace` is None if no step was timed, and `how` then says why."""

    how: Literal["timed", "ended", "failed", "hung", "stopped"]
    pace: Pace | None = None
    untimed_steps: Amount = 0
    obstacle: Text = ""  # to the trial's option
    end: TorchrunExit | None = None  # of a torchrun that has failed
