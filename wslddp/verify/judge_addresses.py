"""Whether the peers can reach the addresses that gloo and NCCL would advertise on this PC."""

from collections.abc import Iterator

from wslddp.findings import Finding
from wslddp.network import is_loopback
from wslddp.verify.interfaces import GLOO, Advert
from wslddp.verify.situation import Situation


def _fault(here: Situation, advert: Advert) -> str:
    """'missing', 'loopback', 'nat', 'wrong', or '' for none that can be seen."""
    if not advert.address:
        return "missing"
    if here.lan and is_loopback(here.lan.address):  # the peers are on this PC
        return ""
    if is_loopback(advert.address):
        return "loopback"
    if here.lan and advert.address == here.lan.address:
        return ""
    if here.behind_nat:
        return "nat" if advert.address == here.state.linux.guest_address else "wrong"
    return "" if all(advert.address in other.saw.reached for other in here.others) else "wrong"


def _reason(fault: str, advert: Advert) -> str:
    if fault == "missing":
        return "matches no interface that has an address"
    return f"makes it advertise {advert.address} on {advert.interface}, where the peers cannot reach this PC"


def judge(here: Situation) -> Iterator[Finding]:
    way = "" if here.interface else "NAT, not set up"
    for advert in (here.gloo, here.nccl):
        if not (fault := _fault(here, advert)):
            continue
        if advert.variable != GLOO:
            value = (
                f"'{advert.value}'" + (f" in {advert.source}" if advert.source else "") if advert.value else "not set"
            )
            if advert.value or here.gpu:
                right, reason = here.interface, _reason(fault, advert)
                yield here.finding(
                    "wrong-nccl-ifname", way=way, variable=advert.variable, value=value, reason=reason, right=right
                )
        elif advert.value:
            reason = _reason(fault, advert)
            yield here.finding(
                "wrong-gloo-ifname", way=way, variable=GLOO, value=advert.value, reason=reason, right=here.interface
            )
        else:
            yield here.finding(
                "gloo-advertises-loopback" if fault == "loopback" else f"gloo-advertises-{fault}-address",
                way=way,
                variable=GLOO,
                address=advert.address,
                interface=advert.interface,
                right=here.interface,
                evidence=f"that is what this PC's name, {here.name}, resolves to",
            )
