"""What the PCs do once they have met and agreed: train, or run bench's trials."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass

from wslddp.jobs.command import Command
from wslddp.jobs.folder import Job
from wslddp.jobs.plan import AttemptPlan
from wslddp.jobs.reporter import Reporter
from wslddp.jobs.result import AttemptResult
from wslddp.jobs.spec import JobSpec
from wslddp.node import environment
from wslddp.node.agreement import JobFingerprint
from wslddp.node.job_network import JobNetwork
from wslddp.survey.this_pc import ThisPc
from wslddp.torchrun.process import Launcher


@dataclass(frozen=True, kw_only=True)
class Surroundings:
    """What an attempt gets from the process that it runs in."""

    job: Job
    variables: Mapping[str, str]  # of --env
    display: Reporter
    on_start: Callable[[Sequence[str]], object]  # takes the PCs, by rank, once torchrun runs


@dataclass(frozen=True, kw_only=True)
class Ready(Surroundings):
    """One PC, at the moment when torchrun can start."""

    spec: JobSpec
    plan: AttemptPlan
    command: Command  # with the words that make it resume, and with this PC's places for the data
    host: ThisPc
    place: JobNetwork
    fingerprint: JobFingerprint
    launcher: Launcher
    env: Mapping[str, str]  # the launcher's

    @property
    def processes(self) -> int:
        return max(self.fingerprint.software.gpus, 1)

    def backend_variables(self, place: JobNetwork) -> dict[str, str]:
        return environment.for_backends(place.interface, self.host.state.linux.wsl, self.env)


@dataclass(frozen=True)
class Activity:
    """`name` and `options` are what the user types for it on another PC."""

    name: str
    carry_out: Callable[[Ready], Awaitable[AttemptResult]]
    options: tuple[str, ...] = ()

    @property
    def is_trial(self) -> bool:
        """Whether the script runs only to be timed, so that its output is of no interest."""
        return self.name == "bench"
