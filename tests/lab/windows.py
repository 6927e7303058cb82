"""Windows: its drive, accounts, adapters, portproxy service, PowerShell and scheduled tasks."""

import re
import select
import shutil
import subprocess
import threading
from collections import Counter
from xml.etree import ElementTree

from tests.lab.caller import Refused
from tests.lab.firewall import Firewall
from tests.lab.ip_helper import IpHelper
from tests.lab.kernel import Network, mount
from tests.lab.lan import SUBNETS
from tests.lab.place import HERE, SYSTEM_PATH, Place, pwsh, write_stand_in

POWERSHELL = "WindowsPowerShell/v1.0/powershell.exe"
PROGRAMS = (
    POWERSHELL,
    "wsl.exe",
    "netsh.exe",
    "whoami.exe",
    "powercfg.exe",
    "schtasks.exe",
    "ipconfig.exe",
    "netstat.exe",
    "reg.exe",
)
STARTUP = "AppData/Roaming/Microsoft/Windows/Start Menu/Programs/Startup"
CODE_PAGES = {"en": 437, "de": 850, "zh": 936}
_TASK = "{http://schemas.microsoft.com/windows/2004/02/mit/task}"
_SUSPICIOUS = re.compile(r"-ExecutionPolicy Bypass|-EncodedCommand|Base64", re.IGNORECASE)


class Blocked(Refused):
    """An antivirus program has stopped a process from starting."""

    def __init__(self):
        super().__init__("Access is denied.", "PermissionDenied")


class Windows:
    def __init__(self, pc, build):
        self.pc, self.build, self.network, self.place = pc, build, Network(), None
        self.hyperv = build >= 22621
        self.drive = pc.folder / "C"
        self.user, self.language, self.category = "student", "en", "Private"
        self.uac = "yes"  # or 'no', 'other-admin', 'tamper'
        self.wsl_version, self.interop, self.mirrored_gives = (2, 7, 10), True, "mirrored"
        self.mirrored_range, self.nat_generation = (44620, 48715), 0
        self.hosts, self.excluded, self.extra_adapters = "", [(5357, 5357), (50000, 50059)], []
        self.sleep_seconds, self.scripts_forbidden, self.firewall_unreadable = 0, False, False
        self.forwards, self.tasks, self.programs = {}, {}, {}  # programs: the name behind each port
        self.winrm, self.shells, self.ssh_shell, self.remote_wsl = "", {}, "cmd", True
        self.winrm_delay = self.next_send_delay = 0
        self.antivirus, self.malformed_task, self.module_path = "", False, ""
        self.network_name, self.policy_mode, self.nat_time_out = "", "", 1800
        self.firewall, self.ip_helper = Firewall(self), IpHelper(self)
        self.other_answers = []  # addresses that it gives for its name, before the LAN's
        self.counts = Counter()
        self.awake_requests, self.battery = [], None  # a descriptor for each process that has asked; BatteryStatus
        self.screen_requests, self.modern_standby, self.has_power_capabilities = [], False, True
        self.registry = pc.folder / "registry"
        self.registry.mkdir()
        self.changes_left = None  # until one fails
        self.task_lock = threading.Lock()
        self.drive.mkdir()
        mount("tmpfs", self.drive, "tmpfs")  # a distro's own disk does not show how full this one is
        (self.drive / "Program Files").mkdir()
        for program in PROGRAMS:
            write_stand_in(self.drive / "Windows/System32" / program)
        write_stand_in(self.drive / "Windows/explorer.exe")
        write_stand_in(self.drive / "Windows/System32/OpenSSH/logon.exe")
        write_stand_in(self.drive / "Program Files/WSL/wsl.exe", "installed wsl.exe")
        self.add_account(self.user)
        self.add_account("Admin")
        (pc.folder / "pwsh/config/powershell").mkdir(parents=True)
        shutil.copy(HERE / "profile.ps1", pc.folder / "pwsh/config/powershell")
        self.network.sysctl(ipv4__ip_forward=1, ipv4__ip_local_port_range="49152 65534")
        self.network.sysctl(ipv4__conf__all__rp_filter=0, ipv4__conf__default__rp_filter=0)
        self.network.ip("rule add pref 9 lookup local", "rule del pref 0")

    def add_account(self, name):
        (self.drive / "Users" / name / "AppData/Local/Temp").mkdir(parents=True)
        (self.drive / "Users" / name / STARTUP).mkdir(parents=True)

    @property
    def profile(self):
        return self.drive / "Users" / self.user

    @property
    def gateway(self):
        return f"172.{20 + self.nat_generation % 12}.0.1"

    @property
    def guest(self):
        return f"172.{20 + self.nat_generation % 12}.5.{self.pc.port.number % 100}"

    def name_of(self, account):
        """'remote' is the user's remote session, and 'other' is another administrator's."""
        other = account == "other" or (account == "admin" and self.uac == "other-admin")
        return "SYSTEM" if account == "system" else "Admin" if other else self.user

    def sid_of(self, account):
        name = self.name_of(account)
        return (
            "S-1-5-18" if name == "SYSTEM" else f"S-1-5-21-1004336348-1177238915-682003330-{1001 + (name == 'Admin')}"
        )

    def path(self, text):
        return self.drive / re.sub(r"(?i)^(C:|/mnt/c)/", "", text.replace("\\", "/"))

    def foreign_programs(self):
        """System32 as a distro without interop has it: files in a format that Linux cannot run."""
        folder = self.pc.folder / "foreign"
        for program in PROGRAMS:
            (folder / program).parent.mkdir(parents=True, exist_ok=True)
            (folder / program).write_bytes(b"MZ\x90\0")
            (folder / program).chmod(0o755)
        return folder

    def environment(self, account, inherited=()):
        profile, system32 = f"C:\\Users\\{self.name_of(account)}", "/mnt/c/Windows/System32"
        if account == "system":
            profile = "C:\\Windows\\System32\\config\\systemprofile"
        own = self.pc.folder / "pwsh"
        return {name: value for name, value in dict(inherited).items() if not name.startswith("WSL_DISTRO")} | {
            "OS": "Windows_NT",
            "COMPUTERNAME": self.pc.hostname.upper(),
            "SystemRoot": "C:\\Windows",
            "ProgramFiles": "C:\\Program Files",
            "USERPROFILE": profile,
            "LOCALAPPDATA": f"{profile}\\AppData\\Local",
            "APPDATA": f"{profile}\\AppData\\Roaming",
            "TEMP": f"{profile}\\AppData\\Local\\Temp",
            "PATH": f"{system32}:{system32}/WindowsPowerShell/v1.0:{SYSTEM_PATH}",
            "HOME": str(own),
            "XDG_CONFIG_HOME": str(own / "config"),
            "XDG_CACHE_HOME": str(own / "cache"),
            "XDG_DATA_HOME": str(own / "data"),
            "POWERSHELL_TELEMETRY_OPTOUT": "1",
            "POWERSHELL_UPDATECHECK": "Off",
            "DOTNET_EnableDiagnostics": "0",
            "DOTNET_TieredPGO": "0",
        }

    def start(self):
        empty = self.pc.folder / "empty"
        for name in ("mnt", "run", "lib"):
            (empty / name).mkdir(parents=True, exist_ok=True)
        binds = [(empty / "mnt", "/mnt"), (self.drive, "/mnt/c"), (empty / "run", "/run"), (empty / "lib", "/var/lib")]
        binds += [(self.pc.distros["Ubuntu"].disk / "etc", "/etc")]
        views = {
            "system": [],
            "admin": [],
            "remote": [],
            "other": [],
            "user": ["/mnt/c/Windows", "/mnt/c/Program Files"],
        }
        self.place = Place(self, self.network, self.pc.hostname, binds, ["/etc", "/var/lib"], views)
        self.ip_helper.boot()
        self.firewall.enforce()

    def stop(self):
        self.ip_helper.shut_down()
        self.place.stop()
        self.programs.clear()

    def sockets(self, state):
        """The local address and port of each TCP socket that is in the state Listen, or Established."""
        code = {"Listen": "0A", "Established": "01"}[state]
        with self.network.call(lambda: open("/proc/thread-self/net/tcp")) as table:
            rows = re.findall(rf": (\w{{8}}):(\w{{4}}) \S+ {code} ", table.read())
        return [(".".join(map(str, bytes.fromhex(address)[::-1])), int(port, 16)) for address, port in rows]

    def adapters(self):
        port, vm = self.pc.port, self.pc.vm
        found = list(self.extra_adapters)
        if port.address:
            name = self.network_name or port.site.capitalize()
            lan = {"alias": "Ethernet", "address": port.address, "network": name, "metric": 25}
            found.append(lan | {"category": self.category, "default": True, "physical": True})
        if vm and vm.mode == "nat":
            alias = "vEthernet (WSL (Hyper-V firewall))" if self.hyperv else "vEthernet (WSL)"
            found.append({"alias": alias, "address": self.gateway, "prefix": 20, "metric": 5000})
        found.append({"alias": "Loopback Pseudo-Interface 1", "address": "127.0.0.1", "prefix": 8, "metric": 75})
        found.append({"alias": "Bluetooth", "address": "169.254.7.7", "prefix": 16, "metric": 65, "state": "Tentative"})
        defaults = {"prefix": 24, "network": None, "default": False, "physical": False, "state": "Preferred"}
        return [defaults | adapter | {"index": index} for index, adapter in enumerate(found, 3)]

    def resolve(self, name):
        """Windows PCs answer LLMNR, and every PC answers mDNS."""
        site = self.pc.port.site
        return [
            address
            for pc in self.pc.lan.pcs.values()
            if site in SUBNETS and pc.port.site == site
            if name.lower() in (f"{pc.hostname.lower()}.local", pc.windows and pc.hostname.lower())
            for address in [*(pc.windows.other_answers if pc.windows else ()), pc.port.address]
        ]

    def count_power_requests(self):
        """Count those that keep Windows awake, and its screen on. Windows drops a request when its process ends."""
        return {
            name: sum(not select.select([process], [], [], 0)[0] for process in requests)
            for name, requests in (("awake", self.awake_requests), ("screen-on", self.screen_requests))
        }

    def spend_change(self):
        """Called before each change to Windows, so that a fault can fail any one of them."""
        self.counts["changes"] += 1
        if self.changes_left is not None:
            self.changes_left -= 1
            if self.changes_left < 0:
                self.changes_left = None
                raise Refused("The RPC server is unavailable.")

    def powershell(self, account, arguments, inherited=()):
        """The command line and environment for powershell.exe with these arguments."""
        self.counts["powershell"] += 1
        if len(subprocess.list2cmdline(arguments)) > 32000:
            raise Refused("The command line is too long.")
        if self.antivirus == "all" or (self.antivirus and _SUSPICIOUS.search(" ".join(arguments))):
            raise Blocked
        words, bypass = list(arguments), False
        options = []
        while words and words[0].lower() in ("-noprofile", "-noninteractive", "-nologo", "-executionpolicy"):
            if (option := words.pop(0).lower()) == "-executionpolicy":
                bypass = words.pop(0).lower() in ("bypass", "unrestricted", "remotesigned")
            elif option != "-noprofile":  # the profile is what makes it Windows
                options.append(option)
        if words and words[0].lower() == "-file":
            words[1] = re.sub(r"(?i)^C:/", "/mnt/c/", words[1].replace("\\", "/"))
        elif words and not words[0].startswith("-"):
            words.insert(0, "-Command")
        env = self.environment(account, inherited) | {
            "LAB_SOCKET": f"{self.pc.folder.parents[1]}/socket",
            "LAB_CODE_PAGE": str(CODE_PAGES[self.language]),
            "LAB_REGISTRY": str(self.registry),
            "LAB_HYPERV": "yes" * self.hyperv,
            "LAB_RESTRICTED": "yes" * (self.scripts_forbidden or not bypass),
        }
        if self.module_path and account == "user":
            env["PSModulePath"] = self.module_path
        return [pwsh(), "-NoLogo", *options, *words], env

    def run_hidden(self, account, program, command_line):
        """As UAC and the task scheduler start a program: with no streams and a fresh environment."""
        if self.path(program) != self.drive / "Windows/System32" / POWERSHELL:
            raise Refused("The system cannot find the file specified.", "ObjectNotFound")
        arguments = [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|(\S+)', command_line)]
        argv, env = self.powershell(account, arguments)
        return self.place.views[account].spawn(argv, env, fds=(subprocess.DEVNULL, None, None))

    def start_task(self, name):
        task = ElementTree.fromstring(self.tasks[name]["xml"])
        account = "system" if task.findtext(f".//{_TASK}UserId") == "S-1-5-18" else "user"
        place = self.place

        def run():
            with self.task_lock:  # runs queue up
                with self.pc.lock:
                    if place is not self.place or name not in self.tasks:
                        return
                    action = [task.findtext(f".//{_TASK}{part}") for part in ("Command", "Arguments")]
                    process = self.run_hidden(account, *action)
                    self.counts["task"] += 1
                process.wait()

        threading.Thread(target=run, daemon=True).start()

    def network_connected(self):
        for name, task in self.tasks.items():
            if "NetworkProfile/Operational" in task["xml"] and "EventID=10000" in task["xml"]:
                self.start_task(name)
