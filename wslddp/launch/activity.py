"""What the PCs do once they have met and agreed: train, or run bench's trials."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from wslddp.files.saves.agreed import Agreed
from wslddp.findings import Finding
from wslddp.jobs.attempts import Ending
from wslddp.launch import environment
from wslddp.launch.agreement import JobFingerprint
from wslddp.launch.command import Command
from wslddp.launch.job_network import JobNetwork
from wslddp.launch.options import RunOptions
from wslddp.survey.this_pc import ThisPc
from wslddp.survey.waiting import MeetingDisplay
from wslddp.torchrun.process import Launcher


class RunDisplay(MeetingDisplay, Protocol):
    """Where a job shows its progress and its findings."""

    def findings(self, findings: Iterable[Finding]) -> None: ...
    def started(self, pcs: Sequence[str]) -> None: ...
    def attempt_over(self) -> None: ...
    def next_attempt(self) -> int: ...
    def proven(self, ranges: list[tuple[int, int]]) -> None: ...
    def agreed(self) -> Agreed: ...


@dataclass(frozen=True, kw_only=True)
class Ready:
    """One PC, at the moment when torchrun can start."""

    host: ThisPc
    place: JobNetwork
    command: Command
    options: RunOptions
    job: JobFingerprint
    launcher: Launcher
    env: Mapping[str, str]  # the launcher's
    display: RunDisplay

    @property
    def processes(self) -> int:
        return max(self.job.software.gpus, 1)

    def backend_variables(self, place: JobNetwork) -> dict[str, str]:
        return environment.for_backends(place.interface, self.host.state.linux.wsl, self.env)


@dataclass(frozen=True)
class Activity:
    """`name` and `options` are what the user types for it on another PC."""

    name: str
    carry_out: Callable[[Ready], Awaitable[Ending]]
    options: tuple[str, ...] = ()

    @property
    def is_trial(self) -> bool:
        """Whether the script runs only to be timed, so that its output is of no interest."""
        return self.name == "bench"
