"""Read /etc/wsl.conf as WSL does, and put our boot hook in front of its boot command."""

from wslddp import wslini
from wslddp.linux import HOOK
from wslddp.wslini import anything, boolean, integer, keys, one_of

_COMMAND = "boot.command"
# In the background, so that the user's own command, which follows, neither waits for ours nor depends on it.
HOOK_CALL = f"/bin/sh {HOOK} boot &"

_KNOWN = {
    **keys("boot", boolean, "systemd protectBinfmt"),
    **keys("boot", anything, "command"),
    **keys("boot", integer, "initTimeout"),
    **keys("network", boolean, "generateHosts generateResolvConf"),
    **keys("network", anything, "hostname"),
    **keys("interop", boolean, "enabled appendWindowsPath"),
    **keys("automount", boolean, "enabled mountFsTab ldconfig"),
    **keys("automount", anything, "root options"),
    **keys("automount", one_of("v1", "v2"), "cgroups"),
    **keys("user", anything, "default"),
    **keys("gpu", boolean, "enabled appendLibPath"),
    **keys("time", boolean, "useWindowsTimezone"),
    **keys("general", boolean, "guiApplications"),
    **keys("filesystem", integer, "umask"),
    **keys("fileserver", boolean, "enabled logTruncate"),
    **keys("fileserver", anything, "logFile"),
    **keys("fileserver", integer, "logLevel"),
}


def read(data: bytes) -> dict[str, str]:
    """Give the values that WSL accepts, unquoted, by lower-case key such as 'boot.command'."""
    entries = wslini.parse(data.decode("utf-8", "replace"), windows=False).entries
    return wslini.effective([(entry.key, entry.value) for entry in entries], _KNOWN)


def is_off(data: bytes, key: str) -> bool:
    return read(data).get(key, "").lower() in ("false", "0")


def has_hook(data: bytes) -> bool:
    return HOOK_CALL in read(data).get(_COMMAND, "")


def _parse(data: bytes) -> tuple[str, wslini.Parsed, wslini.Entry | None]:
    text = data.decode("latin-1")  # one character a byte
    parsed = wslini.parse(text, windows=False)
    return text, parsed, next((entry for entry in parsed.entries if entry.key == _COMMAND), None)


def with_hook(data: bytes) -> bytes:
    """Give the same file with our hook in effect. Raises ValueError, naming the line, where no edit is safe."""
    if has_hook(data):
        return data
    text, parsed, entry = _parse(data)
    before = read(data)
    if entry:
        edited = f"{text[: entry.value_start]}{HOOK_CALL} {text[entry.value_start :]}"
    else:
        edited = wslini.with_entry(text, parsed, "boot", f"command={HOOK_CALL}", wslini.line_end(text, "\n"))
    result = edited.encode("latin-1")
    after = read(result)
    ours, theirs = after.pop(_COMMAND, ""), before.pop(_COMMAND, "")
    # With a bad line and no entry before it, the bad line may be the user's own command, which ours would shadow.
    hidden = entry is None and parsed.bad_lines and "command" in "".join(text.split("\n")[parsed.bad_lines[0] - 1 :])
    if ours.rstrip() != f"{HOOK_CALL} {theirs}".rstrip() or after != before or hidden:
        line = parsed.bad_lines[0] if parsed.bad_lines else wslini.line_number(text, len(text))
        raise ValueError(
            f"line {line}: WSL stops reading the file there. The usual causes are a ';' comment, a lone backslash, "
            "an unclosed quote and a file saved with a byte order mark"
        )
    return result


def without_hook(data: bytes) -> bytes:
    text, _, entry = _parse(data)
    if entry and entry.value == HOOK_CALL and not text[: entry.value_end + 1].endswith(" "):
        text = wslini.without_entry(text, entry)
    return text.replace(f"{HOOK_CALL} ", "").replace(HOOK_CALL, "").encode("latin-1")
