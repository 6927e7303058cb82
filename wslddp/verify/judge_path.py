"""Whether large transfers reach this PC, and at a fair speed."""

from collections.abc import Iterator

from wslddp.findings import Finding
from wslddp.text import bit_rate, byte_size
from wslddp.verify.reports import Transfer
from wslddp.verify.situation import Situation

_FIRST_WINDOW = 64 * 1024


def is_slow(transfer: Transfer, *speeds: float) -> bool:
    """Over a long path TCP is still speeding up when the test ends, so only a LAN's speed is judged."""
    expected = min(*speeds, 1e9)
    return transfer.outcome == "ok" and transfer.round_trip < 0.02 and 8 * transfer.rate < expected / 8


def judge(here: Situation) -> Iterator[Finding]:
    own = here.lan.speed if here.lan else 0
    for other in here.others:
        if (transfer := other.seen.transfer) is None:
            continue
        if transfer.outcome == "stalled" and transfer.size < _FIRST_WINDOW:
            adapter = here.lan.name if here.lan else "NAME"
            if here.state.windows and here.lan:
                adapter = next((a.name for a in here.state.windows.adapters if a.address == here.lan.address), adapter)
            way = "WSL" if here.state.linux.wsl else ""
            yield here.finding("large-packets-lost", way=way, sender=other.name, adapter=adapter)
        elif transfer.outcome != "ok":
            yield here.finding("connection-cut", sender=other.name, size=byte_size(transfer.size))
        elif is_slow(transfer, own, other.profile.speed):
            speed = bit_rate(min(own, other.profile.speed) / 8)
            way = "sent from behind NAT" if other.profile.behind_nat else ""
            yield here.finding("slow-link", way=way, sender=other.name, measured=bit_rate(transfer.rate), speed=speed)
