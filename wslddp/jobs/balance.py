"""--balance, as the user has typed it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from wslddp.inside.traffic import TrafficOption
from wslddp.settings import Peer, parse_peers
from wslddp.setup.order import Known

_LIGHTEST, _HEAVIEST = 0.001, 100_000
_HOW = "--balance takes auto, or PC=WEIGHT with a number above 0, as in `--balance LAPTOP=0.5`."


@dataclass(frozen=True)
class Balance:
    """Without weights, it follows the PCs' speeds."""

    weights: tuple[tuple[Peer, float], ...] = ()  # for each GPU of a PC. One that is not named has 1.

    @classmethod
    def parse(cls, texts: Iterable[str], traffic: TrafficOption | None) -> "Balance | None":
        """Raises ValueError."""
        words = [text.strip() for text in texts]
        if words and traffic and traffic.kind == "average":
            raise ValueError("--balance does not go with --average-every, under which each PC takes its own steps.")
        if {word.lower() for word in words} <= {"auto"}:
            return cls() if words else None
        weights: dict[str, tuple[Peer, float]] = {}
        for word in words:
            match = re.fullmatch(r"([^=\s]+)\s*=\s*([0-9]{0,9}\.?[0-9]{1,9})", word)
            if not match or not _LIGHTEST <= float(match[2]) <= _HEAVIEST:
                raise ValueError("choose either --balance auto or weights." if word.lower() == "auto" else _HOW)
            if match[1].lower() in weights:
                raise ValueError(f"--balance names {match[1]} twice.")
            weights[match[1].lower()] = parse_peers([match[1]])[0], float(match[2])
        return cls(tuple(weights[name] for name in sorted(weights)))

    @property
    def pcs(self) -> list[Peer]:
        return [pc for pc, _ in self.weights]

    @property
    def words(self) -> list[str]:
        values = [f"{pc}={weight:g}" for pc, weight in self.weights] or ["auto"]
        return [word for value in values for word in ("--balance", value)]

    def __str__(self) -> str:
        return " ".join(self.words)

    def for_the_workers_on(self, pc: Known) -> str:
        """Give the value of the variable."""
        own = next((weight for each, weight in self.weights if pc.is_named(each) or pc.is_at(each)), 1)
        return f"{own:g}" if self.weights else "auto"
