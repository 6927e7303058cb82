"""One way to cut the traffic between PCs, and the variables that give it to a Python."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

VARIABLE = "WSLDDP_REMEDY"
LINK_VARIABLE = "WSLDDP_LINK_RATE"  # bytes a second; the same on all PCs, or unset on all
# Raised when the workers' messages under an option change, so that they would not match those of an older release.
REVISION = 2
BITS = {"int4": 4, "int8": 8, "fp16": 16}  # for each number
FOLDER = os.path.dirname(os.path.abspath(__file__))
DEFAULT_RANK = 32
USUAL_STEPS = 16  # between two averages, as bench tries it
_STARTUP = os.path.join(FOLDER, "startup")
_MOST_RANK, _MOST_STEPS = 1024, 100_000
_GIGABIT = 1e9 / 8  # bytes a second, of a link that has not been measured
_BUCKET_OVERHEAD = 0.001  # seconds that an exchange takes beyond its bytes
_SMALLEST_BUCKET, _LARGEST_BUCKET = 1, 25  # MiB. torch.compile refuses a smaller one, and DDP's own choice is 25.


@dataclass(frozen=True)
class TrafficOption:
    """`kind` is one of BITS, powersgd or average. `number` is PowerSGD's rank, or the steps between two averages."""

    kind: str
    number: int = 0

    @classmethod
    def parse(cls, compress: str | None, average_every: int | None) -> TrafficOption | None:
        """Read --compress and --average-every. Raises ValueError."""
        if compress is not None and average_every is not None:
            raise ValueError("choose either --compress or --average-every.")
        if average_every is not None:
            if not 1 <= average_every <= _MOST_STEPS:
                raise ValueError(f"--average-every {average_every} is out of range; give 1 to {_MOST_STEPS} steps.")
            return cls("average", average_every)
        if compress is None:
            return None
        match = re.fullmatch(r"int4|int8|fp16|powersgd(?::([0-9]{1,4}))?", compress.strip().lower())
        if not match or not 1 <= int(match[1] or 1) <= _MOST_RANK:
            raise ValueError(
                f"--compress takes int4, int8, fp16 or powersgd[:RANK], with a rank from 1 to {_MOST_RANK}."
            )
        return cls(match[0]) if match[0] in BITS else cls("powersgd", int(match[1] or DEFAULT_RANK))

    @classmethod
    def of_this_process(cls) -> TrafficOption | None:
        """Read the variable. Raises ValueError."""
        text = os.environ.get(VARIABLE, "")
        kind, _, number = text.partition(":")
        return cls.parse(None, int(number)) if kind == "average" else cls.parse(text or None, None)

    @property
    def bits(self) -> int:
        """Those that it sends for each number; 0 for the options that leave something out, and so may learn less."""
        return BITS.get(self.kind, 0)

    def bucket_megabytes(self, parameters: int, width: int, link_rate: float) -> float:
        """Choose the size of DDP's buckets, for an option that has `bits`. `width` is a gradient's, in bytes.

        The last bucket travels after the backward pass, and every bucket has an overhead. The sum of the two is
        smallest at the geometric mean of all numbers and those that the link could carry during one overhead.
        """
        during_an_overhead = (link_rate or _GIGABIT) * _BUCKET_OVERHEAD * 8 / self.bits
        best = math.sqrt(parameters * during_an_overhead) * width / (1 << 20)
        return min(max(best, _SMALLEST_BUCKET), _LARGEST_BUCKET)

    @property
    def _text(self) -> str:
        return f"{self.kind}:{self.number}" if self.number else self.kind

    @property
    def words(self) -> list[str]:
        """The option that asks for it."""
        return ["--average-every", str(self.number)] if self.kind == "average" else ["--compress", self._text]

    def __str__(self) -> str:
        return " ".join(self.words)

    def variables(self, present: Mapping[str, str], link_rate: float = 0) -> dict[str, str]:
        """Give the variables that make a Python use it."""
        link = {LINK_VARIABLE: f"{link_rate:.0f}"} if link_rate else {}
        return {VARIABLE: self._text, **link, **python_path(present)}


def python_path(present: Mapping[str, str]) -> dict[str, str]:
    """Give the PYTHONPATH that makes a Python load this package. What is `present` on it stays."""
    others = [each for each in present.get("PYTHONPATH", "").split(":") if each not in ("", _STARTUP)]
    return {"PYTHONPATH": ":".join([_STARTUP, *others])}
