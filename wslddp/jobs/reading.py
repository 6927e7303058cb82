"""What `jobs` and `explain` take from a job's log."""

import re

from wslddp import events
from wslddp.findings import Finding
from wslddp.jobs import log
from wslddp.jobs.folder import Job
from wslddp.text import one_line

_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_ENOUGH = 2000  # bytes at the end of a stream


def _last_text(output: bytes) -> str:
    lines = _ESCAPE.sub("", output.decode(errors="replace")).splitlines()
    return next((line for line in reversed(lines) if line.strip()), "")


def last_line(job: Job) -> str:
    """Give the last thing that a job has said. Of several findings, that is the likeliest cause."""
    ends: dict[tuple[str, bool], bytes] = {}
    last: str | tuple[str, bool] = ""  # a line of our own, or the stream that has spoken last
    progress = ""  # which counts only until the next event
    for event in log.stored_events(job, only_the_end=True):
        progress = event.text if isinstance(event, events.Progress) else ""
        match event:
            case events.Output(data, is_error, pc):
                ends[pc, is_error] = (ends.get((pc, is_error), b"") + data)[-_ENOUGH:]
                last = (pc, is_error) if data.strip() else last
            case events.Paragraph(text) | events.Verbatim(text) if text:
                last = text
            case _ if isinstance(event, events.Milestone):
                last = events.in_words(event) or last
            case events.Findings([first, *_]) if first.severity == "error":
                last = first.summary
    if isinstance(last := progress or last, str):
        return one_line(last)
    return one_line(f"{f'[{last[0]}] ' if last[0] else ''}{_last_text(ends[last])}")


def outputs(job: Job, *, every_attempt: bool) -> dict[str, bytes]:
    """Give what the job has written on each PC; unless `every_attempt`, only in the last attempt that wrote any."""
    found: dict[str, bytearray] = {}
    is_over = False
    for event in log.stored_events(job):
        if isinstance(event, events.Output):
            if is_over and not every_attempt:
                found.clear()
            found.setdefault(event.pc, bytearray()).extend(event.data)
            is_over = False
        is_over |= isinstance(event, events.AttemptOver | events.Conclusion)
    return {pc: bytes(data) for pc, data in found.items()}


def final_findings(job: Job) -> list[Finding]:
    """Give the findings that a job has ended with; none if it has not said how it ended."""
    endings = [each for each in log.stored_events(job, only_the_end=True) if isinstance(each, events.Conclusion)]
    return endings[-1].findings if endings else []
