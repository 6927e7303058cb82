"""Somewhere that processes run: a distro, a Linux PC or Windows. It has its own files, processes and host name.

Only one user id is mapped, so rights are made of mounts: in an ordinary account's view, the system's folders are
read-only, and a user namespace of its own keeps that account from changing the network.
"""

import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import threading
from functools import cache
from pathlib import Path

from tests.lab import kernel

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
SYSTEM_PATH = f"{ROOT}/.venv/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
VIEWS = {}  # by the inode of their mount namespace, which is how a caller is recognised


def pwsh():
    return shutil.which("pwsh") or str(ROOT / ".tools/pwsh/bin/pwsh")


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def write_stand_in(path, program=""):
    """A program that the supervisor carries out."""
    command = [
        os.path.realpath(sys.executable),
        "-IS",
        str(HERE / "client.py"),
        os.environ["WSLDDP_LAB"],
        program or path.name,
    ]
    write_script(path, f'exec {shlex.join(command)} "$@"')


@cache
def _ordinary_account():
    with subprocess.Popen(
        ["unshare", "--map-user=1000", "--map-group=1000", "sh", "-c", "echo; read x"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as holder:
        holder.stdout.readline()
        return os.open(f"/proc/{holder.pid}/ns/user", os.O_RDONLY)


class View:
    """A place as one account sees it."""

    def __init__(self, place, account, fd):
        self.place, self.account, self.fd = place, account, fd

    def spawn(self, argv, env, cwd="/", fds=(subprocess.DEVNULL,) * 3):
        place = self.place
        namespaces = [place.network.fd, place.uts, self.fd, *([_ordinary_account()] if self.account == "user" else [])]

        def enter():
            for fd in namespaces:
                kernel.setns(fd)
            os.chdir(cwd if os.path.isdir(cwd) else "/")

        def start():
            kernel.setns(place.pids)
            stdin, stdout, stderr = fds
            return subprocess.Popen(
                argv, stdin=stdin, stdout=stdout, stderr=stderr, env=env, preexec_fn=enter, start_new_session=True
            )

        return kernel.in_thread(start)

    def start(self, argv, env, until_ready=False):
        """In the background. It is ready once it has printed a line."""
        output = subprocess.PIPE if until_ready else subprocess.DEVNULL
        process = self.spawn(argv, env, fds=(subprocess.DEVNULL, output, subprocess.DEVNULL))
        threading.Thread(target=process.wait, daemon=True).start()  # or it would keep its place from ending
        if until_ready:
            with process.stdout:
                process.stdout.readline()
        return process

    def unmount(self, path):
        process = View(self.place, "root", self.fd).spawn(["umount", "-l", path], {"PATH": SYSTEM_PATH})
        if process.wait():
            raise RuntimeError(f"{path} stays hidden")

    def sh(self, script):
        process = self.spawn(["sh", "-ec", script], {"PATH": SYSTEM_PATH}, fds=(subprocess.PIPE,) * 3)
        output, errors = process.communicate()
        if process.returncode:
            raise RuntimeError(f"{script}: {errors.decode()}")
        return output.decode()


class Place:
    def __init__(self, owner, network, hostname, binds, protected, views):
        """`binds` are (source, target) pairs. `views` maps each account to the paths that it, too, cannot write."""
        self.owner, self.network = owner, network
        needed = [ROOT, Path(sys.base_prefix), Path(pwsh()).resolve().parents[1], Path(os.environ["WSLDDP_LAB"])]
        needed += Path("/home").glob("*")
        hidden = [path for path in needed if any(path.is_relative_to(target) for _, target in binds)]
        spec = {
            "hostname": hostname,
            "binds": [(str(source), str(target)) for source, target in [*binds, *zip(hidden, hidden, strict=True)]],
            "protected": [*filter(os.path.isdir, ["/usr", "/opt", "/boot", "/sys", "/proc/sys"]), *protected],
            "views": views,
        }
        self._channel, theirs = socket.socketpair()
        with theirs:
            command = ["unshare", "-mpuf", "--mount-proc", sys.executable, "-Sm", "tests.lab.init", json.dumps(spec)]
            self._init = network.call(lambda: subprocess.Popen(command, stdin=theirs, cwd=ROOT))
        self._fds = socket.recv_fds(self._channel, 1, 8)[1]
        if not self._fds:
            raise RuntimeError(f"{hostname} did not start")
        self.pids, self.uts, *mounts = self._fds
        self.views = {account: View(self, account, fd) for account, fd in zip(views, mounts, strict=True)}
        VIEWS.update({os.fstat(view.fd).st_ino: view for view in self.views.values()})

    def stop(self):
        self._channel.close()
        self._init.wait()
        for view in self.views.values():
            del VIEWS[os.fstat(view.fd).st_ino]
        for fd in self._fds:
            os.close(fd)
