"""Rank a message's possible causes by the addresses and ports in it, and by what else the log shows."""

from collections.abc import Mapping
from dataclasses import dataclass
from ipaddress import ip_address, ip_network

_KERNEL_CHOSEN = (range(32768, 65536), range(20000, 21024))  # Linux's own range, and the one that setup pins


@dataclass(frozen=True)
class Context:
    """What is known around a message, for choosing between its causes."""

    values: Mapping[str, str]  # of the match
    log: Mapping[str, Mapping[str, str]]  # the values of every signature in the log, by its name

    @property
    def host(self) -> str:
        return self.values.get("host", "").removeprefix("::ffff:")


def within(host: str, *networks: str) -> bool:
    try:
        return any(ip_address(host.partition("%")[0]) in ip_network(network, strict=False) for network in networks)
    except ValueError:
        return False


def is_kernel_chosen(port: str) -> bool:
    """People choose round numbers, such as 50000."""
    return bool(port) and int(port) % 100 != 0 and any(int(port) in ports for ports in _KERNEL_CHOSEN)


def address_kind(host: str, own: str = "") -> str:
    """Classify an address as 'loopback', 'private' (Docker's or link-local), 'nat' or ''.

    Real LANs use 172.16/12 too, so an address near this PC's own is not taken for WSL's NAT.
    """
    if host == "localhost" or within(host, "127.0.0.0/8", "::1"):
        return "loopback"
    if within(host, "172.17.0.0/24", "169.254.0.0/16", "fe80::/10", "10.255.255.254"):
        return "private"
    return "nat" if within(host, "172.16.0.0/12") and not (own and within(host, f"{own}/20")) else ""


def store(context: Context) -> list[str]:
    if context.log.get("name", {}).get("host") == context.host:
        return ["unresolvable-peer-name"]
    if address_kind(context.host) == "loopback":
        return ["no-store-host"]
    dropped = "dropped" in context.log or "errno" in context.log
    if is_kernel_chosen(context.values["port"]):  # c10d's second store, on a port that the user never typed
        return ["random-port-blocked"] if dropped else ["random-port-blocked", "peer-died"]
    if dropped:
        return ["rendezvous-port-blocked"]
    by_address = within(context.host, "0.0.0.0/0")  # which c10d's host often fails to recognise
    return ["no-store-host", "rendezvous-port-blocked"][:: 1 if by_address and "c10d" in context.log else -1]


def closed_store(context: Context) -> list[str]:
    return ["relay-dead-backend", "no-store-host", "version-mismatch"]


def lost_store(context: Context) -> list[str]:
    return [*closed_store(context), "peer-died"] if "starting" in context.log else ["peer-died"]


def gloo_peer(context: Context) -> list[str]:
    return {
        "loopback": ["gloo-advertises-loopback"],
        "private": ["gloo-advertises-wrong-address", "gloo-advertises-nat-address"],
        "nat": ["gloo-advertises-nat-address", "random-port-blocked"],
        "": ["random-port-blocked", "gloo-advertises-wrong-address", "peer-died"],
    }[address_kind(context.host, context.log.get("gloo-local", {}).get("host", ""))]


def nccl_peer(context: Context) -> list[str]:
    if (kind := address_kind(context.host)) in ("loopback", "private"):
        return ["wrong-nccl-ifname"]
    return (
        ["wrong-nccl-ifname", "random-port-blocked"]
        if kind
        else ["random-port-blocked", "wrong-nccl-ifname", "peer-died"]
    )


def families(context: Context) -> list[str]:
    """Name the causes of a mismatch between address families. On Linux, 2 is IPv4 and 10 is IPv6."""
    numbers = {word.strip() for word in context.values.get("families", "2vs10").split("vs")}
    return ["gloo-advertises-wrong-address"] if numbers == {"2", "10"} else ["foreign-python", "version-mismatch"]


def watchdog(context: Context) -> list[str]:
    if int(context.values.get("number", 9)) <= 1:  # no collective has ever worked
        return ["random-port-blocked", "wrong-nccl-ifname", "large-packets-lost", "ranks-diverged"]
    return ["peer-died", "ranks-diverged"]
