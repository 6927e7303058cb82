"""What a log's lines show without any signature: progress, mere remarks, and failures that wslddp does not know."""

import re

from wslddp.explain.signatures.context import NOISE

# Wherever it stands, a line with one of these reads like a failure. The pattern suits both RE2 and Python's re.
FAILURE = (
    r"\b(ERROR|FATAL|CRITICAL|FAILED|Traceback|Aborted|NCCL WARN)\b|\[[EF][0-9]* |\b[EF][0-9]{4} [0-9]"
    r"|\b([Ee]rror|[Ff]atal|[Ff]atal [A-Za-z]* ?error|Exception|panic): *[A-Za-z'\"\[]|[a-z](Error|Exception): "
    r"|command not found|terminate called|core dumped|Illegal instruction"
)
_FAILURE = re.compile(FAILURE)
# These do so only in a log's last lines, and not as the name of a figure, as in 'error 0.25'.
_FAILURE_AT_THE_END = re.compile(
    r"\b(errors?|fatal|aborted|killed|terminated|failed|timed out|refused|unreachable|unable to|cannot|could not"
    r"|denied|no such file|not found|retrying)\b(?![ =:]*[\d.])",
    re.IGNORECASE,
)
_RETRYING = re.compile(r"\b(retrying|will retry|trying again)\b", re.IGNORECASE)  # even in a mere warning
_PROGRESS = re.compile(
    r"\b(epochs?|steps?|iters?|iterations?|loss|finished|done)\b|\dit/s|\ds/it"
    r"|Init COMPLETE|All distributed processes registered|is connected to \d+ peer|Connected to Ray cluster",
    re.IGNORECASE,
)
_REMARK = re.compile(
    r"\[[WI]\d* |\b[WI]\d{4} \d|\d [WI] \d|\b(INFO|DEBUG|WARNING)\b|(?<!NCCL )\bWARN\b|[Ww]arning\b|warnings\.warn"
    r"|frame #\d|Exception raised from|<omitting python frames>|^\W*$"
)
_STOPPED = re.compile(r"\^C|Traceback \(most|death signal")
_LAST_LINES = 3
_FEW_WORDS = 100  # characters


def _is_noise(line: str) -> bool:
    return any(signature.regex.search(line) for signature in NOISE)


def is_remark(line: str) -> bool:
    """Say whether a line is a warning, a note or a part of a C++ stack, none of which ends a job."""
    return bool(_REMARK.search(line)) or _is_noise(line)


def shows_progress(text: str, times: int = 1) -> bool:
    return len(_PROGRESS.findall(text)) >= times


def until_the_stop(text: str) -> str:
    """Cut a text off where the job is stopped or raises. A traceback's source lines can read like progress."""
    return _STOPPED.split(text, maxsplit=1)[0]


def goes_on(rest: str) -> bool:
    """Say whether the text after a message shows that the job got past it. How it was then stopped does not count."""
    before_the_stop = until_the_stop(rest)
    words = "".join(line for line in before_the_stop.split("\n")[1:] if not is_remark(line))
    return shows_progress(before_the_stop) or len(words) > _FEW_WORDS or bool(_FAILURE.search(words))


def quote(text: str, start: int, end: int) -> str:
    """Give the line around a part of a text, cut to a length that suits the screen."""
    first = max(text.rfind("\n", 0, start + 1) + 1, start - 120)
    last = text.find("\n", max(end - 1, first))
    words = text[first : min(last if last >= 0 else len(text), end + 120)].split()
    return " ".join(words if first == 0 or text[first - 1] == "\n" else ["...", *words[1:]])


def first_failure(text: str) -> str:
    """Find the first line that reads like a failure. Empty if there is none."""
    quotes = (quote(text, *match.span()) for match in _FAILURE.finditer(text))
    return next((line for line in quotes if not is_remark(line)), "")


def failure_at_the_end(text: str) -> str:
    """Find a line among a log's last that reads like a failure, with no progress after it. Empty if there is none."""
    every_line = text[-20000:].rstrip().split("\n")
    if (match := _RETRYING.search(every_line[-1])) and not _is_noise(every_line[-1]):
        return quote(every_line[-1], *match.span())
    last = [line for line in every_line if not is_remark(line)][-_LAST_LINES:]
    for line in reversed(last):
        if match := _FAILURE_AT_THE_END.search(line):
            return quote(line, *match.span())
        if shows_progress(line):
            break
    return ""
