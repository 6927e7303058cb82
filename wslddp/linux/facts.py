"""What a Linux system looks like now: facts.sh and its parser."""

import base64
import json
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from wslddp.findings import Problem
from wslddp.linux import OWN_INTERFACE, script
from wslddp.network import Adapter, is_loopback
from wslddp.text import one_line
from wslddp.transport import Result, Transport, decode
from wslddp.transport.pc import Pc

_USERS_FILES = ("settings", "pending_undo", "serve_unit", "serve_wanted")  # undo works without these
_FILES = (
    *_USERS_FILES,
    "hosts",
    "nccl",
    "wsl_conf",
    "hook",
    "keepalive",
    "boot_conf",
    "last_address",
    "journal",
)
_VIRTUAL = re.compile(r"docker|br-|veth|virbr|tun|tap|wg|tailscale|zt|ppp|cni|lxc|vmnet|vbox")


class Connection(NamedTuple):
    """An established TCP connection."""

    address: str
    port: int
    remote_address: str
    remote_port: int


@dataclass(frozen=True)
class LinuxFacts:
    """A Linux system as facts.sh has found it."""

    hostname: str
    wsl: bool = False
    mode: str = ""  # WSL's live networking mode; empty where there is no wslinfo to ask
    distro: str = ""
    boot_id: str = ""
    programs: frozenset[str] = frozenset()
    adapters: tuple[Adapter, ...] = ()  # without lo and wslddp0
    own_address: str | None = None  # on wslddp0; None without that interface
    port_range: str = ""
    time_wait_cap: int = 0
    listening: frozenset[int] = frozenset()  # on more than loopback
    connections: tuple[Connection, ...] = ()
    renamed: bool = False  # the hook has set the host name
    settings_unreadable: bool = False
    applied: str = ""  # what the hook last put in its nft table; empty if the table is known to be gone
    system_python: bool = False  # /usr/bin/python3 is there, for the hook to run keepalive.py with
    keeping_alive: bool = False  # it runs
    firewall: str = ""
    proxy: str = ""
    config_home: str = ""
    folders: frozenset[str] = frozenset()
    keys: str = ""  # their folder, if this PC has any
    folder_list: str = ""  # where --sync and --share have noted their folders, if they have
    brought: tuple[str, ...] = ()  # the folders of --install, and of the records of --data, if it has any
    lenders: tuple[str, ...] = ()  # the names of the paired PCs that it may use
    running_jobs: tuple[str, ...] = ()  # their folders
    ended_jobs: tuple[str, ...] = ()
    files: Mapping[str, bytes] = field(default_factory=dict)

    @property
    def settings_path(self) -> str:
        return f"{self.config_home}/wslddp/settings.toml"

    @property
    def guest_address(self) -> str:
        """The address that Windows reaches the distro at in NAT mode."""
        ethernet = [adapter for adapter in self.adapters if re.fullmatch(r"eth[0-9]*", adapter.name)]
        ethernet.sort(key=lambda adapter: "0.0.0.0/0" not in adapter.routes)
        return ethernet[0].address if ethernet else ""


def _adapters(addresses: str, routes: str, speeds: str) -> list[Adapter]:
    megabits = dict(re.findall(r"/net/(.+)/speed:([0-9]+)", speeds))
    table = json.loads(routes or "[]")
    adapters = []
    for link in json.loads(addresses or "[]"):
        name = link.get("ifname", "lo")
        own = [route for route in table if route.get("dev") == name]
        for entry in link.get("addr_info", []):
            if name != "lo" and "local" in entry and "NO-CARRIER" not in link.get("flags", []):
                adapters.append(
                    Adapter(
                        name,
                        entry["local"],
                        entry["prefixlen"],
                        routes=tuple(route["dst"].replace("default", "0.0.0.0/0") for route in own),
                        metric=min((route.get("metric", 0) for route in own), default=0),
                        physical=not _VIRTUAL.match(name),
                        speed=1e6 * int(megabits.get(name, 0)),
                    )
                )
    return adapters


def _socket_end(text: str) -> tuple[str, int]:
    address, _, port = text.rpartition(":")
    return address.partition("%")[0].strip("[]").removeprefix("::ffff:"), int(port)


def _listening(table: str) -> frozenset[int]:
    """Pick the ports that are open on more than loopback out of `ss -Hltn`, whose fourth column is ADDRESS:PORT."""
    ends = [_socket_end(line.split()[3]) for line in table.splitlines()]
    return frozenset(port for address, port in ends if not is_loopback(address))


def _connections(table: str) -> tuple[Connection, ...]:
    """Read `ss -Htn state established`, whose third and fourth columns are the two ends."""
    rows = [line.split() for line in table.splitlines()]
    return tuple(Connection(*_socket_end(row[2]), *_socket_end(row[3])) for row in rows)


def parse(output: bytes) -> LinuxFacts:
    """Parse what facts.sh has printed."""
    pairs = re.findall(rb"^([a-z_0-9]+) ([A-Za-z0-9+/=]*)$", output, re.MULTILINE)
    raw = {name.decode(): base64.b64decode(value) for name, value in pairs}
    text = {name: value.decode("utf-8", "replace") for name, value in raw.items() if name not in _FILES}
    if "hostname" not in text:
        raise Problem("unsupported-system", system="not Linux")
    unreadable = {name: text[f"unreadable_{name}"] for name in _FILES if f"unreadable_{name}" in text}
    if needed := [path for name, path in unreadable.items() if name not in _USERS_FILES]:
        raise Problem("no-answer", program="Linux", reason=f"{needed[0]} cannot be read")
    programs = frozenset(text.get("programs", "").split())
    kernel = text.get("kernel", "")
    adapters = _adapters(text.get("addresses", ""), text.get("routes", ""), text.get("speeds", ""))
    own = [adapter.address for adapter in adapters if adapter.name == OWN_INTERFACE]
    return LinuxFacts(
        hostname=text["hostname"],
        wsl="wslinfo" in programs or "microsoft" in kernel.lower(),
        mode=text.get("mode", "wsl1" if kernel.endswith("-Microsoft") else ""),
        distro=text.get("distro") or text.get("root_path", "").rstrip("\\").rpartition("\\")[2],
        boot_id=text.get("boot_id", ""),
        programs=programs,
        adapters=tuple(adapter for adapter in adapters if adapter.name != OWN_INTERFACE),
        own_address=" ".join(own) if "own_link" in text else None,
        port_range="-".join(text.get("port_range", "").split()),
        time_wait_cap=int(text.get("time_wait_cap") or 0),
        listening=_listening(text.get("listeners", "")),
        connections=_connections(text.get("connections", "")),
        renamed="renamed" in text,
        settings_unreadable="settings" in unreadable,
        applied=text.get("applied", "") if "table ip wslddp" in text.get("tables", "table ip wslddp") else "",
        system_python="system_python" in text,
        keeping_alive="keeping_alive" in text,
        firewall=next((name for name in ("ufw", "firewalld") if name in text), ""),
        proxy=text.get("proxy", ""),
        config_home=text.get("config_home", ""),
        folders=frozenset(text.get("folders", "").splitlines()),
        keys=text.get("keys", ""),
        folder_list=text.get("folder_list", ""),
        brought=tuple(text.get("brought", "").splitlines()),
        lenders=tuple(text.get("lenders", "").split()),
        running_jobs=tuple(text.get("running_jobs", "").splitlines()),
        ended_jobs=tuple(text.get("ended_jobs", "").splitlines()),
        files={name: raw[name] for name in _FILES if name in raw},
    )


def unreachable(result: Result, pc: Pc) -> Problem:
    """Say why a script did not run.

    wsl.exe writes its error to standard output, and only warnings to standard error. It translates its messages, but
    not its error codes.
    """
    reason = (one_line(decode(result.stdout)) or result.complaint).rstrip(".")
    if pc.remote and pc.windows:
        return Problem("remote-no-distro" if "DISTRO_NOT_FOUND" in reason else "remote-wsl-unavailable", reason=reason)
    return Problem("distro-unreachable", distro=pc.distro or "that is the default", reason=reason)


def read(pc: Pc) -> LinuxFacts:
    result = pc.linux.script(script("facts.sh").decode())
    if b"system " not in result.stdout:
        raise unreachable(result, pc)
    return parse(result.stdout)


def count_free_ports(transport: Transport) -> int | None:
    """Count the ports that are left for the kernel to pick. None if the system has no Python to count with."""
    answer = transport.script(shlex.join(["/usr/bin/python3", "-IS", "-c", script("free_ports.py").decode()])).stdout
    return int(match[0]) if (match := re.search(rb"[0-9]+(?=\s*\Z)", answer)) else None


def resolve(transport: Transport, names: Iterable[str]) -> dict[str, list[str]]:
    """Ask DNS, then mDNS. /etc/hosts is passed over, since it may hold our own lines."""
    answers = {}
    for name in names:
        query = f"getent -s dns ahostsv4 {shlex.quote(name)} || getent ahostsv4 {shlex.quote(name)}.local"
        output = transport.script(query).stdout.decode(errors="replace")
        answers[name] = list(dict.fromkeys(re.findall(r"^([0-9.]+)\s", output, re.MULTILINE)))
    return answers
