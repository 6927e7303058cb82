"""The training step as a clock: what the workers on this PC have counted."""

import os
import tempfile
from dataclasses import dataclass, field

from wslddp.files.saves.layout import Layout
from wslddp.inside import slots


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
    layout: Layout = field(default_factory=Layout)

    def are_workers_alive(self) -> bool:
        return all(map(slots.is_alive, self.pids))


class Clock:
    """The workers count in a file that has no name, and so is gone when we are."""

    def __init__(self) -> None:
        in_memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
        self._file = tempfile.TemporaryFile(buffering=0, dir=in_memory)  # noqa: SIM115
        self._file.write(bytes(slots.FILE_SIZE))  # a worker that wrote to a hole on a full disk would be killed
        self.variables = {slots.VARIABLE: f"/proc/{os.getpid()}/fd/{self._file.fileno()}"}

    def workers(self) -> list[list[int]]:
        """Give each worker's numbers, by its local rank. `inside/slots.py` names them."""
        numbers = memoryview(os.pread(self._file.fileno(), slots.PLACES, 0)).cast("q")
        count = min(max(1, *numbers[slots.WORKERS :: slots.SLOT]), slots.MOST_WORKERS)
        return [numbers[slots.SLOT * index :][: slots.SLOT].tolist() for index in range(count)]

    def place_of(self, local_rank: int) -> str:
        """Give the file and line at which a worker has last been seen without a step."""
        place = os.pread(self._file.fileno(), slots.LONGEST_PLACE, slots.PLACES + slots.LONGEST_PLACE * local_rank)
        return place.rstrip(b"\0").decode(errors="replace")

    def read(self) -> Reading:
        workers = self.workers()

        def of_all(field: int) -> list[int]:
            return [numbers[field] for numbers in workers]

        ranks = max(of_all(slots.RANKS))
        return Reading(
            fewest=min(of_all(slots.STEPS)),
            most=max(of_all(slots.STEPS)),
            first_step_ns=min(filter(None, of_all(slots.FIRST_STEP_NS)), default=0),
            last_step_ns=min(of_all(slots.LAST_STEP_NS)),
            background_saves=sum(of_all(slots.SAVES_BEGUN)),
            is_saving=any(of_all(slots.SAVES_PENDING)),
            pids=tuple(filter(None, of_all(slots.PID))),
            layout=Layout(
                ranks=ranks,
                meant_for=max(of_all(slots.MEANT_FOR)) or ranks,
                batches=max(of_all(slots.BATCHES)),
                needs_every_rank=any(of_all(slots.IS_SHARDED)),
            ),
        )

    def close(self) -> None:
        self._file.close()
