"""The parsers of facts, on outputs that were captured in the lab, where ip, ss and PowerShell 7 are the real ones."""

import base64
from pathlib import Path

import pytest

from wslddp.findings import Problem
from wslddp.linux import facts as linux_facts
from wslddp.network import choose_adapter
from wslddp.settings import Peer
from wslddp.setup.state import State
from wslddp.transport import Result
from wslddp.windows import powershell
from wslddp.windows.facts import Forward, Listener

CAPTURED = Path(__file__).parents[1] / "cases/facts"


def test_a_distro_that_is_set_up_for_nat():
    facts = linux_facts.parse((CAPTURED / "nat-set-up.txt").read_bytes())
    assert (facts.hostname, facts.wsl, facts.mode, facts.distro) == ("TOWER", True, "nat", "Ubuntu")
    assert (facts.guest_address, facts.own_address) == ("172.20.5.10", "192.168.1.10")
    assert (facts.port_range, facts.time_wait_cap) == ("20000-21023", 256)
    assert (facts.applied, facts.keeping_alive) == ("192.168.1.10 20000-21023, 29400, 29500", True)
    assert State(facts).journal.target.peers == (Peer("BOX", "192.168.1.11"),)


def test_a_linux_pc_with_docker_and_a_vpn():
    facts = linux_facts.parse((CAPTURED / "linux-with-docker-and-vpn.txt").read_bytes())
    assert (facts.wsl, facts.own_address, facts.firewall) == (False, None, "ufw")
    assert {each.name: each.physical for each in facts.adapters} == {"eth0": True, "docker0": False, "tun0": False}
    assert choose_adapter(facts.adapters).address == "192.168.1.11"
    assert choose_adapter(facts.adapters, ["10.9.0.7"]).name == "tun0"
    assert facts.listening == {8888, 8080}  # and not 6006 on 127.0.0.1, or 6310 on ::1


def test_output_that_is_not_linuxs():
    with pytest.raises(Problem, match="not Linux"):
        linux_facts.parse(b"'sh' is not recognized as an internal or external command\r\n")


class Answering:
    def __init__(self, name):
        self._line = b"wslddp:" + base64.b64encode((CAPTURED / name).read_bytes())

    def run(self, *_, **__):
        return Result(0, b"A line from the user's profile\r\n" + self._line + b"\r\n", b"")


def test_a_windows_10_pc_with_a_forward_made_by_hand():
    _, facts = powershell.call(Answering("windows-10-by-hand.json"))
    assert (facts.build, facts.wsl_release, facts.distros, facts.hyperv) == (19045, (2, 7, 10), ["Ubuntu"], False)
    assert [(each.name, each.profile) for each in facts.lan_adapters()] == [("Ethernet", "Private")]
    assert facts.forwards == (Forward("0.0.0.0", 2424, "172.20.5.10", 2424),)
    assert facts.listeners == (Listener("0.0.0.0", 2424, "svchost"),)
    assert [(rule.name, rule.ports, rule.remote) for rule in facts.other_rules] == [("WSL 2424", ("2424",), ("Any",))]
    assert (facts.own_rules, facts.resolved) == ((), {"BOX": ["192.168.1.11"]})
