"""One start of WSL's virtual machine: the network that all distros share."""

import re
import socket

from tests.lab.distro import read_ini
from tests.lab.kernel import Network
from tests.lab.mirrored_ports import PortTracker

_WINDOWS_PORTS = ("22", "5985-5986", "49152-65534")  # in mirrored mode, these stay with Windows
_REFUSES_DYNAMIC_PORTS = ((2, 8, 7), (2, 9, 4))  # these releases of WSL let a mirrored guest bind none of them
# The NAT passes on only what belongs to a connection that it still remembers.
_NAT = """
    set open {{ type ipv4_addr . inet_service . ipv4_addr . inet_service; flags dynamic, timeout; timeout {seconds}s; }}
    chain forward {{
        type filter hook forward priority -10;
        iifname "wsl0" tcp flags & (syn | ack) == syn update @open {{ {out} }} accept
        iifname "wsl0" {out} @open update @open {{ {out} }} accept
        oifname "wsl0" {back} @open update @open {{ {back} }} accept
        meta l4proto tcp drop
    }}
"""


def _outcome(windows, config):
    """The mode that WSL starts in, and the warnings that it prints."""
    asked = config.get("wsl2.networkingmode", config.get("experimental.networkingmode", "nat")).lower()
    mode = asked
    if asked == "mirrored":
        mode = windows.mirrored_gives.replace("only-lo", "mirrored") if windows.hyperv else "nat"
    mode = "none" if config.get("wsl2.safemode") == "true" else windows.policy_mode or mode
    warnings = [f"Failed to configure network (networkingMode {asked}), falling back to {mode}."] * (mode != asked)
    if mode == "mirrored" and "wsl2.localhostforwarding" in config:
        warnings.append("The wsl2.localhostForwarding setting has no effect when using mirrored networking mode")
    return mode, warnings


class Vm:
    def __init__(self, pc):
        self.pc, self.windows, self.network = pc, pc.windows, Network()
        path = self.windows.profile / ".wslconfig"
        config = read_ini(path.read_bytes()) if path.exists() else {}
        self.mode, self.warnings = _outcome(self.windows, config)
        size = re.fullmatch(r"(\d+)([MG])B?", config.get("wsl2.memory", ""))
        self.memory = size and int(size[1]) << {"M": 20, "G": 30}[size[2]]
        self._held = {}
        self._ignored_ports = {int(port) for port in config.get("experimental.ignoredports", "").split(",") if port}
        if self.windows.hyperv:
            self.network.ip("addr add 10.255.255.254/32 dev lo")  # DNS tunnelling
        if self.mode == "nat":
            self._start_nat()
        elif self.mode == "mirrored":
            self._start_mirrored()
        if device := {"nat": "eth0", "mirrored": "eth2"}.get(self.mode):  # the guest takes Windows' MTU
            words = self.windows.network.run("ip", "-o", "link", "show", "lan0").split()
            self.network.ip(f"link set {device} mtu {words[words.index('mtu') + 1]}")

    def _start_nat(self):
        outer = self.windows.network
        outer.ip(
            f"link add wsl0 up type veth peer name eth0 netns {self.network.path}",
            f"addr add {self.windows.gateway}/20 dev wsl0",
        )
        self.network.ip(
            "link set eth0 up",
            f"addr add {self.windows.guest}/20 dev eth0",
            f"route add default via {self.windows.gateway}",
        )
        self.reset_nat()

    def reset_nat(self):
        """Forget every connection, and take up the present time-out."""
        out, back = "ip saddr . tcp sport . ip daddr . tcp dport", "ip daddr . tcp dport . ip saddr . tcp sport"
        self.windows.network.nft("ip nat_memory", _NAT.format(seconds=self.windows.nat_time_out, out=out, back=back))

    def _start_mirrored(self):
        """Windows and the guest have one address, and Windows steers what arrives by its port."""
        outer = self.windows.network
        first, last = self.windows.mirrored_range
        self.network.sysctl(ipv4__ip_local_port_range=f"{first} {last}")
        outer.ip(
            f"link add wsl0 up type veth peer name eth2 address 02:00:00:00:00:02 netns {self.network.path}",
            "link add unplugged type veth peer name eth0 netns " + self.network.path,
            "route add default dev wsl0 table 100",
            *(f"rule add pref 1 iif lan0 ipproto tcp dport {ports} lookup local" for ports in _WINDOWS_PORTS),
            "rule add pref 2 iif lan0 ipproto tcp lookup 100",
            f"rule add pref 2 iif lan0 ipproto udp dport {first}-{last} lookup 100",
        )
        outer.sysctl(ipv4__conf__wsl0__proxy_arp=1, ipv4__neigh__wsl0__proxy_delay=0, ipv4__conf__wsl0__accept_local=1)
        self.network.ip("link add loopback0 up type bridge")  # only its name: the tracker gives 127.0.0.1 its ways
        self._tracker = PortTracker(self, self._ignored_ports)
        self.mirror()

    def mirror(self):
        """Follow Windows' adapters."""
        if self.mode != "mirrored" or self.windows.mirrored_gives == "only-lo":
            return
        port = self.pc.port
        self.network.ip("addr flush dev eth2 scope global", f"link set eth2 {'up' if port.address else 'down'}")
        if port.address:
            self.windows.network.ip(f"neigh replace {port.address} lladdr 02:00:00:00:00:02 dev wsl0")
            self.network.ip(
                f"addr add {port.address}/24 dev eth2", f"route replace default via {port.router} metric 30"
            )
        links = self.network.run("ip", "-o", "link")
        for adapter in self.windows.extra_adapters:
            if f" {(name := adapter['mirror'])}@" not in links:
                self.windows.network.ip(f"link add end-{name} up type veth peer name {name} netns {self.network.path}")
                self.network.ip(f"link set {name} up", f"addr add {adapter['address']}/24 dev {name}")
                if adapter["default"]:
                    self.network.ip(f"route add default dev {name} metric {adapter['metric']}")
        self.hold_ports()

    def hold_ports(self):
        """A mirrored guest cannot bind a port that Windows listens on."""
        wanted = set()
        if self.mode == "mirrored":
            wanted = {port for _, port in self.windows.sockets("Listen")} - self._ignored_ports
            if _REFUSES_DYNAMIC_PORTS[0] <= self.windows.wsl_version <= _REFUSES_DYNAMIC_PORTS[1]:
                wanted.update(range(49152, 65536))
        for port in self._held.keys() - wanted:
            self._held.pop(port).close()

        def hold():
            for port in wanted - self._held.keys():
                self._held[port] = socket.socket()
                self._held[port].bind(("", port))

        self.network.call(hold)

    def stop(self):
        outer = self.windows.network
        for holder in self._held.values():
            holder.close()
        if self.mode == "mirrored":
            self._tracker.stop()
            outer.ip(
                *["rule del pref 1"] * len(_WINDOWS_PORTS), "rule del pref 2", "rule del pref 2", "link del unplugged"
            )
            outer.ip(*(f"link del end-{adapter['mirror']}" for adapter in self.windows.extra_adapters))
        if self.mode == "nat":
            outer.run("nft", "delete table ip nat_memory")
        if self.mode in ("nat", "mirrored"):
            outer.ip("link del wsl0")
        self.network.close()
