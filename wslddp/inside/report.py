"""What a worker has to say: to the user at once, and in a folder to the wslddp that has started it."""

import json
import os
import sys
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

VARIABLE = "WSLDDP_REPORTS"  # the folder; unset under a launcher of the user's own
TIMING_VARIABLE = "WSLDDP_TIMED_STEPS"  # set by bench; 0 leaves the number to the worker


@dataclass(frozen=True)
class Timing:
    """What one worker has done in some whole steps."""

    steps: int = 0
    seconds: float = 0
    samples: int = 0
    passes: int = 0  # forward
    syncs: int = 0  # passes whose gradients DistributedDataParallel has shared
    gradient_bytes: int = 0
    is_enough: bool = False


@dataclass
class Report:
    """One worker's."""

    models: int = 0  # that the traffic option has been applied to
    obstacles: list[str] = field(default_factory=list)
    weights_differ: bool = False  # from those of the other PCs, just now
    models_apart: str = ""  # the evidence on which the guard has ended the job
    not_balanced: list[str] = field(default_factory=list)  # the reasons
    batch_sizes: list[list[int]] = field(default_factory=list)  # by rank, after each change by --balance
    pc_of_rank: list[int] = field(default_factory=list)
    workers: int = 1  # on this PC
    untimed_steps: int = 0
    timing: Timing = Timing()

    def save(self) -> None:
        if folder := os.environ.get(VARIABLE):
            with suppress(OSError):
                Path(folder, f"{os.getpid()}.new").write_text(json.dumps(asdict(self)))
                os.replace(Path(folder, f"{os.getpid()}.new"), Path(folder, f"{os.environ.get('RANK', 0)}.json"))


def read_all(folder: str) -> list[Report]:
    stored = [json.loads(path.read_text()) for path in sorted(Path(folder).glob("*.json"))]
    return [Report(**{**each, "timing": Timing(**each["timing"])}) for each in stored]


OWN = Report()
_said: set[str] = set()


def say_again(text: str) -> None:
    """Tell the user something, from one worker on each PC."""
    if os.environ.get("LOCAL_RANK", "0") == "0":
        sys.stderr.write(f"wslddp: {text}\n")
        sys.stderr.flush()


def say(text: str) -> None:
    """Tell the user something, once on each PC."""
    if text not in _said:
        _said.add(text)
        say_again(text)


def cannot_balance(reason: str) -> None:
    if reason not in OWN.not_balanced:
        OWN.not_balanced.append(reason)
        OWN.save()
        say(f"--balance steps aside, since {reason}.")


def cannot_apply(traffic: object, reason: str) -> None:
    if reason not in OWN.obstacles:
        OWN.obstacles.append(reason)
        OWN.save()
        say(f"{traffic} does not apply, since {reason}.")
