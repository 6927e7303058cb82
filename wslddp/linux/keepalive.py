"""Switches TCP keep-alive on for the connections that other processes have made to the peers.

WSL's NAT forgets a connection that has idled for half an hour. torch's have no keep-alive, and the one from torchrun to
the store idles for the whole job. No setting changes that, so this borrows each socket from its process for a moment.
Linux allows that to root, and to the process's ancestors.

`wslddp run` calls it. The boot hook runs it as a script, with the peers' addresses as arguments, in the system's own
Python. So it needs nothing of wslddp's, and works in Python 3.8. `wslddp undo` removes that copy.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import socket
import sys
import time
from collections.abc import Iterable, Iterator
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path

SWEEP_SECONDS = 5
_PROBE_SECONDS = 10
_MOST_PROBES = 127  # Linux's limit. A connection then outlasts 21 minutes without the network.
_PIDFD_OPEN, _PIDFD_GETFD = 434, 438  # system calls, which have these numbers on every processor
_ESTABLISHED = "01"
_IPV4_IN_IPV6 = "0000000000000000FFFF0000"


def _connections() -> Iterator[tuple[IPv4Address, str]]:
    """List the other end of each established IPv4 connection, and the name that its socket has in /proc/PID/fd."""
    for table in (Path("/proc/net/tcp"), Path("/proc/net/tcp6")):
        for line in table.read_text().splitlines()[1:] if table.exists() else ():
            fields = line.split()
            remote, state, inode = fields[2].partition(":")[0], fields[3], fields[9]
            if state == _ESTABLISHED and remote[:-8] in ("", _IPV4_IN_IPV6):
                yield IPv4Address(int(remote[-8:], 16).to_bytes(4, sys.byteorder)), f"socket:[{inode}]"


def _system_call(number: int, *arguments: int) -> int:
    result: int = ctypes.CDLL(None, use_errno=True).syscall(*map(ctypes.c_long, (number, *arguments)))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _switch_on(pid: int, descriptor: int) -> None:
    process = _system_call(_PIDFD_OPEN, pid, 0)
    try:
        borrowed = _system_call(_PIDFD_GETFD, process, descriptor, 0)
    finally:
        os.close(process)
    with socket.socket(fileno=borrowed) as connection:
        if not connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE):  # or its program has chosen for itself
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, _PROBE_SECONDS)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, _PROBE_SECONDS)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPCNT, _MOST_PROBES)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)


class Keeper:
    """Switches keep-alive on for other processes' connections to the peers."""

    def __init__(self, peers: Iterable[str]) -> None:
        """`peers` are addresses or subnets."""
        self._peers = [IPv4Network(peer) for peer in peers]
        self._handled: set[str] = set()

    def sweep(self) -> None:
        """Handle the connections that are new since the last sweep. Processes are searched only if there are any."""
        present = {name for remote, name in _connections() if any(remote in peer for peer in self._peers)}
        new, self._handled = present - self._handled, present
        for pid in filter(str.isdigit, os.listdir("/proc")) if new else ():
            with contextlib.suppress(OSError):  # the process has ended, or is another account's
                for descriptor in os.listdir(f"/proc/{pid}/fd"):
                    with contextlib.suppress(OSError):
                        if os.readlink(f"/proc/{pid}/fd/{descriptor}") in new:
                            _switch_on(int(pid), int(descriptor))


def main() -> None:
    keeper = Keeper(sys.argv[1:])
    while True:
        keeper.sweep()
        time.sleep(SWEEP_SECONDS)


if __name__ == "__main__":
    main()
