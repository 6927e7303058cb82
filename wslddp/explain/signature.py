"""A message that wslddp recognises in a log, and one match of it."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from wslddp.explain.causes import Context

# root       names its own cause, on this PC or in the message
# dialling   this PC could not reach another, which may only mean that the other had already failed
# killed     Linux ended a worker, and what the other workers then say follows from that
# hint       harmless alone, and a cause once the job has failed or hangs there
# warning    a cause only in place of a message that it explains
# waiting    what a job prints before it waits for the others; a cause only if the log ends there
# echo       shows only that something went wrong elsewhere
# unknown    an exception that nothing describes
# ending     how the job ended, for when nothing says why
# marker     context for the others
# noise      looks bad and is not
Role = Literal[
    "root", "dialling", "killed", "hint", "warning", "waiting", "echo", "unknown", "ending", "marker", "noise"
]
CAUSES: tuple[Role, ...] = ("root", "dialling")
FAILED: tuple[Role, ...] = (*CAUSES, "killed", "echo", "ending")

# Parts of patterns.
HOST = r"(?P<host>[\w.:%-]{1,253}?)"
PORT = r"(?P<port>\d{1,5})"


@dataclass(frozen=True)
class Signature:
    """One message. A space in `pattern` stands for any white space, or none. Its named groups fill `says`."""

    name: str
    role: Role
    anchor: str  # text that every match has, or alternatives with | between. The rarer, the quicker the search.
    pattern: str = ""  # by default, the anchor
    says: str = ""
    # Finding codes, the most likely first. A variant of a finding is written CODE:VARIANT.
    causes: str | Callable[[Context], Sequence[str]] = ""
    # The names of vaguer signatures, whose place it takes if the job has made no progress after it.
    # 'no-failure' stands for a log that shows none.
    explains: str = ""
    raised_in: str = ""  # for a common exception: a pattern that its innermost frame must have, with its source line

    @cached_property
    def regex(self) -> re.Pattern[str]:
        source = self.pattern or "|".join(re.escape(each).replace("\\ ", " ") for each in self.anchor.split("|"))
        escape_or_set_or_space = r"(\\.|\[(?:\\.|[^\]\\])*\])| "
        spaced = re.sub(escape_or_set_or_space, lambda match: match[1] or r"\s{0,40}", source)
        return re.compile(spaced, re.IGNORECASE | re.DOTALL)

    def causes_in(self, context: Context) -> list[str]:
        return self.causes.split() if isinstance(self.causes, str) else list(self.causes(context))


@dataclass(frozen=True)
class Clue:
    """One match of a signature in a log."""

    signature: Signature
    position: int
    values: Mapping[str, str]
    quote: str
    time: tuple[float, ...]  # month to second; empty if the log has no clock
