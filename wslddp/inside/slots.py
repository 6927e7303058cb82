"""The few bytes of shared memory in which each worker on a PC counts, and which wslddp reads."""

from __future__ import annotations

import mmap
import os

VARIABLE = "WSLDDP_STEPS"  # the file
(
    PID,
    WORKERS,  # on this PC
    RANK,
    RANKS,
    STEPS,  # of all optimisers
    FIRST_STEP_NS,  # by the clock that files get their times from
    LAST_STEP_NS,
    SAVES_BEGUN,  # in the background
    SAVES_PENDING,
    ROUNDS,  # in each of which every optimiser steps at most once. These are the steps that a user sees.
    LAST_ROUND_NS,  # by a clock that never goes back
    WAITED_NS,  # for other ranks, up to the last round
    PASSES,  # backward, through a DistributedDataParallel model
    IS_WAITING,  # when its place was last noted
    PLACE_NOTED_NS,
    BATCHES,  # that transformers' Trainer takes for a step, on all ranks together
    MEANT_FOR,  # the number of ranks on which the script, as it is written, would take as many
    IS_SHARDED,
    BATCH_SIZE,  # with --balance
    GLOBAL_BATCH_SIZE,
    SLOT,  # how many numbers a worker has
) = range(21)
MOST_WORKERS = 256
LONGEST_PLACE = 128  # bytes that name a worker's file and line
PLACES = 8 * SLOT * MOST_WORKERS  # where those begin
FILE_SIZE = PLACES + LONGEST_PLACE * MOST_WORKERS
# When torchrun restarts its workers, they may have died at different steps. They all count on from a multiple of this.
RESTART = 1 << 32
_KNOWN_BEFORE_THE_CLAIM = (SAVES_PENDING, BATCHES, MEANT_FOR, IS_SHARDED)


def is_alive(pid: int) -> bool:
    """Say whether a process runs. One that is dying loses its program before its files are closed."""
    return os.path.exists(f"/proc/{pid}/exe")


class Slot:
    """This process's numbers. They are its own until it has made an optimiser, which a helper process never does."""

    def __init__(self) -> None:
        self.leave()
        self.waited_ns = 0  # so far

    def leave(self) -> None:
        self.numbers = memoryview(bytearray(8 * SLOT)).cast("q")
        self.place = memoryview(bytearray(LONGEST_PLACE))
        self._has_tried = False

    def claim(self) -> bool:
        """Move to the shared memory. False if that has been tried before, or if another process has this rank's."""
        if self._has_tried:
            return False
        self._has_tried = True
        with open(os.environ[VARIABLE], "r+b") as file:
            memory = memoryview(mmap.mmap(file.fileno(), FILE_SIZE))
        index = int(os.environ["LOCAL_RANK"])
        shared = memory[:PLACES].cast("q")[SLOT * index :][:SLOT]
        if shared[PID] and is_alive(shared[PID]):
            return False
        shared[STEPS] = (shared[STEPS] // RESTART + 1) * RESTART if shared[PID] else 0
        shared[ROUNDS] = shared[WAITED_NS] = shared[PASSES] = 0
        for field in _KNOWN_BEFORE_THE_CLAIM:
            shared[field] = self.numbers[field]
        shared[RANK], shared[RANKS] = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
        shared[WORKERS], shared[PID] = int(os.environ["LOCAL_WORLD_SIZE"]), os.getpid()
        self.numbers, self.place = shared, memory[PLACES + LONGEST_PLACE * index :][:LONGEST_PLACE]
        return True


OWN = Slot()
