"""Whether names lead where torch needs them to, on this PC."""

from collections.abc import Iterator

from wslddp.findings import Finding
from wslddp.findings.kind import Severity
from wslddp.network import is_loopback, within
from wslddp.settings import short_name
from wslddp.verify.situation import Other, Situation

_ALIAS = "not the PC's own name"


def _wrong_name(here: Situation, other: Other, name: str, severity: Severity) -> Finding | None:
    found = here.lookups.get(name, [])
    if found and found[0] in (*other.addresses, *other.profile.ipv6):
        return None
    way = "" if short_name(name) == short_name(other.name) else _ALIAS
    if not found:
        return here.finding("unresolvable-peer-name", way=way, name=name, right=other.address)
    code = "peer-name-loopback" if is_loopback(found[0]) else "peer-name-ipv6" if ":" in found[0] else "peer-name-stale"
    return here.finding(code, severity=severity, way=way, name=name, address=found[0], right=other.address)


def _peer_name(here: Situation, other: Other) -> Finding | None:
    """The name that the user typed may be their --master-addr. The one that the peer hands out matters only to c10d."""
    typed = other.typed.name and not other.typed.address and _wrong_name(here, other, other.typed.name, "error")
    return typed or _wrong_name(here, other, other.profile.full_name, "warning")


def _takes_for_itself(here: Situation, endpoint: str) -> bool:
    """c10d compares the endpoint with the host name and that name's addresses, never with the interfaces."""
    addresses = [endpoint] if within(endpoint, "0.0.0.0/0") else here.lookups.get(endpoint, [])
    return endpoint == here.state.name or not set(addresses).isdisjoint(here.lookups.get(here.state.name, ()))


def judge(here: Situation) -> Iterator[Finding]:
    for other in here.others:
        if short_name(other.name) == short_name(here.name):
            yield here.finding("duplicate-name", way="WSL" if here.state.linux.wsl else "", name=here.name)
        elif wrong := _peer_name(here, other):
            yield wrong
    for endpoint in dict.fromkeys(other.calls_us for other in here.others):
        if here.lan and not _takes_for_itself(here, endpoint):
            alias = not within(endpoint, "0.0.0.0/0") and short_name(endpoint) != short_name(here.name)
            right = next(iter(here.lookups.get(here.state.name, ())), here.lan.address)
            yield here.finding("no-store-host", way=_ALIAS if alias else "", endpoint=endpoint, right=right)
    if here.dns_silent:
        yield here.finding("dns-silent")
