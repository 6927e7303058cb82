"""The changes that bring Linux to a target, or back. Pure: facts in, changes out."""

import re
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
from wslddp.linux.actions import EndPairings, RemoveFolders, RemoveUsersState, RunHook, WriteFile
from wslddp.names import can_name_a_pc, is_host_name
from wslddp.network import Adapter
from wslddp.setup import journal, logon
from wslddp.setup.change import Change
from wslddp.setup.journal import LinuxJournal, Target
from wslddp.setup.mode import Mode
from wslddp.setup.state import State
from wslddp.text import listed

_NCCL_MARK = b"# wslddp begin"
_ANY_NCCL_MARK = re.compile(rb"^\W*wslddp (begin|end)", re.IGNORECASE | re.MULTILINE)
_HALF_WRITTEN = tuple(f"{path}.wslddp-new" for path in (WSL_CONF, "/etc/hosts", "/etc/nccl.conf"))  # after a kill


def _boot_conf(state: State, target: Target, mode: Mode) -> bytes:
    rows = [("format", str(journal.FORMAT)), ("mode", target.mode), ("subnet", target.network.subnet)]
    rows += [("hostname", state.name)] if state.needs_name else []
    rows += [("alias", name) for name in _own_names(state) if name != state.name]
    rows += [("peer", f"{peer.address} {peer.host_name}") for peer in target.peers if peer.host_name]
    rows += mode.boot_settings(state, target)
    lines = ["# Data for boot.sh. `wslddp setup` rewrites this file.", *(f"{key} {value}" for key, value in rows)]
    return "".join(f"{line}\n" for line in lines).encode()


def _own_names(state: State) -> list[str]:
    """List those of the PC's names that can stand in /etc/hosts."""
    return list(filter(can_name_a_pc, [state.name, *filter(is_host_name, state.names[1:])]))


def _names_and_nccl(state: State, target: Target, lan: Adapter, mode: Mode) -> Iterator[Change]:
    """List what the hook has to change in the host name, /etc/hosts and /etc/nccl.conf."""
    files, run_hook = state.linux.files, RunHook(("apply", lan.address))
    if state.linux.hostname != state.name:
        summary = f"Name the distro {state.name}, since torch cannot use WSL's name for it, {state.linux.hostname}"
        yield Change("hostname", summary, run_hook, "drift")
    names = dict.fromkeys(_own_names(state), lan.address)
    names |= {peer.host_name: peer.address for peer in target.peers if peer.host_name}
    if not hosts.maps_exactly(files.get("hosts"), names):
        summary = f"Map {listed(f'{name} to {address}' for name, address in names.items())} in /etc/hosts"
        yield Change("hosts", summary, run_hook, "drift")
    interface = mode.advertised_interface(state, lan)
    first = files.get("nccl", b"").split(b"\n")[:2]
    if not first[0].startswith(_NCCL_MARK) or first[-1] != f"NCCL_SOCKET_IFNAME=={interface}".encode():
        extra = ", with the settings that it needs in WSL" if state.linux.wsl else ""
        yield Change("nccl", f"Point NCCL at {interface} in /etc/nccl.conf{extra}", run_hook, "drift")


def stop_hook(state: State) -> Iterator[Change]:
    """List the changes that take back what the hook has done."""
    linux, stop = state.linux, RunHook(("stop",))
    if linux.own_address is not None or linux.applied:
        yield Change("address", f"Remove {OWN_INTERFACE} and our nft table, and unpin the port range", stop, "drift")
    if hosts.is_edited(linux.files.get("hosts")):
        yield Change("hosts", "Take our lines out of /etc/hosts", stop, "drift")
    if _ANY_NCCL_MARK.search(linux.files.get("nccl", b"")):
        yield Change("nccl", "Take our lines out of /etc/nccl.conf", stop, "drift")
    if linux.renamed:
        yield Change("hostname", "Give the distro its host name from WSL back", stop, "drift")


def _keep(data: bytes) -> bytes:
    return data


def _wsl_conf_with_hook(state: State) -> bytes | None:
    current = state.linux.files.get("wsl_conf")
    if not state.linux.wsl or wslconf.has_hook(current or b""):
        return current
    try:
        return wslconf.with_hook(current or b"")
    except ValueError as error:
        raise Problem("config-unsafe", path=WSL_CONF, reason=error) from None


def _noting_folders(record: LinuxJournal, needed: set[str], state: State) -> LinuxJournal:
    """Note those folders that we are about to make, each before the one that it is in."""
    made = {*record.made_folders, *(needed - state.linux.folders)}
    return replace(record, made_folders=tuple(sorted(made, reverse=True)))


def _records(state: State, target: Target, wsl_conf: bytes | None) -> Iterator[Change]:
    """Write the journal and then the settings. The journal has the originals of wsl.conf and the settings."""
    linux, files = state.linux, state.linux.files
    version = target.format
    record = replace(state.journal, format=version, target=target) if state.journal else LinuxJournal(version, target)
    if wsl_conf is not None and wsl_conf != files.get("wsl_conf"):
        edit = journal.recorded(files.get("wsl_conf"), wsl_conf, record.wsl_conf, wslconf.without_hook)
        record = replace(record, wsl_conf=edit)

    path, old_settings = linux.settings_path, files.get("settings")
    settings = settings_file.dump(target.settings, old_settings)
    if settings != old_settings:
        edit = journal.recorded(old_settings, settings, record.settings.get(path), _keep)
        record = _noting_folders(replace(record, settings={**record.settings, path: edit}), {linux.config_home}, state)
    if logon.wants_a_unit(state, target.settings):
        record = _noting_folders(record, set(logon.unit_folders(state)), state)

    if record != state.journal:
        write = WriteFile(JOURNAL, journal.dump(record), files.get("journal"))
        yield Change("journal", f"Keep a journal in {JOURNAL}", write, "record")
    if settings != old_settings:
        write = WriteFile(path, settings, old_settings, root=False)
        yield Change("settings", f"Save your settings in {path}", write, "record")


def _boot_files(state: State, target: Target, lan: Adapter, mode: Mode) -> Iterator[Change]:
    """Install the boot hook and what it works from. Native Linux keeps its files across a boot, and gets no hook."""
    files = state.linux.files
    if (conf := _boot_conf(state, target, mode)) != files.get("boot_conf"):
        write = WriteFile(BOOT_CONF, conf, files.get("boot_conf"))
        yield Change("config", f"Keep the names and ports in {BOOT_CONF}", write)
    if not mode.is_live(state) and (address := f"{lan.address}\n".encode()) != files.get("last_address"):
        write = WriteFile(LAST_ADDRESS, address, files.get("last_address"))
        yield Change("last-address", f"Note this PC's address in {LAST_ADDRESS}", write, "record")
    if state.linux.wsl and (hook := script("boot.sh")) != files.get("hook"):
        summary = f"Install {HOOK}, which restores the Linux side whenever WSL starts"
        yield Change("boot-hook", summary, WriteFile(HOOK, hook, files.get("hook")))
    keepalive = script("keepalive.py") if mode.behind_nat else None
    if keepalive != files.get("keepalive"):
        install = f"Install {KEEPALIVE}, which the boot hook leaves running as root"
        summary = install if keepalive else f"Remove {KEEPALIVE}"
        yield Change("boot-hook", summary, WriteFile(KEEPALIVE, keepalive, files.get("keepalive")))


def _keep_alive(state: State, target: Target, lan: Adapter) -> Iterator[Change]:
    """Start keepalive.py, unless it runs with the present script and peers."""
    linux = state.linux
    has_these_peers = f"admitted {' '.join(target.admitted)}".encode() in linux.files.get("boot_conf", b"").splitlines()
    installed = has_these_peers and linux.files.get("keepalive") == script("keepalive.py")
    if linux.system_python and not (installed and linux.keeping_alive):
        summary = f"Keep idle connections to {listed(target.admitted)} alive, or WSL's NAT forgets them"
        yield Change("keep-alive", summary, RunHook(("apply", lan.address)), "drift" if installed else "setup")


def to_target(state: State, target: Target, lan: Adapter, mode: Mode) -> Iterator[Change]:
    """List the changes that bring Linux to the target, the journal first."""
    old_wsl_conf, wsl_conf = state.linux.files.get("wsl_conf"), _wsl_conf_with_hook(state)
    yield from _records(state, target, wsl_conf)
    yield from logon.on_linux(state, wanted=logon.wants_a_unit(state, target.settings))
    yield from _boot_files(state, target, lan, mode)
    if wsl_conf != old_wsl_conf:
        theirs = ", beside your own" if wslconf.read(old_wsl_conf or b"").get("boot.command") else ""
        summary = f"Make {HOOK} a boot command in {WSL_CONF}{theirs}"
        yield Change("wsl-conf", summary, WriteFile(WSL_CONF, wsl_conf, old_wsl_conf))
    if not mode.is_live(state):  # the hook does the rest when WSL has restarted
        yield from stop_hook(state)
        return
    yield from mode.kernel_changes(state, target, lan)
    yield from _names_and_nccl(state, target, lan, mode)
    if mode.behind_nat:
        yield from _keep_alive(state, target, lan)


def to_original(state: State) -> Iterator[Change]:
    """List the changes that leave Linux as it was before setup."""
    linux, record = state.linux, state.journal
    current = linux.files.get("wsl_conf")
    original = journal.reverted(current, record.wsl_conf if record else None, wslconf.without_hook)
    if original != current:
        yield Change("wsl-conf", f"Take our boot command out of {WSL_CONF}", WriteFile(WSL_CONF, original, current))
    yield from stop_hook(state)
    yield from logon.on_linux(state, wanted=False)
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
    if jobs := linux.ended_jobs:
        summary = f"Remove the logs of the jobs that have ended from {jobs[0].rpartition('/')[0]}"
        yield Change("jobs", summary, RemoveUsersState(jobs))
    if linux.folder_list:
        summary = f"Remove {linux.folder_list}, the list for `wslddp clean`. The folders that it names stay"
        yield Change("jobs", summary, RemoveUsersState((linux.folder_list,)))
    if linux.keys:
        summary = f"Remove the keys in {linux.keys}, which ends every pairing and what runs for a borrower"
        yield Change("keys", summary, EndPairings((linux.keys,)))
    for folder in linux.brought:
        what = (
            "which --install has made" if folder.endswith("environments") else "the records of --data. The data stays"
        )
        yield Change("jobs", f"Remove {folder}, {what}", RemoveUsersState((folder,)))
