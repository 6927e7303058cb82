"""--retry: which failures are tried again, and how long a lost PC is waited for."""

import socket
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from wslddp.events import Outlook
from wslddp.findings import Finding, Problem, finding

MOST_RETRIES = 10_000
WAIT_SECONDS = 12 * 3600  # for a lost PC, unless --timeout is typed
MAY_BE_OFF = (
    "remote-off",
    "ssh-unreachable",
    "winrm-not-enabled",
    "unknown-peer",
    "peer-unreachable",
    "not-serving",
    "other-machine",
)
_STILL_AWAY = (*MAY_BE_OFF, "remote-lost", "peer-not-running")
# Waiting does not mend these, and Windows locks an account after some wrong passwords.
_HOPELESS = ("bad-usage", "password-needed", "winrm-wrong-password", "winrm-pin-only", "newer-format")
_SHORTEST_PAUSE, _LONGEST_PAUSE = 1, 60  # seconds


@dataclass(frozen=True)
class Ending:
    """How an attempt or a whole command has ended."""

    status: int  # for wslddp to exit with
    findings: Sequence[Finding]  # that the user has yet to see
    shown: Sequence[Finding] = ()
    outlook: Outlook = "unstarted"
    fields: Mapping[str, object] = field(default_factory=dict)  # for the JSON
    is_scripts_error: bool = False  # it has failed by itself
    has_trained: bool = True  # False only where the steps were counted, and there was none

    @property
    def all_findings(self) -> list[Finding]:
        return list(dict.fromkeys([*self.findings, *self.shown]))

    def with_findings(self, findings: Iterable[Finding]) -> "Ending":
        return replace(self, findings=[*self.findings, *findings])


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


class Display(Protocol):
    def say(self, text: str = "") -> None: ...
    def findings(self, findings: Iterable[Finding]) -> None: ...
    def attempt_over(self) -> None: ...


class Attempts:
    """One job's series of attempts. Only one in which torchrun has started counts."""

    def __init__(self, attempt: Callable[[], Ending], retry: Retry, display: Display) -> None:
        self._attempt, self._retry, self._display = attempt, retry, display
        self._pc = socket.gethostname()

    def _try_to_start(self) -> Ending:
        try:
            return self._attempt()
        except Problem as problem:
            return Ending(1, problem.all_on(self._pc))

    def when_it_can_start(self, then: str = "The job starts again") -> Ending:
        """Try until an attempt starts, or until there is no more hope. Each obstacle is told once."""
        deadline, pause = time.monotonic() + self._retry.wait, _SHORTEST_PAUSE
        told: set[tuple[str, str]] = set()
        while (ending := self._try_to_start()).outlook == "unstarted":
            errors = [item for item in ending.all_findings if item.severity == "error"]
            if any(item.code in _HOPELESS for item in errors):
                break
            if time.monotonic() > deadline:
                return ending.with_findings([finding("not-retried", self._pc, variant="waited")])
            news = [item for item in errors if (item.code, item.pc) not in told]
            told |= {(item.code, item.pc) for item in news}
            for item in news:
                if item.code in _STILL_AWAY:
                    self._display.say(f"Waiting for {item.values.get('peer') or item.pc} to come back.")
            if obstacles := [item for item in news if item.code not in _STILL_AWAY or item.variant == "moved"]:
                self._display.findings(obstacles)
                self._display.say()
                self._display.say(f"{then} as soon as that is out of the way.")
            is_away = all(item.code in _STILL_AWAY for item in errors)
            pause = _SHORTEST_PAUSE if is_away or news else min(2 * pause, _LONGEST_PAUSE)
            time.sleep(pause)
        return ending

    def _announce(self, failure: Ending, number: int) -> None:
        going_on = "Nothing, for now: --retry starts it again."
        self._display.findings(
            replace(item, remedy=going_on) if item.code == "job-failed" else item for item in failure.findings
        )
        self._display.attempt_over()
        self._display.say()
        self._display.say(f"Attempt {number} of {self._retry.times + 1} starts as soon as every PC is ready.")

    def run(self) -> Ending:
        """Run the job to its end. What keeps the first attempt from starting is not waited for: the user is there."""
        if not self._retry.times:
            return self._attempt()
        note = finding("script-must-resume", self._pc)
        self._display.findings([note])
        self._display.say()
        ending = self._attempt()
        for number in range(2, self._retry.times + 2):
            if ending.outlook != "passing":
                break
            self._announce(ending, number)
            ending = self.when_it_can_start()
        if ending.outlook in ("passing", "lasting"):
            variant = "used-up" if ending.outlook == "passing" else ""
            ending = ending.with_findings([finding("not-retried", self._pc, variant=variant)])
        return replace(ending, shown=[*ending.shown, note])
