"""All that the state machine knows about one job."""

import math
from dataclasses import dataclass, field

from wslddp import patience
from wslddp.jobs.folder import JobState, Phase
from wslddp.jobs.result import AttemptResult
from wslddp.jobs.spec import Retry


def state_after(result: AttemptResult) -> JobState:
    return "stopped" if result.reason in ("stopped", "resize") else "failed" if result.status else "finished"


@dataclass(frozen=True)
class Rules:
    """What the user's options mean for the course of a job."""

    pc: str  # the controller's name
    retry: Retry = field(default_factory=Retry)
    queues: bool = False
    collects: bool = False  # there are results to bring here at the end
    resizes: bool = False  # with --min-pcs
    is_a_part: bool = False  # of another PC's job, which decides what follows an attempt
    lost_after: float = patience.CONTROLLER  # seconds without a word from a part

    @property
    def starts_again(self) -> bool:
        """Whether the user has said that the script can go on from its saves."""
        return bool(self.retry.times) or self.resizes


@dataclass(frozen=True)
class PartStatus:
    """One PC's part in the present attempt."""

    pc: str
    has_started: bool = False  # its torchrun has
    is_silent: bool = False
    has_ended: bool = False


@dataclass(frozen=True)
class Obstacles:
    """A wait for something that keeps the job from going on."""

    until: float
    pause: float = 0  # seconds before the next try
    told: frozenset[tuple[str, str]] = frozenset()  # the codes and PCs of the findings that the user has seen


@dataclass(frozen=True)
class Status:
    """How far a job has come."""

    rules: Rules
    phase: Phase = "gathering"
    attempts: int = 0  # in which a torchrun has started
    resizes: int = 0  # of those, the ones that have used up no retry
    fruitless: int = 0  # attempts in a row that have lost a PC before a save
    joining: tuple[str, ...] = ()  # the PCs for which the present attempt is being ended
    waits_for: str = ""  # in the queue
    obstacles: Obstacles | None = None
    ranked: tuple[str, ...] = ()  # also the PCs where someone else types the command
    parts: tuple[PartStatus, ...] = ()
    parts_began: float = 0
    is_training: bool = False  # the present attempt has started, and the job does not wait for another
    deadline: float = math.inf  # for the parts that are left to end
    signal: int = 0  # that ends the job
    result: AttemptResult | None = None  # of the last attempt, and in the end of the job

    @property
    def has_a_retry_left(self) -> bool:
        return self.attempts - self.resizes <= self.rules.retry.times

    @property
    def running_parts(self) -> list[PartStatus]:
        return [part for part in self.parts if not part.has_ended]

    @property
    def public_state(self) -> JobState:
        if self.phase != "ended" or self.result is None:
            return "running" if self.is_training else "waiting"
        return state_after(self.result)
