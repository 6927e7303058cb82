"""End a job whose ranks train different models, in a script that a traffic option was not made for.

The ranks compare a few numbers of each weight. They do so at the end of a backward pass, where all are sure to be.
"""

from __future__ import annotations

import os
import sys
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

import torch
import torch.distributed as dist
from torch.optim.optimizer import register_optimizer_step_post_hook

from . import report
from .groups import of_all_ranks
from .models import held_by, shared_weights
from .tracing import is_compiling
from .traffic import TrafficOption

_OF_EACH_WEIGHT = 32  # numbers
_FIRST_LOOKS, _LOOK_EVERY = (2, 8, 32), 128  # backward passes
# Unlike GPUs differ in the last bits of each update, and separate models by about as much as they have learnt.
_OF_WHAT_WAS_LEARNT, _LAST_BITS = 0.1, 4
_AS_BEFORE = 0.25  # of the difference that an average has removed


def sample(weights: Sequence[Any], device: Any) -> Any:
    """Pick some numbers from all over each weight. The stride is odd, so that they are not all of one column."""
    picked = [each.detach().reshape(-1)[:: (each.numel() // _OF_EACH_WEIGHT) | 1] for each in weights]
    return torch.cat([each.real.to(device, torch.float32) for each in picked])


def _rounding(weights: Sequence[Any], numbers: Any) -> float:
    """Give the size of a difference in the last bits of some of the weights' numbers."""
    precision = max(torch.finfo(each.dtype).eps for each in [*weights, numbers])
    return float(_LAST_BITS * precision * numbers.norm())


def _end_the_job(traffic: TrafficOption, evidence: str) -> NoReturn:
    """Exit at once. The script could catch an exception, or save one rank's weights over a good checkpoint."""
    report.OWN.models_apart = evidence
    report.OWN.save()
    report.say(f"with {traffic}, the ranks train different models: {evidence}. Run the job without that option.")
    with suppress(OSError, ValueError):
        sys.stdout.flush()
    os._exit(1)


class EqualWeights:
    """The guard of --compress, under which all ranks have the same weights at every step."""

    def __init__(self, traffic: TrafficOption, model: Any) -> None:
        self._traffic, self._model = traffic, weakref.ref(model)
        self._ids = set(map(id, shared_weights(model)))
        self._passes = self._steps = 0
        self._has_stepped = False  # since the last pass
        self._at_the_start: Any = None
        weakref.finalize(model, register_optimizer_step_post_hook(self._after_step).remove)

    def _after_step(self, optimizer: Any, *_: object) -> None:
        if not is_compiling() and not self._has_stepped:
            self._has_stepped = not self._ids.isdisjoint(held_by(optimizer))

    def after_backward(self, last_bucket: Any) -> None:
        """Count a pass, and now and then compare. `last_bucket` is the future of its last gradients."""
        self._passes += 1
        self._steps += self._has_stepped
        self._has_stepped = False
        model: Any = self._model()
        if self._passes == 1:
            self._at_the_start = sample(shared_weights(model), model.device)
        is_due = self._passes in _FIRST_LOOKS or self._passes % _LOOK_EVERY == 0
        if is_due and not model._join_config.enable:  # under join(), a rank that has run out of data stands still
            last_bucket.wait()
            self._compare(model)

    def _compare(self, model: Any) -> None:
        weights, group = shared_weights(model), model.process_group
        steps = of_all_ranks(torch.tensor([self._steps], device=model.device), group).cpu()
        if steps.min() != steps.max():
            _end_the_job(self._traffic, f"one has made {int(steps.min())} steps, and another {int(steps.max())}")
        both = torch.stack([sample(weights, model.device), self._at_the_start])
        now, at_the_start = of_all_ranks(both, group).cpu().unbind(1)
        difference, learnt = (now.amax(0) - now.amin(0)).norm(), (now[0] - at_the_start[0]).norm()
        if difference > _OF_WHAT_WAS_LEARNT * learnt + _rounding(weights, now[0]):
            _end_the_job(self._traffic, f"their weights differ after {self._passes} backward passes")


def check_that_an_average_holds(traffic: TrafficOption, before: Any, weights: Sequence[Any]) -> None:
    """Guard --average-every, one step after an average. `before` is this rank's sample from just before that.

    If the ranks differ just as they did then, the script has put back weights from a copy that we do not know.
    """
    both = of_all_ranks(torch.stack([before, sample(weights, before.device)]), dist.group.WORLD).cpu()
    removed, now = (both - both.mean(0)).unbind(1)
    if removed.norm() > _rounding(weights, both[0, 0]) and (now - removed).norm() < _AS_BEFORE * removed.norm():
        _end_the_job(traffic, "the script undoes each average, so it must keep a copy of the weights")
