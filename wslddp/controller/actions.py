"""What the state machine has the loop do: some actions, which are quick, and then one task, which it waits for."""

from collections.abc import Sequence
from dataclasses import dataclass

from wslddp import events
from wslddp.controller.status import Status


@dataclass(frozen=True)
class Tell:
    event: events.Event


@dataclass(frozen=True)
class JoinQueue:
    """Take the job's place in the queue, unless it has it."""


@dataclass(frozen=True)
class LeaveQueue:
    """Give that place up, if it has it."""


@dataclass(frozen=True)
class ReleasePcs:
    """Give up every reservation."""


@dataclass(frozen=True)
class StartParts:
    attempt: int


@dataclass(frozen=True)
class SignalParts:
    """Have the parts that still run end. One that gets STOP twice kills its workers."""

    number: int


@dataclass(frozen=True)
class GiveUpOn:
    """Take a silent part for lost."""

    pc: str


@dataclass(frozen=True)
class SayHowToFetch:
    """Tell the user that results have stayed behind."""


Action = Tell | JoinQueue | LeaveQueue | ReleasePcs | StartParts | SignalParts | GiveUpOn | SayHowToFetch


@dataclass(frozen=True)
class AskForTurn:
    behind: str = ""  # the job that has to leave the queue first


@dataclass(frozen=True)
class Gather:
    only_if_free: bool = False


@dataclass(frozen=True)
class Prepare:
    """Bring the gathered PCs what they need."""


@dataclass(frozen=True)
class Listen:
    """Wait a moment for news of the parts."""


@dataclass(frozen=True)
class Conclude:
    """Stop listening, and work out the attempt's result."""

    may_try_again: bool


@dataclass(frozen=True)
class Collect:
    has_succeeded: bool
    is_again: bool = False  # so the PCs have to be reached anew


Task = AskForTurn | Gather | Prepare | Listen | Conclude | Collect


@dataclass(frozen=True)
class Step:
    """The machine's answer to one observation. Only a job that has ended has no task."""

    status: Status
    actions: Sequence[Action] = ()
    task: Task | None = None
    pause: float = 0  # seconds before the task

    def after(self, *actions: Action) -> "Step":
        """Give this step, with these actions before its own."""
        return Step(self.status, (*actions, *self.actions), self.task, self.pause)
