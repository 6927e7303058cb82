"""What one PC is told about one attempt, besides the job's spec."""

from dataclasses import dataclass, field, replace

from wslddp.files.saves.layout import Layout
from wslddp.findings import Problem
from wslddp.jobs.spec import Choice
from wslddp.settings import Peer, Python, parse_peers
from wslddp.torchrun.process import Streams

FORMAT = 1
MEETING_AGAIN_WITHIN = 120  # seconds. For a later attempt, the PCs are then read anew, and the wait goes on.


@dataclass(frozen=True, kw_only=True)
class AttemptPlan:
    """With whom a PC is to meet, in which order, and where and with what it runs the script."""

    format: int = FORMAT
    attempt: int = 1
    folder: str
    timeout: float  # seconds for which the peers are waited for
    peers: tuple[Peer, ...] = ()  # none leaves it to those that setup has saved
    choice: Choice = field(default_factory=Choice)
    pythons: tuple[Python, ...] = ()
    streams: Streams = field(default_factory=Streams)
    started_for_us: tuple[str, ...] = ()  # the PCs where a seat starts the attempt
    resume_words: tuple[str, ...] = ()  # to add to the script's arguments
    data: dict[str, str] = field(default_factory=dict)  # this PC's place for each path that --data names at the seat
    seats_variables: tuple[str, ...] = ()  # the names of those that are set there, and that change where things are
    longest_pause: float = 0  # seconds between two steps, in the attempts so far
    layout: Layout = field(default_factory=Layout)  # of the training that this attempt goes on with
    meant_for: int = 0  # with --min-pcs: the number of ranks whose global batch a Trainer is to keep


def checked(plan: AttemptPlan) -> AttemptPlan:
    """Check the peers in a plan from another PC, as if they were typed here. Raises Problem."""
    try:
        return replace(plan, peers=parse_peers(map(str, plan.peers)))
    except ValueError as error:
        raise Problem("bad-usage", reason=error) from None
