"""What Windows looks like now, as the PowerShell module's Get-WslDdpFact reports it."""

import re
from ipaddress import IPv4Address, IPv4Network, summarize_address_range

import msgspec

from wslddp.network import Adapter


class PowerShellData(msgspec.Struct, frozen=True, rename="camel"):
    """Data shared with PowerShell."""


class Forward(PowerShellData, frozen=True):
    """A portproxy rule."""

    listen_address: str
    listen_port: int
    connect_address: str
    connect_port: int

    def __str__(self) -> str:
        return f"{self.listen_address}:{self.listen_port} -> {self.connect_address}:{self.connect_port}"


class Listener(PowerShellData, frozen=True):
    """A listening socket on Windows."""

    address: str
    port: int
    process: str = ""


class Rule(PowerShellData, frozen=True):
    """An inbound TCP rule of either firewall."""

    kind: str  # 'host' is Windows Firewall; 'hyperv' guards the WSL VM
    ports: tuple[str, ...]
    remote: tuple[str, ...]
    profile: str = "Any"
    name: str = ""
    action: str = "Allow"
    enabled: bool = True

    def applies_to(self, profile: str) -> bool:
        return self.profile == "Any" or profile in self.profile

    def networks(self, local: IPv4Network) -> frozenset[IPv4Network]:
        """Give the remote addresses in one spelling. Windows reads /24 back as /255.255.255.0, and has keywords."""
        keywords = {"any": "0.0.0.0/0", "localsubnet": str(local), "localsubnet4": str(local)}
        networks: set[IPv4Network] = set()
        for entry in self.remote:
            first, dash, last = keywords.get(entry.lower(), entry).partition("-")
            try:
                if dash:
                    networks.update(summarize_address_range(IPv4Address(first), IPv4Address(last)))
                else:
                    networks.add(IPv4Network(first, strict=False))
            except ValueError:
                continue  # IPv6, or a keyword that does not cover PCs on the LAN
        return frozenset(networks)


class Policy(PowerShellData, frozen=True):
    """Windows Firewall's settings for one profile."""

    profile: str
    enabled: bool = True
    local_rules: bool = True
    inbound: bool = True


class VmPolicy(PowerShellData, frozen=True):
    """How the Hyper-V firewall treats WSL as a whole."""

    filters: bool = True  # it is on, and blocks what no rule allows
    host_rules: bool = True  # Windows Firewall's rules count too


class WindowsService(PowerShellData, frozen=True):
    """The state of a Windows service."""

    running: bool = True
    start_type: str = "Automatic"

    @property
    def disabled(self) -> bool:
        return self.start_type == "Disabled"


class Paths(PowerShellData, frozen=True):
    """Where the files that we read or write are on this PC."""

    wslconfig: str
    address: str
    user_journal: str
    folder: str
    schtasks: str
    startup: str = ""


class Files(PowerShellData, frozen=True):
    """The contents of those files; None for one that is not there."""

    wslconfig: bytes | None = None
    address: bytes | None = None
    user_journal: bytes | None = None
    config: bytes | None = None
    journal: bytes | None = None
    startup: bytes | None = None


class WindowsFacts(PowerShellData, frozen=True):
    """A list that is None could not be read."""

    name: str
    build: int
    account: str
    paths: Paths
    files: Files = Files()
    server: bool = False
    wsl_version: tuple[str, ...] = ()
    wsl_list: tuple[str, ...] = ()
    adapters: tuple[Adapter, ...] = ()
    resolved: dict[str, list[str]] = msgspec.field(default_factory=dict)
    forwards: tuple[Forward, ...] = ()
    listeners: tuple[Listener, ...] = ()
    excluded: tuple[str, ...] = ()
    dynamic: tuple[str, ...] = ()
    hyperv: bool = False
    elevated: bool = False
    own_rules: tuple[Rule, ...] | None = ()
    other_rules: tuple[Rule, ...] | None = ()
    policies: tuple[Policy, ...] | None = ()
    vm_policies: tuple[VmPolicy, ...] | None = ()
    other_firewalls: tuple[str, ...] | None = ()
    ip_helper: WindowsService | None = WindowsService()  # which listens for the forwards
    task: str = "Absent"
    task_is_current: bool = False
    has_folder: bool = False
    has_leftovers: bool = False

    @property
    def wsl_release(self) -> tuple[int, ...]:
        """From the first line of `wsl --version`, whose label is translated. Empty for the WSL built into Windows."""
        match = re.search(r"([0-9]+)\.([0-9]+)\.([0-9]+)", self.wsl_version[0] if self.wsl_version else "")
        return tuple(map(int, match.groups())) if match else ()

    @property
    def distros(self) -> list[str]:
        return [match[1] for row in self.wsl_list if (match := re.fullmatch(r"[* ] (\S+) +\S+ +[12]\s*", row))]

    def lan_adapters(self) -> list[Adapter]:
        return [adapter for adapter in self.adapters if not adapter.wsl]
