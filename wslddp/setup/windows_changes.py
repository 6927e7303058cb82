"""The changes that bring Windows to a target, or back. Pure: facts in, changes out."""

from collections.abc import Iterator
from typing import Literal

from msgspec.structs import replace

from wslddp.findings import Problem
from wslddp.network import Adapter
from wslddp.ports import expand, spans
from wslddp.setup import journal, portmap
from wslddp.setup.change import Change, WindowsOp
from wslddp.setup.journal import Config, Edit, ForwardSet, Restart, Target
from wslddp.setup.mode import ModeChoice
from wslddp.setup.state import State
from wslddp.text import counted, listed
from wslddp.windows import wslconfig
from wslddp.windows.facts import Forward, Rule, WindowsFacts

_FIREWALLS = {"host": "Windows Firewall", "hyperv": "Hyper-V firewall"}


def _change(
    what: str, summary: str, op: str, mend: Literal["setup", "drift", "record"] = "setup", /, **fields: object
) -> Change:
    return Change(what, summary, WindowsOp(op, fields), mend)


def _file(name: str, summary: str, content: bytes | None, expected: bytes | None) -> Change:
    what = "guest-address" if name == "address" else name
    kind: Literal["setup", "record"] = "setup" if name == "wslconfig" else "record"
    return _change(what, summary, "write-file", kind, name=name, content=content, expected=expected)


def _remove_rules(state: State, keep: str = "") -> Iterator[Change]:
    unknown = state.windows and state.windows.own_rules is None and not keep and state.windows.has_folder
    for kind in _FIREWALLS:
        if kind != keep and (unknown or any(rule.kind == kind for rule in state.own_rules)):
            yield _change("firewall-rule", f"Remove our {_FIREWALLS[kind]} rule", "remove-rule", kind=kind)


def _set_rule(state: State, target: Target, lan: Adapter) -> Iterator[Change]:
    # Under NAT the task disables the rule on other networks. Mirrored mode has no task, and relies on the profile.
    kind, profile = ("host", "Any") if target.mode == "nat" else ("hyperv", lan.profile)
    wanted = Rule(kind, portmap.open_ports(state, target), target.admitted, profile)
    yield from _remove_rules(state, keep=kind)

    def essence(rule: Rule) -> tuple[object, ...]:
        return rule.kind, expand(rule.ports), rule.networks(lan.subnet), rule.profile, rule.action

    same = [rule for rule in state.own_rules if essence(rule) == essence(wanted)]
    if not same or not same[0].enabled:
        summary = f"Allow TCP {counted('port', wanted.ports)} from {listed(wanted.remote)} ({_FIREWALLS[kind]})"
        yield _change(
            "firewall-rule", summary, "set-rule", "drift" if same and kind == "host" else "setup", rule=wanted
        )


def _claims(state: State) -> Iterator[Change]:
    for found in state.unjournalled_forwards:
        summary = f"Record the forwards on {found.address} as ours again"
        yield _change("journal", summary, "claim-forwards", forwards=found)


def _remove_forwards(state: State) -> Iterator[Change]:
    if state.own_forwards:
        ports = spans(rule.listen_port for rule in state.own_forwards)
        yield _change("forwards", f"Remove our forwards for {counted('port', ports)}", "remove-forwards")


def _mender(windows: WindowsFacts) -> Literal["setup", "drift"]:
    """What can get forwards going. The task starts IP Helper, but only setup may enable it."""
    return "setup" if windows.ip_helper and windows.ip_helper.disabled else "drift"


def _ip_helper(state: State, windows: WindowsFacts, wanted: bool) -> Iterator[Change]:
    service = windows.ip_helper
    if wanted and service and (service.disabled or not service.running):
        summary = f"{'Enable and start' if service.disabled else 'Start'} IP Helper, the service behind portproxy"
        yield _change("ip-helper", summary, "start-ip-helper", _mender(windows))
    elif not wanted and state.admin_journal and (before := state.admin_journal.ip_helper):
        summary = f"{'Disable' if before.disabled else 'Stop'} the service IP Helper again"
        yield _change("ip-helper", summary, "restore-ip-helper")


def _set_forwards(state: State, windows: WindowsFacts, target: Target, lan: Adapter) -> Iterator[Change]:
    guest, ports = state.linux.guest_address, portmap.open_ports(state, target)
    wanted = {Forward(lan.address, port, guest, port) for port in expand(ports)}
    listening = {listener.port for listener in windows.listeners if listener.address == lan.address}
    new = {rule.listen_port for rule in wanted - state.own_forwards}
    deaf = expand(ports) - listening - new
    gone = {rule.listen_port for rule in state.own_forwards} - expand(ports)
    parts = [
        text
        for some, text in (
            (new, f"forward {counted('port', spans(new))} from {lan.address} to WSL at {guest} (portproxy)"),
            (deaf, f"restart the forwards for {counted('port', spans(deaf))}, which IP Helper does not listen for"),
            (gone, f"stop forwarding {counted('port', spans(gone))}"),
        )
        if some
    ]
    if parts or wanted != state.own_forwards:
        summary = "; ".join(parts) or "remove our forwards on an old address"
        forwards = ForwardSet(lan.address, guest, ports)
        yield _change("forwards", summary[0].upper() + summary[1:], "set-forwards", _mender(windows), forwards=forwards)


def _give_back(state: State, keep: tuple[int, ...] = ()) -> Iterator[Change]:
    for rule in state.admin_journal.taken_over if state.admin_journal else ():
        if rule.listen_port not in keep:
            yield _change("user-forward", f"Bring back your forward {rule}", "give-back", forward=rule)


def _take_over(state: State, target: Target) -> Iterator[Change]:
    for rule in portmap.others_forwards(state, target.mode):
        if rule.listen_port in target.ports and portmap.leads_to_wsl(state, rule):
            summary = f"Take over your forward {rule}; undo brings it back"
            yield _change("user-forward", summary, "take-over", forward=rule)


def _task(windows: WindowsFacts, wanted: bool) -> Iterator[Change]:
    if wanted and (windows.task in ("Absent", "Disabled") or not windows.task_is_current):
        verb = "Add" if windows.task == "Absent" else "Update"
        summary = f"{verb} the scheduled task 'wslddp', which re-points the forwards after a restart"
        yield _change("task", summary, "set-task", owner=windows.account)
    elif not wanted and (windows.task != "Absent" or windows.task_is_current):
        yield _change("task", "Remove the scheduled task 'wslddp'", "remove-task")


def _unpick(data: bytes, edit: Edit | None) -> bytes:
    """Take our mode out of a .wslconfig that the user has edited since. A mode of their own choosing stays."""
    ours = [wslconfig.read(version).get(wslconfig.MODE_KEY) for version in edit.written] if edit else []
    if not edit or wslconfig.read(data).get(wslconfig.MODE_KEY) not in ours:
        return data
    return wslconfig.with_mode_of(data, edit.original or b"")


def _wslconfig(state: State, windows: WindowsFacts, choice: ModeChoice) -> Iterator[Change]:
    current, record = windows.files.wslconfig, state.user_journal
    edit, new = record.wslconfig, current
    try:
        if state.configured_mode != choice.mode:
            # Going back to NAT needs no entry where the user's own file had none.
            new = journal.reverted(current, edit, lambda data: _unpick(data, edit))
            if wslconfig.read(new or b"").get(wslconfig.MODE_KEY, "nat") != choice.mode:
                new = wslconfig.with_networking_mode(current or b"", choice.mode)
                record = replace(
                    record, wslconfig=journal.recorded(current, new, edit, lambda data: _unpick(data, edit))
                )
    except ValueError as error:
        raise Problem("config-unsafe", path=windows.paths.wslconfig, reason=error) from None
    if state.live_mode != choice.mode:
        record = replace(record, asked=Restart(choice.mode, state.linux.boot_id))
    elif record.asked and record.asked.mode != choice.mode:
        record = replace(record, asked=None)
    if choice.fell_back or choice.retry:
        record = replace(record, mirrored_failed=not choice.retry)
    if record != state.user_journal:
        yield _file("journal", f"Keep a journal in {windows.paths.user_journal}", journal.dump(record), None)
    if new != current:
        yield _file("wslconfig", f"Make {choice.mode} the networkingMode in {windows.paths.wslconfig}", new, current)


def _guest_address(windows: WindowsFacts, content: bytes | None) -> Iterator[Change]:
    if windows.files.address != content:
        verb = "Remove" if content is None else "Note WSL's address for the task in"
        yield _file("address", f"{verb} {windows.paths.address}", content, None)


def to_target(
    state: State, windows: WindowsFacts, target: Target, lan: Adapter, choice: ModeChoice
) -> Iterator[Change]:
    nat = target.mode == "nat"
    config = Config(
        journal.FORMAT,
        target.mode,
        state.linux.distro,
        windows.paths.address,
        target.network,
        portmap.open_ports(state, target),
        tuple(map(str, target.settings.peers)),
        target.settings.ports,
    )
    yield from _claims(state)
    if config != state.config:
        summary = f"Keep the settings and a journal in {windows.paths.folder}"
        yield _change("config", summary, "write-config", config=config)
    # The rule narrows before the forwards widen.
    yield from _set_rule(state, target, lan)
    yield from _take_over(state, target)
    yield from _ip_helper(state, windows, wanted=nat)
    if nat and state.live_mode == "nat":
        yield from _set_forwards(state, windows, target, lan)
    else:  # WSL's address is not known yet, and a forward would hold its port against a mirrored guest
        yield from _remove_forwards(state)
    yield from _give_back(state, keep=target.ports)
    yield from _task(windows, wanted=nat)
    yield from _wslconfig(state, windows, choice)
    if not nat or state.live_mode == "nat":
        yield from _guest_address(windows, f"{state.linux.guest_address}\n".encode() if nat else None)


def to_original(state: State, windows: WindowsFacts) -> Iterator[Change]:
    yield from _claims(state)
    yield from _task(windows, wanted=False)
    yield from _remove_forwards(state)
    yield from _remove_rules(state)
    yield from _give_back(state)
    yield from _ip_helper(state, windows, wanted=False)
    if windows.has_folder or state.own_forwards or state.own_rules:  # removing those writes a journal
        yield _change("config", f"Remove {windows.paths.folder}", "remove-folder")
    current, edit = windows.files.wslconfig, state.user_journal.wslconfig
    try:
        original = journal.reverted(current, edit, lambda data: _unpick(data, edit))
    except ValueError as error:
        raise Problem("config-unsafe", path=windows.paths.wslconfig, reason=error) from None
    if original != current:
        yield _file("wslconfig", f"Take our networkingMode out of {windows.paths.wslconfig}", original, current)
    yield from _guest_address(windows, None)
    if windows.files.user_journal is not None:
        yield _file("journal", f"Remove {windows.paths.user_journal}", None, None)
    if windows.has_leftovers:
        yield _file("leftovers", "Remove what an interrupted run has left behind", None, None)
