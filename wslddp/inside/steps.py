"""Count a script's training steps, for `--share`, `wslddp top` and telling that a job hangs.

Counting changes nothing and waits for nothing, and a fault in it never fails the script.
"""

from __future__ import annotations

import functools
import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from . import slots, whereabouts
from .slots import OWN

_CLOCK_OF_FILE_TIMES = 5  # Linux's CLOCK_REALTIME_COARSE
_in_this_round: set[int] = set()  # the ids of the optimisers that have stepped
_pending_saves: set[object] = set()


def _count_a_step(optimizer: object) -> None:
    numbers = OWN.numbers
    numbers[slots.LAST_STEP_NS] = time.clock_gettime_ns(_CLOCK_OF_FILE_TIMES)
    numbers[slots.FIRST_STEP_NS] = numbers[slots.FIRST_STEP_NS] or numbers[slots.LAST_STEP_NS]
    numbers[slots.STEPS] += 1
    if id(optimizer) in _in_this_round or not _in_this_round:
        _in_this_round.clear()
        numbers[slots.LAST_ROUND_NS], numbers[slots.WAITED_NS] = time.monotonic_ns(), OWN.waited_ns
        numbers[slots.ROUNDS] += 1
    _in_this_round.add(id(optimizer))


def _begin_a_save() -> Callable[..., None]:
    """Note a save that goes on in the background, and give the function that notes its end."""
    _pending_saves.add(token := object())
    OWN.numbers[slots.SAVES_PENDING] = len(_pending_saves)
    OWN.numbers[slots.SAVES_BEGUN] += 1

    def end(*_: object) -> None:
        _pending_saves.discard(token)
        OWN.numbers[slots.SAVES_PENDING] = len(_pending_saves)

    return end


def count_steps(torch: Any) -> None:
    """Count the steps of every optimiser, except inside what torch.compile traces."""
    with suppress(Exception):
        from torch.optim.optimizer import register_optimizer_step_post_hook

        from . import waits
        from .tracing import is_compiling

        make_optimiser = torch.optim.Optimizer.__init__

        @functools.wraps(make_optimiser)
        def claim_and_make(*arguments: Any, **options: Any) -> None:
            if not is_compiling():
                with suppress(Exception):
                    if OWN.claim():
                        whereabouts.keep_noting(waits.is_waiting)
            make_optimiser(*arguments, **options)

        def after_a_step(optimizer: object, *_: object) -> None:
            if not is_compiling():
                with suppress(Exception):
                    _count_a_step(optimizer)

        os.register_at_fork(after_in_child=OWN.leave)
        register_optimizer_step_post_hook(after_a_step)
        torch.optim.Optimizer.__init__ = claim_and_make
        waits.measure()


def count_background_saves(saver: Any) -> None:
    """Follow async_save of torch.distributed.checkpoint, which gives a future, or an object that has two."""
    if not (async_save := getattr(saver, "async_save", None)):
        return

    @functools.wraps(async_save)
    def counted(*arguments: Any, **options: Any) -> Any:
        end = _begin_a_save()
        try:
            result = async_save(*arguments, **options)
        except BaseException:
            end()
            raise
        with suppress(Exception):  # then it stays pending, and nothing more is proven
            getattr(result, "upload_completion", result).add_done_callback(end)
        return result

    saver.async_save = counted
