"""What the user has given `wslddp run`, besides the job itself."""

import os
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from wslddp.files import location
from wslddp.inside.traffic import TrafficOption
from wslddp.jobs.attempts import Retry
from wslddp.settings import Peer, Python, parse_peers
from wslddp.setup.order import Known
from wslddp.torchrun.process import Streams


@dataclass(frozen=True, kw_only=True)
class Choice:
    """The options that choose PCs."""

    first: tuple[Peer, ...] = ()
    without: tuple[Peer, ...] = ()
    available: bool = False
    local: bool = False

    @classmethod
    def parse(cls, first: Iterable[str], without: Iterable[str], *, available: bool, local: bool) -> "Choice":
        """Read the options. Raises ValueError for those that contradict each other."""
        choice = cls(first=parse_peers(first), without=parse_peers(without), available=available, local=local)
        if local and (choice.first or choice.without or available):
            raise ValueError("--local takes no --first, --without or --available.")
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


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """All options of one job."""

    peers: tuple[Peer, ...]
    ports: tuple[int, ...]
    timeout: float
    pythons: tuple[Python, ...] = ()
    choice: Choice = field(default_factory=Choice)
    variables: Mapping[str, str] = field(default_factory=dict)
    sync: bool = False
    set_aside: bool = False
    share: str = ""  # the folder of checkpoints, as this PC finds it
    resume_with: tuple[str, ...] = ()
    retry: Retry = field(default_factory=Retry)
    traffic: TrafficOption | None = None
    timed_steps: int | None = None  # None to train. For bench, 0 leaves the number of steps to wslddp.
    streams: Streams = field(default_factory=Streams)
    started_for_us: tuple[str, ...] = ()  # the PCs where a seat starts the command

    def __post_init__(self) -> None:
        if self.set_aside and not self.sync:
            raise ValueError("--set-aside goes with --sync.")
        if self.resume_with and not self.share:
            raise ValueError("--resume-with goes with --share, which tells when there is a save to go on from.")
