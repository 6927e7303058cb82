"""The order of ranks that the PCs' own orders come to."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from wslddp.findings import Finding, finding
from wslddp.findings.kind import Severity
from wslddp.settings import Peer
from wslddp.setup.order import by_rank
from wslddp.survey.messages import Endpoints, OrderSource


@dataclass(frozen=True)
class Preference:
    """The PCs that one PC wants in front, and who has said so."""

    pcs: tuple[Peer, ...] = ()
    source: OrderSource = ""

    @classmethod
    def of(cls, saved: Sequence[Peer], first: Sequence[Peer] = (), *, by_a_seat: bool = False) -> "Preference":
        if first:
            return cls((*first, *saved), "seat" if by_a_seat else "typed")
        return cls(tuple(saved), "saved" if saved else "")


def by_address(endpoints: Mapping[str, Endpoints], first: Sequence[str] = ()) -> tuple[str, ...]:
    """Rank the PCs that have met, with these in front."""
    return by_rank({member: each.address for member, each in endpoints.items()}, first)


def _wishes(endpoints: Mapping[str, Endpoints]) -> dict[str, tuple[str, ...]]:
    """Give the whole order that each PC wants, if it wants one. A seat's order overrules those of other PCs."""
    from_a_seat = any(each.order_from == "seat" for each in endpoints.values())
    return {
        member: by_address(endpoints, each.order)
        for member, each in sorted(endpoints.items())
        if (each.order_from == "seat" if from_a_seat else each.order_from)
    }


def agreed(endpoints: Mapping[str, Endpoints]) -> tuple[str, ...]:
    """Give the order that counts: one that was typed, or that most have saved, or that someone has chosen."""
    wanted, usual = _wishes(endpoints), by_address(endpoints)
    votes = Counter(wanted.values())
    typed = {order for member, order in wanted.items() if endpoints[member].order_from == "typed"}
    return max(votes, key=lambda order: (order in typed, votes[order], order != usual), default=usual)


def differences(endpoints: Mapping[str, Endpoints], label: Callable[[str], str], severity: Severity) -> list[Finding]:
    """Report each PC that wants another order than the one that counts. `label` must be fit for a command."""
    wanted, order = _wishes(endpoints), agreed(endpoints)
    typed = any(each.order_from == "typed" for each in endpoints.values())
    return [
        finding(
            "order-differs",
            label(member),
            severity=severity,
            variant="typed" if typed else "",
            own=", ".join(map(label, own)),
            order=", ".join(map(label, order)),
            other=label(next(each for each in wanted if wanted[each] == order)),
            options=" ".join(f"--first {label(each)}" for each in order[:-1]),
        )
        for member, own in wanted.items()
        if own != order
    ]
