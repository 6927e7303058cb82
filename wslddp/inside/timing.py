"""Time a script's training steps, for `wslddp bench`.

A step is one of the first optimiser that steps. In a script that has none, it is a pass whose gradients DDP shares.
"""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.nn.parallel import DistributedDataParallel
from torch.optim.optimizer import register_optimizer_step_post_hook

from . import report
from .report import Timing
from .tracing import is_compiling, never_compiled

WARM_UP = 4  # steps that are not timed, in which DDP builds its buckets and torch chooses its kernels
_UNTIL_BALANCED = 8  # further steps, in which the batches run out that a loader has drawn ahead
_ENOUGH = ((20, 4), (5, 30))  # steps and seconds, either pair of which will do if no number is asked for


def samples_in(inputs: Any) -> int:
    """Count the rows of the first tensor among a model's inputs; 0 if there is none."""
    if isinstance(inputs, torch.Tensor):
        return len(inputs) if inputs.dim() else 0
    parts = inputs.values() if isinstance(inputs, Mapping) else inputs if isinstance(inputs, (list, tuple)) else ()
    return next(filter(None, map(samples_in, parts)), 0)


class _Stopwatch:
    """Runs from when it is made. Once CUDA is in use it reads the GPU's own clock, since Python runs ahead of that."""

    def __init__(self) -> None:
        self.started = time.perf_counter()
        self._event = self._new_event() if torch.cuda.is_initialized() else None

    @staticmethod
    def _new_event() -> Any:
        event = torch.cuda.Event(enable_timing=True)
        event.record()
        return event

    def seconds(self) -> float:
        if self._event is None:
            return time.perf_counter() - self.started
        now = self._new_event()
        now.synchronize()
        return float(self._event.elapsed_time(now)) / 1000


@dataclass
class _Timer:
    """Counts steps and samples, and reports now and then, since the script may end at any step."""

    wanted: int = 0  # steps; 0 leaves that to us
    warm_up: int = WARM_UP
    period: int = 1  # only a multiple of this many steps is a fair sample
    counts: Timing = field(default_factory=Timing)
    steps_seen: int = 0
    stopwatch: _Stopwatch | None = None
    has_optimiser: bool = False
    optimiser: Any = None
    wrapper: Any = None  # the first DistributedDataParallel model that has run
    has_shared: bool = False  # its last pass shares the gradients

    def add(self, **amounts: int) -> None:
        self.counts = replace(self.counts, **{name: getattr(self.counts, name) + amounts[name] for name in amounts})

    def _is_enough(self, steps: int, seconds: float) -> bool:
        if self.wanted:
            return steps >= self.wanted
        return any(steps >= least_steps and seconds >= least_seconds for least_steps, least_seconds in _ENOUGH)

    def step(self) -> None:
        self.steps_seen += 1
        if self.stopwatch is None:
            report.OWN.untimed_steps = self.steps_seen
            report.OWN.save()
            if self.steps_seen == self.warm_up:
                self.counts, self.stopwatch = Timing(gradient_bytes=self.counts.gradient_bytes), _Stopwatch()
            return
        self.add(steps=1)
        periods, rest = divmod(self.counts.steps, self.period)
        if rest or report.OWN.timing.is_enough:
            return
        is_enough = self._is_enough(self.counts.steps, time.perf_counter() - self.stopwatch.started)
        if is_enough or math.log2(periods).is_integer():  # seldom, since reading a GPU's clock makes Python wait
            report.OWN.timing = replace(self.counts, seconds=self.stopwatch.seconds(), is_enough=is_enough)
            report.OWN.save()


_TIMER = _Timer()


def _count_pass(_: Any, arguments: Any, options: Any) -> None:
    if not is_compiling() and torch.is_grad_enabled():
        _TIMER.add(passes=1, samples=samples_in([arguments, options]) or 1)


def _watch_the_first_model() -> None:
    """Count the passes of the first model that trains. Its parts are called after it, so it is the outermost one.

    For a compiled model, that is torch.compile's wrapper, whose own hooks are not traced.
    """

    def on_any_module(module: Any, _: Any) -> None:
        if is_compiling() or not torch.is_grad_enabled():
            return
        if trained := [each for each in module.parameters() if each.requires_grad]:
            handle.remove()
            module.register_forward_pre_hook(_count_pass, with_kwargs=True)
            _TIMER.add(gradient_bytes=sum(each.numel() * each.element_size() for each in trained))

    handle = register_module_forward_pre_hook(on_any_module)


def _after_optimiser_step(optimizer: Any, *_: object) -> None:
    _TIMER.optimiser = _TIMER.optimiser or optimizer
    if optimizer is _TIMER.optimiser:
        _TIMER.step()


def _before_ddp_call(model: Any) -> None:
    _TIMER.wrapper = model if _TIMER.wrapper is None else _TIMER.wrapper
    if model is _TIMER.wrapper and torch.is_grad_enabled():
        if _TIMER.has_shared and not _TIMER.has_optimiser:
            _TIMER.step()
        _TIMER.has_shared = model.require_backward_grad_sync
        _TIMER.add(syncs=int(_TIMER.has_shared))


def _call_first(owner: Any, name: str, first: Callable[[Any], None]) -> None:
    """Have a function called with the object, before each call of one of its class's methods."""
    method, first = getattr(owner, name), never_compiled(first)

    def both(instance: Any, *arguments: Any, **options: Any) -> Any:
        first(instance)
        return method(instance, *arguments, **options)

    setattr(owner, name, both)


def start(period: int, *, is_balanced: bool) -> None:
    _TIMER.warm_up = WARM_UP + _UNTIL_BALANCED * is_balanced
    _TIMER.wanted, _TIMER.period = int(os.environ[report.TIMING_VARIABLE]), period
    report.OWN.workers = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    _watch_the_first_model()
    _call_first(DistributedDataParallel, "forward", _before_ddp_call)
    _call_first(torch.optim.Optimizer, "__init__", lambda _: setattr(_TIMER, "has_optimiser", True))
    register_optimizer_step_post_hook(never_compiled(_after_optimiser_step))
