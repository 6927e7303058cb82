"""The screen of a verify that a seat has started. It writes events, and the seat shows them."""

import sys
from collections.abc import Iterable

from wslddp import events
from wslddp.cli.screen import Screen
from wslddp.findings import Finding
from wslddp.text import printable


class EventScreen(Screen):
    """Sends as an event all that a Screen would print."""

    _last_progress = ""

    def send(self, event: events.Event) -> None:
        sys.stderr.buffer.write(events.to_line(event))
        sys.stderr.buffer.flush()

    def say(self, text: str = "", *, lead: str = "", style: str = "", indent: int = 0, hang: int = 0) -> None:
        self.send(events.Paragraph(printable(text), lead, style, indent, hang))

    def verbatim(self, text: str, indent: int = 0) -> None:
        self.send(events.Verbatim(printable(text), indent))

    def progress(self, text: str) -> None:
        if text != self._last_progress:
            self._last_progress = text
            self.send(events.Progress(printable(text)))

    def job_output(self, data: bytes, is_error: bool) -> None:
        self.send(events.Output(data, is_error))

    def findings(self, findings: Iterable[Finding]) -> None:
        if found := self.in_order(findings):
            self.send(events.Findings(found))

    def publish(self, findings: list[Finding], status: int) -> None:
        self.send(events.Conclusion(findings, self.fields, status))
