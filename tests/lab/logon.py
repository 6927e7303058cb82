"""A remote session on Windows, over WinRM or OpenSSH: its shell, and the services' listening ports."""

import os
import re
import socket
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path

from tests.lab.caller import Refused
from tests.lab.place import SYSTEM_PATH


def shell(windows, account, line):
    """The command and environment for one line of cmd.exe: as much of it as the lab knows, and its length limit."""
    time.sleep(windows.pc.remote_delay)
    env = windows.environment(account)
    if len(line) > 8191:
        return ["sh", "-c", "echo The command line is too long. >&2; exit 1"], env
    line = re.sub(r"%(\w+)%", lambda match: env.get(match[1], match[0]), line)
    if re.search(r"[&|<>^]", re.sub(r'"[^"]*"', "", line)):
        raise Refused(f"The lab's cmd.exe has no pipes or redirection: {line}")
    program, *arguments = [
        quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|(\S+)', line.removeprefix("call "))
    ]
    if program == "echo":
        return ["printf", "%s\r\n", line[5:]], env
    missing = 'echo "The system cannot find the path specified." >&2; exit 1'
    path = program.replace("C:", "/mnt/c").replace("\\", "/")
    return ["sh", "-c", f'command -v "$0" >/dev/null && exec "$0" "$@"; {missing}', path, *arguments], env


def spawn(windows, account, line, fds):
    argv, env = shell(windows, account, line)
    process = windows.place.views[account].spawn(argv, env, fds=fds)
    threading.Thread(target=process.wait, daemon=True).start()
    return process


def listen(network, port, serve):
    listener = network.call(lambda: socket.create_server(("", port)))

    def one(connection):
        with connection, suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            serve(connection)

    def accept():
        while True:
            threading.Thread(target=one, args=(listener.accept()[0],), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()


def key(name):
    """The path of a private key, which is made when it is first needed."""
    path = Path(os.environ["WSLDDP_LAB"], "pcs", f"{name}.ssh")
    if not path.exists():
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path


def start_sshd(pc):
    """The real OpenSSH server, once for each connection. On Windows it hands the line to the lab's shell."""
    options = {"HostKey": key(pc.hostname), "AuthorizedKeysFile": f"{key('user')}.pub", "StrictModes": "no"}
    options |= {"PasswordAuthentication": "no", "KbdInteractiveAuthentication": "no", "UsePAM": "no"}
    options["SetEnv"] = f"PATH={SYSTEM_PATH.partition(':')[2]}"  # where the lab's sudo is
    if pc.windows:
        options["ForceCommand"] = "/mnt/c/Windows/System32/OpenSSH/logon.exe"
        options["KexAlgorithms"] = "curve25519-sha256"  # up to 9.8 it has none that is post-quantum
    argv = ["/usr/sbin/sshd", "-i", "-f", "/dev/null", *(f"-o{name}={value}" for name, value in options.items())]

    def serve(connection):
        place = pc.windows.place if pc.windows else pc.running().place
        time.sleep(0 if pc.windows else pc.remote_delay)
        process = place.views["user"].spawn(argv, {}, fds=(connection, connection, subprocess.DEVNULL))
        connection.close()
        process.wait()

    listen(pc.outer, 22, serve)
