"""wslddp run: the same command on every PC."""

import shutil
import signal
import time

import pytest

from tests.lab.api import ROOT
from tests.system.steps import PAIR, assert_one_job, eventually, first, heavy, leftovers

PROBE = str(ROOT / "tests/jobs/probe.py")
TORCH_2_1 = f"--python {ROOT}/.tools/torch21/bin/python"


def start(lab, options="", arguments="", names=PAIR):
    return [lab.start(a, f"wslddp run --peer {b} {options} {PROBE} {arguments}") for a, b in (names, names[::-1])]


def ended(running):
    return [each.wait() for each in running]


@pytest.mark.parametrize("python", ["", heavy(TORCH_2_1)])
def test_behind_nat_after_a_bare_setup(tower, python):
    tower.set_up(TOWER="", LINK="")
    tower.fault("TOWER", "deaf-forwards")
    worker = tower.start("LINK", f"wslddp run --nproc-per-node 2 --peer TOWER {python} {PROBE} --peer 'a b'")
    worker.wait_for(r"There, run:\n    wslddp run --peer LINK .*probe.py --peer 'a b'\n")
    results = [tower.run("TOWER", f"wslddp run --peer LINK {python} {PROBE} --peer 'a b'"), worker.wait()]
    assert [done.status for done in results] == [0, 0], results
    assert_one_job(results, 3)
    assert results[0].stdout == "rank 0 of 3, sum 6, ['--peer', 'a b']\n"
    assert "was refreshed" in results[0].stderr

    results = ended(start(tower, f"--max-restarts 1 {python}", "fail-once=LINK", ("TOWER", "LINK")))
    assert [done.status for done in results] == [0, 0], results
    assert "planted" in results[1].stderr
    assert_one_job(results)


def test_plain_linux_with_no_names_and_a_busy_port(lab):
    lab.up(ALPHA="linux", BETA="linux")
    lab.fault("ALPHA", "docker", "port-held", "gloo-ifname")
    lab.sh("BETA", "echo 192.168.1.10 gpu-box >>/etc/hosts", root=True)
    results = lab.together(ALPHA=f"wslddp run --peer BETA {PROBE}", BETA=f"wslddp run --json --peer gpu-box {PROBE}")
    assert [done.status for done in results] == [0, 0], results
    assert results[1].codes == []
    assert_one_job(results)


def test_it_warns_when_the_jobs_differ(pair):
    shutil.copy(PROBE, pair.cwd / "other.py")
    with open(pair.cwd / "other.py", "a") as script:
        script.write("# edited\n")
    pair.fault("BETA", "torch-version=2.12.0")
    results = pair.together(ALPHA=f"wslddp run --json --peer BETA {PROBE} a", BETA="wslddp run --peer ALPHA other.py b")
    assert [done.status for done in results] == [0, 0], results
    assert results[0].codes == ["version-mismatch", "job-differs", "job-differs"]
    said = results[1].stderr
    assert said.index("another script") < said.index("other arguments") < said.index("Starting on")


@pytest.mark.parametrize(
    ("arguments", "cause", "culprit"), [("fail=BETA", "python-error", "BETA"), ("die=ALPHA", "out-of-memory", "ALPHA")]
)
def test_a_failure_stops_every_pc_and_is_explained(pair, arguments, cause, culprit):
    for done in ended(start(pair, "--json", f"{arguments} linger")):
        assert (done.status, first(done)) == (1, (cause, culprit)), done
        assert (done.codes[-1], done.findings[-1]["pc"]) == ("job-failed", culprit)
    assert [leftovers(pair, name) for name in PAIR] == ["", ""]


@pytest.mark.parametrize("number", [signal.SIGINT, heavy(signal.SIGTERM), signal.SIGKILL])
def test_an_interruption_stops_every_pc(pair, number):
    running = start(pair, arguments="linger")
    for each in running:
        each.wait_for("sum 3")
    running[1].process.send_signal(number)
    stayed, left = ended(running)
    assert (stayed.status, left.status) == (1, -9 if number == signal.SIGKILL else 128 + number), (stayed, left)
    assert f"The job on BETA was {'lost' if number == signal.SIGKILL else 'interrupted'}" in stayed.stderr
    eventually(lambda: [leftovers(pair, name) for name in PAIR] == ["", ""], 10)


@pytest.mark.heavy
@pytest.mark.promise
def test_bad_input_gets_a_finding_and_no_hang(pair):
    for words, code, status in [
        ("nosuch.py", "script-missing", 1),
        ("", "bad-usage", 2),
        (f"--nnodes 3 {PROBE}", "bad-usage", 2),
        (f"--python /nosuch {PROBE}", "bad-usage", 2),
        (f"--timeout 1 {PROBE}", "peer-not-running", 1),
    ]:
        done = pair.run("ALPHA", f"wslddp run --json --peer BETA {words}")
        assert (done.codes, done.status) == ([code], status), done
    command = f"wslddp run --json --peer ALPHA --peer 192.168.1.99 {PROBE}"
    results = pair.together(ALPHA=f"wslddp run --json --peer BETA {PROBE}", BETA=command)
    assert [done.codes for done in results] == [["peers-disagree"]] * 2
    pair.fault("ALPHA", "port-held=2424")
    assert [first(done) for done in ended(start(pair, "--json --port 2424"))] == [("port-in-use", "ALPHA")] * 2
    pair.fault("BETA", "torch-version=2.1.2")
    assert [first(done) for done in ended(start(pair, "--json"))] == [("version-mismatch", "BETA")] * 2


def test_dry_run_prints_commands_that_work(pair):
    pair.fault("ALPHA", "own-name-loopback")
    commands = pair.ok("BETA", f"wslddp run --dry-run --json --peer ALPHA {PROBE} '$(x) y'").json["commands"]
    assert [each["pc"] for each in commands] == list(PAIR)
    results = pair.together(**{each["pc"]: ["sh", "-c", each["command"]] for each in commands})
    assert_one_job(results)
    assert "['$(x) y']" in results[0].stdout


@pytest.mark.heavy
def test_a_pc_that_falls_silent(pair):
    running = start(pair, arguments="linger")
    running[0].wait_for("sum 3")
    pair.fault("BETA", "offline")
    time.sleep(25)
    assert running[0].process.poll() is None  # a short loss of the network does not end a job
    assert "it fell silent" in running[0].wait().stderr


def test_the_password_for_remotes_does_not_reach_the_job(pair):
    for name in PAIR:
        pair.sh(name, """echo 'import os; print("password", os.environ.get("WSLDDP_PASSWORD"))' >~/job.py""")
    command = "cd; WSLDDP_PASSWORD=secret wslddp run --peer {} job.py"
    results = pair.together(ALPHA=["sh", "-c", command.format("BETA")], BETA=["sh", "-c", command.format("ALPHA")])
    assert [done.stdout for done in results] == ["password None\n"] * 2
