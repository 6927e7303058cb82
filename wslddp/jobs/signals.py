"""Turn requests to end a job into signals to its process: from `wslddp stop`, or because its starter is gone."""

import os
import select
import time
from collections.abc import Callable

from wslddp import patience
from wslddp.interrupts import ABANDON
from wslddp.jobs.folder import Job
from wslddp.tasks import unattended

_TICK = 0.05  # seconds
_TICK_IN_THE_QUEUE = 0.5  # where many jobs may wait for days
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


def controller_is_gone(part: Job) -> Callable[[], bool]:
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
        trains_with_it = part.record.state == "running" and part.record.controller in part.record.pcs
        return ticks * _TICK > patience.SILENCE and not trains_with_it

    return is_gone


def watch_for_requests(job: Job, is_abandoned: Callable[[], bool]) -> None:
    """From now on, send this process the signals that are asked for, and ABANDON once it is abandoned."""

    def watch() -> None:
        has_given_up = False
        while True:
            time.sleep(_TICK_IN_THE_QUEUE if job.record.phase == "queued" else _TICK)
            numbers = job.take_signals()
            if not has_given_up and (has_given_up := is_abandoned()):
                numbers.append(ABANDON)
            for number in numbers:
                os.kill(os.getpid(), number)

    unattended(watch)
