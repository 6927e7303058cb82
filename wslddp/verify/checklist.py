"""The layers, and how each has fared. One that could not be tested is 'not checked', never 'passed'."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from wslddp.findings import Finding
from wslddp.findings.network import KINDS as NETWORK_KINDS
from wslddp.text import bit_rate, counted, duration, listed
from wslddp.verify.judge_ports import is_shut
from wslddp.verify.survey import Result

TITLES = {
    "peers": "Peers",
    "local": "Set-up",
    "names": "Names",
    "rendezvous": "Rendezvous ports",
    "addresses": "Advertised addresses",
    "kernel-ports": "Kernel-chosen ports",
    "path": "Large transfers",
    "versions": "Versions",
    "collective": "All-reduce",
    "nccl": "NCCL",
}
_CODES = {
    "names": "duplicate-name peer-name-loopback peer-name-stale peer-name-ipv6 unresolvable-peer-name no-store-host "
    "dns-silent",
    "rendezvous": "port-in-use port-ignored relay-dead-backend other-service rendezvous-port-blocked "
    "ray-ports-blocked ray-token",
    "addresses": "wrong-gloo-ifname wrong-nccl-ifname gloo-advertises-loopback gloo-advertises-nat-address "
    "gloo-advertises-wrong-address",
    "kernel-ports": "port-range-exhausted random-port-blocked",
    "path": "large-packets-lost connection-cut slow-link",
}
_UNREAD = {"firewall-unread": "a part of the firewall", "in-container": "the system around the container"}
# wslddp run uses no names, and sets the interfaces itself.
AVOIDED_BY_RUN = frozenset(f"{_CODES['names']} {_CODES['addresses']}".split())


@dataclass(frozen=True)
class Check:
    layer: str
    status: Literal["passed", "warning", "failed", "not checked"]
    detail: str = ""


def check(layer: str, findings: Iterable[Finding], detail: str = "", unchecked: str = "") -> Check:
    """`unchecked` says why a part of the layer could not be tested."""
    found = list(findings)
    for severity, status in (("error", "failed"), ("warning", "warning")):
        if pcs := dict.fromkeys(item.pc for item in found if item.severity == severity):
            return Check(layer, "failed" if status == "failed" else "warning", f"on {listed(pcs)}")
    return Check(layer, "not checked", unchecked) if unchecked else Check(layer, "passed", detail)


def _layer(item: Finding) -> str:
    if item.code == "relay-dead-backend" and not any(map(str.isdigit, item.values.get("ports", "0"))):
        return "kernel-ports"
    return next((layer for layer, codes in _CODES.items() if item.code in codes.split()), "local")


def local_check(findings: Iterable[Finding]) -> Check:
    """The set-up layer. What could not be read makes it 'not checked', unless something is known to be wrong."""
    found = [item for item in findings if item.code not in NETWORK_KINDS]
    unread = [f"{_UNREAD[item.code]} on {item.pc}" for item in found if item.code in _UNREAD]
    return check("local", [item for item in found if item.code not in _UNREAD], unchecked=listed(unread))


def network_checks(result: Result, one_pc: bool) -> list[Check]:
    findings = [item for found in result.findings.values() for item in found]
    sightings = [sighting for seen in result.sightings.values() for sighting in seen.values()]
    transfers = [sighting.transfer for sighting in sightings if sighting.transfer]
    ports = dict.fromkeys(port for profile in result.profiles.values() for port in profile.ports)
    blind = any(not sighting.address or "no-port" in sighting.failures.values() for sighting in sightings)
    shut = blind or any(is_shut(sighting) or not sighting.samples for sighting in sightings)
    speed = ""
    if transfers:
        round_trip = duration(max(each.round_trip for each in transfers))
        speed = f"{bit_rate(min(each.rate for each in transfers))} or more; round trip {round_trip}"
    samples = min(len(profile.samples) for profile in result.profiles.values())
    out_of_reach = "not every PC could be reached"
    details = {
        "names": ("each leads to its PC", "both ends are this PC" if one_pc else ""),
        "rendezvous": (f"{counted('port', ports)}, each way", out_of_reach if blind else ""),
        "addresses": (listed(dict.fromkeys(profile.address for profile in result.profiles.values())), ""),
        "kernel-ports": (f"{samples} samples on each PC", out_of_reach if shut else ""),
        "path": (speed, out_of_reach if len(transfers) < len(sightings) else ""),
    }
    checks = [check(layer, [f for f in findings if _layer(f) == layer], *details[layer]) for layer in details]
    return [local_check(findings), *checks]
