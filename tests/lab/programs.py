"""The stand-ins for programs, other than netsh. Each takes its caller and arguments, and gives an exit status."""

import os
import uuid
from contextlib import nullcontext

from tests.lab import logon, sign_in
from tests.lab.caller import Refused
from tests.lab.docker import docker
from tests.lab.netsh import netsh
from tests.lab.windows import CODE_PAGES, POWERSHELL, Blocked

_PROGRESS = (
    '#< CLIXML\r\n<Objs Version="1.1.0.1" xmlns="http://schemas.microsoft.com/powershell/2004/04"><Obj S="progress" '
    'RefId="0"><MS><PR N="Record"><AV>Preparing modules for first use.</AV><T>Completed</T></PR></MS></Obj></Objs>'
)
_VERSION_LABELS = {
    "en": ("WSL version: ", "Kernel version: ", "Windows version: "),
    "de": ("WSL-Version: ", "Kernelversion: ", "Windows-Version: "),
    "zh": ("WSL 版本\uff1a ", "内核版本\uff1a ", "Windows 版本\uff1a "),
}
_SUDO_REFUSALS = {
    "sudo": (
        "student is not in the sudoers file.",
        "sudo: a password is required",
        "sudo: 1 incorrect password attempt",
    ),
    "en": (
        "sudo: I'm sorry student. I'm afraid I can't do that",
        "sudo: interactive authentication is required",
        "sudo: Authentication failed, try again.",
    ),
    "de": (
        "sudo: Es tut mir leid, student. Ich fürchte, das kann ich nicht",
        "sudo: Interaktive Authentifizierung erforderlich",
        "sudo: Maximal 3 fehlerhafte Authentifizierungsversuche",
    ),
}
_PACKAGES = {"iproute2": "ip", "nftables": "nft"}


def _console(caller, *lines):
    text = "".join(f"{line}\r\n" for line in lines)
    caller.write(text.encode(f"cp{CODE_PAGES[caller.pc.windows.language]}", "replace"))


def _on_windows(caller):
    return caller.view.place is caller.pc.windows.place


def powershell(caller, arguments):
    windows = caller.pc.windows
    try:
        argv, env = windows.powershell(caller.account, arguments, caller.env if _on_windows(caller) else ())
    except Blocked:
        if _on_windows(caller):
            raise
        raise Refused(f"/mnt/c/Windows/System32/{POWERSHELL}: Invalid argument") from None  # all that interop says
    if "-encodedcommand" in map(str.lower, arguments):
        caller.write(_PROGRESS, 2)
    return caller.run(windows.place.views[caller.account], argv, env, is_windows_program=True)


def system32_wsl(caller, arguments):
    if caller.account in ("remote", "other"):
        raise Refused("The file cannot be accessed by the system.")
    return wsl(caller, arguments)


def ssh_logon(caller, arguments):
    windows, line = caller.pc.windows, caller.env["SSH_ORIGINAL_COMMAND"]
    if windows.ssh_shell == "powershell":
        argv, env = windows.powershell("remote", ["-Command", line])
    else:
        argv, env = logon.shell(windows, "remote", line)
    return caller.run(windows.place.views["remote"], argv, env)


def wsl(caller, arguments):
    pc, windows = caller.pc, caller.pc.windows
    passed = _on_windows(caller) or "WSL_UTF8" in caller.env.get("WSLENV", "")

    def say(status, *lines, fd=1):
        codec = "utf-8" if passed and caller.env.get("WSL_UTF8") == "1" else "utf-16-le"
        caller.write("".join(f"{line}\r\n" for line in lines).encode(codec), fd)
        return status

    if caller.account == "system":
        return say(255, "Running WSL as local system is not supported.", "Wsl/WSL_E_LOCAL_SYSTEM_NOT_SUPPORTED")
    if caller.account == "remote" and not windows.remote_wsl:
        return say(255, "A specified logon session does not exist.", "Error code: Wsl/Service/0x80070520")
    distros = pc.distros if windows.name_of(caller.account) == windows.user else {}
    if arguments == ["--version"] and windows.wsl_version:
        values = (f"{'.'.join(map(str, windows.wsl_version))}.0", "6.6.87.2-1", f"10.0.{windows.build}.4717")
        return say(0, *map("".join, zip(_VERSION_LABELS[windows.language], values, strict=True)))
    if arguments in (["-l", "-v"], ["--list", "--verbose"]):
        rows = [
            f"{'*' if name == 'Ubuntu' else ' '} {name:<17} {'Running' if each.place else 'Stopped':<15} {each.version}"
            for name, each in distros.items()
        ]
        return say(0, "  NAME              STATE           VERSION", *rows)
    if arguments == ["--shutdown"]:
        pc.shut_linux_down()
        return 0
    options, words = {"-d": "Ubuntu", "-u": "student"}, list(arguments)
    while len(words) > 1 and words[0] in options:
        options[words[0]], words = words[1], words[2:]
    name = next((name for name in distros if name.lower() == options["-d"].lower()), None)
    if name is None:
        return say(255, "There is no distribution with the supplied name.", "Wsl/Service/WSL_E_DISTRO_NOT_FOUND")
    if words[:1] in (["--exec"], ["-e"]):
        words = words[1:]
    elif words[:1] == ["--"] or (words and not words[0].startswith("-")):
        words = ["bash", "-c", " ".join(words[words[0] == "--" :])]
    else:
        return say(255, f"Invalid command line argument: {' '.join(words)}", "Error code: Wsl/E_INVALIDARG")
    starts_the_vm, account = pc.vm is None, "root" if options["-u"] == "root" else "user"
    named = {entry.partition("/")[0] for entry in caller.env.get("WSLENV", "").split(":")}  # nothing else crosses
    crossing = {"LANG": "C.UTF-8", **{name: value for name, value in caller.env.items() if name in named}}
    with pc.session(name, caller.account) as (distro, variables):
        if starts_the_vm:
            say(0, *(f"wsl: {warning}" for warning in pc.vm.warnings), fd=2)
        env = distro.environment(account, crossing, login=False) | variables
        place = distro.place
        status = caller.run(place.views[account], words, env, is_windows_program=True)
        with pc.lock:
            return status if distro.place is place else 1  # the distro has been killed


def explorer(caller, arguments):
    """Has the desktop open a batch file, as the user and apart from the caller. Its status is always 1."""
    [path] = arguments
    sign_in.run_batch_file(caller.pc.windows, caller.pc.windows.path(path))
    return 1


def whoami(caller, arguments):
    windows = caller.pc.windows
    if arguments == ["/user", "/fo", "csv", "/nh"]:
        _console(
            caller, f'"{caller.pc.hostname}\\{windows.name_of(caller.account)}","{windows.sid_of(caller.account)}"'
        )
    elif arguments == ["/groups", "/fo", "csv", "/nh"]:
        level = {"user": 8192, "system": 16384}.get(caller.account, 12288)
        _console(caller, '"Everyone","Well-known group","S-1-1-0",""', f'"Mandatory Label","Label","S-1-16-{level}",""')
    else:
        raise Refused("ERROR: Invalid argument/option.")
    return 0


def powercfg(caller, arguments):
    windows = caller.pc.windows
    match arguments:
        case ["/change", "standby-timeout-ac", minutes]:
            windows.sleep_seconds = 60 * int(minutes)
        case ["/query", "SCHEME_CURRENT", "SUB_SLEEP", "STANDBYIDLE"]:
            values = {"Minimum": 0, "Maximum": 2**32 - 1, "Increment": 1, "AC": windows.sleep_seconds, "DC": 600}
            _console(caller, *(f"    {label}: 0x{value:08x}" for label, value in values.items()))
        case _:
            raise Refused("Invalid Parameters")
    return 0


def schtasks(caller, arguments):
    windows = caller.pc.windows
    if [word.lower() for word in arguments[:2]] != ["/run", "/tn"] or arguments[2] not in windows.tasks:
        raise Refused("ERROR: The system cannot find the file specified.")
    if caller.account == "user" and f"GX;;;{windows.sid_of('user')})" not in windows.tasks[arguments[2]]["rights"]:
        raise Refused("ERROR: Access is denied.")
    windows.start_task(arguments[2])
    _console(caller, f'SUCCESS: Attempted to run the scheduled task "{arguments[2]}".')
    return 0


def ipconfig(caller, arguments):
    for adapter in caller.pc.windows.adapters():
        if adapter["state"] == "Preferred" and adapter["address"] != "127.0.0.1":
            row = f"   IPv4 Address. . . . . . . . . . . : {adapter['address']}"
            _console(caller, "", f"Ethernet adapter {adapter['alias']}:", "", row)
    return 0


def netstat(caller, arguments):
    if arguments != ["-a", "-n", "-p", "tcp"]:
        raise Refused("Displays protocol statistics and current TCP/IP network connections.")
    state = {"de": "ABHÖREN"}.get(caller.pc.windows.language, "LISTENING")
    ends = [f"{address}:{port}" for address, port in caller.pc.windows.sockets("Listen")]
    _console(caller, "", "Active Connections", "", *(f"  TCP    {end:<22} {'0.0.0.0:0':<22} {state}" for end in ends))
    return 0


def reg(caller, arguments):
    windows, key = caller.pc.windows, r"\Software\Microsoft\Windows\CurrentVersion\Lxss"
    if arguments != ["query", f"HKCU{key}", "/s"] or windows.name_of(caller.account) != windows.user:
        raise Refused("ERROR: The system was unable to find the specified registry key or value.")
    _console(caller, "", f"HKEY_CURRENT_USER{key}", "    DefaultVersion    REG_DWORD    0x2", "")
    for name in caller.pc.distros:
        guid = f"{{{uuid.uuid5(uuid.NAMESPACE_DNS, name)}}}"
        values = {"DistributionName": name, "BasePath": rf"C:\Users\{windows.user}\AppData\Local\wsl\{guid}"}
        rows = (f"    {label}    REG_SZ    {value}" for label, value in values.items())
        _console(caller, f"HKEY_CURRENT_USER{key}\\{guid}", "    State    REG_DWORD    0x1", *rows, "")
    return 0


def sudo(caller, arguments):
    distro = caller.view.place.owner
    not_allowed, password_needed, password_wrong = _SUDO_REFUSALS[distro.sudo]
    if not distro.sudoer:
        raise Refused(not_allowed)
    if distro.sudo_password:
        if "-S" not in arguments:
            raise Refused(password_needed)
        typed = b""
        while (byte := os.read(caller.fds[0], 1)) not in b"\n":
            typed += byte
        if typed.decode() != distro.sudo_password:
            raise Refused(password_wrong)
    while arguments[0] in ("-n", "-k", "-S", "-p", ""):
        arguments = arguments[1:]
    env = {"PATH": distro.environment("root", login=False)["PATH"].partition(":/mnt")[0], "HOME": "/root"}
    return caller.run(distro.place.views["root"], arguments, env)


def apt_get(caller, arguments):
    distro = caller.view.place.owner
    if caller.view.account != "root":
        raise Refused("E: Could not open lock file /var/lib/dpkg/lock-frontend - open (13: Permission denied)")
    before = distro.hidden_paths()
    distro.hidden -= {_PACKAGES.get(word) for word in arguments if "install" in arguments}
    for path in set(before) - set(distro.hidden_paths()):
        for account in ("root", "user"):
            distro.place.views[account].unmount(path)
    return 0


PROGRAMS = {
    "powershell.exe": powershell,
    "wsl.exe": system32_wsl,
    "installed wsl.exe": wsl,
    "logon.exe": ssh_logon,
    "explorer.exe": explorer,
    "netsh.exe": netsh,
    "whoami.exe": whoami,
    "powercfg.exe": powercfg,
    "schtasks.exe": schtasks,
    "ipconfig.exe": ipconfig,
    "netstat.exe": netstat,
    "reg.exe": reg,
    "sudo": sudo,
    "apt-get": apt_get,
    "docker": docker,
}


def run_program(caller, program, arguments):
    is_through_interop = program.endswith(".exe") and not _on_windows(caller)
    if is_through_interop:
        caller.view.place.owner.sessions.connect(caller.env.get("WSL_INTEROP"))
    with caller.taking_all_input() if is_through_interop and not os.isatty(caller.fds[0]) else nullcontext():
        return PROGRAMS[program](caller, arguments)
