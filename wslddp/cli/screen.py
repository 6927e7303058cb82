"""What every command shows: lines for a person or one JSON object, and the exit status."""

import json
import os
import re
import shutil
import signal
import socket
import sys
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NoReturn

import typer

from wslddp import interrupts, terminal
from wslddp.findings import Finding, Problem, finding, has_error, ordered
from wslddp.text import listed, printable
from wslddp.transport import passwords

if TYPE_CHECKING:
    from rich.console import Console

OK, FAILED, BAD_USAGE, RESTART_NEEDED, INTERRUPTED = 0, 1, 2, 3, 130
_STYLES = {"error": "bold red", "warning": "bold yellow", "info": "bold"}


def _wrapped(text: str, width: int, indent: int, hang: int) -> str:
    """Wrap a paragraph. Text in backquotes stays on one line, so that it can be copied."""
    glued = re.sub(r"`[^`]*`", lambda match: match[0].replace(" ", "\0"), text)
    wrapper = textwrap.TextWrapper(
        width, " " * indent, " " * (indent + hang), break_long_words=False, break_on_hyphens=False
    )
    return wrapper.fill(glued).replace("\0", " ")


class Screen:
    """A command's output.

    With `json`, standard output holds the one object, and the lines go to standard error if a person is there.
    """

    def __init__(self, command: str, json: bool, *, stderr: bool = False) -> None:
        self.command, self.json = command, json
        self.pc = socket.gethostname()
        self.fields: dict[str, object] = {"changes": []} if command in ("setup", "refresh", "undo") else {}
        self.stream = sys.stderr if json or stderr else sys.stdout
        self.ranked = False  # findings come in an order that is better than the catalogue's
        self.shown: set[Finding] = set()
        self._console: Console | None = None
        self._pending = 0  # the length of the line that `progress` has shown
        self._muted = json and not sys.stderr.isatty()
        if hasattr(self.stream, "reconfigure"):
            self.stream.reconfigure(errors="replace")  # a legacy console lacks most letters

    @property
    def live(self) -> bool:
        is_plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb" or terminal.in_notebook()
        return self.stream.isatty() and not is_plain

    def say(self, text: str = "", *, lead: str = "", style: str = "", indent: int = 0, hang: int = 0) -> None:
        """Show one paragraph. `style` colours its `lead`."""
        line = printable(lead + text)
        if self.stream.isatty():
            line = _wrapped(line, min(shutil.get_terminal_size().columns, 110) - 1, indent, hang)
        else:
            line = " " * indent + line
        self._write(line, style, indent + len(lead))

    def verbatim(self, text: str, indent: int = 0) -> None:
        """Show a command or a table row, which is never wrapped."""
        self._write(" " * indent + printable(text))

    def job_output(self, data: bytes, is_error: bool) -> None:
        """Pass on what a torchrun of verify's has written. None of it belongs on our own standard output."""
        sys.stderr.buffer.write(data)
        sys.stderr.buffer.flush()

    def _write(self, line: str, style: str = "", styled: int = 0) -> None:
        self.progress("")
        if self._muted:
            return
        if not (style and self.live):
            print(line, file=self.stream, flush=True)
            return
        from rich.console import Console
        from rich.text import Text

        self._console = self._console or Console(file=self.stream, soft_wrap=True)
        self._console.print(Text.assemble((line[:styled], style), line[styled:]))

    def progress(self, text: str) -> None:
        """Show a line that the next output replaces. It has no escape sequence, so a legacy console can too."""
        if self.live and (text or self._pending):
            line = printable(text)[: shutil.get_terminal_size().columns - 1]
            print(f"\r{' ' * self._pending}\r{line}", end="", file=self.stream, flush=True)
            self._pending = len(line)

    def in_order(self, findings: Iterable[Finding]) -> list[Finding]:
        return list(findings) if self.ranked else ordered(findings)

    def findings(self, findings: Iterable[Finding]) -> None:
        """Show findings. What several PCs have alike is said once, with each one's remedy."""
        alike: dict[object, list[Finding]] = {}
        for item in self.in_order(findings):
            self.shown.add(item)
            key = item.remedy if item.severity == "info" else item.code, item.severity, item.summary, item.evidence
            alike.setdefault(key, []).append(item)
        quoted = ""
        for items in alike.values():
            item = items[0]
            self.say()
            if item.severity == "info":
                self.say(f"{item.summary} {item.remedy}".rstrip(), lead="Note: ", style=_STYLES["info"], hang=2)
                continue
            where = f" on {listed(dict.fromkeys(each.pc for each in items))}" if item.pc else ""
            self.say(f" [{item.code}]", lead=f"{item.severity.capitalize()}{where}", style=_STYLES[item.severity])
            self.say(item.summary, indent=2)
            if item.evidence and not (self.ranked and item.evidence == quoted):
                quoted = item.evidence
                self.say(item.evidence, lead="Seen: ", indent=2, hang=2)
            for remedy in dict.fromkeys(each.remedy for each in items):
                self.say(remedy, lead="Fix: ", style="bold", indent=2, hang=2)

    def ask(self, question: str) -> str:
        """Ask a question, and give the answer; empty at the end of the input."""
        self.progress("")
        print(f"{question} ", end="", file=sys.stderr, flush=True)
        is_unattended = not sys.stdin or (sys.stdin.isatty() and terminal.in_notebook())
        answer = "" if is_unattended else sys.stdin.buffer.readline().decode(errors="replace")
        if not answer.endswith("\n") or not sys.stdin.isatty():
            print(file=sys.stderr)
        return answer.strip()

    def confirm(self, question: str) -> bool:
        return self.ask(f"{question} [y/N]").lower() in ("y", "yes")

    def conclude(self, findings: Iterable[Finding], status: int | None = None) -> int:
        """End the output, and give the exit status."""
        self.progress("")
        found = self.in_order(findings)
        status = (FAILED if has_error(found) else OK) if status is None else status
        self.publish(found, status)
        return status

    def publish(self, findings: list[Finding], status: int) -> None:
        """Print the JSON object, if it was asked for."""
        if self.json:
            report = {"schema": 1, "ok": status == OK, "findings": [item.as_json() for item in findings], **self.fields}
            print(json.dumps(report, indent=2), flush=True)

    def finish(self, findings: Iterable[Finding], status: int | None = None) -> NoReturn:
        raise typer.Exit(self.conclude(findings, status))

    def fail(self, problem: Problem) -> int:
        self.progress("")
        self.stream, self._console = sys.stderr, None
        if problem.finding.code != "bad-usage":
            self.findings([problem.on(self.pc)])
            return self.conclude([problem.on(self.pc)])
        return self.conclude([self.wrong_usage(problem.finding.summary)], BAD_USAGE)

    def wrong_usage(self, reason: str) -> Finding:
        """Show wrong usage in one paragraph, and give its finding."""
        found = finding("bad-usage", self.pc, reason=reason, command=f"wslddp {self.command}".strip())
        self.say(f"{found.summary} {found.remedy}", lead="Error: ", style=_STYLES["error"], hang=2)
        return found


@contextmanager
def reporting(command: str, json: bool, *, stderr: bool = False, kind: type[Screen] = Screen) -> Iterator[Screen]:
    """Give a command its screen, and turn whatever ends it into a message and an exit status."""
    passwords.hide_from_children()
    screen = kind(command, json, stderr=stderr)
    try:
        with interrupts.raising_on([signal.SIGTERM]):
            yield screen
    except Problem as problem:
        raise typer.Exit(screen.fail(problem)) from None
    except KeyboardInterrupt as interrupt:
        screen.fail(Problem("interrupted"))
        raise typer.Exit(interrupts.exit_status(interrupts.number_of(interrupt))) from None
    except BrokenPipeError:
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again at exit
        raise typer.Exit(FAILED) from None
    except OSError as error:
        problem_ = Problem("no-answer", program=error.filename or "The system", reason=error.strerror or error)
        raise typer.Exit(screen.fail(problem_)) from None


@contextmanager
def usage() -> Iterator[None]:
    """Report a ValueError from reading the command line as wrong usage."""
    try:
        yield
    except ValueError as error:
        raise Problem("bad-usage", reason=error) from None
