"""Whether large transfers reach this PC, and at a fair speed."""

from collections.abc import Iterator

from wslddp.findings import Finding
from wslddp.survey.measurements import Measurements
from wslddp.text import bit_rate, byte_size

_FIRST_WINDOW = 64 * 1024


def judge(here: Measurements) -> Iterator[Finding]:
    own = here.lan.speed if here.lan else 0
    for other in here.others:
        if (transfer := other.outbound.transfer) is None:
            continue
        if transfer.outcome == "stalled" and transfer.size < _FIRST_WINDOW:
            adapter = here.lan.name if here.lan else "NAME"
            if here.state.windows and here.lan:
                adapter = next((a.name for a in here.state.windows.adapters if a.address == here.lan.address), adapter)
            variant = "wsl" if here.state.linux.wsl else ""
            yield here.finding("large-packets-lost", variant=variant, sender=other.name, adapter=adapter)
        elif transfer.outcome != "ok":
            yield here.finding("connection-cut", sender=other.name, size=byte_size(transfer.size))
        elif transfer.is_slow(own, other.endpoints.speed):
            speed = bit_rate(min(own, other.endpoints.speed) / 8)
            variant = "sender-behind-nat" if other.endpoints.behind_nat else ""
            yield here.finding(
                "slow-link", variant=variant, sender=other.name, measured=bit_rate(transfer.rate), speed=speed
            )
