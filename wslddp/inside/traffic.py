"""One way to cut the traffic between PCs, and the variables that give it to a Python."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

VARIABLE = "WSLDDP_REMEDY"
FOLDER = os.path.dirname(os.path.abspath(__file__))
DEFAULT_RANK = 32
USUAL_STEPS = 16  # between two averages, as bench tries it
_STARTUP = os.path.join(FOLDER, "startup")
_MOST_RANK, _MOST_STEPS = 1024, 100_000


@dataclass(frozen=True)
class TrafficOption:
    """`kind` is fp16, powersgd or average. `number` is PowerSGD's rank, or the steps between two averages."""

    kind: str
    number: int = 0

    @classmethod
    def parse(cls, compress: str | None, average_every: int | None) -> "TrafficOption | None":
        """Read --compress and --average-every. Raises ValueError."""
        if compress is not None and average_every is not None:
            raise ValueError("choose either --compress or --average-every.")
        if average_every is not None:
            if not 1 <= average_every <= _MOST_STEPS:
                raise ValueError(f"--average-every {average_every} is out of range; give 1 to {_MOST_STEPS} steps.")
            return cls("average", average_every)
        if compress is None:
            return None
        match = re.fullmatch(r"fp16|powersgd(?::([0-9]{1,4}))?", compress.strip().lower())
        if not match or not 1 <= int(match[1] or 1) <= _MOST_RANK:
            raise ValueError(f"--compress takes fp16, powersgd or powersgd:RANK, with a rank from 1 to {_MOST_RANK}.")
        return cls("fp16") if match[0] == "fp16" else cls("powersgd", int(match[1] or DEFAULT_RANK))

    @classmethod
    def of_this_process(cls) -> "TrafficOption | None":
        """Read the variable. Raises ValueError."""
        text = os.environ.get(VARIABLE, "")
        kind, _, number = text.partition(":")
        return cls.parse(None, int(number)) if kind == "average" else cls.parse(text or None, None)

    @property
    def _text(self) -> str:
        return f"{self.kind}:{self.number}" if self.number else self.kind

    @property
    def words(self) -> list[str]:
        """The option that asks for it."""
        return ["--average-every", str(self.number)] if self.kind == "average" else ["--compress", self._text]

    def __str__(self) -> str:
        return " ".join(self.words)

    def variables(self, present: Mapping[str, str]) -> dict[str, str]:
        """Give the variables that make a Python use it."""
        return {VARIABLE: self._text, **python_path(present)}


def python_path(present: Mapping[str, str]) -> dict[str, str]:
    """Give the PYTHONPATH that makes a Python load this package. What is `present` on it stays."""
    others = [each for each in present.get("PYTHONPATH", "").split(":") if each not in ("", _STARTUP)]
    return {"PYTHONPATH": ":".join([_STARTUP, *others])}
