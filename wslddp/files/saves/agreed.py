"""What the controller hears of the PCs' saves while an attempt runs."""

from collections.abc import Sequence

import msgspec


class Agreed(msgspec.Struct, frozen=True):
    """What it tells them in turn."""

    step: int = 0  # the newest that lies in a save on every PC that saves
    ranks: tuple[int, ...] = ()  # of those PCs


class Ranges:
    """Each PC that saves tells of the steps that its last few saves are proven for."""

    def __init__(self) -> None:
        self._by_rank: dict[int, Sequence[tuple[int, int]]] = {}
        self.agreed = Agreed()
        self.saved_at = 0  # the step after which the agreed save was first seen

    def hear(self, rank: int, ranges: Sequence[tuple[int, int]]) -> None:
        is_new = rank not in self._by_rank
        self._by_rank[rank] = ranges
        heard = self._by_rank

        def is_on_every_pc(step: int) -> bool:
            return all(any(first <= step <= last for first, last in each) for each in heard.values())

        common = (last for each in heard.values() for _, last in each if is_on_every_pc(last))
        self.agreed = Agreed(max(common, default=0 if is_new else self.agreed.step), tuple(sorted(heard)))
        firsts = (first for each in heard.values() for first, last in each if first <= self.agreed.step <= last)
        self.saved_at = max(max(firsts, default=0) - 1, self.saved_at)
