"""The changes that bring Linux to a target, or back. Pure: facts in, changes out."""

from collections.abc import Iterator

from msgspec.structs import replace

from wslddp import settings as settings_file
from wslddp.findings import Problem
from wslddp.linux import (
    BOOT_CONF,
    FOLDERS,
    HOOK,
    JOURNAL,
    KEEPALIVE,
    LAST_ADDRESS,
    OWN_INTERFACE,
    WSL_CONF,
    hosts,
    script,
    wslconf,
)
from wslddp.network import Adapter
from wslddp.setup import journal, portmap
from wslddp.setup.change import Change, RemoveFolders, RunHook, WriteFile
from wslddp.setup.journal import LinuxJournal, Target
from wslddp.setup.state import State
from wslddp.text import listed

_TIME_WAIT_CAP = 256
_NCCL_MARK = b"# wslddp begin"
_HALF_WRITTEN = tuple(f"{path}.wslddp-new" for path in (WSL_CONF, "/etc/hosts", "/etc/nccl.conf"))  # after a kill


def _boot_conf(state: State, target: Target) -> bytes:
    rows = [("format", str(journal.FORMAT)), ("mode", target.mode), ("subnet", target.network.subnet)]
    rows += [("alias", name) for name in _own_names(state)[1:]]
    rows += [("peer", f"{peer.address} {peer.name}") for peer in target.peers if peer.name]
    if target.mode == "nat" and state.windows:
        paths = state.windows.paths
        rows += [("range", target.range), ("open", ", ".join(portmap.open_ports(state, target)))]
        rows += [("address-file", paths.address), ("status-file", f"{paths.folder}\\status.txt")]
        rows += [("schtasks", paths.schtasks), ("admitted", " ".join(target.admitted))]
    lines = ["# Data for boot.sh. `wslddp setup` rewrites this file.", *(f"{key} {value}" for key, value in rows)]
    return "".join(f"{line}\n" for line in lines).encode()


def _own_names(state: State) -> list[str]:
    """A Windows name with letters beyond ASCII cannot stand in /etc/hosts."""
    return [state.name, *(name for name in state.names[1:] if settings_file.is_host_name(name))]


def _live_differences(state: State, target: Target, lan: Adapter) -> Iterator[tuple[str, str]]:
    """What the hook's `apply` would change."""
    linux = state.linux
    if target.mode == "nat":
        if (linux.port_range, linux.time_wait_cap) != (target.range, _TIME_WAIT_CAP):
            yield "port-range", f"Make the kernel choose ports in {target.range}, and cap TIME_WAIT sockets"
        if linux.own_address != lan.address:
            yield "address", f"Put {lan.address} on the interface {OWN_INTERFACE}, for gloo and NCCL to advertise"
        if linux.applied != f"{lan.address} {', '.join(portmap.open_ports(state, target))}":
            yield "nft-table", f"Steer forwarded ports to {lan.address}, and hold early callers (nft table 'wslddp')"
    elif linux.own_address is not None:
        yield "address", f"Remove {OWN_INTERFACE}, our nft table and the pinned port range"
    names = dict.fromkeys(_own_names(state), lan.address) | {
        peer.name: peer.address for peer in target.peers if peer.name
    }
    if not hosts.maps_exactly(linux.files.get("hosts"), names):
        yield "hosts", f"Map {listed(f'{name} to {address}' for name, address in names.items())} in /etc/hosts"
    holders = [adapter.name for adapter in linux.adapters if adapter.address == lan.address]
    interface = OWN_INTERFACE if target.mode == "nat" else next(iter(holders), "the LAN interface")
    first = linux.files.get("nccl", b"").split(b"\n")[:2]
    if not first[0].startswith(_NCCL_MARK) or first[-1] != f"NCCL_SOCKET_IFNAME=={interface}".encode():
        extra = "" if target.mode == "linux" else ", with the settings that it needs in WSL"
        yield "nccl", f"Point NCCL at {interface} in /etc/nccl.conf{extra}"


def stop_hook(state: State) -> Iterator[Change]:
    linux, stop = state.linux, RunHook(("stop",))
    if linux.own_address is not None or linux.applied:
        yield Change("address", f"Remove {OWN_INTERFACE} and our nft table, and unpin the port range", stop, "drift")
    if hosts.is_edited(linux.files.get("hosts")):
        yield Change("hosts", "Take our lines out of /etc/hosts", stop, "drift")
    if _NCCL_MARK in linux.files.get("nccl", b""):
        yield Change("nccl", "Take our lines out of /etc/nccl.conf", stop, "drift")


def _keep(data: bytes) -> bytes:
    return data


def to_target(state: State, target: Target, lan: Adapter) -> Iterator[Change]:
    linux, files = state.linux, state.linux.files
    record = replace(state.journal, target=target) if state.journal else LinuxJournal(journal.FORMAT, target)

    wsl_conf = old_wsl_conf = files.get("wsl_conf")
    if linux.wsl and not wslconf.has_hook(old_wsl_conf or b""):
        try:
            wsl_conf = wslconf.with_hook(old_wsl_conf or b"")
        except ValueError as error:
            raise Problem("config-unsafe", path=WSL_CONF, reason=error) from None
        record = replace(
            record, wsl_conf=journal.recorded(old_wsl_conf, wsl_conf, record.wsl_conf, wslconf.without_hook)
        )

    path, old_settings = linux.settings_path, files.get("settings")
    settings = settings_file.dump(target.settings, old_settings)
    if settings != old_settings:
        edit = journal.recorded(old_settings, settings, record.settings.get(path), _keep)
        made = {*record.made_folders, *({linux.config_home} - linux.folders)}
        record = replace(record, settings={**record.settings, path: edit}, made_folders=tuple(sorted(made)))

    if record != state.journal:
        write = WriteFile(JOURNAL, journal.dump(record), files.get("journal"))
        yield Change("journal", f"Keep a journal in {JOURNAL}", write, "record")
    if settings != old_settings:
        write = WriteFile(path, settings, old_settings, root=False)
        yield Change("settings", f"Save your settings in {path}", write, "record")
    if (conf := _boot_conf(state, target)) != files.get("boot_conf"):
        yield Change(
            "config", f"Keep the names and ports in {BOOT_CONF}", WriteFile(BOOT_CONF, conf, files.get("boot_conf"))
        )
    live = state.live_mode == target.mode
    if not live and (address := f"{lan.address}\n".encode()) != files.get("last_address"):
        write = WriteFile(LAST_ADDRESS, address, files.get("last_address"))
        yield Change("last-address", f"Note this PC's address in {LAST_ADDRESS}", write, "record")
    if linux.wsl and (hook := script("boot.sh")) != files.get("hook"):
        summary = f"Install {HOOK}, which restores the Linux side whenever WSL starts"
        yield Change("boot-hook", summary, WriteFile(HOOK, hook, files.get("hook")))
    keepalive = script("keepalive.py") if target.mode == "nat" else None
    if keepalive != files.get("keepalive"):
        summary = (
            f"Install {KEEPALIVE}, which the boot hook leaves running as root" if keepalive else f"Remove {KEEPALIVE}"
        )
        yield Change("boot-hook", summary, WriteFile(KEEPALIVE, keepalive, files.get("keepalive")))
    if wsl_conf != old_wsl_conf:
        theirs = ", beside your own" if wslconf.read(old_wsl_conf or b"").get("boot.command") else ""
        summary = f"Make {HOOK} a boot command in {WSL_CONF}{theirs}"
        yield Change("wsl-conf", summary, WriteFile(WSL_CONF, wsl_conf, old_wsl_conf))
    if live:
        for what, summary in _live_differences(state, target, lan):
            yield Change(what, summary, RunHook(("apply", lan.address)), "drift")
        installed = (conf, keepalive) == (files.get("boot_conf"), files.get("keepalive"))
        if keepalive and linux.system_python and not (installed and linux.keeping_alive):
            summary = f"Keep idle connections to {listed(target.admitted)} alive, or WSL's NAT forgets them"
            yield Change("keep-alive", summary, RunHook(("apply", lan.address)), "drift" if installed else "setup")
    else:
        yield from stop_hook(state)


def to_original(state: State) -> Iterator[Change]:
    linux, record = state.linux, state.journal
    current = linux.files.get("wsl_conf")
    original = journal.reverted(current, record.wsl_conf if record else None, wslconf.without_hook)
    if original != current:
        yield Change("wsl-conf", f"Take our boot command out of {WSL_CONF}", WriteFile(WSL_CONF, original, current))
    yield from stop_hook(state)
    path, current = linux.settings_path, linux.files.get("settings")
    edit = record.settings.get(path) if record else None
    if (original := journal.reverted(current, edit, _keep)) != current:
        summary = f"Remove {path}" if original is None else f"Put {path} back as it was"
        yield Change("settings", summary, WriteFile(path, original, current, root=False))
    if record and edit and original is None:
        folders = (path.rpartition("/")[0], *record.made_folders)
        yield Change("settings", f"Remove the folder {folders[0]}", RemoveFolders(folders, root=False), "record")
    if ours := tuple(folder for folder in FOLDERS if folder in linux.folders):
        yield Change("config", f"Remove {listed(ours)}", RemoveFolders((*_HALF_WRITTEN, *ours, "/run/wslddp")))
