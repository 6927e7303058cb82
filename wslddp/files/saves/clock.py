"""The training step as a clock: what the workers on this PC have counted."""

import os
import tempfile
from dataclasses import dataclass

from wslddp.inside import steps


@dataclass(frozen=True)
class Reading:
    """All workers on this PC, at one moment."""

    fewest: int = 0  # steps that they have ended
    most: int = 0
    first_step_ns: int = 0
    last_step_ns: int = 0  # of the worker that is furthest behind
    background_saves: int = 0  # that have begun
    is_saving: bool = False  # in the background
    pids: tuple[int, ...] = ()  # of those that have made an optimiser

    def are_workers_alive(self) -> bool:
        return all(map(steps.is_alive, self.pids))


class Clock:
    """The workers count in a file that has no name, and so is gone when we are."""

    def __init__(self) -> None:
        in_memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
        self._file = tempfile.TemporaryFile(buffering=0, dir=in_memory)  # noqa: SIM115
        self._file.write(bytes(steps.FILE_SIZE))  # a worker that wrote to a hole on a full disk would be killed
        self.variables = {steps.VARIABLE: f"/proc/{os.getpid()}/fd/{self._file.fileno()}"}

    def read(self) -> Reading:
        numbers = memoryview(os.pread(self._file.fileno(), steps.FILE_SIZE, 0)).cast("q")
        workers = min(max(1, *numbers[steps.WORKERS :: steps.SLOT]), steps.MOST_WORKERS)

        def of_all(field: int) -> list[int]:
            return numbers[field : workers * steps.SLOT : steps.SLOT].tolist()

        return Reading(
            fewest=min(of_all(steps.STEPS)),
            most=max(of_all(steps.STEPS)),
            first_step_ns=min(filter(None, of_all(steps.FIRST_STEP_NS)), default=0),
            last_step_ns=min(of_all(steps.LAST_STEP_NS)),
            background_saves=sum(of_all(steps.SAVES_BEGUN)),
            is_saving=any(of_all(steps.SAVES_PENDING)),
            pids=tuple(filter(None, of_all(steps.PID))),
        )

    def close(self) -> None:
        self._file.close()
