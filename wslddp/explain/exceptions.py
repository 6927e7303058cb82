"""Python's exceptions in a log: where they stand, which follow from which, and whether one is the script's own."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from wslddp.explain import lines

# How an exception's name ends, and what follows it. The pattern suits both RE2 and Python's re.
NAME_ENDS = r"(Error|Exception|Timeout|StopIteration)(?::[^:]|:?[ \t\r]*(?:\n|$))"
_NAME_ENDS = re.compile(NAME_ENDS)
_NAME_STARTS = re.compile(r"(?<![\w.:])[A-Za-z_][\w.]{0,120}\Z|(?<=\]:)[A-Za-z_][\w.]{0,120}\Z|(?<![\w.:])\Z")
_MESSAGE = re.compile(r":?[ \t]*\n?((?:(?![EWI]\d{4} |\[\d{4}-|Traceback)[^\n]){0,200})")
_FRAME = re.compile(r'File\s*"([^"]{1,400})",\s*line\s*\d+')
_CHAINED = re.compile(r"direct\s*cause\s*of\s*the\s*following|During\s*handling\s*of\s*the\s*above")
_LOOK_BACK = 16_000  # characters, for the traceback of an exception
LOOK_AHEAD = 4000  # and for progress after it
_LONGEST_FRAME = 600  # characters, with its source lines
_MOST_AT_EACH_END = 24

# These only carry another failure, which the log shows elsewhere.
_WRAPPERS = re.compile(
    r"ChildFailedError|SignalException|Process(Exited|Raised)Exception|CalledProcessError|Rendezvous"
    r"|TrainingFailedError|WorkerGroupError|WorkerHealthCheck|RayTaskError|TuneError|ControllerError"
)
_NETWORK = re.compile(
    r"Dist\w*Error|gloo|nccl|c10d|tcpstore|socket|connect|timed? ?out|broken ?pipe|EOFError|unreachable|\brpc"
    r"|grpc|\bpeer|\bhost|\bport\b|address|rendezvous|network|\bssl|https?:",
    re.IGNORECASE,
)
_UNREACHED = re.compile(r"No route to host|unreachable|Connection (refused|timed out)|Connect call failed", re.I)
_IPV4_ADDRESS = re.compile(r"(?<![\w.])\d{1,3}(\.\d{1,3}){3}(?!\.?\d)")
# A program raises these over its own code and data.
_MISTAKES = re.compile(
    r"(Key|Name|Attribute|Type|Index|ZeroDivision|Assertion|Import|ModuleNotFound|FileNotFound|FileExists|IsADirectory"
    r"|NotImplemented|UnboundLocal|Syntax|Indentation|Tab|Value|Recursion|Overflow|UnicodeDecode|UnicodeEncode"
    r"|.*JSONDecode|.*Pickling|.*Unpickling|.*Misconfiguration)(Error|Exception)|StopIteration"
)
_ABOUT_TENSORS = re.compile(r"\b(shapes?|sizes?|dimensions?|dtype|scalar type|tensors?|state_dict|grad\w*)\b", re.I)
_LIBRARY = re.compile(r"(site|dist)-packages|[/\\]lib[/\\]python|^<frozen|\.pyx$")
_MODEL_CODE = re.compile(r"torch[/\\](nn[/\\](modules|functional)|optim|functional|serialization)")
_MEETING_CODE = re.compile(r"torch[/\\]distributed[/\\](rendezvous|elastic[/\\]rendezvous)|[/\\]ray[/\\]_private[/\\]")


@dataclass(frozen=True)
class Raised:
    """One exception in a log."""

    type: str
    message: str
    start: int
    end: int
    file: str  # of the innermost frame; empty if the log has no traceback for it
    chained: bool  # it was raised from the one before it, or while that one was handled
    ignored: bool  # by Python itself, as in a destructor
    trained_on: bool  # the job's progress follows it

    @property
    def survived(self) -> bool:
        return self.ignored or self.trained_on

    @property
    def is_about_the_network(self) -> bool:
        if self.type in ("KeyError", "NameError", "AttributeError", "ModuleNotFoundError"):  # these quote any name
            return False
        return bool(_NETWORK.search(f"{self.type} {self.message}") or _MEETING_CODE.search(self.file))

    @property
    def unreached_address(self) -> str:
        """The address that its message says could not be reached; empty if it says no such thing."""
        address = _IPV4_ADDRESS.search(self.message)
        return address[0] if address and _UNREACHED.search(self.message) else ""

    @property
    def is_the_scripts(self) -> bool:
        """Whether there is evidence that the script, its data or its packages are at fault."""
        if self.is_about_the_network:
            return False
        in_own_code = self.file and not _LIBRARY.search(self.file) and "." not in self.type.removeprefix("__main__.")
        about_the_model = _ABOUT_TENSORS.search(self.message) or _MODEL_CODE.search(self.file)
        return bool(_MISTAKES.fullmatch(self.type) or in_own_code or about_the_model)


def frame_before(text: str, position: int) -> str:
    """Give the frame of a traceback that stands just before a position, as one line. Empty if there is none."""
    frames = list(_FRAME.finditer(text, max(position - _LONGEST_FRAME, 0), position))
    return text[frames[-1].start() : position].replace("\n", "") if frames else ""


def _raised(text: str, name_ends: re.Match[str]) -> Raised | None:
    """Read the exception whose name ends here. None if the name is only mentioned, or is a wrapper's."""
    before = text[max(name_ends.start() - 130, 0) : name_ends.start()]
    if not (name_starts := _NAME_STARTS.search(before)):
        return None
    name, start = name_starts[0] + name_ends[1], name_ends.start() - len(name_starts[0])
    traceback = text.rfind("Traceback (most", max(start - _LOOK_BACK, 0), start)
    frames = list(_FRAME.finditer(text, traceback if traceback >= 0 else max(start - _LONGEST_FRAME, 0), start))
    frame = frames[-1] if frames and start - frames[-1].end() < _LONGEST_FRAME else None
    line_so_far = text[max(start - 200, 0) : start].rpartition("\n")[2]
    is_source_code = re.search(r"\b(raise|except|import|class)\b[^:]*$", line_so_far)
    has_colon = text.startswith(":", name_ends.end(1))
    if _WRAPPERS.search(name) or is_source_code or name in ("Error", "Timeout"):
        return None
    if not frame and (not has_colon or lines.is_remark(line_so_far + name)):
        return None
    message = _MESSAGE.match(text, name_ends.end(1))
    assert message
    introduction = text[max(traceback - 250, 0) : traceback] if frame and traceback >= 0 else ""
    return Raised(
        type=name,
        message=message[1] if has_colon else "",
        start=start,
        end=message.end() if has_colon else name_ends.end(1),
        file=frame[1].replace("\n", "") if frame else "",
        chained=bool(_CHAINED.search(introduction)),
        ignored="Exception ignored" in introduction,
        trained_on=lines.shows_progress(text[start : start + LOOK_AHEAD], times=20),
    )


def find(text: str) -> Iterator[Raised]:
    """List the exceptions in a piece of a log. Of very many, the first and the last ones are enough."""
    names = list(_NAME_ENDS.finditer(text))
    if len(names) > 2 * _MOST_AT_EACH_END:
        names = names[:_MOST_AT_EACH_END] + names[-_MOST_AT_EACH_END:]
    return filter(None, (_raised(text, name) for name in names))
