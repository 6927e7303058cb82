"""What the user has asked of `wslddp verify`, on every PC alike."""

from dataclasses import dataclass, field

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class VerifySpec:
    """A seat sends this to each PC, together with that PC's plan."""

    format: int = FORMAT
    ports: tuple[int, ...] = ()
    quick: bool = False
    launcher: str = ""
    models: dict[str, float] = field(default_factory=dict)  # the number of parameters, by what was typed
    step_time: float | None = None
    verbose: bool = False
