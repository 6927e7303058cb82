"""What Windows' cmdlets do. profile.ps1 declares their parameters, and sends each call here."""

import os
import re
from fnmatch import fnmatchcase
from functools import partial
from ipaddress import IPv4Network
from xml.etree import ElementTree

from tests.lab.caller import Refused
from tests.lab.firewall import WSL_CREATOR, new_rule

# The first fields of SYSTEM_POWER_CAPABILITIES in winnt.h, of one byte each, and the size of the whole.
_POWER_FIELDS = """PowerButtonPresent SleepButtonPresent LidPresent SystemS1 SystemS2 SystemS3 SystemS4 SystemS5
HiberFilePresent FullWake VideoDimPresent ApmPresent UpsPresent ThermalControl ProcessorThrottle ProcessorMinThrottle
ProcessorMaxThrottle FastSystemS4 Hiberboot WakeAlarmPresent AoAc DiskSpinDown"""
_POWER_BYTES = 76


def _change(caller):
    if caller.account == "user":
        raise Refused("Access is denied.", "PermissionDenied")
    caller.pc.windows.spend_change()


def _found(rows):
    if not rows:
        raise Refused("No matching objects were found.", "ObjectNotFound")
    return rows


def _adapter_rows(describe, caller, AddressFamily=None, IncludeHidden=False):
    return _found(
        [
            {"InterfaceIndex": adapter["index"], "InterfaceAlias": adapter["alias"], **row}
            for adapter in caller.pc.windows.adapters()
            for row in describe(adapter)
        ]
    )


def _routes(adapter):
    subnet = IPv4Network(f"{adapter['address']}/{adapter['prefix']}", strict=False)
    prefixes = [subnet, f"{adapter['address']}/32", "224.0.0.0/4", *["0.0.0.0/0"] * adapter["default"]]
    return [{"DestinationPrefix": str(prefix)} for prefix in prefixes]


def _devices(adapter):
    medium, speed = (9, 1.2e9) if adapter["alias"] == "Wi-Fi" else (14, 1e9)
    return [{"HardwareInterface": adapter["physical"], "ReceiveLinkSpeed": speed, "NdisPhysicalMedium": medium}]


def _resolve(caller, Name, Type=None, QuickTimeout=False, LlmnrNetbiosOnly=False):
    addresses = [] if LlmnrNetbiosOnly and "." in Name else caller.pc.windows.resolve(Name)
    if not addresses:
        raise Refused(f"{Name} : DNS name does not exist", "ResourceUnavailable")
    return [{"Name": Name, "IPAddress": address} for address in addresses]


def _connections(caller, State):
    windows = caller.pc.windows
    rows = [(address, port, port if port in windows.programs else 4) for address, port in windows.sockets(State)]
    return _found([{"LocalAddress": address, "LocalPort": port, "OwningProcess": pid} for address, port, pid in rows])


def _processes(caller):
    return [{"Id": pid, "ProcessName": name} for pid, name in {4: "svchost", **caller.pc.windows.programs}.items()]


def _cim(caller, ClassName, Namespace="root/cimv2"):
    windows = caller.pc.windows
    if (Namespace, ClassName) == ("root/cimv2", "Win32_OperatingSystem"):
        return [{"BuildNumber": str(windows.build), "ProductType": 1}]
    if (Namespace, ClassName) == ("root/SecurityCenter2", "FirewallProduct"):
        return [{"displayName": name} for name in windows.firewall.products]
    if (Namespace, ClassName) == ("root/cimv2", "Win32_Battery"):
        return [{"BatteryStatus": windows.battery}] if windows.battery else []
    raise Refused("Invalid class", "MetadataError")


def _set_execution_state(caller, Flags):
    """Note a request that lasts, and give the state before. With Modern Standby, only the screen keeps a PC awake."""
    windows = caller.pc.windows
    continuous, system_required, display_required = 0x80000000, 1, 2
    if Flags & continuous:
        if Flags & (display_required if windows.modern_standby else system_required):
            windows.awake_requests.append(os.pidfd_open(caller.pid))
        if Flags & display_required:
            windows.screen_requests.append(os.pidfd_open(caller.pid))
    return [continuous]


def _power_capabilities(caller):
    """The bytes of a SYSTEM_POWER_CAPABILITIES, or none if the call fails."""
    windows = caller.pc.windows
    if not windows.has_power_capabilities:
        return []
    present = {"PowerButtonPresent", "SystemS4", "SystemS5", "Hiberboot", "WakeAlarmPresent", "DiskSpinDown"}
    present.add("AoAc" if windows.modern_standby else "SystemS3")
    return list(bytes(name in present for name in _POWER_FIELDS.split()).ljust(_POWER_BYTES, b"\0"))


def _rules(kind, caller, Name=None, DisplayName=None, PolicyStore=None, Direction=None, Enabled=None):
    windows = caller.pc.windows
    if windows.firewall_unreadable and caller.account == "user":
        raise Refused("Access is denied.", "PermissionDenied")

    def like(text, patterns):
        unescaped = (re.sub(r"`(.)", r"[\1]", pattern.lower()) for pattern in patterns or ["*"])
        return any(fnmatchcase(text.lower(), pattern) for pattern in unescaped)

    rules = [
        rule
        for rule in windows.firewall.rules
        if rule["kind"] == kind and like(rule["name"], Name) and like(rule["title"], DisplayName)
        if Direction in (None, rule["direction"]) and Enabled in (None, str(rule["enabled"]))
    ]
    return _found(rules) if Name or DisplayName or Direction or Enabled else rules


def _one_or_many(values):
    return values[0] if len(values) == 1 else values


def _rule_row(kind, rule):
    row = {"Name": rule["name"], "InstanceID": rule["name"], "DisplayName": rule["title"], "Action": rule["action"]}
    row |= {"Enabled": str(rule["enabled"]), "Direction": rule["direction"]}
    row["PolicyStoreSourceType"] = "Local" if rule["kind"] == kind else "HostFirewallLocal"
    if kind == "host":
        return row | {"Profile": rule["profile"]}
    row |= {"LocalPorts": _one_or_many(rule["ports"]), "RemoteAddresses": _one_or_many(rule["remote"])}
    return row | {"Profiles": rule["profile"], "Protocol": rule["protocol"], "VMCreatorId": rule["creator"]}


def _get_rules(kind, caller, **query):
    """The Hyper-V firewall's active store also has copies of the host's rules that name no program."""
    rules = []
    if kind == "hyperv" and query.get("PolicyStore") == "ActiveStore":
        rules += [rule for rule in _rules("host", caller, **query) if rule["program"] == "Any"]
    try:
        rules += _rules(kind, caller, **query)
    except Refused:
        if not rules:
            raise
    return [_rule_row(kind, rule) for rule in rules]


def _filters(describe, caller, AssociatedNetFirewallRule=None, PolicyStore=None):
    if caller.account == "user" and not AssociatedNetFirewallRule:  # only an administrator may read them in bulk
        raise Refused("Access is denied.", "PermissionDenied")
    names = AssociatedNetFirewallRule and [AssociatedNetFirewallRule["Name"]]
    return [{"InstanceID": rule["name"], **describe(rule)} for rule in _rules("host", caller, Name=names)]


def _new_rule(kind, caller, DisplayName, Name=None, Protocol="Any", Group=None, Enabled="True", **given):
    firewall = caller.pc.windows.firewall
    fields = {"LocalPort": "ports", "RemoteAddress": "remote", "Profile": "profile", "VMCreatorId": "creator"}
    others = {
        fields.get(re.sub(r"(?<=[te])s$|(?<=ss)es$", "", key), key.lower()): value for key, value in given.items()
    }
    if "ports" in others and Protocol not in ("TCP", "UDP"):
        raise Refused("The protocol-specific options do not match the chosen protocol.", "InvalidArgument")
    rule = new_rule(kind, Name or f"{{{len(firewall.rules):08X}}}", DisplayName, protocol=Protocol, **others)
    _change(caller)
    if any((other["kind"], other["name"]) == (kind, rule["name"]) for other in firewall.rules):
        raise Refused("Cannot create a file when that file already exists.", "ResourceExists")
    firewall.rules.append(rule | {"enabled": Enabled == "True"})
    firewall.enforce()
    return _get_rules(kind, caller, Name=[rule["name"]])


def _edit_rules(kind, verb, caller, **query):
    firewall = caller.pc.windows.firewall
    rules = _rules(kind, caller, **query)
    _change(caller)
    for rule in rules:
        if verb == "Remove":
            firewall.rules.remove(rule)
        rule["enabled"] = verb == "Enable"
    firewall.enforce()


def _get_profiles(caller, PolicyStore=None):
    _rules("host", caller)
    profiles = caller.pc.windows.firewall.profiles.items()
    effective = PolicyStore == "ActiveStore"
    return [
        {"Name": name} | (values if effective else dict.fromkeys(values, "NotConfigured")) for name, values in profiles
    ]


def _set_profiles(caller, Name, **values):
    _change(caller)
    for name in Name:
        caller.pc.windows.firewall.profiles[name] |= values
    caller.pc.windows.firewall.enforce()


def _get_vm_setting(caller, Name, PolicyStore=None):
    _rules("host", caller)
    values = caller.pc.windows.firewall.vm_setting
    return _found(
        [values if PolicyStore == "ActiveStore" else dict.fromkeys(values, "NotConfigured")] * (Name == WSL_CREATOR)
    )


def _set_vm_setting(caller, Name, **values):
    _get_vm_setting(caller, Name)
    _change(caller)
    caller.pc.windows.firewall.vm_setting |= values
    caller.pc.windows.firewall.enforce()


def _task_state(caller, TaskName):
    """As COM's GetTask gives it: 3 is ready and 4 is running."""
    windows = caller.pc.windows
    if TaskName not in windows.tasks:
        raise Refused("The system cannot find the file specified.", "ObjectNotFound")
    if caller.account == "user" and windows.sid_of("user") not in windows.tasks[TaskName]["rights"]:
        raise Refused("Access is denied.", "PermissionDenied")
    return [4 if windows.task_lock.locked() else 3]


def _get_task(caller, TaskName, TaskPath=None):
    """The cmdlet reads every task before it picks one."""
    if caller.pc.windows.malformed_task:
        raise Refused(
            "The task XML contains a value which is incorrectly formatted or out of range.", "InvalidArgument"
        )
    try:
        return [{"TaskName": TaskName, "State": {3: "Ready", 4: "Running"}[_task_state(caller, TaskName)[0]]}]
    except Refused:
        return _found([])


def _delete_task(caller, TaskName):
    _task_state(caller, TaskName)
    _change(caller)
    del caller.pc.windows.tasks[TaskName]


def _register_task(caller, TaskName, Xml, TaskPath=None):
    _change(caller)
    ElementTree.fromstring(Xml)
    if TaskName in caller.pc.windows.tasks:
        raise Refused("Cannot create a file when that file already exists.", "ResourceExists")
    caller.pc.windows.tasks[TaskName] = {"xml": Xml, "rights": ""}


def _unregister_task(caller, TaskName, TaskPath=None, Confirm=True):
    _get_task(caller, TaskName)
    if Confirm:
        raise Refused("PowerShell is in NonInteractive mode.", "InvalidOperation")
    _delete_task(caller, TaskName)


def _set_task_rights(caller, TaskName, Rights):
    _task_state(caller, TaskName)
    _change(caller)
    caller.pc.windows.tasks[TaskName]["rights"] = Rights


def _get_service(caller, Name):
    helper = caller.pc.windows.ip_helper
    return [{"Status": "Running" if helper.running else "Stopped", "StartType": helper.start_type}]


def _set_service(caller, Name, StartupType):
    _change(caller)
    caller.pc.windows.ip_helper.start_type = StartupType


def _switch_service(running, caller, Name):
    helper = caller.pc.windows.ip_helper
    _change(caller)
    if running and not helper.running and helper.start_type == "Disabled":
        raise Refused("Service 'IP Helper (iphlpsvc)' cannot be started.", "OpenError")
    helper.switch(running)


def _disable_lso(caller, Name, IncludeHidden=False):
    aliases = [adapter["alias"] for adapter in caller.pc.windows.adapters() if adapter["alias"].startswith("vEthernet")]
    _found([alias for alias in aliases for pattern in Name if IncludeHidden and fnmatchcase(alias, pattern)])
    _change(caller)
    caller.pc.vm.network.run("tc", "qdisc", "replace", "dev", "eth0", "root", "pfifo")


def elevate(caller, FileName, Arguments, WindowStyle):
    """The UAC prompt. Gives the exit status, or nothing if the user says no."""
    windows = caller.pc.windows
    if windows.antivirus == "elevated" or (windows.antivirus and WindowStyle == "Hidden"):
        raise Refused("Access is denied", "PermissionDenied")
    windows.counts["uac"] += 1
    if windows.uac == "no":
        return []
    for batch in (windows.profile / "AppData/Local/Temp").glob("*.json") if windows.uac == "tamper" else ():
        batch.write_bytes(batch.read_bytes().replace(b"192.168.1.", b"192.168.2."))
    return [windows.run_hidden("admin", FileName, Arguments).wait()]


CMDLETS = {
    "Get-NetIPAddress": partial(
        _adapter_rows, lambda a: [{"IPAddress": a["address"], "PrefixLength": a["prefix"], "AddressState": a["state"]}]
    ),
    "Get-NetConnectionProfile": partial(
        _adapter_rows, lambda a: [{"Name": a["network"], "NetworkCategory": a["category"]}] if a["network"] else []
    ),
    "Get-NetAdapter": partial(_adapter_rows, _devices),
    "Get-NetIPInterface": partial(_adapter_rows, lambda a: [{"InterfaceMetric": a["metric"]}]),
    "Get-NetRoute": partial(_adapter_rows, _routes),
    "Resolve-DnsName": _resolve,
    "Get-NetTCPConnection": _connections,
    "Get-Process": _processes,
    "Get-CimInstance": _cim,
    "Get-NetFirewallPortFilter": partial(
        _filters, lambda rule: {"Protocol": rule["protocol"], "LocalPort": _one_or_many(rule["ports"])}
    ),
    "Get-NetFirewallAddressFilter": partial(_filters, lambda rule: {"RemoteAddress": _one_or_many(rule["remote"])}),
    "Get-NetFirewallApplicationFilter": partial(_filters, lambda rule: {"Program": rule["program"]}),
    "Get-NetFirewallServiceFilter": partial(_filters, lambda rule: {"Service": "Any"}),
    "Get-NetFirewallProfile": _get_profiles,
    "Set-NetFirewallProfile": _set_profiles,
    "Get-ScheduledTask": _get_task,
    "Register-ScheduledTask": _register_task,
    "Unregister-ScheduledTask": _unregister_task,
    "SetThreadExecutionState": _set_execution_state,
    "GetPwrCapabilities": _power_capabilities,
    "GetTask": _task_state,
    "DeleteTask": _delete_task,
    "SetSecurityDescriptor": _set_task_rights,
    "Get-Service": _get_service,
    "Set-Service": _set_service,
    "Start-Service": partial(_switch_service, True),
    "Stop-Service": partial(_switch_service, False),
    "Disable-NetAdapterLso": _disable_lso,
    "Get-NetFirewallHyperVVMSetting": _get_vm_setting,
    "Set-NetFirewallHyperVVMSetting": _set_vm_setting,
}
for _kind, _noun in (("host", "NetFirewallRule"), ("hyperv", "NetFirewallHyperVRule")):
    CMDLETS |= {f"Get-{_noun}": partial(_get_rules, _kind), f"New-{_noun}": partial(_new_rule, _kind)}
    CMDLETS |= {f"{verb}-{_noun}": partial(_edit_rules, _kind, verb) for verb in ("Remove", "Enable", "Disable")}
