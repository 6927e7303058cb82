"""Reach a remote PC: find its address, and give the transports to its Windows and its Linux."""

import socket
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from wslddp.findings import Problem
from wslddp.group import lenders
from wslddp.linux import facts as linux_facts
from wslddp.linux import hosts
from wslddp.names import is_host_name, short_name
from wslddp.network import Adapter, is_address, is_loopback
from wslddp.settings import PAIRED, Remote
from wslddp.setup.state import State, observe_linux
from wslddp.transport import Transport
from wslddp.transport.passwords import Passwords
from wslddp.transport.pc import Pc
from wslddp.transport.ssh import Ssh, SshToLinux, SshToWindows
from wslddp.transport.wsl import Wsl
from wslddp.windows import powershell


def ask_for_passwords(remotes: Sequence[Remote]) -> None:
    """Find the passwords that these remotes need. They are kept in memory until the command ends."""
    for remote in remotes:
        if remote.scheme.startswith("winrm"):
            Passwords().get(remote.account, "Windows")


class Connector:
    """Connects from this PC to remote ones, several at a time."""

    def __init__(self, seat: Pc, remotes: Sequence[Remote], connect_seconds: int, names: Mapping[str, str]) -> None:
        self._seat, self._remotes, self._seconds, self._names = seat, remotes, connect_seconds, names
        self._passwords = Passwords()
        self._asking_the_network = threading.Lock()
        self._answers: dict[str, list[str]] = {}
        self._windows_adapters: list[Adapter] = []  # known once a name has been looked up
        ask_for_passwords(remotes)  # now, before progress lines take the screen

    @cached_property
    def _seat_state(self) -> State:
        return observe_linux(self._seat)

    def _ask_the_network(self, host: str) -> list[str]:
        """Look a name up without our own hosts lines. In WSL, often only Windows knows the names of PCs."""
        host = host.lower()  # PowerShell's tables take names that differ in case for one
        with self._asking_the_network:
            if host not in self._answers:
                names = list({host, *(remote.host.lower() for remote in self._remotes if not is_address(remote.host))})
                if self._seat.windows:
                    lookup = powershell.resolve(self._seat.windows, names)
                    self._answers |= lookup.resolved
                    self._windows_adapters = lookup.adapters
                else:
                    self._answers |= linux_facts.resolve(self._seat.linux, names)
        return self._seat_state.knowing(self._answers).addresses_of(host)

    def _own_adapters(self) -> list[Adapter]:
        return self._windows_adapters or self._seat_state.adapters

    def _look_up(self, host: str) -> tuple[str, bool]:
        """Find a host's address, and say whether this system's own resolver can be relied on to give it.

        It cannot where it has that from a hosts line of ours, which the command may be about to change.
        """
        if host in self._names and (found := self._ask_the_network(self._names[host])) and host not in found:
            return found[0], False
        from_resolver = ""
        with suppress(OSError, UnicodeError):
            from_resolver = socket.gethostbyname(host)
        if is_address(host) or (from_resolver and not self._is_in_our_hosts_lines(host)):
            return from_resolver, True
        found = self._ask_the_network(host)
        address = found[0] if found and from_resolver not in found else from_resolver
        return address, False

    def _is_in_our_hosts_lines(self, host: str) -> bool:
        return hosts.has_our_line_for(self._seat_state.linux.files.get("hosts"), host)

    def _has_worked_before(self, remote: Remote) -> bool:
        """Say whether setup has reached this remote, in this way, and given this PC a peer for it."""
        journal = self._seat_state.journal
        if journal is None or remote not in journal.target.settings.remotes:
            return False
        peers = journal.target.peers
        return any(remote.host == peer.address or short_name(remote.host) == short_name(peer.name) for peer in peers)

    def connect(self, remote: Remote, distro: str) -> tuple[Pc, str]:
        """Reach a PC, and give it with its address. That is empty if it is not the PC's own, as through a tunnel."""
        if remote.scheme == PAIRED:
            search = lenders.Search(remote.host, self._seat_state, self._ask_the_network, self._own_adapters)
            return search.connect(self._seconds)
        windows: Transport
        has_worked = self._has_worked_before(remote)
        if remote.scheme == "ssh":
            ssh = Ssh(remote, has_worked=has_worked, connect_seconds=self._seconds)
            host = ssh.real_host()
            address, known = self._look_up(host) if is_host_name(host) else ("", False)
            if address and not known:
                ssh.connect_to(host, address)
            ssh.address = address or host
            address = "" if is_loopback(address) else address
            if (shell := ssh.shell()) == "posix":
                return Pc(SshToLinux(ssh, self._passwords), None, remote=True), address
            windows = SshToWindows(ssh, powershell=shell == "powershell")
        else:
            from wslddp.transport.winrm import WinRm

            if not (address := self._look_up(remote.host)[0]):
                raise Problem("unknown-peer", variant="remote", peer=remote.host)
            password = self._passwords.get(remote.account, "Windows")
            windows = WinRm(remote, address, password, has_worked=has_worked, connect_seconds=self._seconds)
        return Pc(Wsl(windows, distro), windows, distro, remote=True), address
