"""Ends a job when it is asked to, or when whoever has started it is gone."""

import os
import select
import time
from collections.abc import Callable

from wslddp.interrupts import ABANDON
from wslddp.jobs.folder import Job
from wslddp.tasks import unattended

_TICK = 0.05  # seconds
_UNATTENDED = 60  # seconds
RELEASE = b"."  # on a lifeline: the job is to go on without its terminal


def lifeline_is_cut(descriptor: int) -> Callable[[], bool]:
    """Make the test of whether the process at a pipe's other end has ended, without releasing us first."""
    is_released = False

    def is_cut() -> bool:
        nonlocal is_released
        if is_released or not select.select([descriptor], [], [], 0)[0]:
            return False
        is_released = os.read(descriptor, 1) == RELEASE
        return not is_released

    return is_cut


def controller_is_gone(part: Job, is_watched_by_peers: Callable[[], bool]) -> Callable[[], bool]:
    """Make the test of whether a part has lost its controller.

    Once a job runs that the controller takes part in, the links between the PCs decide that. So the job does not
    depend on the connection that has started it.
    """
    attention, ticks = part.last_attention, 0  # ticks, since no one is to blame for the time that we were asleep

    def is_gone() -> bool:
        nonlocal attention, ticks
        if whole := part.whole:
            return not whole.is_alive
        before, attention = attention, part.last_attention
        ticks = ticks + 1 if attention == before else 0
        return ticks * _TICK > _UNATTENDED and not is_watched_by_peers()

    return is_gone


def start(job: Job, is_abandoned: Callable[[], bool]) -> None:
    """From now on, turn requests to end the job into signals to this process."""

    def mind() -> None:
        has_given_up = False
        while True:
            time.sleep(_TICK)
            numbers = job.take_signals()
            if not has_given_up and (has_given_up := is_abandoned()):
                numbers.append(ABANDON)
            for number in numbers:
                os.kill(os.getpid(), number)

    unattended(mind)
