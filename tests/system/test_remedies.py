"""--compress and --average-every, on scripts that know nothing of them."""

import re
import sys

import pytest

from tests.lab.api import ROOT, Lab
from tests.system.steps import PAIR, PROBE, first, processes

JOBS = ROOT / "tests/jobs"
LIBRARIES = f"--python {ROOT}/.tools/launchers/bin/python"
CASES = "plain no-sync overflow unused two-models by-hand"
INT4, POWERSGD, AVERAGE = "--compress int4", "--compress powersgd", "--average-every 8"
pytestmark = pytest.mark.xdist_group("remedies")


@pytest.fixture(scope="module")
def pcs():
    """Each has a sitecustomize of the user's own."""
    with Lab() as lab:
        lab.up(ALPHA="linux", BETA="linux")
        (lab.cwd / "site").mkdir()
        (lab.cwd / "site/sitecustomize.py").write_text("import os\nos.environ['SITE_HAS_RUN'] = str(os.getpid())\n")
        for name in PAIR:
            lab.fault(name, "hosts-by-hand")
        lab.env["PYTHONPATH"] = str(lab.cwd / "site")
        yield lab


def run(lab, words, other_words=""):
    commands = {"ALPHA": f"--peer BETA {words}", "BETA": f"--peer ALPHA {other_words or words}"}
    return lab.together(**{name: f"wslddp run --json {rest}" for name, rest in commands.items()})


def codes(done):
    """Those of its findings, less the one that depends on how busy the machine is."""
    return [code for code in done.codes if code != "slow-link"]


def results(done):
    """The loss, the weights and the bytes sent, for each case."""
    rows = re.findall(r"(\S+): loss (\S+) weights (\w+) sent (\d+)", done.stdout + done.stderr)
    assert done.status == 0, done
    return {case: (float(loss), weights, int(sent)) for case, loss, weights, sent in rows}


def test_ranks_that_train_different_models_end_the_job_for_good(pcs):
    alpha, beta = run(pcs, f"{INT4} --retry 3 {JOBS}/odd_scripts.py plain drifts_apart")
    assert [(done.status, codes(done)[0]) for done in (alpha, beta)] == [(1, "models-apart")] * 2, (alpha, beta)
    assert alpha.stderr.count('"case": "plain"') == 1


def test_a_python_that_cannot_load_the_option_stops_the_job_before_it_starts(pcs):
    isolated = pcs.cwd / "isolated-python"
    isolated.write_text(f'#!/bin/sh\nexec {sys.executable} -E "$@"\n')
    isolated.chmod(0o755)
    for done in run(pcs, f"{INT4} {PROBE}", f"{INT4} --python {isolated} {PROBE}"):
        assert (done.status, first(done)) == (1, ("option-not-loaded", "BETA")), done


@pytest.mark.heavy
@pytest.mark.parametrize(("remedy", "most_sent"), [(INT4, 0.15), (POWERSGD, 0.3), (AVERAGE, 0.15)])
def test_plain_ddp_learns_sends_less_and_ends_with_one_model(pcs, remedy, most_sent):
    alpha, beta = run(pcs, f"{remedy} {JOBS}/remedied.py own-hook {CASES}")
    ours, theirs = results(alpha), results(beta)
    whole = ours.pop("own-hook")[2]
    assert list(ours) == CASES.split() and whole > 100 * 5 * 256 * 256 * 4
    for case, (loss, weights, sent) in ours.items():
        assert (loss < 0.5, weights) == (True, theirs[case][1]), (case, alpha)
        assert sent < most_sent * whole * (2 if case == "two-models" else 1), (case, alpha)
    assert set(codes(alpha)) == {"arithmetic-changes", "remedy-not-applied"}
    assert "hook of its own" in alpha.stderr


@pytest.mark.heavy
def test_a_script_that_ends_between_two_averages_is_told(pcs):
    alpha, beta = run(pcs, f"{AVERAGE} --nproc-per-node 2 {JOBS}/remedied.py no-barrier")
    assert [len(set(re.findall(r"weights (\w{16})", done.stderr))) for done in (alpha, beta)] == [1, 1]
    assert results(alpha)["no-barrier"][1] != results(beta)["no-barrier"][1]
    assert "weights-differ" in alpha.codes


@pytest.mark.heavy
def test_the_pcs_must_agree_and_no_remedy_is_silently_ignored(pcs):
    for done in run(pcs, f"{POWERSGD} {PROBE}", f"{POWERSGD}:4 {PROBE}"):
        assert (done.status, done.codes[0]) == (1, "job-differs"), done
    for done in run(pcs, f"{AVERAGE} {PROBE}"):
        assert (done.status, "remedy-not-applied" in done.codes) == (0, True), done
    for done in run(pcs, f"{POWERSGD} {JOBS}/remedied_library.py fsdp"):
        assert (done.status, "wslddp: --compress powersgd:32 does not apply" in done.stderr) == (0, True), done
    for done in run(pcs, f"{POWERSGD} {LIBRARIES} {JOBS}/with_deepspeed.py"):
        assert (
            "FSDP, DeepSpeed" in next(item for item in done.findings if item["code"] == "remedy-not-applied")["summary"]
        )


@pytest.mark.parametrize(
    "words",
    ["--compress zip", "--compress powersgd:0", "--average-every 0", f"{POWERSGD} {AVERAGE}", f"{AVERAGE} --dry-run"],
)
def test_bad_input(pcs, words):
    assert pcs.run("ALPHA", f"wslddp run --json --peer BETA {words} {PROBE}").codes == ["bad-usage"]


@pytest.mark.heavy
@pytest.mark.parametrize("remedy", [INT4, AVERAGE])
@pytest.mark.parametrize("library", ["accelerate", "lightning", "trainer"])
def test_libraries(pcs, remedy, library):
    script = f"{JOBS}/remedied_library.py {library}"
    if library == "trainer":
        pcs.sh("ALPHA", f"cp {ROOT}/examples/finetune/config.yaml .")
        script = f"{ROOT}/examples/finetune/finetune.py"
    both = run(pcs, f"{remedy} {LIBRARIES} {script}")
    assert [(done.status, codes(done), " applies to " in done.stderr) for done in both] == [
        (0, ["arithmetic-changes"], True)
    ] * 2, both
    [ours], [theirs] = (re.findall(r"weights ([0-9a-f]{16})", done.stderr) for done in both)
    assert ours == theirs


@pytest.mark.heavy
def test_env_gives_it_to_a_python_that_has_no_wslddp(pcs):
    script = (
        'eval "$(wslddp env --peer {} --compress int8)"; ' + f"{ROOT}/.tools/torch21/bin/torchrun {JOBS}/remedied.py"
    )
    both = pcs.together(**{a: ["sh", "-ec", f"{script.format(b)} plain"] for a, b in (PAIR, PAIR[::-1])})
    assert results(both[0])["plain"][1] == results(both[1])["plain"][1]
    assert "--compress int8 applies to Net" in both[0].stderr


@pytest.mark.heavy
def test_a_retried_job_has_the_remedy_again(pcs):
    command = "wslddp run --peer {} --retry 1 " + f"{POWERSGD} {ROOT}/examples/train.py 99999 99999"
    running = [pcs.start(a, command.format(b)) for a, b in (PAIR, PAIR[::-1])]
    running[1].wait_for("epoch 2:")
    pcs.sh("BETA", f"kill -9 {processes(pcs, 'BETA', 'python.* -u .*train.py')[-1]}")
    running[0].wait_for("(?s)(powersgd:[0-9]+ applies to.*){2}", 120)
    pcs.ok("ALPHA", "wslddp stop")
    for each in running:
        each.wait()
