"""Rank a message's possible causes by the addresses and ports in it, and by what else the log shows.

A cause is a finding's code, or CODE:VARIANT.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from ipaddress import ip_address, ip_network
from typing import Literal

_KERNEL_CHOSEN = (range(32768, 65536), range(20000, 21024))  # Linux's own range, and the one that setup pins
_DOCKERS = ("172.17.0.0/24", "172.18.0.0/24", "172.19.0.0/24", "10.88.0.0/24")  # the last is Podman's
_BETWEEN_PCS = re.compile(r".*-ports?-blocked|gloo-advertises-.*|large-packets-lost|relay-dead-backend")
# The causes of a launcher that waits for the other PCs, and says no more.
STARTING = "rendezvous-port-blocked gloo-advertises-loopback random-port-blocked"


@dataclass(frozen=True)
class Context:
    """What is known around a message, for choosing between its causes."""

    values: Mapping[str, str]  # of the match
    log: Mapping[str, Mapping[str, str]]  # the values of every signature in the log, by its name

    @property
    def host(self) -> str:
        return self.values.get("host", "").removeprefix("::ffff:")

    @property
    def on_one_pc(self) -> bool:
        """Whether the log says that the job has no other PC."""
        return "one-pc" in self.log and "several-pcs" not in self.log


def within(host: str, *networks: str) -> bool:
    try:
        return any(ip_address(host.partition("%")[0]) in ip_network(network, strict=False) for network in networks)
    except ValueError:
        return False


def is_kernel_chosen(port: str) -> bool:
    """Say whether the kernel has picked a port. People choose round numbers, such as 50000."""
    return bool(port) and int(port) % 100 != 0 and any(int(port) in ports for ports in _KERNEL_CHOSEN)


def address_kind(host: str, own: str = "") -> Literal["loopback", "container", "private", "nat", ""]:
    """Classify an address that another PC cannot reach. Empty for any other.

    Real LANs use 172.16/12 too, so an address near this PC's own is not taken for WSL's NAT.
    """
    if host == "localhost" or within(host, "127.0.0.0/8", "::1"):
        return "loopback"
    if within(host, *_DOCKERS) or re.fullmatch(r"[0-9a-f]{12}", host):  # Docker names a container with its id
        return "container"
    if within(host, "169.254.0.0/16", "fe80::/10", "10.255.255.254"):
        return "private"
    return "nat" if within(host, "172.16.0.0/12") and not (own and within(host, f"{own}/20")) else ""


def possible(ranked: Sequence[str], context: Context) -> list[str]:
    """Leave out the causes that need a second PC, if the job has none."""
    if not context.on_one_pc:
        return list(ranked)
    kept = [cause for cause in ranked if not _BETWEEN_PCS.fullmatch(cause.partition(":")[0])]
    return ["peer-died:one-pc" if cause == "peer-died" else cause for cause in kept] or ["unknown"]


# The store


def unknown_name(context: Context) -> list[str]:
    return ["unresolvable-peer-name:container" if address_kind(context.host) else "unresolvable-peer-name"]


def failed_lookup(context: Context) -> list[str]:
    return ["download-failed"] if "fetching" in context.log else ["unresolvable-peer-name", "download-failed"]


def store(context: Context) -> list[str]:
    if context.log.get("name", {}).get("host") == context.host:
        return unknown_name(context)
    if address_kind(context.host) == "loopback":
        return ["no-store-host"]
    if address_kind(context.host) == "container":
        return ["rendezvous-port-blocked:container", "no-store-host"]
    dropped = "dropped" in context.log
    if is_kernel_chosen(context.values["port"]):  # c10d's second store, on a port that the user never typed
        return ["random-port-blocked"] if dropped else ["random-port-blocked", "peer-died"]
    if dropped:
        return ["rendezvous-port-blocked"]
    if within(context.host, "0.0.0.0/0") and "c10d" in context.log:  # c10d's host often fails to know its own address
        return ["no-store-host", "rendezvous-port-blocked"]
    return ["rendezvous-port-blocked", "no-store-host"]


def closed_store(context: Context) -> list[str]:
    return ["relay-dead-backend", "no-store-host", "version-mismatch"]


def retried_store(context: Context) -> list[str]:
    return closed_store(context) if "retried-closed" in context.log else store(context)


def lost_store(context: Context) -> list[str]:
    return [*closed_store(context), "peer-died"] if "starting" in context.log else ["peer-died"]


def deaf_store(context: Context) -> list[str]:
    return ["port-in-use"] if "store-bind" in context.log else ["port-in-use", "port-range-exhausted"]


def store_wait(context: Context) -> list[str]:
    return ["peer-died", "world-size-or-rank-mismatch", "ranks-diverged:late"]


def stopped(context: Context) -> list[str]:
    """Name the causes of a job that someone has stopped. Its traceback shows whether it was still starting."""
    if "starting" in context.log:
        return ["job-stopped:waiting", "rendezvous-port-blocked", "world-size-or-rank-mismatch"]
    if "joining" in context.log:
        return ["job-stopped:waiting", "random-port-blocked", "gloo-advertises-loopback"]
    return ["job-stopped"]


# gloo


def gloo_peer(context: Context) -> list[str]:
    return {
        "loopback": ["gloo-advertises-loopback"],
        "container": ["gloo-advertises-wrong-address:container", "gloo-advertises-nat-address"],
        "private": ["gloo-advertises-wrong-address", "gloo-advertises-nat-address"],
        "nat": ["gloo-advertises-nat-address", "random-port-blocked"],
        "": ["random-port-blocked", "gloo-advertises-wrong-address", "peer-died"],
    }[address_kind(context.host, context.log.get("gloo-local", {}).get("host", ""))]


def families(context: Context) -> list[str]:
    """Name the causes of a mismatch between address families. On Linux, 2 is IPv4 and 10 is IPv6."""
    numbers = {word.strip() for word in context.values.get("families", "2vs10").split("vs")}
    return ["gloo-advertises-wrong-address"] if numbers == {"2", "10"} else ["foreign-python", "version-mismatch"]


def address_sizes(context: Context) -> list[str]:
    """Name the causes of addresses that differ in size. Those of gloo on macOS and Windows have 132 bytes."""
    ranked = ["foreign-python", "version-mismatch"]
    return ranked if "132" in context.values.get("sizes", "132") else ranked[::-1]


# NCCL


def nccl_peer(context: Context) -> list[str]:
    kind = address_kind(context.host)
    if kind == "container":
        return ["wrong-nccl-ifname:container"]
    if kind in ("loopback", "private"):
        return ["wrong-nccl-ifname"]
    if "nccl-on-docker" in context.log and not context.host:
        return ["wrong-nccl-ifname:container", "random-port-blocked"]
    if kind == "nat" or ("nccl-off-lan" in context.log and not context.host):
        return ["wrong-nccl-ifname", "random-port-blocked"]
    return ["random-port-blocked", "wrong-nccl-ifname", "peer-died"]


def nccl_start(context: Context) -> list[str]:
    if context.on_one_pc:
        return ["gpus-cannot-talk", "ranks-diverged:late"]
    return [*nccl_peer(context)[:2], "version-mismatch", "ranks-diverged:late"]


def nccl_system(context: Context) -> list[str]:
    if context.on_one_pc:
        return ["shared-memory", "wrong-nccl-ifname"]
    return [*nccl_peer(context)[:2], "shared-memory"]


def nccl_roots(context: Context) -> list[str]:
    """Tell ranks that count differently from versions of NCCL that misread each other, which gives absurd numbers."""
    values = context.values
    misread = values["ours"] == values["theirs"] or not 0 < int(values["roots"][:12]) < 1000
    return ["version-mismatch"] if misread else ["world-size-or-rank-mismatch", "version-mismatch"]


def nccl_memory(context: Context) -> list[str]:
    """Tell a full GPU from cuMem's failure in WSL. Only the driver's calls, such as cuMem's, come with a number."""
    like_cumem = "driver" in context.values and ("wsl" in context.log or "nccl-allocating" not in context.log)
    return ["nccl-memory-setting", "out-of-memory:gpu"] if like_cumem else ["out-of-memory:gpu", "nccl-memory-setting"]


def nccl_cuda(context: Context) -> list[str]:
    if "nccl-p2p" in context.log:
        return ["gpus-cannot-talk", "cuda-failed"]
    if "wsl" in context.log:
        return ["nccl-memory-setting", "cuda-failed"]
    return ["cuda-failed", "nccl-memory-setting", "out-of-memory:gpu"]


def no_unique_id(context: Context) -> list[str]:
    """Tell a rank 0 that is late, which leaves the store waiting, from one that is gone and has closed it."""
    waited = not context.log.keys().isdisjoint(("store-wait", "old-store-wait", "store-timed-out"))
    return ["ranks-diverged:late", "peer-died"] if waited else ["peer-died"]


def watchdog(context: Context) -> list[str]:
    """Rank the causes of a collective that has timed out. A peer that dies closes its sockets, which shows sooner."""
    if "preparing" in context.log and int(context.values.get("number", "0")[:9]) < 20:
        return ["ranks-diverged:late", "peer-died"]
    if int(context.values.get("number", "2")[:9]) > 1:
        return ["ranks-diverged", "peer-died"]
    between_pcs = [*nccl_peer(context)[:2], "large-packets-lost"]
    if context.on_one_pc or ("several-ranks" in context.log and "several-pcs" not in context.log):
        return ["gpus-cannot-talk", "ranks-diverged:late", *between_pcs]
    return [*between_pcs, "ranks-diverged:late"]


# Ray


def ray_head(context: Context) -> list[str]:
    if context.log.get("ray-name", {}).get("host") == context.host:
        return ["unresolvable-peer-name:ray"]
    kind = address_kind(context.host)
    if kind == "loopback" or context.host == "0.0.0.0":
        return ["ray-head-address:this-pc"]
    if kind in ("container", "private"):
        return ["ray-head-address:inside", "ray-ports-blocked"]
    return ["ray-ports-blocked", "ray-head-address:inside"] if kind == "nat" else ["ray-ports-blocked"]
