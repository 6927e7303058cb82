"""The pure checks, with cases as data.

A case says how its PC, TOWER, differs from a healthy one that has met one peer, LINK. It lists the findings that must
follow, as "SEVERITY CODE", and may give words that the first one has to contain.
"""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from tests.unit import pcs
from wslddp.checks import network
from wslddp.findings import finding, ordered
from wslddp.peers.meeting import PeerSearch
from wslddp.settings import parse_peer
from wslddp.survey.measurements import Measurements, MetPeer, MissingPeer

CASES = json.loads((Path(__file__).parents[1] / "cases/checks.json").read_text())
OWN, PEERS, SAMPLES = "192.168.1.10", "192.168.1.11", [33000, 40000, 47000, 60000]
TRANSFER = {"outcome": "ok", "size": 8e6, "rate": 1.1e8, "round_trip": 0.001}
HEALTHY_PEER = {
    "name": "LINK",
    "typed": {"name": "LINK"},
    "calls_us": "TOWER",
    "addresses": [PEERS],
    "endpoints": {"full_name": "LINK", "address": PEERS, "ports": [29500, 29400], "samples": SAMPLES, "speed": 1e9},
    "inbound": {"address": OWN, "failures": {}, "samples": SAMPLES, "transfer": TRANSFER},
    "outbound": {"address": PEERS, "failures": {}, "samples": SAMPLES, "transfer": TRANSFER},
}
HEALTHY = {
    "label": "TOWER",
    "name": "TOWER",
    "state": {"linux": {"hostname": "TOWER"}},
    "lan": {"name": "enp3s0", "address": OWN, "prefix": 24, "speed": 1e9},
    "interface": "enp3s0",
    "gloo": {"variable": "GLOO_SOCKET_IFNAME", "value": "", "address": OWN, "interface": "enp3s0"},
    "nccl": {"variable": "NCCL_SOCKET_IFNAME", "value": "", "address": OWN, "interface": "enp3s0"},
    "ports": {"29500": "error", "29400": "warning"},
    "peers": [{"name": "LINK"}],
    "lookups": {"TOWER": [OWN], "LINK": [PEERS]},
}


def merged(base, changes):
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: merged(base.get(key), value) for key, value in changes.items()}


def measurements(pc="linux", windows=None, linux=None, here=None, peer=(), setup_findings=()):
    """`peer` is None while no peer has come."""
    others = () if peer is None else (pcs.strictly(merged(HEALTHY_PEER, dict(peer)), MetPeer),)
    return replace(
        pcs.strictly(merged(HEALTHY, here or {}), Measurements),
        state=pcs.state(pc, windows, linux),
        others=others,
        setup_findings=tuple(finding(code, "TOWER", **values) for code, values in setup_findings),
    )


def judged(findings):
    return [f"{item.severity} {item.code}" for item in ordered(findings)]


def check_measurements(name, findings, words=(), **given):
    found = ordered(network.judge(measurements(**given)))
    assert judged(found) == findings
    assert [word for word in words if word not in " ".join(found[0].as_json().values())] == []


def check_missing_peer(name, findings, outcomes, peer="LINK", vacant=(), refused_us=False):
    dialled = {(PEERS, int(port)): outcome for port, outcome in outcomes.items()}
    search = PeerSearch(parse_peer(peer), outcomes=dialled, refused_us=refused_us)
    missing = MissingPeer(search=search, seconds=5, vacant=frozenset(vacant), command="", setup_options="")
    assert [item.code for item in network.judge_missing(missing, "TOWER")] == findings


@pytest.mark.parametrize("case", CASES["measurements"], ids=lambda case: case["name"])
def test_measurements(case):
    check_measurements(**case)


@pytest.mark.parametrize("case", CASES["missing peers"], ids=lambda case: case["name"])
def test_missing_peers(case):
    check_missing_peer(**case)


@pytest.mark.parametrize(
    "misspelt", [{"per": {}}, {"here": {"gloo": {"adress": ""}}}, {"peer": {"inbound": {"failure": {}}}}]
)
def test_a_misspelt_key_fails(misspelt):
    with pytest.raises((TypeError, AssertionError)):
        check_measurements("healthy", [], **misspelt)
