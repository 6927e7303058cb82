"""What starts when the user signs in after a restart: Windows' Startup folder, or systemd's user services."""

import configparser
import re
import shlex
import subprocess
import threading
import time

from tests.lab import logon
from tests.lab.caller import Refused
from tests.lab.windows import STARTUP


def run_batch_file(windows, path):
    """The lab knows remarks and `start "TITLE" /min`."""
    for line in filter(None, path.read_bytes().decode("ascii").split("\r\n")):
        if match := re.fullmatch(r'@start "[^"]*" /min (.*)', line):
            logon.spawn(windows, "user", match[1], (subprocess.DEVNULL,) * 3)
        elif not line.startswith("@rem "):
            raise Refused(f"The lab's cmd.exe does not know: {line}")


def _section(path, name):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(path)
    return unit[name]


def _run_service(distro, service):
    place, successes = distro.place, {"0", *service.get("SuccessExitStatus", "").split()}
    while distro.place is place:
        process = place.views["user"].spawn(shlex.split(service["ExecStart"]), distro.environment("user", login=False))
        if str(process.wait()) in successes or service.get("Restart") != "on-failure":
            return
        time.sleep(float(service.get("RestartSec", "0.1")))


def _on_linux(pc):
    """Start the services that default.target wants."""
    units = pc.distro.disk / "home/student/.config/systemd/user"
    for drop_in in units.glob("default.target.d/*.conf"):
        for name in _section(drop_in, "Unit")["Wants"].split():
            service = _section(units / name, "Service")
            threading.Thread(target=_run_service, args=(pc.running(), service), daemon=True).start()


def sign_in(pc):
    if pc.windows:
        for path in (pc.windows.profile / STARTUP).glob("*.cmd"):
            run_batch_file(pc.windows, path)
    else:
        _on_linux(pc)
