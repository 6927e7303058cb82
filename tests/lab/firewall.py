"""Windows Firewall and the Hyper-V firewall: their rules, enforced with nftables."""

import re
from ipaddress import IPv4Network

from tests.lab.caller import Refused

WSL_CREATOR = "{40E0AC32-46A5-438A-A0B2-2B479E8F2E90}"


def new_rule(kind, name, title, ports=("Any",), remote=("Any",), **others):
    for span in ports:
        ends = [int(end) for end in span.split("-")] if re.fullmatch(r"\d+(-\d+)?", span) else [0]
        if span != "Any" and not 1 <= ends[0] <= ends[-1] <= 65535:
            raise Refused("The port is invalid.", "InvalidArgument")
    addresses = []
    for address in remote:
        try:
            if address != "Any" and (address != "LocalSubnet" or kind == "hyperv"):
                network = IPv4Network(address, strict=False)
                address = network.with_netmask if network.prefixlen < 32 else str(network.network_address)
        except ValueError:
            raise Refused("The address is invalid.", "InvalidArgument") from None
        addresses.append(address)
    defaults = {"action": "Allow", "direction": "Inbound", "protocol": "TCP", "profile": "Any", "program": "Any"}
    rule = {"kind": kind, "name": name, "title": title, "ports": list(ports), "remote": addresses, "enabled": True}
    return rule | defaults | {"creator": "Any"} | others


class Firewall:
    def __init__(self, windows):
        self.windows = windows
        self.rules = [
            new_rule("host", "CoreNet-DHCP-In", "Core Networking - DHCP", ["68"], protocol="UDP"),
            new_rule("host", "{5A1E0B1C}", "A game", program="C:\\Games\\game.exe"),
        ]
        self.profiles = {
            name: {"Enabled": "True", "AllowInboundRules": "True", "AllowLocalFirewallRules": "True"}
            for name in ("Domain", "Private", "Public")
        }
        self.vm_setting = {"Enabled": "True", "DefaultInboundAction": "Block", "AllowHostPolicyMerge": "True"}
        self.products = []  # other firewalls
        self.delay = 0  # seconds that each of its cmdlets takes

    def _chain(self, kinds):
        port, category = self.windows.pc.port, self.windows.category
        policy = self.profiles[category]
        if policy["Enabled"] == "False":
            return "accept"
        lines = []
        for rule in sorted(self.rules, key=lambda rule: rule["action"] != "Block"):
            applies = rule["enabled"] and rule["direction"] == "Inbound" and rule["protocol"] in ("TCP", "Any")
            applies &= rule["kind"] in kinds and rule["program"] == "Any" and rule["creator"] in ("Any", WSL_CREATOR)
            if (
                not applies
                or not (rule["profile"] == "Any" or category in rule["profile"])
                or "False" in policy.values()
            ):
                continue
            words = {"Any": "0.0.0.0/0", "LocalSubnet": f"{port.router}/24"}
            remote = ", ".join(str(IPv4Network(words.get(entry, entry), False)) for entry in rule["remote"])
            ports = ", ".join(rule["ports"]).replace("Any", "1-65535")
            verdict = "drop" if rule["action"] == "Block" else "accept"
            lines.append(f"ip saddr {{ {remote} }} tcp dport {{ {ports} }} {verdict}")
        return "\n".join(lines)

    def _guest_chain(self):
        """The Hyper-V firewall's rules for a mirrored guest."""
        if self.vm_setting["Enabled"] == "False":
            return "accept"
        rules = self._chain(["host", "hyperv"] if self.vm_setting["AllowHostPolicyMerge"] == "True" else ["hyperv"])
        return f"{rules}\naccept" if self.vm_setting["DefaultInboundAction"] == "Allow" else rules

    def enforce(self):
        vm = self.windows.pc.vm
        mirrored = vm and vm.mode == "mirrored"
        first, last = self.windows.mirrored_range
        # A mirrored guest's own connections work only from the ports that WSL has reserved for it.
        outbound = f'iifname "wsl0" tcp sport != {first}-{last} drop' if mirrored else ""
        self.windows.network.nft(
            "inet windows",
            f"""chain input {{
                type filter hook input priority 0; policy drop;
                ct state established,related accept
                iifname "lo" accept
                iifname != "lan0" drop
                {self._chain(["host"])}
            }}
            chain forward {{
                type filter hook forward priority 0; policy drop;
                ct state established,related accept
                {outbound}
                iifname "wsl0" accept
                {self._guest_chain() if mirrored else ""}
            }}
            chain nat {{
                type nat hook postrouting priority 100;
                ip saddr 172.16.0.0/12 oifname "lan0" masquerade random
            }}""",
        )
