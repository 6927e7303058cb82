"""The process that runs a job. It has no terminal: all that it says goes to the job's log, where others read it.

So nothing that happens to a terminal can hold the job up.
"""

import logging
import os
import shlex
import signal
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import NoReturn

from wslddp import events, interrupts
from wslddp.cli.event_screen import EventScreen
from wslddp.cli.screen import FAILED
from wslddp.files.saves.agreed import Agreed
from wslddp.findings import Finding, Problem, finding
from wslddp.jobs import minder
from wslddp.jobs.attempts import Ending
from wslddp.jobs.folder import Job, JobState
from wslddp.jobs.log import LogWriter
from wslddp.tasks import in_background
from wslddp.text import printable
from wslddp.transport.pc import this_pc
from wslddp.windows.awake import KeepAwake


class JobScreen(EventScreen):
    """A job's screen, which is its log and its record."""

    def __init__(self, job: Job, *, has_terminal: bool, resume_once_started: str = "") -> None:
        """`has_terminal` says that a terminal follows the job for as long as it runs."""
        super().__init__("run", json=False)
        self.ranked = True
        self.job, self._log = job, LogWriter(job)
        self._has_terminal, self._resume, self._resume_words = has_terminal, resume_once_started, ""
        self._awake: KeepAwake | None = None
        self._warning: Future[list[Finding]] | None = None
        self._said: set[str] | None = None  # since the last attempt has ended
        self._published: list[Finding] = []
        self._attempt = job.record.attempt - 1

    def keep_awake(self) -> None:
        """Keep this PC running from now on. A controller's own part leaves that to the whole job."""
        self._awake = None if self.job.whole else KeepAwake(this_pc())

    def send(self, event: events.Event) -> None:
        self._log.write(event)

    def _is_news(self, text: str) -> bool:
        """Say whether a line is worth logging. A long wait for the next attempt would repeat the same ones."""
        if self._said is None or not text:
            return True
        is_news = text not in self._said
        self._said.add(text)
        return is_news

    def say(self, text: str = "", *, lead: str = "", style: str = "", indent: int = 0, hang: int = 0) -> None:
        if self._is_news(text):
            super().say(text, lead=lead, style=style, indent=indent, hang=hang)

    def verbatim(self, text: str, indent: int = 0) -> None:
        if self._is_news(text):
            super().verbatim(text, indent)

    def publish(self, findings: list[Finding], status: int) -> None:
        self._published = findings

    def _warn(self, pcs: Sequence[str]) -> list[Finding]:
        found = self._awake.warnings(self.pc, has_terminal=self._has_terminal) if self._awake else []
        self.findings(found)
        self.send(events.Started(list(pcs)))
        return found

    def started(self, pcs: Sequence[str]) -> None:
        """Note that torchrun runs. What Windows has to warn of follows as soon as it is known."""
        self._attempt += 1
        self.progress("")
        self.job.update(
            state="running", attempt=self._attempt, pcs=tuple(pcs), resume=self._resume + self._resume_words
        )
        self._warning = self._warning or in_background(lambda: self._warn(pcs))

    def next_attempt(self) -> int:
        return self._attempt + 1

    def proven(self, ranges: list[tuple[int, int]]) -> None:
        self.send(events.Proven(ranges))

    def agreed(self) -> Agreed:
        return self.job.agreed

    def resume_with(self, words: Sequence[str]) -> None:
        """Have the command that resumes the job end with these words."""
        self._resume_words = "".join(f" {printable(shlex.quote(word))}" for word in words)
        if self._attempt:
            self.job.update(resume=self._resume + self._resume_words)

    def resume_by(self, command: str) -> None:
        """Name another command that does what is left of the job."""
        self._resume, self._resume_words = command, ""
        self.job.update(resume=command, variables=())

    def attempt_over(self) -> None:
        self._said = set()
        self.job.update(state="waiting")
        self.send(events.AttemptOver())

    def ending_of(self, problem: Problem, status: int = 0, outlook: events.Outlook = "unstarted") -> Ending:
        """Show a Problem that has ended the job."""
        usual = self.fail(problem)
        return Ending(status or usual, [], self._published, outlook)

    def end(self, ending: Ending) -> None:
        warnings = self._warning.result() if self._warning else []
        self.progress("")
        self.findings(ending.findings)
        state: JobState = "stopped" if ending.outlook == "stopped" else "failed" if ending.status else "finished"
        self.job.update(state=state, status=ending.status)
        findings = list(dict.fromkeys([*ending.all_findings, *warnings]))
        self.send(
            events.Conclusion(
                findings,
                dict(ending.fields),
                ending.status,
                ending.outlook,
                ending.is_scripts_error,
                ending.has_trained,
            )
        )


Work = Callable[[JobScreen], Ending]


class _ToTheLog(logging.Handler):
    """Takes the lines of --verbose."""

    def __init__(self, screen: JobScreen) -> None:
        super().__init__()
        self._screen = screen

    def emit(self, record: logging.LogRecord) -> None:
        self._screen.job_output(f"{self.format(record)}\n".encode(errors="replace"), is_error=True)


def _ending(screen: JobScreen, work: Work, is_abandoned: Callable[[], bool]) -> Ending:
    """Do the work, and make an ending of whatever ends it."""
    try:
        with interrupts.raising_on(interrupts.ending_signals()):
            signal.pthread_sigmask(signal.SIG_SETMASK, [])
            screen.keep_awake()
            minder.start(screen.job, is_abandoned)
            return work(screen)
    except Problem as problem:
        return screen.ending_of(problem)
    except KeyboardInterrupt as interrupt:
        number = interrupts.number_of(interrupt)
        status = interrupts.exit_status(number)
        if interrupts.is_on_purpose(number):
            note = finding("interrupted", screen.pc, severity="info", variant="on-purpose")
            return Ending(status, [note], outlook="stopped")
        return screen.ending_of(Problem("interrupted", variant="job"), status, "terminated")
    except OSError as error:
        program, reason = error.filename or "The system", error.strerror or error
        return Ending(FAILED, [finding("no-answer", screen.pc, program=program, reason=reason)])
    except Exception:  # a fault of ours, which no one would hear of otherwise
        screen.job_output(traceback.format_exc().encode(errors="replace"), is_error=True)
        return Ending(FAILED, [finding("no-answer", screen.pc, program="wslddp", reason="it has crashed")])


def keep(screen: JobScreen, work: Work, is_abandoned: Callable[[], bool]) -> NoReturn:
    """Run a job in this process, and end with it."""
    logging.getLogger("wslddp").handlers = logging.getLogger().handlers = [_ToTheLog(screen)]
    logging.getLogger("wslddp").propagate = False
    for number in interrupts.ending_signals():  # outside the work, they come too late to change anything
        signal.signal(number, lambda *_: None)
    screen.end(ending := _ending(screen, work, is_abandoned))
    os._exit(ending.status)
