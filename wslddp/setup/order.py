"""The order of the PCs' ranks. Rank 0 saves the checkpoints, so it must stay on its PC when addresses change."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from wslddp.findings import Finding, Problem, finding
from wslddp.names import short_name
from wslddp.settings import Peer, Python
from wslddp.text import listed

_Pc = TypeVar("_Pc")


@dataclass(frozen=True)
class Known:
    """One PC, with all that it may be called by."""

    names: tuple[str, ...]
    addresses: tuple[str, ...]

    @classmethod
    def of(cls, pc: Peer, *other_names: str) -> "Known":
        return cls(tuple(filter(None, (pc.host_name, *other_names))), (pc.address,))

    def is_named(self, pc: Peer) -> bool:
        return bool(pc.host_name) and short_name(pc.host_name) in map(short_name, self.names)

    def is_at(self, pc: Peer) -> bool:
        """Say whether this is a PC by its address. That counts only where a name is missing, since leases move."""
        return bool(pc.address) and pc.address in self.addresses and not (pc.host_name and self.names)


def index_of(wanted: Peer, pcs: Sequence[Known]) -> int | None:
    by_name = (index for index, pc in enumerate(pcs) if pc.is_named(wanted))
    by_address = (index for index, pc in enumerate(pcs) if pc.is_at(wanted))
    return next(by_name, next(by_address, None))


def completed(pc: Peer, saved: Sequence[Peer]) -> Peer:
    """Give a PC with the name or the address that setup has saved for it."""
    index = index_of(pc, [Known.of(each) for each in saved])
    return pc if index is None else Peer(pc.name or saved[index].name, pc.address or saved[index].address)


def require_among(typed: Sequence[Peer], pcs: Sequence[Known], option: str) -> None:
    """Raise Problem if an option names a PC that is not one of these."""
    if unknown := [pc for pc in typed if index_of(pc, pcs) is None]:
        known = listed(dict.fromkeys(next(iter((*pc.names, *pc.addresses))) for pc in pcs))
        raise Problem("bad-usage", reason=f"{option} names {unknown[0]}, and the PCs are {known}.")


def require_pythons_among(typed: Sequence[Python], pcs: Sequence[Known]) -> None:
    """Raise Problem if --python names a PC that is not one of these."""
    require_among([Peer.at(each.pc) for each in typed if each.pc], pcs, "--python")


def places_of(preferred: Sequence[Peer], pcs: Sequence[Known]) -> list[int]:
    """List the places in `pcs` of those that are preferred, in that order."""
    return list(dict.fromkeys(index for pc in preferred if (index := index_of(pc, pcs)) is not None))


def by_rank(addresses: Mapping[_Pc, str | None], first: Iterable[_Pc] = ()) -> tuple[_Pc, ...]:
    """Give the order of ranks: these PCs first, and the rest by address as text, like c10d. None comes last.

    Setup, a seat, `wslddp env` and PCs that have met all come to their order through this.
    """
    rest = sorted(addresses, key=lambda pc: (addresses[pc] is None, addresses[pc] or ""))
    return tuple(dict.fromkeys([*(pc for pc in first if pc in addresses), *rest]))


def arranged(pcs: Sequence[Peer], preferred: Sequence[Peer], known: Sequence[Known]) -> tuple[Peer, ...]:
    """Rank PCs, with those first that the user or setup has named. `known` describes each of `pcs`."""
    places = by_rank({index: pc.address for index, pc in enumerate(pcs)}, places_of(preferred, known))
    return tuple(pcs[index] for index in places)


@dataclass(frozen=True)
class OrderWish:
    """What setup makes an order from."""

    first: Sequence[Peer] = ()
    earlier: Sequence[Peer] | None = None  # the seat's saved order, which holds for a group; None is the PC's own


def _followed(saved: Sequence[Peer], pcs: Sequence[Peer], known: Sequence[Known]) -> list[Peer]:
    """Give the saved order, in which a lone new PC takes the place of a lone nameless one: that has a new lease."""
    gone = [pc for pc in saved if index_of(pc, known) is None]
    new = [pc for index, pc in enumerate(pcs) if index not in places_of(saved, known)]
    has_moved = len(gone) == len(new) == 1 and not gone[0].host_name
    return [new[0] if has_moved and pc in gone else pc for pc in saved]


def for_setup(
    own: Peer, own_names: Sequence[str], peers: Sequence[Peer], saved: Sequence[Peer], wish: OrderWish
) -> tuple[tuple[Peer, ...], list[Finding]]:
    """Give the order to save, and say if rank 0 moves. Raises Problem if the wish names no PC."""
    pcs, known = [own, *peers], [Known.of(own, *own_names), *map(Known.of, peers)]
    require_among(wish.first, known, "--first")
    if not peers:
        return (), []
    earlier = _followed(saved if wish.earlier is None else wish.earlier, pcs, known)
    ranked = arranged(pcs, [*wish.first, *earlier], known)
    return ranked, moving_rank_0(_followed(saved, pcs, known), [known[pcs.index(ranked[0])]], ranked[0].label)


def as_options(order: Sequence[Peer]) -> list[str]:
    """Write the fewest --first options that give this order on a PC that has saved none."""
    count = next(n for n in range(len(order) + 1) if list(order[n:]) == sorted(order[n:], key=lambda pc: pc.address))
    return [f"--first {pc.plain_label}" for pc in order[:count]]


def moving_rank_0(saved: Sequence[Peer], pcs: Sequence[Known], new_first: str) -> list[Finding]:
    """Say so if the PC that has had rank 0 is not among these."""
    is_gone = saved and index_of(saved[0], pcs) is None
    return [finding("rank-0-moves", new_first, old=saved[0].label)] if is_gone else []
