"""Which PCs a job with --min-pcs does without for a while, since they keep coming and going. Time is passed in."""

from collections import Counter
from collections.abc import Hashable

_FIRST_WAIT, _LONGEST_WAIT = 60, 3600  # seconds


class Absences:
    """A PC that has left once may join again at once. Each further time, it has to wait twice as long."""

    def __init__(self) -> None:
        self._departures: Counter[Hashable] = Counter()
        self._held_until: dict[Hashable, float] = {}

    def note_departure(self, pc: Hashable, now: float, *, after_seconds: float) -> None:
        """Note that a PC has left an attempt. One that had stayed for long starts with a clean record."""
        self._departures[pc] = earlier = 0 if after_seconds > _LONGEST_WAIT else self._departures[pc]
        self._held_until[pc] = now + (min(_FIRST_WAIT << min(earlier - 1, 10), _LONGEST_WAIT) if earlier else 0)
        self._departures[pc] += 1

    def note_trouble(self, pc: Hashable, now: float) -> None:
        """Note that a PC has kept an attempt from starting."""
        self._departures[pc] = max(self._departures[pc], 1)
        self.note_departure(pc, now, after_seconds=0)

    def forgive(self, pc: Hashable) -> None:
        self._held_until.pop(pc, None)

    def is_held_back(self, pc: Hashable, now: float) -> bool:
        return now < self._held_until.get(pc, now)
