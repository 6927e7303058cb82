"""The main job: the user's own torchrun command works after setup, and undo puts everything back."""

import re

import pytest

from tests.lab.api import ROOT, Running
from tests.lab.demo import SIGNATURE
from tests.system.steps import UNDO, eventually, statuses, verify

TORCH_2_1 = ROOT / ".tools/torch21/bin"


def hand_made_pair(lab, kind):
    lab.up(TOWER=kind, LINK=kind)
    lab.fault("TOWER", "hand-made")
    lab.fault("LINK", "hosts-by-hand=TOWER")
    return {name: lab.state(name) for name in ("TOWER", "LINK")}


def assert_fails_as_for_users(lab, program="torchrun"):
    commands = lab.torchrun("TOWER", "LINK", port=2424, program=program)
    jobs = [lab.start("TOWER", commands["TOWER"])]
    # As a person who walks to the other PC. On torch 2.1, a worker that comes before the store dies of that instead.
    eventually(lambda: ":2424" in lab.sh("TOWER", "ss -Hltn"))
    jobs.append(lab.start("LINK", commands["LINK"]))
    jobs[0].wait_for(SIGNATURE)
    for job in jobs:
        job.process.terminate()
    assert [job.wait().weights for job in jobs] == [[], []]


@pytest.mark.heavy
@pytest.mark.parametrize("kind", ["win10", "win11"])
@pytest.mark.promise
def test_two_windows_pcs(lab, kind):
    before = hand_made_pair(lab, kind)
    assert_fails_as_for_users(lab)

    broken = verify(lab, "TOWER", "LINK", options="--port 2424")
    assert broken.status == 1
    assert {(f["code"], f["pc"]) for f in broken.findings} == {
        ("rendezvous-port-blocked", "LINK"),
        ("random-port-blocked", "TOWER"),
        *((code, pc) for code in ("gloo-advertises-loopback", "unresolvable-peer-name") for pc in before),
    }
    assert statuses(broken)["collective"] == "not checked"
    assert {name: lab.state(name) for name in before} == before

    lab.set_up(TOWER="--peer LINK --port 2424", LINK="--peer TOWER --port 2424")
    status = lab.ok("TOWER", "wslddp status --json").json
    assert status["mode"] == {"win10": "nat", "win11": "mirrored"}[kind]
    assert [lab.counts(name)["uac"] for name in before] == [1, 1]

    healthy = verify(lab, "TOWER", "LINK", options="--port 2424")
    assert (healthy.status, healthy.codes) == (0, ["wider-rule"])
    assert "c10d" in healthy.json["checks"][-2]["detail"]
    assert statuses(healthy)["collective"] == "passed"
    lab.assert_trains("TOWER", "LINK", port=2424)
    assert (lab.cwd / "snapshot.pt").exists()

    assert [done.status for done in lab.together(TOWER=UNDO, LINK=UNDO)] == [0, 0]
    for name in before if kind == "win11" else ():
        lab.ok(name, "wsl.exe --shutdown", on="windows")
        lab.ok(name, "true")
    if kind == "win11":  # WSL has written /etc/hosts anew, without the line that was added by hand
        lab.fault("LINK", "hosts-by-hand=TOWER")
    assert {name: lab.state(name) for name in before} == before


@pytest.mark.heavy
def test_windows_10_windows_11_and_linux_together(lab):
    lab.up(TOWER="win10", LINK="win11", BOX="linux")
    before = lab.state("BOX")
    lab.set_up(
        TOWER="--peer LINK --peer BOX",
        LINK="--peer TOWER --peer BOX",
        BOX=f"--peer TOWER={lab.address('TOWER')} --peer LINK={lab.address('LINK')}",
    )
    results = lab.together(TOWER="wslddp verify --json", LINK="wslddp verify", BOX="wslddp verify --json")
    assert [done.status for done in results] == [0, 0, 0], results
    assert results[0].codes == []
    assert [link["ok"] for link in results[0].json["links"]] == [True] * 6
    assert re.search(r"^3 BOX +\d+ +\d+ +-$", results[1].stdout, re.MULTILINE)
    lab.assert_trains("TOWER", "LINK", "BOX")
    lab.ok("BOX", UNDO)
    assert lab.state("BOX") == before


@pytest.mark.heavy
def test_bare_setup_is_enough_for_verify(tower):
    tower.set_up(TOWER="", LINK="")
    done = verify(tower, "TOWER", "LINK", options="")
    assert done.status == 0
    assert set(done.codes) == {"unresolvable-peer-name", "run-would-work"}
    assert "static" in done.json["checks"][-2]["detail"]


@pytest.mark.heavy
def test_the_line_for_the_other_pc_works(tower):
    said = tower.ok("TOWER", "wslddp setup --peer LINK --port 2424", stdin="y\n").stdout
    for_link, for_both = re.findall(r"^    (wslddp .*)$", said, re.MULTILINE)
    tower.ok("LINK", for_link, stdin="y\n")
    results = tower.together(TOWER=f"{for_both} --quick", LINK=f"{for_both} --quick")
    assert all("ports 2424, 29500 and 29400, each way" in done.stdout and not done.status for done in results), results


@pytest.mark.heavy
def test_torch_2_1(lab):
    hand_made_pair(lab, "win10")
    assert_fails_as_for_users(lab, TORCH_2_1 / "torchrun")
    lab.set_up(TOWER="--peer LINK --port 2424", LINK="--peer TOWER --port 2424")
    done = verify(lab, "TOWER", "LINK", options=f"--python {TORCH_2_1}/python")
    assert (done.status, statuses(done)["collective"]) == (0, "passed")
    assert done.json["pcs"][0]["torch"].startswith("2.1.")
    for _ in range(3):
        lab.assert_trains("TOWER", "LINK", port=2424, program=TORCH_2_1 / "torchrun")


@pytest.mark.heavy
def test_demo(lab):
    done = Running(lab.argv("demo"), lab.env, lab.cwd).wait(900)
    assert done.status == 0, done
    assert "Both ranks end with the same weights." in done.stdout and "has resumed" in done.stdout
    assert "paused by its owner until" in done.stdout and "has taken it in again" in done.stdout
