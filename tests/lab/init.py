"""Process 1 of a distro or of Windows: makes its mounts, hands its namespaces to the supervisor, and reaps orphans."""

import json
import os
import signal
import socket
import sys

from tests.lab import kernel


def main():
    spec, channel = json.loads(sys.argv[1]), socket.socket(fileno=0)
    socket.sethostname(spec["hostname"])
    sources = [os.open(source, os.O_PATH) for source, _ in spec["binds"]]  # before a mount hides them
    for fd, (_, target) in zip(sources, spec["binds"], strict=True):
        if not os.path.exists(target):
            os.makedirs(target)
        kernel.bind(f"/proc/self/fd/{fd}", target)
    kernel.mount("tmpfs", "/dev/shm", "tmpfs")
    for path in spec["protected"]:
        kernel.protect(path)
    kernel.protect("/proc/sys/net", writable=True)
    fds = [os.open(f"/proc/self/ns/{kind}", os.O_RDONLY) for kind in ("pid", "uts")]
    for protected in spec["views"].values():  # each has the rights of the one before it, or fewer
        kernel.unshare(kernel.NEWNS)
        for path in protected:
            kernel.protect(path)
        fds.append(os.open("/proc/self/ns/mnt", os.O_RDONLY))
    socket.send_fds(channel, [b"."], fds)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    channel.recv(1)  # the supervisor closes it to switch this place off, which kills all that runs here


main()
