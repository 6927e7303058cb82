"""What the loop needs of the PCs that it runs a command on."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from wslddp.controller import observations as obs
from wslddp.jobs.folder import JobRecord
from wslddp.jobs.result import AttemptResult

Observe = Callable[[obs.Observation], object]


class Pcs(ABC):
    """The methods carry out the actions and tasks of the same names. `gather` and `prepare` may raise Problem."""

    @abstractmethod
    def gather(self, *, only_if_free: bool) -> obs.Gathered | obs.Busy | obs.Obstructed: ...

    @abstractmethod
    def prepare(self) -> obs.Prepared | obs.Obstructed: ...

    @abstractmethod
    def start_parts(self, attempt: int) -> None: ...

    @abstractmethod
    def listen(self, meanwhile: Observe) -> obs.OfTheParts:
        """Give the next news of the parts. News that comes while this cannot return goes to `meanwhile`."""

    @abstractmethod
    def signal_parts(self, number: int) -> None: ...

    @abstractmethod
    def conclude(self, *, may_try_again: bool) -> AttemptResult: ...

    def give_up_on(self, pc: str) -> None:
        """Only a part on another PC can fall silent."""
        return

    def collect(self, *, has_succeeded: bool, is_again: bool) -> obs.Collected | obs.NotCollected:
        return obs.Collected()

    def say_how_to_fetch(self) -> None:
        return

    def release(self) -> None:
        return

    def close(self) -> None:
        """Let go of all, however the command has ended."""
        self.release()

    def noted_in(self, record: JobRecord) -> JobRecord:
        """Add to a job's record what only the PCs know."""
        return record
