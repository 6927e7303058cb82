"""Show the events of a wslddp that has no terminal of its own, as it would have shown them."""

import sys
from collections.abc import Iterator
from contextlib import closing
from typing import TextIO

from wslddp import events
from wslddp.cli.job_output import JobOutput
from wslddp.cli.screen import Screen
from wslddp.findings import Finding, has_error
from wslddp.jobs import log
from wslddp.jobs.folder import Job

_TICK = 0.05  # seconds


def redraws(screen: Screen, stream: TextIO) -> bool:
    """Say whether all of a job's output goes to a terminal that can redraw progress bars."""
    return screen.live and stream.isatty()


class Viewer:
    """Puts events on a screen."""

    def __init__(self, screen: Screen, job: Job | None = None, *, all_to_stdout: bool = False) -> None:
        """`job` is the one whose events come, if they are a job's."""
        self._job = job
        self.fields: dict[str, object] = {}  # for the JSON, once the conclusion has come
        self._screen, screen.ranked = screen, True  # findings come in their order
        self._stdout = sys.stderr if screen.json else sys.stdout
        self._stderr = sys.stdout if all_to_stdout else sys.stderr
        self._output = JobOutput(live=redraws(screen, self._stderr), stdout=self._stdout, stderr=self._stderr)

    def _show_output(self, event: events.Output) -> None:
        self._screen.progress("")
        if event.pc:
            self._output.add(event.pc, event.data, is_error=event.is_error)
        else:
            stream = (self._stderr if event.is_error else self._stdout).buffer
            stream.write(event.data)
            stream.flush()

    def _show_milestone(self, event: events.Milestone) -> None:
        if isinstance(event, events.AttemptOver | events.ResultsPending):
            self.finish()
        if sentence := events.in_words(event):
            if isinstance(event, events.AttemptOver | events.HeldUp):  # it follows findings
                self._screen.say()
            self._screen.say(sentence)

    def _conclude(self, event: events.Conclusion) -> None:
        self.finish()
        self.fields = event.fields
        if "verdict" in event.fields and self._job and not self._job.record.controller:
            from wslddp.cli import bench_screen

            self.fields = bench_screen.show_verdict(self._screen, self._job, event.fields)

    def show(self, event: events.Event) -> None:
        screen = self._screen
        if not isinstance(event, events.Output):
            self._output.make_room()
        match event:
            case events.Output():
                self._show_output(event)
            case events.Findings([Finding(code="bad-usage") as wrong]) if screen.command != "logs":
                screen.wrong_usage(wrong.summary)
            case events.Findings(items):
                if has_error(items):  # they come after the last of the job's output
                    self.finish()
                screen.findings(items)
            case events.Progress(text):
                screen.progress(text)
            case events.Paragraph():
                screen.say(event.text, lead=event.lead, style=event.style, indent=event.indent, hang=event.hang)
            case events.Verbatim(text, indent):
                screen.verbatim(text, indent)
            case events.Conclusion():
                self._conclude(event)
            case _ if isinstance(event, events.Milestone):
                self._show_milestone(event)

    def refresh(self) -> None:
        self._output.refresh()

    def finish(self) -> None:
        """Print for good what could still have been redrawn."""
        self._screen.progress("")
        self._output.finish()

    def follow(self, job: Job) -> Iterator[events.Event]:
        """Show a job's log from its start until the job has ended, and give each event once it is shown."""
        with closing(log.LogReader(job)) as reader:
            while (lines := reader.wait(_TICK)) is not None:
                for event in log.events_in(job, lines):
                    self.show(event)
                    yield event
                self.refresh()
