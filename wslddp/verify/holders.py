"""Which program holds a port."""

import socket
from collections import Counter
from collections.abc import Container
from contextlib import ExitStack, suppress

import psutil

from wslddp.ports import expand

_ENOUGH = 8  # kernel-chosen ports for a small job


def holder(ports: Container[int]) -> str:
    """The process with the most sockets on these ports; empty if none is seen."""
    with suppress(psutil.Error):
        sockets = [each for each in psutil.net_connections("tcp") if each.laddr and each.laddr.port in ports]
        for pid, _ in Counter(each.pid for each in sockets if each.pid).most_common(1):
            return f"{psutil.Process(pid).name()} (process {pid})"
        if any(each.status == psutil.CONN_LISTEN for each in sockets):
            return "a process of another account"
    return ""


def range_holder(port_range: str) -> str:
    """Who has used the kernel's range up; empty if it has room."""
    try:
        with ExitStack() as stack:
            for _ in range(_ENOUGH):
                stack.enter_context(socket.socket()).bind(("", 0))
    except OSError:
        return holder(expand([port_range])) or "other programs"
    return ""
