"""From what every PC reports to one stream of events for the user, and one ending."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from wslddp import events
from wslddp.findings import Finding, finding, has_error
from wslddp.group.everywhere import StartedCommand
from wslddp.jobs.attempts import Ending

_KEPT_STATUSES = (0, 2, 130)  # success, wrong usage and Ctrl-C; any other failure is 1


def _outlook(commands: Sequence[StartedCommand]) -> events.Outlook:
    """Say what the end of all PCs' commands means for another attempt."""
    said = {each.conclusion.outlook for each in commands if each.conclusion and not each.stopped}
    if "stopped" in said:
        return "stopped"
    if "done" in said:  # a PC says so only once every PC has told it that torchrun has succeeded
        return "done"
    if not any(command.has_started_torchrun for command in commands):
        return "unstarted"
    return "lasting" if "lasting" in said else "passing"


class Reports:
    """Passes on each PC's lines after its name, and each finding once."""

    def __init__(
        self,
        commands: Sequence[StartedCommand],
        show: Callable[[events.Event], None],
        speaker: StartedCommand | None = None,
        on_tick: Callable[[], None] = lambda: None,
    ) -> None:
        """Where every PC would say the same, as in verify, the `speaker` says it for all."""
        self._commands, self._show, self._speaker, self.on_tick = commands, show, speaker, on_tick
        self._last_words: dict[StartedCommand, str] = {}
        self._first_told_by: dict[tuple[str, str], StartedCommand] = {}
        self._for_the_end: dict[StartedCommand, list[Finding]] = {}
        self._warnings: list[Finding] = []

    def on_event(self, source: StartedCommand, event: events.Event) -> None:
        show, speaks, label = self._show, source is self._speaker, source.member.label
        match event:
            case events.Output():
                show(replace(event, pc=label))
            case events.Started() if all(command.has_started_torchrun for command in self._commands):
                show(event)
            case _ if source.stopped:
                pass
            case events.Findings(items) if speaks or not (self._speaker or has_error(items)):
                self._warnings += (news := self._news(source, items))
                show(events.Findings(news))
            case events.Findings(items):  # after the last of the job's output
                self._for_the_end.setdefault(source, []).extend(items)
            case events.Progress() if source.member.remote is None:
                show(event)
            case events.Paragraph() | events.Verbatim() if speaks:
                show(event)
            case events.Paragraph(text, lead) if self._speaker:
                self._last_words[source] = lead or text  # "Passed." or "Failed."
            case events.Paragraph(text, lead) if text or lead:
                show(events.Verbatim(f"[{label}] {lead}{text}"))
            case events.Verbatim(text, indent) if not self._speaker:
                show(events.Verbatim(f"[{label}] {' ' * indent}{text}"))

    def _news(self, source: StartedCommand, findings: Iterable[Finding]) -> list[Finding]:
        """Pick the findings that no other PC has told of already."""
        return [item for item in findings if self._first_told_by.setdefault((item.code, item.pc), source) is source]

    def ending(self) -> Ending:
        """End as the PC that has failed by itself did, or else as this one."""
        commands, seat, outlook = self._commands, self._commands[0], _outlook(self._commands)
        for command, words in self._last_words.items():
            if not command.stopped:
                self._show(events.Verbatim(f"[{command.member.label}] {words}"))
        if outlook == "done":
            done = next(each.conclusion for each in commands if each.conclusion and each.conclusion.outlook == "done")
            return Ending(0, [], self._warnings, outlook, done.fields)
        deciding = next((command for command in commands if command.status and not command.stopped), seat)
        in_turn = [deciding, *(command for command in commands if command is not deciding)]
        held = [item for command in in_turn for item in self._news(command, self._for_the_end.get(command, ()))]
        told = {(item.code, item.pc) for item in held}
        ours = [item for command in commands for item in command.member.failures]
        is_unexplained = not ours and outlook != "stopped" and (seat.stopped or deciding.conclusion is None)
        if deciding.status and is_unexplained:
            ours = [finding("remote-failed", deciding.member.label, status=deciding.status)]
        status = next((command.status for command in in_turn if command.status), 1 if ours else 0)
        conclusion = deciding.conclusion or events.Conclusion([], {})
        findings = [*held, *(item for item in ours if (item.code, item.pc) not in told)]
        shown = [*conclusion.findings, *(() if self._speaker else self._warnings)]
        ending = Ending(status if status in _KEPT_STATUSES else 1, findings, shown, outlook, conclusion.fields)
        has_trained = any(each.conclusion.has_trained for each in commands if each.conclusion)
        return dataclasses.replace(ending, is_scripts_error=conclusion.is_scripts_error, has_trained=has_trained)
