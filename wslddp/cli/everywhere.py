"""verify and run on every PC from this one: one screen for what they all report, and one exit status."""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import NoReturn

from wslddp.cli import group_screen
from wslddp.cli.screen import BAD_USAGE, FAILED, INTERRUPTED, OK, Screen
from wslddp.findings import Finding, finding, has_error
from wslddp.group import events, everywhere
from wslddp.group.everywhere import StartedCommand, Supervisor
from wslddp.settings import Peer, Remote
from wslddp.survey.this_pc import ThisPc
from wslddp.text import printable
from wslddp.transport.pc import this_pc

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class _SharedScreen:
    """Shows each PC's lines after its name, and each finding once."""

    def __init__(self, screen: Screen, speaker: StartedCommand | None) -> None:
        """Where every PC would say the same, as in verify, the `speaker` says it for all."""
        self._screen, self._speaker = screen, speaker
        self._unfinished: dict[tuple[StartedCommand, bool], bytes] = {}
        self._last_words: dict[StartedCommand, str] = {}
        self._first_told_by: dict[tuple[str, str], StartedCommand] = {}
        self._for_the_end: dict[StartedCommand, list[Finding]] = {}

    def on_output(self, source: StartedCommand, data: bytes, *, is_error: bool) -> None:
        """Print whole lines. A progress bar's updates count as lines."""
        key = source, is_error
        *lines, self._unfinished[key] = re.split(rb"[\r\n]", self._unfinished.get(key, b"") + data)
        stream = sys.stderr if is_error or self._screen.json else sys.stdout
        for line in filter(None, lines):
            self._screen.progress("")
            text = printable(_COLOUR.sub("", line.decode(errors="replace")).expandtabs())
            print(f"[{source.member.label}] {text}", file=stream, flush=True)

    def on_event(self, source: StartedCommand, event: events.Event) -> None:
        screen, speaks = self._screen, source is self._speaker
        match event:
            case events.JobErrors(data):
                self.on_output(source, data, is_error=True)
            case _ if source.stopped:
                pass
            case events.Findings(items) if speaks or not (self._speaker or has_error(items)):
                self._tell(source, items)
            case events.Findings(items):  # after the last of the job's output
                self._for_the_end.setdefault(source, []).extend(items)
            case events.Progress(text) if source.member.remote is None:
                screen.progress(text)
            case events.Paragraph() if speaks:
                screen.say(event.text, lead=event.lead, style=event.style, indent=event.indent, hang=event.hang)
            case events.Verbatim(text, indent) if speaks:
                screen.verbatim(text, indent)
            case events.Paragraph(text, lead) if self._speaker:
                self._last_words[source] = lead + text
            case events.Paragraph(text, lead) if text or lead:
                screen.verbatim(f"[{source.member.label}] {lead}{text}")
            case events.Verbatim(text, indent) if not self._speaker:
                screen.verbatim(f"[{source.member.label}] {' ' * indent}{text}")

    def _tell(self, source: StartedCommand, findings: Iterable[Finding]) -> None:
        """Show the findings that no other PC has told of already."""
        told_by = self._first_told_by
        self._screen.findings(item for item in findings if told_by.setdefault((item.code, item.pc), source) is source)

    def finish(self, commands: Sequence[StartedCommand]) -> None:
        """Show what has been held back, in this order of the PCs."""
        for command in commands:
            for is_error in (False, True):
                self.on_output(command, b"\n", is_error=is_error)
        for command in commands:
            self._tell(command, self._for_the_end.get(command, ()))
        for command, words in self._last_words.items():
            if not command.stopped:
                self._screen.verbatim(f"[{command.member.label}] {words}")


def _conclude(screen: Screen, commands: Sequence[StartedCommand], shared: _SharedScreen) -> NoReturn:
    """End as the PC that has failed by itself did, or else as this one."""
    seat = commands[0]
    deciding = next((command for command in commands if command.status and not command.stopped), seat)
    shared.finish([deciding, *(command for command in commands if command is not deciding)])
    ours = [item for command in commands for item in command.member.failures]
    if deciding.status and not ours and (seat.stopped or deciding.conclusion is None):
        ours = [finding("remote-failed", deciding.member.label, status=deciding.status)]
    screen.findings(ours)
    status = next((command.status for command in (deciding, *commands) if command.status), FAILED if ours else OK)
    conclusion = deciding.conclusion or events.Conclusion([], {})
    screen.fields |= conclusion.fields
    screen.finish([*conclusion.findings, *ours], status if status in (OK, BAD_USAGE, INTERRUPTED) else FAILED)


def start(screen: Screen, remotes: Sequence[Remote], peers: Sequence[Peer], arguments: Sequence[str]) -> NoReturn:
    """Run this command with these arguments on each PC. `peers` may name further PCs, where someone else types it."""
    group = group_screen.new_group(screen, this_pc(), remotes, "")
    host = ThisPc.read(peers, allow_none=True)
    everywhere.connect(group)
    if failures := [item for member in group.members for item in member.failures]:
        screen.findings(failures)
        screen.finish(failures)
    lan = host.lan([member.reached_at for member in group.members if member.reached_at])
    group.seat.label, group.seat.reached_at = host.name, lan.address if lan else ""
    # Saved peers take part too, unless other remotes are typed than those that setup was given.
    further = host.peers if peers or group.remotes == host.state.settings.remotes else ()
    commands = [
        StartedCommand(member, [screen.command, *everywhere.peer_options(group, member, further), *arguments])
        for member in group.members
    ]
    screen.ranked = True
    shared = _SharedScreen(screen, speaker=commands[0] if screen.command == "verify" else None)
    Supervisor(commands, shared).run()
    _conclude(screen, commands, shared)
