"""This system's interfaces, and which of them gloo and NCCL would advertise."""

import os
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Network
from pathlib import Path

import psutil

from wslddp.network import Adapter

GLOO, NCCL = "GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"
Interfaces = Mapping[str, Sequence[str]]  # the addresses of each, IPv4 first, in the order of getifaddrs


@dataclass(frozen=True)
class Advert:
    """The address that a backend tells its peers. It is empty if the setting names no usable interface."""

    variable: str
    value: str  # empty if not set
    address: str
    interface: str = ""
    source: str = ""  # the file that sets it, if not the environment


def read() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for family in (socket.AF_INET, socket.AF_INET6):
        for name, entries in psutil.net_if_addrs().items():
            if addresses := [entry.address.partition("%")[0] for entry in entries if entry.family == family]:
                found.setdefault(name, []).extend(addresses)
    return found


def adapters() -> list[Adapter]:
    """List the IPv4 addresses of the interfaces that are up, without loopback."""
    stats = psutil.net_if_stats()
    return [
        Adapter(name, entry.address, IPv4Network(f"0.0.0.0/{entry.netmask}").prefixlen, speed=stat.speed * 1e6)
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if entry.family == socket.AF_INET and entry.netmask and not name.startswith("lo")
        if (stat := stats.get(name.partition(":")[0])) and stat.isup
    ]


def interface_with(interfaces: Interfaces, address: str) -> str:
    """Name the interface that has an address. Empty if none has."""
    return next((name for name, addresses in interfaces.items() if address in addresses), "")


def source_towards(address: str) -> str:
    """Find our own address on the route to another. Connecting a UDP socket sends nothing."""
    with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect((address, 9))
        return str(probe.getsockname()[0])
    return ""


def vacant_addresses() -> set[str]:
    """List the addresses on our own subnets that we have dialled, and for which no machine has answered ARP."""
    table = Path("/proc/net/arp")
    rows = [line.split() for line in table.read_text().splitlines()[1:]] if table.exists() else []
    return {address for address, _, flags, *_ in rows if flags == "0x0"}


def gloo_advert(interfaces: Interfaces, env: Mapping[str, str], own_name_addresses: Sequence[str]) -> Advert:
    """Work out what gloo would advertise.

    GLOO_SOCKET_IFNAME takes exact names only. Without it, gloo takes the first address of the host name that it can
    bind, or else loopback.
    """
    if len(value := env.get(GLOO, "")) > 1:
        names = value.split(",")
        if missing := [name for name in names if name not in interfaces]:
            return Advert(GLOO, value, "", missing[0])
        return Advert(GLOO, value, interfaces[names[0]][0], names[0])
    own = (
        address for address in own_name_addresses if address.startswith("127.") or interface_with(interfaces, address)
    )
    address = next(own, "127.0.0.1")
    return Advert(GLOO, "", address, interface_with(interfaces, address))


def nccl_setting(env: Mapping[str, str]) -> tuple[str, str]:
    """Give the value of NCCL_SOCKET_IFNAME, and the file that it is from."""
    if NCCL in env:
        return env[NCCL], ""
    for path in (env.get("NCCL_CONF_FILE") or os.path.expanduser("~/.nccl.conf"), "/etc/nccl.conf"):
        with suppress(OSError):
            for line in Path(path).read_bytes().decode(errors="replace").split("\n"):
                if line.startswith(f"{NCCL}="):
                    return line.partition("=")[2], path
    return "", ""


def nccl_advert(interfaces: Interfaces, value: str, source: str = "") -> Advert:
    """Work out what NCCL would advertise.

    The setting lists prefixes; a leading = makes them exact names, and ^ excludes them. Peers dial the first match.
    """
    for setting in [value] if len(value) > 1 else ["ib", "^docker,lo", "docker", "lo"]:
        excluding, exact = setting.startswith("^"), setting.removeprefix("^").startswith("=")
        words = [word.partition(":")[0] for word in setting.removeprefix("^").removeprefix("=").split(",") if word]
        for name, addresses in interfaces.items():
            if any(name == word if exact else name.startswith(word) for word in words) != excluding:
                return Advert(NCCL, value, addresses[0], name, source)
    return Advert(NCCL, value, "", source=source)
