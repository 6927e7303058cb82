"""Count a script's training steps for `--share`, in a few bytes of memory that wslddp reads.

Counting changes nothing and waits for nothing, and a fault in it never fails the script.
"""

from __future__ import annotations

import functools
import mmap
import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

VARIABLE = "WSLDDP_STEPS"  # the file
# Each worker on a PC has a slot of these numbers.
PID, WORKERS, STEPS, FIRST_STEP_NS, LAST_STEP_NS, SAVES_BEGUN, SAVES_PENDING = range(7)
SLOT, MOST_WORKERS = 8, 256
FILE_SIZE = 8 * SLOT * MOST_WORKERS
# When torchrun restarts its workers, they may have died at different steps. They all count on from a multiple of this.
_RESTART = 1 << 32
_CLOCK_OF_FILE_TIMES = 5  # Linux's CLOCK_REALTIME_COARSE


def is_alive(pid: int) -> bool:
    """Say whether a process runs. One that is dying loses its program before its files are closed."""
    return os.path.exists(f"/proc/{pid}/exe")


class _Worker:
    """This process. Its numbers are its own until it has made an optimiser, which a helper process never does."""

    def __init__(self) -> None:
        self.numbers = memoryview(bytearray(8 * SLOT)).cast("q")
        self._has_claimed = False
        self._pending: set[object] = set()

    def claim_a_slot(self) -> None:
        if self._has_claimed:
            return
        self._has_claimed = True
        with open(os.environ[VARIABLE], "r+b") as file:
            memory = mmap.mmap(file.fileno(), FILE_SIZE)
        start = SLOT * int(os.environ["LOCAL_RANK"])
        slot = memoryview(memory).cast("q")[start : start + SLOT]
        if not (slot[PID] and is_alive(slot[PID])):
            slot[STEPS] = (slot[STEPS] // _RESTART + 1) * _RESTART if slot[PID] else 0
            slot[SAVES_PENDING] = len(self._pending)
            slot[WORKERS], slot[PID] = int(os.environ["LOCAL_WORLD_SIZE"]), os.getpid()
            self.numbers = slot

    def leave_the_slot(self) -> None:
        self.numbers, self._has_claimed = memoryview(bytearray(8 * SLOT)).cast("q"), False

    def step(self) -> None:
        numbers = self.numbers
        numbers[LAST_STEP_NS] = time.clock_gettime_ns(_CLOCK_OF_FILE_TIMES)
        numbers[FIRST_STEP_NS] = numbers[FIRST_STEP_NS] or numbers[LAST_STEP_NS]
        numbers[STEPS] += 1

    def begin_a_save(self) -> Callable[..., None]:
        """Note a save that goes on in the background, and give the function that notes its end."""
        self._pending.add(token := object())
        self.numbers[SAVES_PENDING] = len(self._pending)
        self.numbers[SAVES_BEGUN] += 1

        def end(*_: object) -> None:
            self._pending.discard(token)
            self.numbers[SAVES_PENDING] = len(self._pending)

        return end


_WORKER = _Worker()


def count_steps(torch: Any) -> None:
    """Count the steps of every optimiser, except inside what torch.compile traces."""
    with suppress(Exception):
        from torch.optim.optimizer import register_optimizer_step_post_hook

        from .tracing import is_compiling

        make_optimiser = torch.optim.Optimizer.__init__

        @functools.wraps(make_optimiser)
        def claim_and_make(*arguments: Any, **options: Any) -> None:
            if not is_compiling():
                with suppress(Exception):
                    _WORKER.claim_a_slot()
            make_optimiser(*arguments, **options)

        def after_a_step(*_: object) -> None:
            if not is_compiling():
                with suppress(Exception):
                    _WORKER.step()

        os.register_at_fork(after_in_child=_WORKER.leave_the_slot)
        register_optimizer_step_post_hook(after_a_step)
        torch.optim.Optimizer.__init__ = claim_and_make


def count_background_saves(saver: Any) -> None:
    """Follow async_save of torch.distributed.checkpoint, which gives a future, or an object that has two."""
    if not (async_save := getattr(saver, "async_save", None)):
        return

    @functools.wraps(async_save)
    def counted(*arguments: Any, **options: Any) -> Any:
        end = _WORKER.begin_a_save()
        try:
            result = async_save(*arguments, **options)
        except BaseException:
            end()
            raise
        with suppress(Exception):  # then it stays pending, and nothing more is proven
            getattr(result, "upload_completion", result).add_done_callback(end)
        return result

    saver.async_save = counted
