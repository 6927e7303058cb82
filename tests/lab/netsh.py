"""netsh.exe: portproxy rules and port ranges, with headings in Windows' language."""

import re

from tests.lab.caller import Refused
from tests.lab.windows import CODE_PAGES

_HEADINGS = {
    "en": ("Listen on ipv4:             Connect to ipv4:", "Address         Port        Address         Port"),
    "de": ("Abfragen auf IPv4:           Verbinden mit IPv4:", "Adresse         Anschluss   Adresse         Anschluss"),
    "zh": ("侦听 ipv4:                 连接到 ipv4:", "地址            端口        地址            端口"),
}
_RANGES = {
    "en": ("Protocol tcp Port Exclusion Ranges", "Start Port", "Number of Ports"),
    "de": ('Portausschlussbereiche für das Protokoll "tcp"', "Startport", "Anzahl von Ports"),
    "zh": ("协议 tcp 端口排除范围", "启动端口", "端口数"),
}


def _show_forwards(windows):
    title, columns = _HEADINGS[windows.language]
    rows = [f"{key[0]:<15} {key[1]:<11} {to[0]:<15} {to[1]}" for key, to in windows.forwards.items()]
    return ["", title, "", columns, "--------------- ----------  --------------- ----------", *rows] if rows else []


def _edit(caller, verb, words, touched):
    windows = caller.pc.windows
    if caller.account == "user":
        raise Refused("The requested operation requires elevation (Run as administrator).")
    values = dict(word.partition("=")[::2] for word in words)
    allowed = {"listenaddress", "listenport", "protocol"} | (
        {"connectaddress", "connectport"} if verb == "add" else set()
    )
    ports = [values.get("listenport", ""), values.get("connectport", values.get("listenport", ""))]
    if values.keys() - allowed or not all(port.isdigit() and 0 < int(port) < 65536 for port in ports):
        raise Refused("The parameter is incorrect.")
    key = (values.get("listenaddress", "*"), int(ports[0]))
    windows.spend_change()
    if verb == "add":
        if "connectaddress" not in values:
            raise Refused("One or more essential parameters were not entered.")
        windows.forwards[key] = (values["connectaddress"], int(ports[1]))
    elif not windows.forwards.pop(key, None):
        raise Refused("The system cannot find the file specified.")
    touched[key] = None
    return []


def _one(caller, words, touched):
    windows = caller.pc.windows
    title, start, count = _RANGES[windows.language]
    match [re.sub(r"^int(erface)?$", "interface", word.lower()) for word in words]:
        case ["interface", "portproxy", "show", "all" | "v4tov4"]:
            return _show_forwards(windows)
        case ["interface", "portproxy", "add" | "delete" as verb, "v4tov4", *rest]:
            return _edit(caller, verb, rest, touched)
        case ["interface", "ipv4", "show", "excludedportrange", "protocol=tcp"]:
            rows = [f"{first:>10}  {last:>10}     {'*' if first == 50000 else ' '}" for first, last in windows.excluded]
            return ["", title, "", f"{start}    ", "----------    --------      ", *rows]
        case ["interface", "ipv4", "show", "dynamicport", "tcp"]:
            return ["", "tcp", "---------------------------------", f"{start:<16}: 49152", f"{count:<16}: 16384"]
        case ["interface", "ipv4", "set", "subinterface", "ethernet", mtu, "store=persistent"] if (
            caller.account != "user"
        ):
            windows.network.ip(f"link set lan0 mtu {int(mtu.removeprefix('mtu='))}")
            return ["Ok."]
    raise Refused(f"The following command was not found: {' '.join(words)}.")


def netsh(caller, arguments):
    windows, status, output, touched = caller.pc.windows, 0, [], {}
    with caller.pc.lock:
        commands = [arguments]
        if arguments[:1] == ["-f"]:
            commands = [line.split() for line in windows.path(arguments[1]).read_text().splitlines() if line.strip()]
        try:
            for words in commands:
                output += _one(caller, words, touched)
        except Refused as refusal:
            status, output = 1, [*output, str(refusal)]
        reserved = [key for key in touched if any(first <= key[1] <= last for first, last in windows.excluded)]
        if touched:
            windows.ip_helper.serve_soon([key for key in touched if key not in reserved])
    caller.write("\r\n".join([*output, "", ""]).encode(f"cp{CODE_PAGES[windows.language]}"))
    return status
