"""A PC on the LAN: Windows with WSL, or native Linux."""

import hashlib
import threading
import uuid
from contextlib import contextmanager

from tests.lab import kernel
from tests.lab.cable import Cable
from tests.lab.distro import Distro
from tests.lab.lan import Port
from tests.lab.sessions import VM_IDLE_SECONDS, later
from tests.lab.sign_in import sign_in
from tests.lab.vm import Vm
from tests.lab.windows import Windows

BUILDS = {"win10": 19045, "win11": 26100, "linux": None}


class Pc:
    def __init__(self, lan, folder, kind):
        self.lan, self.folder, self.hostname = lan, folder, folder.name
        self.lock = threading.RLock()
        self.vm = self._cable = None
        self._last_network = {}  # of a VM that has stopped for idleness
        self.remote_delay, self.cpu_vendor = 0, ""
        self.signs_in = True
        self.occupants = []  # processes that faults have started
        folder.mkdir(parents=True)
        kernel.mount("tmpfs", folder, "tmpfs")
        self._new_boot()
        self.windows = Windows(self, BUILDS[kind]) if BUILDS[kind] else None
        self.outer = self.windows.network if self.windows else kernel.Network()
        self.port = Port(lan, self.outer, "lan0" if self.windows else "eth0")
        self.distros = {"Ubuntu": Distro(self, "Ubuntu")}
        self.port.plug("home")
        if self.windows:
            self.windows.start()
        self.running()

    @property
    def distro(self):
        return self.distros["Ubuntu"]

    @property
    def cable(self):
        self._cable = self._cable or Cable(self.port)
        return self._cable

    def _new_boot(self):
        (self.folder / "boot_id").write_text(f"{uuid.uuid4()}\n")

    def running(self, name="Ubuntu"):
        """The distro, started if need be."""
        with self.lock:
            if self.windows and not self.vm:
                self.vm = Vm(self)
                self.windows.firewall.enforce()
            if not self.distros[name].place:
                self.distros[name].start(self.vm.network if self.vm else self.outer)
                if self.windows:
                    self.windows.counts["distro-starts"] += 1
            return self.distros[name]

    def with_a_terminal(self):
        """The distro, which now stays up until it is shut down. A fault inside it would be gone otherwise."""
        with self.lock:
            if (distro := self.running()).sessions:
                distro.sessions.has_a_terminal = True
            return distro

    @contextmanager
    def session(self, name="Ubuntu", account="user"):
        """Keep a distro running for a Windows account during a block. Gives it, and the session's variables."""
        with self.lock:
            distro = self.running(name)
            socket = (sessions := distro.sessions) and sessions.open(account)
        try:
            yield distro, {"WSL_INTEROP": socket} if sessions else {}
        finally:
            if sessions:
                sessions.close(socket)

    def start_idling(self):
        """Stop the VM in a while, unless a distro is started meanwhile."""
        vm, starts = self.vm, self.windows.counts["distro-starts"]

        def stop_if_idle():
            with self.lock:
                is_idle = not any(distro.place for distro in self.distros.values())
                if self.vm is vm and is_idle and starts == self.windows.counts["distro-starts"]:
                    network = self._network_state()
                    self.shut_linux_down()
                    self._last_network = network

        later(VM_IDLE_SECONDS, stop_if_idle)

    def sh(self, script):
        """As root in the distro."""
        return self.with_a_terminal().place.views["root"].sh(script)

    def shut_linux_down(self):
        with self.lock:
            for distro in self.distros.values():
                distro.stop()
            if self.vm:
                self.vm.stop()
            self.vm, self._last_network = None, {}
            self._new_boot()

    def connect(self, site, announce=True):
        with self.lock:
            self.port.plug(site)
            if self.windows:
                self.windows.category = "Public" if site == "cafe" else "Private"
                self.windows.firewall.enforce()
                if self.vm:
                    self.vm.mirror()
                if site and announce:
                    self.windows.network_connected()

    def reboot(self, new_address):
        """The user signs in again, and WSL stays off until it is next used.

        `new_address` moves its NAT subnet and its mirrored ports.
        """
        with self.lock:
            self.shut_linux_down()
            if self.windows:
                self._restart_windows(new_address)
            if self.signs_in:
                sign_in(self)

    def _restart_windows(self, new_address):
        site = self.port.site
        self.windows.stop()
        self.port.plug(None)
        if new_address:
            self.windows.nat_generation += 1
            self.windows.mirrored_range = (37794, 41889) if self.windows.nat_generation % 2 else (44620, 48715)
        self.windows.start()
        self.connect(site)

    def _network_state(self):
        network = self.vm.network if self.vm else self.outer
        sysctls = [f"/proc/sys/net/ipv4/{name}" for name in ("ip_local_port_range", "tcp_max_tw_buckets")]
        return {
            "addresses": [line.split()[1:4] for line in network.run("ip", "-4", "-o", "addr").splitlines()],
            "nft": network.run("nft", "--terse", "list", "ruleset"),
            "sysctls": network.run("cat", *sysctls).split(),
        }

    def state(self):
        """All that setup could have changed, for comparing before and after."""
        folders = [distro.disk / part for distro in self.distros.values() for part in ("etc", "lib", "home")]
        folders += [self.windows.drive] if self.windows else []
        files = {
            str(path.relative_to(self.folder)): f"{path.lstat().st_mode:o} "
            + (hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() and not path.is_symlink() else "")
            for folder in folders
            for path in folder.rglob("*")
        }
        with self.lock:
            is_idle = self._last_network and not self.vm
            state = {"files": files, **(self._last_network if is_idle else self._network_state())}
        if windows := self.windows:
            state["forwards"] = sorted([*key, *target] for key, target in windows.forwards.items())
            state |= {"rules": windows.firewall.rules, "profiles": windows.firewall.profiles, "tasks": windows.tasks}
            state["ip_helper"] = [windows.ip_helper.start_type, windows.ip_helper.running]
        return state
