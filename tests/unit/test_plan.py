"""The pure plan, with cases as data."""

import json
from pathlib import Path

import pytest

from tests.unit import pcs
from wslddp.findings import Problem
from wslddp.settings import Settings, parse_peers
from wslddp.setup import journal, plan

CASES = Path(__file__).parents[1] / "cases"
GIVEN = {"name", "pc", "windows", "linux", "answers", "peers", "settings"}


@pytest.mark.parametrize("case", json.loads((CASES / "plans.json").read_text()), ids=lambda case: case["name"])
def test_plan(case):
    expected = {key: value for key, value in case.items() if key not in GIVEN}
    state = pcs.state(case["pc"], case.get("windows"), case.get("linux"), case.get("answers"))
    settings = Settings(parse_peers(case.get("peers", ["LINK"])), **case.get("settings", {}))
    try:
        made = plan.for_setup(state, settings)
    except Problem as problem:
        assert expected == {"problem": problem.finding.code}
        return
    got = {
        "mode": made.target.mode,
        "range": made.target.range,
        "ports": list(made.target.ports),
        "admitted": list(made.target.admitted),
        "restart": made.restart,
        "changes": [change.what for change in made.changes],
        "findings": [item.code for item in made.findings if item.severity != "info"],
        "problem": None,
    }
    assert expected
    assert {key: got[key] for key in expected} == expected


@pytest.mark.parametrize("kind", ["win10", "win11", "linux"])
def test_a_fresh_pc_has_nothing_to_undo(kind):
    assert plan.for_undo(pcs.state(kind)).changes == []


@pytest.mark.parametrize(("kind", "says_so"), [("linux", True), ("win10", False), ("win11", False)])
def test_setup_says_where_it_sets_no_firewall_rule(kind, says_so):
    findings = plan.for_setup(pcs.state(kind), Settings(parse_peers(["LINK"]))).findings
    assert any("sets no firewall rule" in item.summary for item in findings) == says_so


def test_a_journal_from_a_newer_release_is_not_guessed_at():
    state = pcs.state("linux", linux={"files": {"journal": b'{"format": 2, "target": "who knows"}'}})
    with pytest.raises(Problem, match="newer wslddp"):
        plan.for_undo(state)


@pytest.mark.parametrize("data", [b"", b"{", b"[]", b'{"format": 1, "target": 3}', b"\xff\0"])
def test_a_damaged_journal_counts_as_lost(data):
    assert journal.load(data, journal.LinuxJournal, "path") is None
