"""--data and `wslddp exec` between PCs, and what `run` says of data that differs."""

import json
import shlex
import signal

import pytest

from tests.lab.api import ROOT
from tests.system.steps import REPORT, WITH_PASSWORD, eventually, processes, typed_in

ODD_WORDS = ["a b", "", "$HOME", "*", "'\"", "--json", "-h", "ä\n;", "%PATH%", "\\"]
ECHO = "import json, os, sys; print(json.dumps([os.getcwd(), os.environ['A'], *sys.argv[1:]]))"


@pytest.fixture
def two(lab):
    lab.up(SEAT="linux", BOX="linux")
    lab.fault("BOX", "sshd")
    lab.fault("SEAT", "ssh-client", "hosts-by-hand")
    for name in ("SEAT", "BOX"):
        lab.sh(name, f"mkdir ~/ft; cp {REPORT} ~/ft/train.py")
    return lab


def wslddp(lab, command, rest, before=""):
    return typed_in(lab, "SEAT", "~/ft", f"{before} wslddp {command} --remote ssh://BOX {rest}")


def test_exec_runs_everywhere_with_the_words_as_typed(two):
    done = wslddp(two, "exec", f"--env 'A=1 2' -- {shlex.join(['python', '-c', ECHO, *ODD_WORDS])}")
    said = dict(line.split(" ", 1) for line in done.stdout.splitlines())
    expected = json.dumps(["/home/student/ft", "1 2", *ODD_WORDS])
    assert (done.status, said, done.stderr) == (0, {"[SEAT]": expected, "[BOX]": expected}, ""), done

    done = wslddp(two, "exec", "--json -- sh -c 'echo why >&2; [ $(hostname) = SEAT ]'")
    assert (done.status, done.codes, "[BOX] why" in done.stderr) == (1, ["command-failed"], True), done
    assert done.json["pcs"] == [{"name": "SEAT", "status": 0}, {"name": "BOX", "status": 1}]
    assert wslddp(two, "exec", "--json --without SEAT nosuch").json["pcs"] == [{"name": "BOX", "status": 127}]

    two.sh("BOX", "rm -r ~/ft; touch ~/thesis")
    done = wslddp(two, "exec", "--json --without SEAT -- sh -c 'rm -f *'")
    assert (done.status, done.codes, two.sh("BOX", "ls ~")) == (0, ["folder-missing"], "thesis\n"), done


@pytest.mark.parametrize("number", [signal.SIGINT, pytest.param(signal.SIGKILL, marks=pytest.mark.heavy)])
def test_the_end_of_exec_reaches_every_pc(two, number):
    script = "trap 'echo tidied; exit' INT; echo ready; sleep 777"
    running = two.start("SEAT", ["wslddp", "exec", "--remote", "ssh://BOX", "--", "sh", "-c", script])
    running.wait_for(r"(?s)ready.*ready")
    two.sh("SEAT", f"kill -{int(number)} {processes(two, 'SEAT', 'wslddp exec')[0]}")
    done = running.wait(60)
    assert number == signal.SIGKILL or (done.status, done.stdout.count("tidied")) == (130, 2), done
    eventually(lambda: not (processes(two, "SEAT", "sleep 777") or processes(two, "BOX", "sleep 777")))


@pytest.mark.heavy
@pytest.mark.promise
def test_data_that_differs_is_named_and_then_carried(two):
    two.sh("SEAT", "cd ~/ft; mkdir data; echo data/ >.gitignore; echo ours >data/a")
    two.sh("BOX", "cd ~/ft; mkdir data; echo their own >data/a")
    reads = shlex.quote("Path('data/a').read_text().strip()")
    done = wslddp(two, "run", f"--json train.py {reads}", "HF_HOME=/big")
    assert (done.status, sorted(done.codes)) == (0, ["data-differs", "variable-not-there"]), done
    assert wslddp(two, "run", "--json --data data train.py").codes == ["sync-conflict"]
    done = wslddp(two, "run", f"--json --data data --set-aside train.py {reads}")
    assert (done.codes, done.stderr.count(": ours")) == (["set-aside"], 2), done


@pytest.mark.heavy
def test_data_outside_the_project_reaches_another_user_over_winrm(lab):
    lab.up(SEAT="win10", TEN="win10")
    lab.fault("TEN", "winrm")
    lab.ok("SEAT", f"{WITH_PASSWORD} setup --yes --remote winrm://student@TEN")
    lab.sh("SEAT", "mkdir -p ~/anna/ft ~/anna/sets/x; cd ~/anna; head -c 3MB /dev/zero >sets/x/a; echo b >sets/x/b")
    lab.sh("SEAT", "echo 'import os, sys; print(sys.argv[1], sorted(os.listdir(sys.argv[1])))' >~/anna/ft/train.py")
    as_anna = f"export XDG_CONFIG_HOME=~/.config HOME=~/anna; {WITH_PASSWORD}"
    done = typed_in(lab, "SEAT", "~/anna/ft", f"{as_anna} run --json --sync --data ~/sets/x train.py ~/sets/x")
    assert (done.status, done.codes, "[TEN] /home/student/sets/x ['a', 'b']" in done.stderr) == (0, [], True), done
    done = typed_in(
        lab, "SEAT", "~/anna/ft", f"{as_anna} exec --env A=1 -- {shlex.join(['python', '-c', ECHO, *ODD_WORDS])}"
    )
    assert f"[TEN] {json.dumps(['/home/student/ft', '1', *ODD_WORDS])}" in done.stdout, done


@pytest.mark.heavy
def test_a_conda_environment_that_is_found_there_is_activated(two):
    for name in ("SEAT", "BOX"):
        two.sh(
            name,
            f"mkdir -p ~/micromamba/envs; cd ~/micromamba/envs; cp -a {ROOT}/.tools/conda ml;"
            "mkdir -p ml/etc/conda/activate.d; echo 'export HF_HOME=$CONDA_PREFIX/hf' >ml/etc/conda/activate.d/mine.sh",
        )
    active = (
        "export CONDA_PREFIX=~/micromamba/envs/ml CONDA_DEFAULT_ENV=ml; . $CONDA_PREFIX/etc/conda/activate.d/mine.sh;"
    )
    done = wslddp(two, "run", "--json train.py \"os.environ['HF_HOME']\"", active)
    assert (done.codes, done.stderr.count(": /home/student/micromamba/envs/ml/hf")) == ([], 2), done
