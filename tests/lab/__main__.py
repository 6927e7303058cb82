"""The lab's command line. WSLDDP_LAB names the folder of a lab, so that several can run side by side."""

import argparse
import os
import shutil
import socket
import subprocess
import sys

from tests.lab import client

FOLDER = os.environ.setdefault("WSLDDP_LAB", f"/tmp/wslddp-lab-{os.getuid()}")
ROOT = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))


def parse(words):
    parser = argparse.ArgumentParser("tests/lab/lab", description="Windows and Linux PCs, made of namespaces.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name, summary, *positionals):
        sub = commands.add_parser(name, help=summary, description=summary)
        for positional in positionals:
            sub.add_argument(positional, metavar=positional.upper())
        return sub

    command("demo", "show two PCs failing, being set up, training and being put back")
    command("up", "add PCs; KIND is win10, win11 or linux").add_argument("pcs", nargs="+", metavar="NAME:KIND")
    run = command("exec", "run the command after -- as the PC's user, in its distro", "name")
    run.add_argument("--windows", action="store_true", help="on Windows instead")
    run.add_argument("--admin", action="store_true", help="on Windows, elevated")
    command("address", "print a PC's LAN address", "name")
    reboot = command("reboot", "restart a PC", "name")
    reboot.add_argument("--new-address", action="store_true", help="WSL gets another NAT address or mirrored range")
    command("fault", "plant a fault, given as FAULT or FAULT=VALUE", "name", "fault")
    command("faults", "list the faults")
    command("state", "print all that setup could have changed, as JSON", "name")
    command("counts", "print how many UAC prompts and PowerShell starts there were", "name")
    command("down", "remove all PCs")
    cut = words.index("--") if "--" in words else len(words)
    request = vars(parser.parse_args(words[:cut]))
    if request["command"] == "exec":
        request["argv"] = words[cut + 1 :] or parser.error("exec needs `-- COMMAND`")
    return request


def is_up():
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(f"{FOLDER}/socket") == 0


def clean():
    shutil.rmtree(f"{FOLDER}/pcs", ignore_errors=True)  # only mount points: the disks were in the lab's memory
    for name in ("socket", "log"):
        if os.path.lexists(f"{FOLDER}/{name}"):
            os.unlink(f"{FOLDER}/{name}")
    if os.path.isdir(FOLDER) and not os.listdir(FOLDER):
        os.rmdir(FOLDER)


def start():
    clean()
    os.makedirs(FOLDER, 0o700, exist_ok=True)
    command = ["unshare", "-Urnmpf", "--mount-proc", sys.executable, "-m", "tests.lab.supervisor"]
    with open(f"{FOLDER}/log", "w+") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": log}
        if subprocess.Popen(command, cwd=ROOT, start_new_session=True, **streams).stdout.readline() != b"ready\n":
            log.seek(0)
            sys.exit(
                f"{log.read()}lab: it did not start. It needs user namespaces, veth and nftables. On Ubuntu 24.04 and "
                "later, run it as root, or run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`."
            )


def main():
    request = parse(sys.argv[1:])
    command = request["command"]
    if command == "demo":
        from tests.lab import demo

        return demo.main()
    if command == "faults":
        from tests.lab import faults

        return print(faults.describe())
    if command == "down":
        if is_up():
            client.call(FOLDER, request)
        return clean()
    if not is_up():
        if command != "up":
            sys.exit("lab: no lab is up. Start one with `tests/lab/lab up TOWER:win10 LINK:win11`.")
        start()
    return client.call(FOLDER, request)


sys.exit(main())
