"""The system calls for namespaces and mounts that Python 3.10 lacks."""

import ctypes
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

NEWNS, NEWNET = 0x20000, 0x40000000
RDONLY, REMOUNT, BIND, REC = 1, 32, 4096, 16384
_libc = ctypes.CDLL(None, use_errno=True)


def _checked(result, what):
    if result:
        raise OSError(ctypes.get_errno(), f"{what}: {os.strerror(ctypes.get_errno())}")


def setns(fd):
    _checked(_libc.setns(fd, 0), "setns")


def unshare(flags):
    _checked(_libc.unshare(flags), "unshare")


def mount(source, target, kind="", flags=0, data=""):
    words = [os.fsencode(word) or None for word in (source, target, kind, data)]
    _checked(_libc.mount(*words[:3], ctypes.c_ulong(flags), words[3]), f"mount {source} on {target}")


def bind(source, target):
    mount(source, target, flags=BIND | REC)


def protect(path, writable=False):
    """Make one tree read-only, or an exception inside such a tree. Inherited flags cannot be dropped."""
    bind(path, path)
    inherited = os.statvfs(path).f_flag & (os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC)
    mount("", path, flags=REMOUNT | BIND | inherited | (0 if writable else RDONLY))


def in_thread(function):
    """A thread's namespaces end with it."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


class Network:
    """A network namespace, which lives while this object is open or a process is in it."""

    def __init__(self, own=False):
        def make():
            if not own:
                unshare(NEWNET)
            return os.open("/proc/thread-self/ns/net", os.O_RDONLY)

        self.fd = in_thread(make)
        self.path = f"/proc/{os.getpid()}/fd/{self.fd}"
        self.ip("link set lo up")

    def call(self, function):
        return in_thread(lambda: (setns(self.fd), function())[1])

    def run(self, *argv, stdin=""):
        done = self.call(lambda: subprocess.run(argv, input=stdin, capture_output=True, text=True))
        if done.returncode:
            raise RuntimeError(f"{' '.join(argv)}: {done.stderr}\n{stdin}")
        return done.stdout

    def ip(self, *lines):
        self.run("ip", "-batch", "-", stdin="".join(f"{line}\n" for line in lines))

    def nft(self, table, body):
        """Replace one table."""
        self.run("nft", "-f", "-", stdin=f"table {table}\ndelete table {table}\ntable {table} {{\n{body}\n}}\n")

    def sysctl(self, **values):
        """Names are below /proc/sys/net, with __ for a slash."""

        def write():
            for name, value in values.items():
                with open(f"/proc/sys/net/{name.replace('__', '/')}", "w") as file:
                    file.write(str(value))

        self.call(write)

    def close(self):
        os.close(self.fd)
