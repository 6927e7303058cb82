"""What a command without a terminal says, as events."""

import time
from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from wslddp import events
from wslddp.findings import Finding
from wslddp.group.members import Member
from wslddp.text import printable


class Reporter:
    """Gives each event its time, its attempt and its PC, and passes it on."""

    def __init__(self, pc: str, send: Callable[[events.Event], None]) -> None:
        self.pc, self._send = pc, send
        self.attempt = 1
        self.warnings: list[Finding] = []  # all that `warn` has shown
        self._last_progress = ""
        self._said: set[str] | None = None  # since the last attempt has ended

    def tell(self, event: events.Event) -> None:
        if isinstance(event, events.AttemptOver | events.ResultsPending):
            self._said = set()
        if isinstance(event, events.Fact):
            event = replace(event, time=time.time(), attempt=self.attempt, pc=event.pc or self.pc)
        self._send(event)

    def _is_news(self, text: str) -> bool:
        """Say whether a line is worth logging. A long wait for the next attempt would repeat the same ones."""
        if self._said is None or not text:
            return True
        is_news = text not in self._said
        self._said.add(text)
        return is_news

    def say(self, text: str = "") -> None:
        if self._is_news(text):
            self.tell(events.Paragraph(printable(text)))

    def verbatim(self, text: str, indent: int = 0) -> None:
        if self._is_news(text):
            self.tell(events.Verbatim(printable(text), indent))

    def progress(self, text: str) -> None:
        if text != self._last_progress:
            self._last_progress = text
            self.tell(events.Progress(printable(text)))

    def progress_of(self, members: Sequence[Member], finished: Callable[[float], bool], quietly: bool) -> None:
        """Report what the members of a group are doing. This is a ProgressDisplay."""
        while not finished(0.1):
            self.progress("; ".join(f"{member.label}: {member.doing}" for member in members))
        self.progress("")

    def job_output(self, data: bytes, is_error: bool) -> None:
        self.tell(events.Output(data, is_error))

    def findings(self, findings: Iterable[Finding]) -> None:
        if found := list(findings):
            self.tell(events.Findings(found))

    def warn(self, findings: Iterable[Finding]) -> None:
        """Show findings that do not end the command, each only once."""
        if news := [item for item in findings if item not in self.warnings]:
            self.warnings += news
            self.findings(news)
            self.say()
