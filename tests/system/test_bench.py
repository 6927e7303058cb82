"""wslddp bench, and verify --step-time."""

import re

import pytest

from tests.lab.api import ROOT, Lab
from tests.system.steps import PROBE, heavy, leftovers, typed_in

JOBS = ROOT / "tests/jobs"
LIBRARIES = f"--python {ROOT}/.tools/launchers/bin/python"
pytestmark = pytest.mark.xdist_group("bench")


@pytest.fixture(scope="module")
def pcs():
    """SEAT reaches BOX over SSH, on a link of 50 Mbit/s."""
    with Lab() as lab:
        lab.up(SEAT="linux", BOX="linux")
        lab.fault("BOX", "sshd", "hosts-by-hand", "slow-link=50")
        lab.fault("SEAT", "ssh-client", "hosts-by-hand")
        lab.sh("SEAT", f"mkdir -p ~/ft/out; cp {JOBS}/paced.py ~/ft; printf precious >~/ft/out/last.pt")
        yield lab


def bench(lab, words):
    return typed_in(lab, "SEAT", "~/ft", f"wslddp bench --sync --remote ssh://BOX {words}")


def speedups(done):
    assert done.status == 0, done
    return {trial["name"]: trial["speedup"] for trial in done.json["trials"]}


@pytest.mark.heavy
@pytest.mark.promise
def test_a_slow_link_gets_a_verdict_and_no_checkpoint_is_touched(pcs):
    done = bench(pcs, "--yes --steps 2 --average-every 4 paced.py 9999 --width 800 --total-batch 64 --out ~/ft/out")
    assert done.status == 0, done
    assert re.search(r"Two PCs are 0\.\d\d times as fast as (SEAT|BOX) alone", done.stdout), done
    assert len(re.findall(r"#+\.*=+  \d+% compute", done.stdout)) == 2
    assert len(re.findall(r"x  measured ", done.stdout)) == 6
    assert "predicted  Accumulate 4 batches" in done.stdout
    assert re.search(r"wslddp run --sync --remote ssh://BOX --compress \S+ paced.py 9999", done.stdout)
    for name in ("SEAT", "BOX"):
        assert pcs.sh(name, "cat ~/ft/out/last.pt; find ~/.local -name copy") == "precious"
    assert leftovers(pcs, "SEAT") == ""


def test_it_asks_first(pcs):
    done = bench(pcs, "paced.py 9")
    assert (done.status, "anywhere else is real" in done.stdout, "not-confirmed" in done.stderr) == (1, True, True)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (PROBE, "without a training step"),
        heavy("paced.py 1", "too few steps"),
        heavy("--timeout 5 --no-python sleep 999", "no training step on SEAT for 5 s"),
    ],
)
def test_a_script_that_cannot_be_timed(pcs, words, said):
    done = typed_in(pcs, "SEAT", "~/ft", f"wslddp bench --local --yes --json {words}")
    assert (done.status, done.codes, said in done.findings[0]["summary"]) == (1, ["no-step"], True), done


@pytest.mark.heavy
def test_a_script_that_fails_shows_why(pcs):
    done = bench(pcs, "--yes paced.py many")
    assert (done.status, "invalid int value: 'many'" in done.stderr) == (1, True), done


@pytest.mark.heavy
def test_it_counts_samples_and_passes_and_sees_the_slow_pc(pcs):
    words = "--yes --json --steps 4 --env SLOW_PC=BOX paced.py 9999 --width 8 --total-batch 16 --accumulate 2"
    done = bench(pcs, words)
    assert set(speedups(done)) >= {"plain", "powersgd", "without-slowest"}
    assert "not-balanced" in done.codes  # it draws its own batches
    assert speedups(done)["plain"] < 1.3  # by steps it would be twice as much
    seat, box = done.json["pcs"]
    assert seat["waiting_seconds"] > box["waiting_seconds"] == 0


@pytest.mark.heavy
def test_typed_on_each_pc_with_a_script_that_has_no_optimiser(pcs):
    for name in ("SEAT", "BOX"):
        pcs.sh(name, "mkdir -p ~/own/out; printf precious >~/own/out/last.pt")
    script = f"{JOBS}/paced.py 9999 --width 8 --total-batch 2 --no-optimiser"
    command = "cd ~/own; wslddp bench --peer {} --yes --json --steps 16 " + script
    seat, box = pcs.together(SEAT=["sh", "-c", command.format("BOX")], BOX=["sh", "-c", command.format("SEAT")])
    assert speedups(seat) == speedups(box)
    assert [trial["name"] for trial in seat.json["trials"] if trial["measured"]] == [
        "plain",
        "int4",
        "int8",
        "fp16",
        "powersgd",
        "average",
    ]
    assert pcs.sh("SEAT", "cat ~/own/out/last.pt") == "precious"


@pytest.mark.heavy
@pytest.mark.parametrize("library", ["fsdp", "deepspeed"])
def test_sharded_jobs_are_timed(pcs, library):
    done = bench(pcs, f"--yes --json {LIBRARIES} {JOBS}/remedied_library.py {library}")
    assert speedups(done)["plain"] > 0
    assert (speedups(done)["powersgd"], "remedy-not-applied" in done.codes) == (None, True)


@pytest.mark.heavy
def test_lightning_is_timed(pcs):
    done = bench(pcs, f"--yes --json {LIBRARIES} --average-every 4 {JOBS}/remedied_library.py lightning")
    assert all(speedups(done)[name] for name in ("plain", "int4", "fp16", "powersgd", "average")), done


def test_verify_predicts_from_a_step_time(pcs):
    done = pcs.run("SEAT", "wslddp verify --quick --json --remote ssh://BOX --step-time 1 --model-size 10M")
    assert 0 < speedups(done)["plain"] < 2 / (1 + 40e6 / (55e6 / 8)) < speedups(done)["powersgd"] < 2
    assert not any(trial["measured"] for trial in done.json["trials"])


@pytest.mark.parametrize(
    "words", ["verify --step-time 0", "verify --step-time nan", "bench", f"bench --steps 0 {PROBE}"]
)
def test_bad_input(pcs, words):
    command, _, rest = words.partition(" ")
    assert pcs.run("SEAT", f"wslddp {command} --json {rest}").codes == ["bad-usage"]
