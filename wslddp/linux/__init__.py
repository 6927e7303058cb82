"""The Linux side, in a WSL distro or on a native PC: its facts, the actions on it and the boot hook."""

from importlib.resources import files

HOOK = "/etc/wslddp/boot.sh"
KEEPALIVE = "/etc/wslddp/keepalive.py"
BOOT_CONF = "/etc/wslddp/boot.conf"
JOURNAL = "/var/lib/wslddp/journal.json"
LAST_ADDRESS = "/var/lib/wslddp/address"
WSL_CONF = "/etc/wsl.conf"
FOLDERS = ("/etc/wslddp", "/var/lib/wslddp")
OWN_INTERFACE = "wslddp0"


def script(name: str) -> bytes:
    return (files(__name__) / name).read_bytes()
