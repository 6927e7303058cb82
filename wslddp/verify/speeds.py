"""What the measured speed means for training."""

import re
from dataclasses import dataclass

COMMON_MODELS = {"ResNet-50": 25.6e6, "GPT-2 small": 124e6, "1B model": 1e9}


@dataclass(frozen=True)
class SyncTime:
    """The time that one model's gradients take to synchronise."""

    model: str
    parameters: float
    seconds: float


def parse_model_size(text: str) -> float:
    """Parameters, as in '350M' or '1.5B'."""
    match = re.fullmatch(r"\s*([0-9]{1,15}(?:\.[0-9]+)?)\s*([kmbg]?)\s*", text.lower().replace("_", ""))
    if not match or not float(match[1]):
        raise ValueError(f"{text!r} is not a number of parameters such as 350M or 1.5B.")
    return float(match[1]) * {"": 1, "k": 1e3, "m": 1e6, "b": 1e9, "g": 1e9}[match[2]]


def step(model: str, parameters: float, pcs: int, rate: float, round_trip: float) -> SyncTime:
    """Estimate a ring all-reduce of 32-bit gradients. Each of n PCs sends 2(n-1)/n of them, in 2(n-1) turns."""
    return SyncTime(model, parameters, 2 * (pcs - 1) * (4 * parameters / pcs / rate + round_trip / 2))
