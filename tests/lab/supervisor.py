"""The process that owns a lab. It is root in namespaces of its own, and everything ends with it."""

import json
import marshal
import os
import re
import resource
import signal
import socket
import struct
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path

from tests.lab import cmdlets, faults
from tests.lab.caller import Caller, Refused
from tests.lab.lan import Lan
from tests.lab.pc import BUILDS, Pc
from tests.lab.place import VIEWS
from tests.lab.programs import run_program


class Supervisor:
    def __init__(self, folder):
        self.folder, self.lan = folder, Lan()

    def pc(self, name):
        if name not in self.lan.pcs:
            raise Refused(f"the lab has no PC named {name}; it has {', '.join(self.lan.pcs) or 'none'}")
        return self.lan.pcs[name]

    def up(self, caller, pcs):
        pairs = [word.partition(":")[::2] for word in pcs]
        for index, (name, kind) in enumerate(pairs):
            if not re.fullmatch(r"[A-Za-z][A-Za-z0-9-]{0,14}", name) or kind not in BUILDS:
                raise Refused(f"{pcs[index]} is not NAME:KIND; the kinds are {', '.join(BUILDS)}")
            if name in self.lan.pcs or name in dict(pairs[:index]):
                raise Refused(f"there is a PC named {name} already; `tests/lab/lab down` removes all")
        for name, kind in pairs:
            self.lan.pcs[name] = Pc(self.lan, self.folder / "pcs" / name, kind)
            caller.write(f"{name} ({kind}) is at {self.lan.pcs[name].port.address}\n")

    def exec(self, caller, name, argv, windows, admin):
        pc = self.pc(name)
        if not (windows or admin):
            with pc.session() as (distro, variables):
                return caller.run(distro.place.views["user"], argv, distro.environment("user", caller.env) | variables)
        if not pc.windows:
            raise Refused(f"{name} has no Windows")
        account = "admin" if admin else "user"
        return caller.run(pc.windows.place.views[account], argv, pc.windows.environment(account, caller.env))

    def address(self, caller, name):
        caller.write(f"{self.pc(name).port.address or ''}\n")

    def reboot(self, caller, name, new_address):
        self.pc(name).reboot(new_address)

    def fault(self, caller, name, fault):
        faults.plant(self.pc(name), fault)

    def state(self, caller, name):
        caller.write(json.dumps(self.pc(name).state(), indent=1) + "\n")

    def counts(self, caller, name):
        pc = self.pc(name)
        now = {
            **pc.windows.count_power_requests(),
            "distros": sum(bool(each.place) for each in pc.distros.values()),
        }
        caller.write(json.dumps({**pc.windows.counts, **now}) + "\n")

    def down(self, caller):
        (self.folder / "socket").unlink()
        os._exit(0)

    def _cmdlet(self, caller, request):
        name, parameters = request["cmdlet"], request["parameters"]
        try:
            if name == "elevate":
                return {"rows": cmdlets.elevate(caller, **parameters)}
            if "NetFirewall" in name:
                time.sleep(caller.pc.windows.firewall.delay)
            with caller.pc.lock:
                return {"rows": cmdlets.CMDLETS[name](caller, **parameters) or []}
        except Refused as refusal:
            return {"error": str(refusal), "category": refusal.category}

    def _command(self, caller, request):
        try:
            if "program" in request:
                return run_program(caller, request["program"], request["arguments"])
            return getattr(self, request.pop("command"))(caller, **request) or 0
        except Refused as refusal:
            caller.write(f"{refusal}\n" if caller.view else f"lab: {refusal}\n", 2)
            return 1 if caller.view else 2
        except Exception:
            caller.write(traceback.format_exc(), 2)
            return 70

    def serve(self, channel):
        """PowerShell sends J and a line of JSON. client.py sends M, its streams and a marshalled request."""
        with channel, suppress(ConnectionError, FileNotFoundError):
            pid = struct.unpack("3i", channel.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
            view = VIEWS.get(os.stat(f"/proc/{pid}/ns/mnt").st_ino) if pid else None
            kind, fds, *_ = socket.recv_fds(channel, 1, 3)
            if kind == b"J":
                request = json.loads(channel.makefile("rb").readline())
                channel.sendall(json.dumps(self._cmdlet(Caller(view, channel, [], "/", {}, pid), request)).encode())
            elif kind == b"M":
                try:
                    size = int.from_bytes(channel.recv(4, socket.MSG_WAITALL), "big")
                    request = marshal.loads(channel.recv(size, socket.MSG_WAITALL))
                    status = self._command(Caller(view, channel, fds, request.pop("cwd"), request.pop("env")), request)
                finally:
                    for fd in fds:
                        os.close(fd)
                channel.send(bytes([status]))


def main():
    folder = Path(os.environ["WSLDDP_LAB"])
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 65536),) * 2)
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):  # an ignored signal would stay ignored in every PC
        signal.signal(number, lambda *_: None)
    supervisor = Supervisor(folder)
    server = socket.socket(socket.AF_UNIX)
    server.bind(str(folder / "socket"))
    server.listen(128)
    print("ready", flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    while True:
        threading.Thread(target=supervisor.serve, args=(server.accept()[0],), daemon=True).start()


main()
