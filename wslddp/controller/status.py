"""All that the state machine knows about one job."""

import math
from dataclasses import dataclass, field

from wslddp import patience
from wslddp.jobs.folder import JobState, Phase
from wslddp.jobs.result import AttemptResult
from wslddp.jobs.spec import Retry


def state_after(result: AttemptResult) -> JobState:
    return "stopped" if result.reason == "stopped" else "failed" if result.status else "finished"


@dataclass(frozen=True)
class Rules:
    """What the user's options mean for the course of a job."""

    pc: str  # the controller's name
    retry: Retry = field(default_factory=Retry)
    queues: bool = False
    collects: bool = False  # there are results to bring here at the end
    lost_after: float = patience.CONTROLLER  # seconds without a word from a part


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
    def running_parts(self) -> list[PartStatus]:
        return [part for part in self.parts if not part.has_ended]

    @property
    def public_state(self) -> JobState:
        if self.phase != "ended" or self.result is None:
            return "running" if self.is_training else "waiting"
        return state_after(self.result)
