"""How fast this rank is by itself, and how large a batch it has room for."""

from __future__ import annotations

import json
import math
import os
import statistics
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from ..slots import OWN
from . import shares

FORMAT = 1


def _memory_file() -> Path | None:
    folder = os.environ.get(shares.MEMORY_VARIABLE)
    return Path(folder, f"speed-{os.environ.get('LOCAL_RANK', 0)}") if folder else None


def remembered_speed() -> float:
    """Give what an earlier attempt has measured here; 0 if none has."""
    with suppress(OSError, ValueError, LookupError):
        if (path := _memory_file()) and (stored := json.loads(path.read_text()))["format"] == FORMAT:
            return float(stored["samples_per_second"])
    return 0


def remember(speed: float) -> None:
    with suppress(OSError):
        if path := _memory_file():
            path.write_text(json.dumps({"format": FORMAT, "samples_per_second": speed}))


class OwnPace:
    """A step's own time is all from the end of the last, less the wait for other ranks. So loading counts too."""

    def __init__(self) -> None:
        self._busy_ns, self._samples, self._speeds = 0, 0, list[float]()
        self._largest, self._resting_bytes = 1, 0

    def note_a_pass(self, size: int, device: Any) -> None:
        if device.type == "cuda" and not self._samples:
            self._resting_bytes = torch.cuda.memory_allocated(device)
        self._samples, self._largest = self._samples + size, max(self._largest, size)

    def note_a_step(self) -> None:
        before, self._busy_ns = self._busy_ns, time.monotonic_ns() - OWN.waited_ns
        if before and self._samples and self._busy_ns > before:
            self._speeds.append(self._samples / (self._busy_ns - before) * 10**9)
        self._samples = 0

    def take_speed(self) -> float:
        """Give the samples a second since the last call, or 0. The median passes over an evaluation or a save."""
        speeds, self._speeds = self._speeds, []
        return statistics.median(speeds) if speeds else 0

    def most_that_fit(self, device: Any) -> float:
        if device.type != "cuda":
            return math.inf
        available = torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device)
        return shares.most_that_fit(
            self._largest, self._resting_bytes, torch.cuda.max_memory_allocated(device), available
        )
