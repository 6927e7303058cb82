"""From what every PC reports to one stream of events for the user, and one result."""

from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from wslddp import events
from wslddp.controller.parts import Part
from wslddp.findings import Finding, finding, has_error
from wslddp.jobs.result import AttemptResult

_KEPT_STATUSES = (0, 2, 130)  # success, wrong usage and Ctrl-C; any other failure is 1


def _reason(parts: Sequence[Part]) -> events.EndReason:
    """Give the one reason why an attempt has ended."""
    said = {each.conclusion.reason for each in parts if each.conclusion and not each.was_told_to_end}
    if "stopped" in said:
        return "stopped"
    if "succeeded" in said:  # a PC says so only once every PC has told it that torchrun has succeeded
        return "succeeded"
    if "resize" in said and any(part.has_started for part in parts):
        return "resize"
    if not any(part.has_started for part in parts):
        return "not-started"
    return "script-failed" if "script-failed" in said else "pc-lost"


class Reports:
    """Passes on each PC's lines after its name, and each finding once."""

    def __init__(
        self, parts: Sequence[Part], show: Callable[[events.Event], None], speaker: Part | None = None
    ) -> None:
        """Where every PC would say the same, as in verify, the `speaker` says it for all."""
        self._parts, self._show, self._speaker = parts, show, speaker
        self._last_words: dict[Part, str] = {}
        self._first_told_by: dict[tuple[str, str], Part] = {}
        self._for_the_end: dict[Part, list[Finding]] = {}
        self._warnings: list[Finding] = []

    def on_event(self, source: Part, event: events.Event) -> None:
        show, speaks, label = self._show, source is self._speaker, source.member.label
        match event:
            case events.Output():
                show(replace(event, pc=label))
            case _ if source.was_told_to_end:
                pass
            case events.Findings(items) if speaks or not (self._speaker or has_error(items)):
                self._warnings += (news := self._news(source, items))
                show(events.Findings(news, pc=label))
            case events.Findings(items):  # after the last of the job's output
                self._for_the_end.setdefault(source, []).extend(items)
            case events.Progress() if source.member.remote is None:
                show(event)
            case events.Paragraph() | events.Verbatim() if speaks:
                show(event)
            case events.Paragraph(text, lead) if self._speaker:
                self._last_words[source] = lead or text  # "Passed." or "Failed."
            case events.Paragraph(text, lead) if text or lead:
                show(events.Verbatim(f"[{label}] {lead}{text}", pc=label))
            case events.Verbatim(text, indent) if not self._speaker:
                show(events.Verbatim(f"[{label}] {' ' * indent}{text}", pc=label))

    def _news(self, source: Part, findings: Iterable[Finding]) -> list[Finding]:
        """Pick the findings that no other PC has told of already."""
        return [item for item in findings if self._first_told_by.setdefault((item.code, item.pc), source) is source]

    def result(self) -> AttemptResult:
        """End as the PC that has failed by itself did, or else as the first."""
        parts, first, reason = self._parts, self._parts[0], _reason(self._parts)
        for part, words in self._last_words.items():
            if not part.was_told_to_end:
                self._show(events.Verbatim(f"[{part.member.label}] {words}"))
        conclusions = [part.conclusion for part in parts if part.conclusion]
        if reason == "succeeded":
            return AttemptResult(
                0, [], self._warnings, reason, next(each.fields for each in conclusions if each.reason == reason)
            )
        deciding = next((part for part in parts if part.status and not part.was_told_to_end), first)
        in_turn = [deciding, *(part for part in parts if part is not deciding)]
        held = [item for part in in_turn for item in self._news(part, self._for_the_end.get(part, ()))]
        told = {(item.code, item.pc) for item in held}
        ours = [item for part in parts for item in part.member.failures]
        is_unexplained = not ours and reason != "stopped" and (first.was_told_to_end or deciding.conclusion is None)
        if deciding.status and is_unexplained:
            ours = [finding("remote-failed", deciding.member.label, status=deciding.status)]
        status = next((part.status for part in in_turn if part.status), 1 if ours else 0)
        conclusion = deciding.conclusion or events.Conclusion([], {})
        return AttemptResult(
            status if status in _KEPT_STATUSES else 1,
            findings=[*held, *(item for item in ours if (item.code, item.pc) not in told)],
            shown=[*conclusion.findings, *(() if self._speaker else self._warnings)],
            reason=reason,
            fields=conclusion.fields,
            would_repeat=any(
                part.conclusion.would_repeat for part in parts if part.conclusion and not part.was_told_to_end
            ),
            is_scripts_error=conclusion.is_scripts_error,
            has_trained=any(each.has_trained for each in conclusions),
            longest_pause=max((each.longest_pause for each in conclusions), default=0),
        )
