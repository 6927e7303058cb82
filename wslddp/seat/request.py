"""What the user has asked of the seat, and where the seat tells them how it goes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from wslddp.findings import Finding
from wslddp.jobs.attempts import Retry
from wslddp.launch.command import Command
from wslddp.launch.options import Choice, RunOptions
from wslddp.settings import Peer, Python


@dataclass(frozen=True, kw_only=True)
class Request:
    """One command, for every PC."""

    name: str  # verify or run
    options: tuple[str, ...]  # that every PC gets as they are
    peers: tuple[Peer, ...] = ()  # further PCs, where someone else types the command
    pythons: tuple[Python, ...] = ()
    needs_torch: bool = True
    choice: Choice = field(default_factory=Choice)
    job: Command | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    sync: bool = False
    set_aside: bool = False
    share: str = ""
    resume_with: Sequence[str] = ()  # for the script, once there is a save of this job
    retry: Retry = field(default_factory=Retry)
    is_again: bool = False  # it is for a later attempt, and the user has had all the advice

    @classmethod
    def for_job(cls, job: Command, chosen: RunOptions, options: Iterable[str]) -> "Request":
        return cls(
            name="run",
            options=tuple(options),
            peers=chosen.peers,
            pythons=chosen.pythons,
            choice=chosen.choice,
            job=job,
            variables=chosen.variables,
            sync=chosen.sync,
            set_aside=chosen.set_aside,
            share=chosen.share,
            retry=chosen.retry,
            resume_with=job.lacking(chosen.resume_with),
        )


class Display(Protocol):
    def say(self, text: str = "") -> None: ...
    def findings(self, findings: Iterable[Finding]) -> None: ...
