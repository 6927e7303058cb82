"""What in a PC's firewalls defeats our rule, or opens our ports wider than it does."""

from collections.abc import Iterator
from ipaddress import IPv4Network

from wslddp.findings import Finding, finding
from wslddp.network import Adapter
from wslddp.ports import expand, spans
from wslddp.setup.journal import Target
from wslddp.setup.mode import Mode
from wslddp.setup.state import State
from wslddp.text import counted, listed
from wslddp.windows.facts import Rule, WindowsFacts


def linux_command(firewall: str, remotes: tuple[str, ...]) -> str:
    """Write the command that admits the peers on all of TCP. Kernel-chosen ports are half of all ports anyway."""
    if firewall == "ufw":
        return " && ".join(f"sudo ufw allow proto tcp from {remote}" for remote in remotes)
    rules = [
        f"--add-rich-rule='rule family=ipv4 source address={remote} protocol value=tcp accept'" for remote in remotes
    ]
    return f"sudo firewall-cmd --permanent {' '.join(rules)} && sudo firewall-cmd --reload"


def _disable_command(rule: Rule) -> str:
    """Write the command to disable a rule. PowerShell ends strings at typographic quotes too, and has wildcards."""
    escaped = "".join(
        char * 2 if char in "'\u2018\u2019\u201a\u201b" else f"`{char}" if char in "*?[]`" else char
        for char in rule.name
    )
    return f"Disable-NetFirewall{'HyperV' if rule.kind == 'hyperv' else ''}Rule -DisplayName '{escaped}'"


def _unread(windows: WindowsFacts, mode: Mode) -> list[str]:
    """List the parts of the firewall that Windows has not shown us."""
    parts = {
        "our own rule": windows.own_rules,
        "other rules": windows.other_rules,
        "the profiles": windows.policies,
        "the Hyper-V firewall's settings": windows.vm_policies if "hyperv" in mode.firewalls_in_force(windows) else (),
        "other firewall products": () if windows.server else windows.other_firewalls,  # Server keeps no such list
    }
    return [name for name, value in parts.items() if value is None]


def _rule_findings(state: State, windows: WindowsFacts, target: Target, lan: Adapter, mode: Mode) -> Iterator[Finding]:
    """Find other rules that block a peer, or that admit more PCs to our ports than the peers."""
    ours, admitted = mode.job_ports(state, target), [IPv4Network(remote) for remote in target.admitted]
    for rule in windows.other_rules or ():
        if not rule.applies_to(lan.profile) or rule.kind not in mode.firewalls_in_force(windows):
            continue
        remote = rule.networks(lan.subnet)
        if rule.action == "Block":
            code, matters = "firewall-block-rule", any(net.overlaps(peer) for net in remote for peer in admitted)
        else:  # a rule for every port is nearly always tied to an adapter or an address, which we do not read
            wider = any(not any(net.subnet_of(peer) for peer in admitted) for net in remote)
            code, matters = "wider-rule", wider and "Any" not in rule.ports
        if matters and (shared := ours & expand(rule.ports)):
            ports = counted("port", spans(shared))
            yield finding(code, state.name, rule=rule.name, ports=ports, command=_disable_command(rule))


def review(state: State, target: Target, lan: Adapter, mode: Mode) -> Iterator[Finding]:
    """List what the user has to know about the PC's firewalls."""
    windows, pc = state.windows, state.name
    if windows is None:
        if product := state.linux.firewall:
            yield finding("linux-firewall", pc, product=product, command=linux_command(product, target.admitted))
        return
    wanted = {"ports": counted("port", mode.open_ports(state, target)), "remote": listed(target.admitted)}
    if unread := _unread(windows, mode):
        yield finding("firewall-unread", pc, parts=listed(unread))
    for product in windows.other_firewalls or ():
        yield finding("other-firewall", pc, product=product, ports=wanted["ports"], remote=wanted["remote"])
    for policy in windows.policies or ():
        if policy.profile != lan.profile:
            continue
        if not policy.enabled:
            if not windows.other_firewalls:
                yield finding("firewall-off", pc, profile=lan.profile)
            return
        if not policy.inbound:
            yield finding("firewall-blocks-all", pc, profile=lan.profile)
        if not policy.local_rules:
            yield finding("firewall-policy", pc, profile=lan.profile, ports=wanted["ports"], remote=wanted["remote"])
    filters = all(policy.filters for policy in windows.vm_policies or ())
    if "hyperv" in mode.firewalls_in_force(windows) and not filters:
        yield finding("hyperv-firewall-open", pc)
    yield from _rule_findings(state, windows, target, lan, mode)
