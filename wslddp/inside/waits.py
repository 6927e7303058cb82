"""Measure how long a worker waits for the other ranks: at the end of a backward pass, and in a collective.

NCCL holds up only the GPU. So there the wait after a backward pass is timed with CUDA's events, and no other is seen.
"""

from __future__ import annotations

import functools
import threading
import time
from collections import deque
from contextlib import suppress
from typing import Any

import torch
from torch.autograd import Variable
from torch.nn.parallel import DistributedDataParallel

from . import slots
from .slots import OWN
from .tracing import is_compiling

_MOST_UNREAD = 256  # pairs of events, while Python runs ahead of the GPU


def _event_on(device: Any) -> Any:
    event = torch.cuda.Event(enable_timing=True)
    event.record(torch.cuda.current_stream(device))
    return event


class _AfterBackward:
    """Times DDP's wait for the gradients, which is a callback that autograd runs at the end of a pass.

    DDP queues that after a parameter's own hook has run. So a callback from that hook comes just before it, and one
    that is queued from there comes just after.
    """

    def __init__(self) -> None:
        self.is_waiting = False
        self._unread: deque[tuple[Any, Any]] = deque(maxlen=_MOST_UNREAD)

    def on_gradient(self, parameter: Any) -> None:
        if not is_compiling():
            with suppress(Exception):
                Variable._execution_engine.queue_callback(functools.partial(self._begin, parameter.device))

    def _begin(self, device: Any) -> None:
        with suppress(Exception):
            OWN.numbers[slots.PASSES] += 1
            is_timed_there = device.type == "cuda" and not torch.cuda.is_current_stream_capturing()
            event = _event_on(device) if is_timed_there else None
            Variable._execution_engine.queue_callback(functools.partial(self._end, time.monotonic_ns(), device, event))
            self.is_waiting = True

    def _end(self, began_ns: int, device: Any, event: Any) -> None:
        self.is_waiting = False
        if event is None:
            OWN.waited_ns += time.monotonic_ns() - began_ns
            return
        with suppress(Exception):
            self._unread.append((event, _event_on(device)))
            while self._unread and self._unread[0][1].query():
                first, second = self._unread.popleft()
                OWN.waited_ns += int(first.elapsed_time(second) * 10**6)


_AFTER_BACKWARD = _AfterBackward()


def is_waiting() -> bool:
    """Say whether a backward pass waits for the other ranks' gradients just now."""
    return _AFTER_BACKWARD.is_waiting


def _measure_backward_passes() -> None:
    make = DistributedDataParallel.__init__

    @functools.wraps(make)
    def make_and_watch(model: Any, *arguments: Any, **options: Any) -> None:
        make(model, *arguments, **options)
        with suppress(Exception):
            computed_last = next(each for each in model.parameters() if each.requires_grad)
            computed_last.register_post_accumulate_grad_hook(_AFTER_BACKWARD.on_gradient)

    DistributedDataParallel.__init__ = make_and_watch


def _measure_collectives() -> None:
    work_type = torch._C._distributed_c10d.Work
    wait_for = work_type.wait

    def wait(self: Any, *arguments: Any, **options: Any) -> Any:
        if is_compiling() or _AFTER_BACKWARD.is_waiting or threading.current_thread() is not threading.main_thread():
            return wait_for(self, *arguments, **options)
        began_ns = time.monotonic_ns()
        try:
            return wait_for(self, *arguments, **options)
        except RuntimeError as error:  # a lost peer is to look as it does without us, so this frame leaves the trace
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise
        finally:
            OWN.waited_ns += time.monotonic_ns() - began_ns

    work_type.wait = wait


@functools.cache
def measure() -> None:
    """Begin, unless that has been done."""
    _measure_backward_passes()
    _measure_collectives()
