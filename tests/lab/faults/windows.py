"""What can be odd or wrong about Windows and WSL."""

import shutil
import sys

from tests.lab import kernel
from tests.lab.distro import Distro
from tests.lab.firewall import new_rule


def hand_made(pc, port="2424"):
    """The usual recipe: one port forwarded to WSL, and opened to everyone."""
    pc.running()
    pc.windows.forwards["0.0.0.0", int(port)] = (pc.windows.guest, int(port))
    pc.windows.ip_helper.serve([("0.0.0.0", int(port))])
    pc.windows.firewall.rules.append(new_rule("host", f"{{hand-made-{port}}}", f"WSL {port}", [port]))


def hand_made_range(pc, ports="20000-20255"):
    """A block of ports forwarded to WSL and opened by hand."""
    first, last = map(int, ports.split("-"))
    rules = {("0.0.0.0", port): (pc.windows.guest, port) for port in range(first, last + 1)}
    pc.windows.forwards |= rules
    pc.windows.ip_helper.serve(rules)
    pc.windows.firewall.rules.append(new_rule("host", f"{{hand-made-{ports}}}", f"WSL {ports}", [ports]))


def drive_free(pc, megabytes):
    """Drive C has only so much room left. The distro's disk, which lies on it, goes on claiming far more."""
    size = shutil.disk_usage(pc.windows.drive).used + int(megabytes) * 10**6
    kernel.mount("", pc.windows.drive, flags=kernel.REMOUNT, data=f"size={size}")


def stale_forwards(pc):
    """Every forward leads to an address that WSL no longer has."""
    pc.windows.forwards = {key: ("172.31.9.9", port) for key, (_, port) in pc.windows.forwards.items()}
    pc.windows.ip_helper.serve(pc.windows.forwards)


def deaf_forwards(pc):
    """Every forward is listed and has no listener."""
    pc.windows.ip_helper.serve(pc.windows.forwards, listen=False)


def foreign_forward(pc, port):
    """Another program's portproxy rule, to another machine."""
    pc.windows.forwards["*", int(port)] = ("fileserver.example.com", 445)
    pc.windows.ip_helper.serve([("*", int(port))])


def windows_program(pc, port):
    """A Windows program listens on the port."""
    script = f"import socket, time; s = socket.create_server(('', {int(port)})); print(flush=True); time.sleep(9e6)"
    pc.windows.place.views["user"].start([sys.executable, "-c", script], {}, until_ready=True)
    pc.windows.programs[int(port)] = "steam"
    if pc.vm:
        pc.vm.hold_ports()


def excluded(pc, ports):
    """Windows has reserved FIRST-LAST."""
    pc.windows.excluded.append(tuple(map(int, ports.split("-"))))


def uac(pc, answer):
    """The prompt gets: yes, no, other-admin, or tamper (the batch is rewritten meanwhile)."""
    pc.windows.uac = answer


def fail_change(pc, after="0"):
    """After that many more changes to Windows, one fails."""
    pc.windows.changes_left = int(after)


def wsl1(pc):
    """The distro runs on WSL 1."""
    pc.shut_linux_down()
    pc.distro.version = 1


def old_wsl(pc, version=""):
    """WSL has this version; by default it is the one built into Windows."""
    pc.shut_linux_down()
    pc.windows.wsl_version = tuple(map(int, version.split("."))) if version else ()


def wsl_version(pc, version):
    """WSL has this version, and not 2.7.10. From 2.8.5, closing a listener no longer cuts its connections."""
    old_wsl(pc, version)


def wslconfig(pc, entry):
    """SECTION.KEY=VALUE is added to .wslconfig, and WSL restarts."""
    section, _, line = entry.partition(".")
    with open(pc.windows.profile / ".wslconfig", "a", newline="\r\n") as file:
        file.write(f"\n[{section}]\n{line}\n")
    pc.shut_linux_down()


def wsl_conf(pc, entry):
    """SECTION.KEY=VALUE is added to /etc/wsl.conf, and WSL restarts."""
    section, _, line = entry.partition(".")
    pc.distro.append("wsl.conf", f"[{section}]\n{line}\n")
    pc.shut_linux_down()


def interop_off(pc):
    """wsl.conf forbids Windows programs."""
    wsl_conf(pc, "interop.enabled=false")


def interop_lost(pc):
    """The distro has lost its binfmt entry for Windows programs."""
    pc.windows.interop = False
    pc.shut_linux_down()


def dead_interop_socket(pc):
    """/run/WSL/1_interop starts no more programs, while the sessions' sockets do, until the distro stops."""
    pc.with_a_terminal().sessions.own_socket_is_dead = True


def mirrored_gives(pc, mode):
    """WSL answers a wish for mirrored mode with nat, none, or only-lo: that mode, but no adapter."""
    pc.windows.mirrored_gives = mode


def forced_mode(pc, mode):
    """WSL starts in this mode, such as consomme, whatever it is asked: by policy, or because NAT cannot be made."""
    pc.windows.policy_mode = mode
    pc.shut_linux_down()


def nat_forgets(pc, seconds="22"):
    """WSL's NAT forgets a connection that idles for this long, and not for 1,800 seconds."""
    pc.windows.nat_time_out = int(seconds)
    if pc.vm and pc.vm.mode == "nat":
        pc.vm.reset_nat()


def large_send_offload(pc):
    """Large Send Offload on WSL's adapter slows down what a guest behind NAT sends, until it is switched off."""
    pc.sh("tc qdisc replace dev eth0 root tbf rate 40mbit burst 128k latency 100ms")


def ip_helper(pc, state):
    """The service behind portproxy is: stopped, manual (and so stopped), disabled, or slow by five seconds."""
    helper = pc.windows.ip_helper
    if state == "slow":
        helper.delay = 5
        return
    helper.start_type = {"stopped": "Automatic", "manual": "Manual", "disabled": "Disabled"}[state]
    helper.switch(False)


def wsl_update(pc):
    """WSL updates itself, which kills every distro. No one signs in again."""
    pc.shut_linux_down()


def antivirus(pc, blocks="suspicious"):
    """An antivirus program blocks PowerShell: with a suspicious command line, also when elevated, or all."""
    pc.windows.antivirus = blocks


def malformed_task(pc):
    """Another program's scheduled task has XML that cannot be read."""
    pc.windows.malformed_task = True


def from_powershell_7(pc):
    """WSL was opened from PowerShell 7, whose module path Windows PowerShell inherits and cannot use."""
    pc.windows.module_path = "C:\\Program Files\\PowerShell\\7\\Modules"


def network_name(pc, name="Identifying..."):
    """Windows gives the network this name, and announces that. 'Home' is its own."""
    pc.windows.network_name = name
    pc.windows.category = "Private" if name == "Home" else "Public"
    pc.windows.network_connected()


def second_distro(pc, name="Debian"):
    """Another distro is installed."""
    pc.distros[name] = Distro(pc, name)


def language(pc, code):
    """Windows speaks de or zh."""
    pc.windows.language = code


def user_name(pc, name):
    """The Windows account has this name."""
    pc.windows.add_account(name)
    pc.windows.user = name


def scripts_forbidden(pc):
    """Group Policy forbids PowerShell script files."""
    pc.windows.scripts_forbidden = True


def public(pc):
    """Windows calls the network Public."""
    pc.windows.category = "Public"


def firewall(pc, state):
    """The firewall is: off, blocks-all, ignores-local-rules, unreadable, or joined by a third-party one."""
    switches = {"off": "Enabled", "blocks-all": "AllowInboundRules", "ignores-local-rules": "AllowLocalFirewallRules"}
    if state == "unreadable":
        pc.windows.firewall_unreadable = True
    elif state == "third-party":
        pc.windows.firewall.products.append("Example Security Suite")
    else:
        pc.windows.firewall.profiles[pc.windows.category][switches[state]] = "False"


def slow_firewall(pc, seconds="60"):
    """Each firewall cmdlet takes this long, as on a PC with a thousand rules."""
    pc.windows.firewall.delay = float(seconds)


def hyperv_firewall(pc, state):
    """The Hyper-V firewall is: off, allows-all, or ignores-host-rules."""
    settings = {
        "off": {"Enabled": "False"},
        "allows-all": {"DefaultInboundAction": "Allow"},
        "ignores-host-rules": {"AllowHostPolicyMerge": "False"},
    }
    pc.windows.firewall.vm_setting |= settings[state]


def block_rule(pc, ports="29500"):
    """A firewall rule blocks the ports."""
    pc.windows.firewall.rules.append(new_rule("host", "{block}", "Bob's [old] block", [ports], action="Block"))


def wifi(pc):
    """A second adapter, on another network, with a better default route."""
    adapter = {"alias": "Wi-Fi", "address": "192.168.50.7", "network": "Upstairs", "category": "Private"}
    _add_adapter(pc, adapter | {"metric": 10, "default": True, "physical": True, "mirror": "eth3"})


def shared_wifi(pc):
    """Beside its cable, the PC is on a Wi-Fi that others with this fault share. The lab carries nothing over it."""
    address = f"192.168.60.{pc.port.number}"
    adapter = {"alias": "Wi-Fi", "address": address, "network": "Everyone", "category": "Private"}
    _add_adapter(pc, adapter | {"metric": 10, "default": True, "physical": True, "mirror": "eth3"})
    pc.windows.other_answers.append(address)


def plain_guest(pc):
    """The distro shows no sign of WSL, like Linux in any virtual machine behind NAT. It restarts."""
    pc.distro.is_plain_guest = True
    pc.shut_linux_down()


def vpn(pc):
    """A VPN holds the default route."""
    adapter = {"alias": "Work VPN", "address": "10.8.0.6", "network": "Work", "category": "Public"}
    _add_adapter(pc, adapter | {"metric": 1, "default": True, "mirror": "eth1"})


def _add_adapter(pc, adapter):
    pc.windows.extra_adapters.append(adapter)
    if pc.vm:
        pc.vm.mirror()


def sleeps(pc):
    """Windows goes to sleep after 30 minutes."""
    pc.windows.sleep_seconds = 1800


def modern_standby(pc):
    """The PC has Modern Standby, and a request to stay awake holds only if it keeps the screen on too."""
    pc.windows.modern_standby = True


def no_power_capabilities(pc):
    """Windows does not say which kinds of sleep the PC has."""
    pc.windows.has_power_capabilities = False


def no_add_type(pc):
    """A policy keeps PowerShell from calling Windows' own functions."""
    (pc.windows.registry / "no-compiler").touch()


def restart_pending(pc):
    """Windows Update waits to restart the PC."""
    key = "SOFTWARE/Microsoft/Windows/CurrentVersion/WindowsUpdate/Auto Update/RebootRequired"
    (pc.windows.registry / key).mkdir(parents=True)


def battery(pc, state="draining"):
    """The PC is a laptop, whose battery is draining or plugged-in."""
    pc.windows.battery = {"draining": 1, "plugged-in": 2}[state]
