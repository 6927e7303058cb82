"""Which program holds a port."""

import socket
from collections import Counter
from collections.abc import Container
from contextlib import ExitStack, suppress

import psutil

from wslddp.ports import expand

_ENOUGH = 8  # kernel-chosen ports for a small job


def owner(ports: Container[int]) -> str:
    """Name the process that has the most sockets on these ports. Empty if none is seen."""
    with suppress(psutil.Error):
        sockets = [each for each in psutil.net_connections("tcp") if each.laddr and each.laddr.port in ports]
        for pid, _ in Counter(each.pid for each in sockets if each.pid).most_common(1):
            return f"{psutil.Process(pid).name()} (process {pid})"
        if any(each.status == psutil.CONN_LISTEN for each in sockets):
            return "a process of another account"
    return ""


def range_owner(port_range: str) -> str:
    """Name the process that has used the kernel's range up. Empty if the range has room."""
    try:
        with ExitStack() as stack:
            for _ in range(_ENOUGH):
                stack.enter_context(socket.socket()).bind(("", 0))
    except OSError:
        return owner(expand([port_range])) or "other programs"
    return ""


def is_listening(port: int) -> bool:
    """Say whether something listens on a port, without dialling it. Where the system will not tell, say yes."""
    try:
        sockets = psutil.net_connections("tcp")
    except psutil.Error:
        return True
    return any(each.status == psutil.CONN_LISTEN and each.laddr and each.laddr.port == port for each in sockets)
