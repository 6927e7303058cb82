"""From a --remote to the two sides of that PC."""

import socket
import threading
from collections.abc import Sequence
from contextlib import suppress

from wslddp.findings import Problem
from wslddp.network import is_loopback, within
from wslddp.settings import Peer, Remote, is_host_name
from wslddp.setup.state import State, observe_linux, observe_rest
from wslddp.transport import Transport
from wslddp.transport.passwords import Passwords
from wslddp.transport.pc import Pc
from wslddp.transport.ssh import Ssh, SshToLinux, SshToWindows
from wslddp.transport.wsl import Wsl


class Connector:
    def __init__(self, seat: Pc, remotes: Sequence[Remote]) -> None:
        self._seat, self._remotes = seat, remotes
        self._passwords = Passwords()
        self._asking_windows = threading.Lock()
        self._seat_state: State | None = None
        for remote in remotes:  # now, before progress lines take the screen
            if remote.scheme != "ssh":
                self._passwords.get(remote.account, "Windows")

    def _look_up(self, host: str) -> tuple[str, bool]:
        """Its address, and whether this system's resolver knows it. In WSL, often only Windows knows PC names."""
        with suppress(OSError, UnicodeError):
            return socket.gethostbyname(host), True
        with self._asking_windows:
            if self._seat_state is None:
                peers = [Peer(each.host) for each in self._remotes if not within(each.host, "0.0.0.0/0")]
                self._seat_state = observe_rest(self._seat, observe_linux(self._seat), peers)
        named = (each.host for each in self._remotes if each.host.lower() == host.lower())
        return next(iter(self._seat_state.addresses_of(next(named, host))), ""), False

    def connect(self, remote: Remote, distro: str) -> tuple[Pc, str]:
        """Also gives the address that it was reached at; empty if that is not its own, as through a tunnel."""
        windows: Transport
        if remote.scheme == "ssh":
            ssh = Ssh(remote)
            host = ssh.real_host()
            address, known = self._look_up(host) if is_host_name(host) else ("", False)
            if address and not known:
                ssh.connect_to(host, address)
            address = "" if is_loopback(address) else address
            if (shell := ssh.shell()) == "posix":
                return Pc(SshToLinux(ssh, self._passwords), None, remote=True), address
            windows = SshToWindows(ssh, powershell=shell == "powershell")
        else:
            from wslddp.transport.winrm import WinRm

            if not (address := self._look_up(remote.host)[0]):
                raise Problem("unknown-peer", variant="remote", peer=remote.host)
            windows = WinRm(remote, address, self._passwords.get(remote.account, "Windows"))
        return Pc(Wsl(windows, distro), windows, distro, remote=True), address
