"""The controller's part in every transfer: read each content once, and hand it to all PCs that lack it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeVar

from wslddp.files import frames
from wslddp.files.info import BLOCK
from wslddp.files.messages import MOST_PIECES, Expect, Give, Given, Lacking, Piece, Take, Taken
from wslddp.tasks import in_background

_BATCH = 4 * BLOCK  # bytes that travel in one request
_Answer = TypeVar("_Answer")
Giver = Callable[[Give], Given]


class Ask(Protocol):
    def __call__(self, request: Any, expected: type[_Answer], following: Iterable[bytes] = ()) -> _Answer:
        """Put a request to one PC, with the data that follows it."""


@dataclass(frozen=True)
class Shortfall:
    """The content that one PC lacks."""

    ask: Ask
    sizes: Mapping[bytes, int]
    offsets: Mapping[bytes, int]  # from where on

    @classmethod
    def of(cls, ask: Ask, sizes: dict[bytes, int]) -> "Shortfall":
        """Tell a PC what it is about to need. It takes what it can from its own disk."""
        offsets = ask(Expect(sizes), Lacking).offsets
        lacking = {digest: size for digest, size in sizes.items() if digest in offsets}
        return cls(ask, lacking, {digest: min(offsets[digest], size) for digest, size in lacking.items()})

    @property
    def size(self) -> int:
        return sum(self.sizes.values()) - sum(self.offsets.values())

    def includes(self, piece: Piece) -> bool:
        return piece.digest in self.offsets and self.offsets[piece.digest] < piece.offset + piece.size


def _pieces(needs: Sequence[Shortfall]) -> Iterator[Piece]:
    for digest, size in {digest: size for need in needs for digest, size in need.sizes.items()}.items():
        first = min(need.offsets.get(digest, size) for need in needs)
        for offset in range(first, size, BLOCK):
            yield Piece(digest, offset, min(BLOCK, size - offset))


def _batches(pieces: Iterable[Piece], giver_of: Callable[[bytes], Giver]) -> Iterator[tuple[Giver, list[Piece]]]:
    """Group pieces, so that many small files need few requests."""
    batches: dict[Giver, list[Piece]] = {}
    sizes: dict[Giver, int] = {}
    for piece in pieces:
        giver = giver_of(piece.digest)
        batches.setdefault(giver, []).append(piece)
        sizes[giver] = sizes.get(giver, 0) + piece.size
        if sizes[giver] >= _BATCH or len(batches[giver]) == MOST_PIECES:
            del sizes[giver]
            yield giver, batches.pop(giver)
    yield from batches.items()


def _hand_over(need: Shortfall, given: Sequence[tuple[Piece, bytes]]) -> None:
    if wanted := [(piece, data[: piece.size]) for piece, data in given if need.includes(piece)]:
        following = (part for _, data in wanted for part in (frames.header(len(data)), data))
        need.ask(Take([piece for piece, _ in wanted]), Taken, following)


def carry(
    needs: Sequence[Shortfall], giver_of: Callable[[bytes], Giver], on_progress: Callable[[int, int], None]
) -> None:
    """Carry all that is needed. The next batch is read while the PCs take one.

    `on_progress` is given the bytes so far, and their total.
    """
    carried, total = 0, sum(piece.size for piece in _pieces(needs))
    taking: list[Future[None]] = []
    try:
        for give, pieces in _batches(_pieces(needs), giver_of):
            given = list(zip(pieces, give(Give(pieces)).data, strict=False))
            for each in taking:
                each.result()
            taking = [in_background(partial(_hand_over, need, given)) for need in needs]
            carried += sum(piece.size for piece in pieces)
            on_progress(carried, total)
        for each in taking:
            each.result()
    except Exception:
        wait(taking)  # so that no request is still under way when the transfer is tried again
        raise
