"""What the user has asked of `wslddp run` or `wslddp bench`."""

import os
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from wslddp.files import location
from wslddp.inside.traffic import TrafficOption
from wslddp.jobs.balance import Balance
from wslddp.jobs.command import Command
from wslddp.settings import Peer, Python, Remote, parse_peers
from wslddp.setup.order import Known
from wslddp.torchrun.process import Streams

FORMAT = 1
MOST_RETRIES = 10_000
WAIT_SECONDS = 12 * 3600  # for a lost PC, unless --timeout is typed
COUNTING_VARIABLE = "WSLDDP_COUNT_STEPS"


@dataclass(frozen=True, kw_only=True)
class Choice:
    """The options that choose PCs."""

    first: tuple[Peer, ...] = ()
    without: tuple[Peer, ...] = ()
    available: bool = False
    local: bool = False
    count: int = 0  # of --pcs; 0 is all of them

    @classmethod
    def parse(
        cls, first: Iterable[str], without: Iterable[str], *, available: bool, local: bool, count: int = 0
    ) -> "Choice":
        """Read the options. Raises ValueError for those that contradict each other."""
        choice = cls(
            first=parse_peers(first), without=parse_peers(without), available=available, local=local, count=count
        )
        if local and (choice.first or choice.without or available):
            raise ValueError("--local takes no --first, --without or --available.")
        if count and (available or (local and count > 1)):
            raise ValueError(f"--pcs {count} does not go with {'--local' if local else '--available'}.")
        if 0 < count < len(choice.first):
            raise ValueError(f"--first names more PCs than --pcs {count} takes.")
        if both := [pc for pc in choice.first if choice.leaves_out(Known.of(pc))]:
            raise ValueError(f"{both[0]} cannot come first and be left out too.")
        return choice

    def leaves_out(self, pc: Known) -> bool:
        return any(pc.is_named(each) or pc.is_at(each) for each in self.without)


def parse_share(text: str | None, word: str = "--share") -> str:
    """Read --share, and give the folder as every PC is to find it: from the project, from ~, or from the root.

    Raises ValueError for one that holds more than a job's results.
    """
    if text is None:
        return ""
    project, folder = os.getcwd(), os.path.abspath(os.path.expanduser(text))
    if Path(project).is_relative_to(os.path.realpath(folder)) or location.is_too_wide(folder):
        raise ValueError(f"{word} takes a folder that holds only checkpoints and results, as in `{word} out`.")
    is_from_the_project = not os.path.isabs(os.path.expanduser(text))
    return os.path.relpath(folder, project) if is_from_the_project else location.from_home(folder)


def parse_resume_with(text: str | None) -> tuple[str, ...]:
    """Read --resume-with as a shell would. Raises ValueError."""
    try:
        words = tuple(shlex.split(text or ""))
    except ValueError as error:
        raise ValueError(f"--resume-with cannot be split into words: {str(error).lower()}.") from None
    if text is not None and not words:
        raise ValueError("--resume-with takes the words that make the script resume, as in `--resume-with=--resume`.")
    return words


def parse_stall_after(seconds: float | None) -> float:
    """Read --stall-after. Raises ValueError."""
    if seconds is not None and not 1 <= seconds <= 7 * 24 * 3600:
        raise ValueError(f"--stall-after {seconds:g} is out of range; give from 1 second up to a week.")
    return seconds or 0


def wants_steps_counted(variables: Mapping[str, str]) -> bool:
    """Read the variable that switches counting off. Raises ValueError."""
    if (value := variables.get(COUNTING_VARIABLE, "").strip()) not in ("", "0", "1"):
        raise ValueError(f"{COUNTING_VARIABLE} takes 0 or 1.")
    return value != "0"


@dataclass(frozen=True)
class Retry:
    """How often a job is started again, and how many seconds it waits each time until that is possible."""

    times: int = 0
    wait: float = WAIT_SECONDS

    @classmethod
    def parse(cls, times: int, timeout: float | None) -> "Retry":
        """Read --retry and --timeout. Raises ValueError."""
        if not 0 <= times <= MOST_RETRIES:
            raise ValueError(f"--retry {times} is out of range; give a number from 0 to {MOST_RETRIES}.")
        return cls(times, timeout or WAIT_SECONDS)


@dataclass(frozen=True, kw_only=True)
class JobSpec:
    """All that the user has asked for. It is stored, so it holds no password and no value of --env."""

    format: int = FORMAT
    command: Command
    folder: str = ""  # where it was typed
    typed: tuple[str, ...] = ()  # our own options, as words
    remotes: tuple[Remote, ...] = ()
    peers: tuple[Peer, ...] = ()
    ports: tuple[int, ...] = ()
    timeout: float
    pythons: tuple[Python, ...] = ()
    choice: Choice = field(default_factory=Choice)
    variables: tuple[str, ...] = ()  # their names
    sync: bool = False
    set_aside: bool = False
    install: bool = False
    data: tuple[str, ...] = ()  # paths from the project or in full, and hf:ORG/NAME
    share: str = ""  # the folder of checkpoints, as every PC is to find it
    resume_with: tuple[str, ...] = ()
    retry: Retry = field(default_factory=Retry)
    min_pcs: int = 0  # 0 needs all of them
    stall_after: float = 0  # seconds; 0 only warns
    counts_steps: bool = True
    queue: bool = False
    detach: bool = False
    traffic: TrafficOption | None = None
    balance: Balance | None = None
    timed_steps: int | None = None  # None to train. For bench, 0 leaves the number of steps to wslddp.
    verbose: bool = False
    streams: Streams = field(default_factory=Streams)  # for a job on this PC only
    columns: int = 0  # of a terminal that shows several PCs' output and can redraw it

    def __post_init__(self) -> None:
        if self.set_aside and not (self.sync or self.data):
            raise ValueError("--set-aside goes with --sync or --data.")
        if self.resume_with and not self.share:
            raise ValueError("--resume-with goes with --share, which tells when there is a save to go on from.")
        if self.choice.count and self.peers:
            raise ValueError("--pcs chooses among this PC and its remotes, so it takes no --peer.")
        if self.min_pcs and not self.share:
            raise ValueError("--min-pcs goes with --share, which brings the saves to the PCs that go on.")
        if self.min_pcs and (self.choice.local or self.choice.available):
            raise ValueError(f"--min-pcs does not go with {'--local' if self.choice.local else '--available'}.")
        if 0 < self.choice.count < self.min_pcs:
            raise ValueError(f"--min-pcs {self.min_pcs} is more than --pcs {self.choice.count} takes.")
        if (self.min_pcs or self.stall_after) and not self.counts_steps:
            option = "--min-pcs" if self.min_pcs else "--stall-after"
            raise ValueError(f"{option} goes by the steps, and {COUNTING_VARIABLE}=0 says not to count them.")

    @property
    def is_bench(self) -> bool:
        return self.timed_steps is not None

    @property
    def speed_options(self) -> list[str]:
        """The words for what changes the workers' training."""
        return [word for option in (self.traffic, self.balance) if option for word in option.words]

    def for_a_part(self) -> "JobSpec":
        """Leave out what is the controller's business."""
        return JobSpec(
            command=self.command,
            ports=self.ports,
            timeout=self.timeout,
            share=self.share,
            stall_after=self.stall_after,
            counts_steps=self.counts_steps,
            traffic=self.traffic,
            balance=self.balance,
            timed_steps=self.timed_steps,
            verbose=self.verbose,
        )
