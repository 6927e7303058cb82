"""Read .wslconfig as WSL does, and change its networking mode and nothing else."""

import re

from wslddp import wslini
from wslddp.text import byte_order_mark
from wslddp.wslini import anything, boolean, integer, keys, one_of, size

MODE_KEY = "wsl2.networkingmode"
_READABLE = ("utf-8", "utf-16-le")
MODES = ("nat", "mirrored", "bridged", "none", "consomme", "virtioproxy")

# Each of these is one key, whichever of the two sections it stands in.
_SHARED = {
    f"experimental.{name}": f"wsl2.{name}" for name in ("networkingmode", "dnstunneling", "firewall", "autoproxy")
}
_KNOWN = {
    MODE_KEY: one_of(*MODES),
    **keys("wsl2", size, "memory swap defaultVhdSize"),
    **keys("wsl2", integer, "processors kernelDebugPort vmIdleTimeout kernelBootTimeout distributionStartTimeout"),
    **keys("wsl2", integer, "mountDeviceTimeout dhcpTimeout maxCrashDumpCount"),
    **keys("wsl2", boolean, "localhostForwarding guiApplications ipv6 dnsTunneling firewall autoProxy safeMode"),
    **keys("wsl2", boolean, "debugConsole earlyBootLogging nestedVirtualization virtio9p virtiofs virtio gpuSupport"),
    **keys("wsl2", boolean, "telemetry hostFileSystemAccess hardwarePerformanceCounters dhcp dnsProxy"),
    **keys("wsl2", boolean, "loadDefaultKernelModules isolateDistroCgroup"),
    **keys("wsl2", anything, "kernel kernelModules kernelCommandLine swapFile crashDumpFolder vmSwitch macAddress"),
    **keys("wsl2", anything, "systemDistro debugConsoleLogFile loadKernelModules"),
    **keys("experimental", boolean, "sparseVhd hostAddressLoopback bestEffortDnsParsing setVersionDebug"),
    **keys("experimental", boolean, "virtioFsAggregateShares"),
    **keys("experimental", one_of("disabled", "gradual", "dropcache"), "autoMemoryReclaim"),
    **keys("experimental", anything, "ignoredPorts dnsTunnelingIpAddress"),
    **keys("experimental", integer, "initialAutoProxyTimeout"),
    **keys("experimental", size, "swiotlb"),
    **keys("general", integer, "instanceIdleTimeout"),
    **keys("general", anything, "distributionInstallPath"),
}


def _narrow(value: str) -> str:
    """Give a value as WSL sees it. WSL keeps the low byte of each UTF-16 unit, so it mangles anything but ASCII."""
    return value.encode("utf-16-le")[::2].decode("utf-8", "replace")


def read(data: bytes) -> dict[str, str]:
    """Give the values that WSL accepts, unquoted, by lower-case key such as 'wsl2.networkingmode'."""
    mark, codec = byte_order_mark(data)
    if codec not in _READABLE:
        return {}
    text = data[len(mark) :].decode(codec, "replace").partition("\x1a")[0]  # Ctrl-Z ends a text file
    entries = wslini.parse(text, windows=True).entries
    values = wslini.effective([(_SHARED.get(item.key, item.key), _narrow(item.value)) for item in entries], _KNOWN)
    if MODE_KEY in values:
        values[MODE_KEY] = values[MODE_KEY].lower()
    return values


def ignored_ports(data: bytes) -> frozenset[int]:
    """Give the ports that a mirrored WSL does not reserve on Windows. Of each item, it reads the leading number."""
    items = read(data).get("experimental.ignoredports", "").split(",")
    return frozenset(int(match[1]) for item in items if (match := re.match(r"\s*\+?0*([0-9]{1,5})(?![0-9])", item)))


def _editable(data: bytes) -> str:
    mark, codec = byte_order_mark(data)
    if codec not in _READABLE:
        name = "UTF-16 big-endian" if codec == "utf-16-be" else "UTF-32"
        raise ValueError(f"line 1: the file is {name}, which WSL cannot read; save it as UTF-8")
    try:
        text = data[len(mark) :].decode(codec, "surrogateescape" if codec == "utf-8" else "strict")
    except UnicodeDecodeError as error:
        line = data[len(mark) :][: error.start].decode(codec).count("\n") + 1
        raise ValueError(f"line {line}: broken UTF-16; save the file as UTF-8") from None
    if odd := re.search(r"[\0\x1a]|\r(?!\n)", text):
        what = {"\0": "a NUL character, as from appending UTF-16 text", "\x1a": "a Ctrl-Z", "\r": "a lone CR"}
        raise ValueError(f"line {wslini.line_number(text, odd.start())}: it holds {what[odd[0]]}")
    return text


def _mode_entry(parsed: wslini.Parsed) -> wslini.Entry | None:
    return next((entry for entry in parsed.entries if _SHARED.get(entry.key, entry.key) == MODE_KEY), None)


def _encoded(text: str, like: bytes) -> bytes:
    mark, codec = byte_order_mark(like)
    return mark + text.encode(codec, "surrogateescape")


def with_networking_mode(data: bytes, mode: str) -> bytes:
    """Give the same file with this mode in effect. Raises ValueError, naming the line, where no edit is safe."""
    if mode.lower() not in MODES:
        raise ValueError(f"{mode!r} is not a networking mode")
    text = _editable(data)
    before = read(data)
    if before.get(MODE_KEY) == mode.lower():
        return data
    parsed = wslini.parse(text, windows=True)
    if entry := _mode_entry(parsed):
        edited = text[: entry.value_start] + mode + text[entry.value_end :]
    else:
        edited = wslini.with_entry(text, parsed, "wsl2", f"networkingMode={mode}", wslini.line_end(text, "\r\n"))
    result = _encoded(edited, data)
    if read(result) != {**before, MODE_KEY: mode.lower()}:
        line = parsed.bad_lines[-1] if parsed.bad_lines else wslini.line_number(text, len(text))
        raise ValueError(f"line {line}: WSL would read it differently after an edit; mend or remove that line")
    return result


def with_mode_of(data: bytes, original: bytes) -> bytes:
    """Give `data` with the mode entry as `original` had it, or without one. The rest of `data` stays."""
    text, old_text = _editable(data), _editable(original)
    entry, old = _mode_entry(wslini.parse(text, windows=True)), _mode_entry(wslini.parse(old_text, windows=True))
    if entry is None:
        return data
    if old is None:
        return _encoded(wslini.without_entry(text, entry), data)
    old_value = old_text[old.value_start : old.value_end]
    return _encoded(text[: entry.value_start] + old_value + text[entry.value_end :], data)


def networking_mode(data: bytes | None) -> str:
    """Give the mode that the file asks WSL for, which is NAT where it names none."""
    return read(data or b"").get(MODE_KEY, "nat")
