"""A Linux system's disk and its start-up: a WSL distro, or a native PC."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from tests.lab.place import ROOT, SYSTEM_PATH, Place, write_script, write_stand_in
from tests.lab.sessions import Sessions

_BORROWED = "alternatives ld.so.cache ld.so.conf ld.so.conf.d os-release localtime protocols services iproute2 terminfo"
_IPV6_HOSTS = "\n# IPv6\n::1     ip6-localhost ip6-loopback\nfe00::0 ip6-localnet\nff02::1 ip6-allnodes\n"
MOUNTS = {"etc": "/etc", "lib": "/var/lib", "home": "/home", "run": "/run", "mnt": "/mnt", "sbin": "/usr/local/sbin"}
_OF_THIS_MACHINE = re.compile(
    r"XDG_|WSL_|WSLENV|GLOO_|NCCL_|PIP_|UV_|HF_|SSL_CERT_|.*_CA_BUNDLE$|(?i:.*_proxy$)|OS$|SystemRoot$|PSModulePath$"
)
_WSLPATH = r"""case $1 in
-w) printf '%s\n' "\\\\wsl.localhost\\$(cat /run/WSL/distro)$(printf %s "$2" | tr / '\\')" ;;
-u) case $2 in [Cc]:\\*) printf '%s\n' "$(cat /run/WSL/drive)$(printf %s "${2#?:}" | tr '\\' /)" ;; *) exit 1 ;; esac ;;
*) exit 1 ;;
esac"""
# Debian's nftables.service begins by flushing every table.
_SYSTEMD = "sleep 0.5; mkdir -p /run/systemd/system; sleep 0.5; nft flush ruleset; touch /run/systemd/running"


def read_ini(data):
    """Enough of WSL's grammar for the lab, and no code of the product's: the first entry for a key wins."""
    text = data.decode("utf-16" if data.startswith(b"\xff\xfe") else "utf-8-sig", "replace")
    section, values = "", {}
    for line in text.splitlines():
        if header := re.fullmatch(r"\s*\[(\w+)\]\s*(#.*)?", line):
            section = header[1]
        elif entry := re.fullmatch(r'\s*(\w+)\s*=\s*((?:"(?:\\.|[^"\\])*"|\\.|[^"#\\])*)(#.*)?', line):
            value = re.sub(r'\\(.)|"', lambda match: match[1] or "", entry[2].rstrip())
            values.setdefault(f"{section}.{entry[1]}".lower(), value)
    return values


def _cleaned(name):
    """The host name that WSL makes of a name."""
    return re.sub("-+", "-", re.sub(r"[^A-Za-z0-9.-]", "", name)).strip("-.") or "localhost"


class Distro:
    def __init__(self, pc, name):
        self.pc, self.name, self.place, self.sessions = pc, name, None, None
        self.disk = pc.folder / name
        self.version, self.docker_desktop, self.is_plain_guest = 2, False, False
        self.hidden = set()  # programs that are not installed
        self.sudoer, self.sudo_password = True, ""
        self.sudo = "sudo"  # or the language of sudo-rs
        self.env = {}  # what the user's profile exports
        self.torch_patches = []  # statements that run once torch is imported
        self._windows_path = ""
        for folder in [*MOUNTS, "home/student"]:
            (self.disk / folder).mkdir(parents=True)
        borrowed = [path for name in _BORROWED.split() if os.path.lexists(path := f"/etc/{name}")]
        subprocess.run(["cp", "-RP", *borrowed, self.disk / "etc"], check=True)
        self.write("passwd", "root:x:0:0::/root:/bin/bash\nstudent:x:1000:1000::/home/student:/bin/bash\n")
        self.write("group", "root:x:0:\nstudent:x:1000:\n")
        self.write("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n")
        self.write("host.conf", "multi on\n")
        self.write("hosts", f"127.0.0.1\tlocalhost\n127.0.1.1\t{pc.hostname}\n{_IPV6_HOSTS}")
        self.write("resolv.conf", f"nameserver {pc.port.router}\n")
        (self.disk / "home/student/.profile").write_text(f'PATH="{ROOT}/.venv/bin:$PATH"\n')
        for program in ("sudo", "apt-get"):
            write_stand_in(self.disk / "sbin" / program)

    def write(self, name, text):
        (self.disk / "etc" / name).write_text(text)

    def append(self, name, text):
        with open(self.disk / "etc" / name, "a") as file:
            file.write(text)

    def environment(self, account, inherited=(), *, login=True):
        """Without `login`, as `wsl.exe --exec` and sudo give it."""
        env = {name: value for name, value in dict(inherited).items() if not _OF_THIS_MACHINE.match(name)}
        path = SYSTEM_PATH if login else SYSTEM_PATH.partition(":")[2]
        user = {"HOME": "/home/student", "USER": "student"} if account == "user" else {"HOME": "/root", "USER": "root"}
        env |= {"PATH": path + self._windows_path, "SHELL": "/bin/bash", "LOGNAME": user["USER"], **user}
        return env | ({"WSL_DISTRO_NAME": self.name} if self.pc.windows else {}) | (self.env if login else {})

    def start(self, network):
        """Like WSL, this does not wait for the boot command."""
        shutil.rmtree(self.disk / "run")
        (self.disk / "run").mkdir()
        binds = [(self.disk / name, target) for name, target in MOUNTS.items()]
        binds += [(self.pc.folder / "boot_id", "/proc/sys/kernel/random/boot_id")]
        path = self.disk / "etc/wsl.conf"
        conf = read_ini(path.read_bytes()) if self.pc.windows and path.exists() else {}
        hostname = self.hostname = conf.get("network.hostname", self.pc.hostname)
        if self.pc.windows:
            hostname = self.hostname = _cleaned(hostname)
        protected = self._prepare_wsl(conf, hostname, binds) if self.pc.windows else []
        if not self.pc.windows:
            (self.disk / "osrelease").write_text("6.1.0-40-amd64\n")
        binds += [(self.disk / "osrelease", "/proc/sys/kernel/osrelease"), *self._hardware()]
        binds += [("/dev/null", path) for path in self.hidden_paths()]
        views = {"root": [], "user": ["/etc", "/var/lib", "/run", "/usr/local/sbin", "/proc/sys/net"]}
        self.place = Place(self, network, hostname, binds, protected, views)
        self.sessions = Sessions(self) if self.pc.windows else None
        root = self.place.views["root"]
        if "boot.command" in conf:
            root.start(["/bin/sh", "-c", conf["boot.command"]], {})
        if conf.get("boot.systemd") == "true":
            root.start(["/bin/sh", "-c", _SYSTEMD], {"PATH": SYSTEM_PATH})

    def _hardware(self):
        """Binds that show this PC's processor and memory in /proc, where those are not the real machine's."""
        memory = self.pc.vm and self.pc.vm.memory
        for name, key, value in (
            ("cpuinfo", "vendor_id", self.pc.cpu_vendor),
            ("meminfo", "MemTotal", memory and f"{int(0.96 * memory) // 1024} kB"),  # the kernel keeps some
        ):
            if value:
                real = Path("/proc", name).read_text()
                (self.disk / name).write_text(re.sub(rf"(?m)^({key}\s*:).*", rf"\1 {value}", real))
                yield self.disk / name, f"/proc/{name}"

    def hidden_paths(self):
        paths = (Path(folder, program) for program in self.hidden for folder in SYSTEM_PATH.split(":")[1:])
        real = {path.resolve() for path in paths if path.exists()}
        return sorted(
            real | {Path("/usr/local/sbin", name) for name in self.hidden if (self.disk / "sbin" / name).exists()}
        )

    def _prepare_wsl(self, conf, hostname, binds):
        windows = self.pc.windows
        kernel = "4.4.0-19041-Microsoft" if self.version == 1 else "6.6.87.2-microsoft-standard-WSL2"
        (self.disk / "osrelease").write_text(f"{kernel}\n")
        if conf.get("network.generatehosts") != "false":
            domain = "localdomain" if windows.hyperv else ""
            lines = f"127.0.0.1\tlocalhost\n127.0.1.1\t{hostname}.{domain}\t{hostname}\n{windows.hosts}"
            self.write("hosts", f"# WSL writes this file at every start.\n{lines}{_IPV6_HOSTS}")
        if conf.get("network.generateresolvconf") != "false":
            self.write("resolv.conf", f"nameserver {self.pc.port.router}\n")
        drive = f"{conf.get('automount.root', '/mnt').rstrip('/')}/c"
        (self.disk / "run/WSL").mkdir()
        (self.disk / "run/WSL/distro").write_text(self.name)
        (self.disk / "run/WSL/drive").write_text(drive)
        mode = "wsl1" if self.version == 1 else self.pc.vm.mode
        write_script(self.disk / "sbin/wslinfo", f'[ "$1" = --networking-mode ] && echo {mode}')
        write_script(self.disk / "sbin/wslpath", _WSLPATH)
        write_script(
            self.disk / "sbin/systemctl", "until [ -e /run/systemd/running ]; do sleep 0.1; done; echo running"
        )
        if windows.wsl_version < (2, 0, 4):
            (self.disk / "sbin/wslinfo").unlink()
        self._windows_path = ""
        if self.is_plain_guest:
            (self.disk / "osrelease").write_text("6.1.0-40-amd64\n")
            for program in ("wslinfo", "wslpath"):
                (self.disk / "sbin" / program).unlink()
            return []
        if conf.get("automount.enabled") == "false":
            return []
        binds.append((windows.drive, drive))
        if conf.get("interop.enabled") == "false" or not windows.interop:
            binds.append((windows.foreign_programs(), f"{drive}/Windows/System32"))
        if conf.get("interop.appendwindowspath") != "false":
            self._windows_path = f":{drive}/Windows/System32:{drive}/Windows/System32/WindowsPowerShell/v1.0"
        return [f"{drive}/Windows", f"{drive}/Program Files"]

    def stop(self):
        if self.place:
            self.place.stop()
        self.place = self.sessions = None
