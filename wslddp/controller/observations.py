"""What the state machine is told. Each is the outcome of a task, or a signal."""

from collections.abc import Sequence
from dataclasses import dataclass

from wslddp.findings import Finding
from wslddp.jobs.result import AttemptResult


@dataclass(frozen=True)
class Submitted:
    """The job is new."""


@dataclass(frozen=True)
class Behind:
    """An earlier job in the queue may want the same PCs."""

    job: str


@dataclass(frozen=True)
class OurTurn:
    """No such job is left."""


@dataclass(frozen=True)
class Busy:
    """Too few of the PCs are free. None has been reserved."""

    waits_for: str


@dataclass(frozen=True)
class Gathered:
    """The PCs of an attempt have answered, and are reserved."""


@dataclass(frozen=True)
class Prepared:
    """They have the project and the newest save."""

    parts: tuple[str, ...]  # the PCs where we start the attempt
    ranked: tuple[str, ...]  # and all that take part in it


@dataclass(frozen=True)
class Obstructed:
    """The PCs could not be gathered or prepared."""

    errors: Sequence[Finding]


@dataclass(frozen=True)
class Tick:
    """A moment has passed with no news of the parts."""


@dataclass(frozen=True)
class PartStarted:
    pc: str
    ranked: tuple[str, ...]  # the PCs that it trains with


@dataclass(frozen=True)
class PartSilent:
    pc: str
    seconds: float  # since it last answered


@dataclass(frozen=True)
class PartHeard:
    """A part that was silent answers again."""

    pc: str


@dataclass(frozen=True)
class PartEnded:
    pc: str
    has_failed: bool = False
    is_lost: bool = False  # it has not said how it ended, so it has told the others nothing either


@dataclass(frozen=True)
class TimeToGrow:
    """These PCs are ready to join, and the script has just saved."""

    pcs: tuple[str, ...]


@dataclass(frozen=True)
class Concluded:
    """What the parts have said comes to this."""

    result: AttemptResult


@dataclass(frozen=True)
class Collected:
    """The results are here."""


@dataclass(frozen=True)
class NotCollected:
    causes: Sequence[Finding]
    advice: Finding  # how to fetch them later


@dataclass(frozen=True)
class Signalled:
    number: int


OfTheQueue = Submitted | Behind | OurTurn | Busy
OfTheParts = Tick | PartStarted | PartSilent | PartHeard | PartEnded | TimeToGrow
Observation = (
    OfTheQueue | Gathered | Prepared | Obstructed | OfTheParts | Concluded | Collected | NotCollected | Signalled
)
