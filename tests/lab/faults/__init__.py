"""Faults and oddities to plant in a PC. Each is a function whose name, with dashes, is the fault's."""

import inspect

from tests.lab.caller import Refused
from tests.lab.faults import network, remote, software, windows

FAULTS = {
    name.replace("_", "-"): function
    for module in (windows, network, software, remote)
    for name, function in vars(module).items()
    if inspect.isfunction(function) and function.__module__ == module.__name__ and not name.startswith("_")
}


def plant(pc, text):
    name, _, value = text.partition("=")
    if name not in FAULTS:
        raise Refused(f"there is no fault named {name}; `tests/lab/lab faults` lists them")
    if (FAULTS[name].__module__ == windows.__name__ or name.startswith(("winrm", "no-remote-wsl"))) and not pc.windows:
        raise Refused(f"{name} needs a Windows PC")
    arguments = [pc, *([value] if value else [])]
    try:
        inspect.signature(FAULTS[name]).bind(*arguments)
    except TypeError:
        raise Refused(f"{name} {'takes no' if value else 'needs a'} value; see `tests/lab/lab faults`") from None
    with pc.lock:
        FAULTS[name](*arguments)
        if pc.windows:
            pc.windows.firewall.enforce()


def describe():
    lines = []
    for name, function in FAULTS.items():
        for value in list(inspect.signature(function).parameters.values())[1:]:
            name += f"={value.name.upper()}" if value.default is value.empty else f"[={value.name.upper()}]"
        lines.append(f"{name:<28} {function.__doc__}")
    return "\n".join(lines)
