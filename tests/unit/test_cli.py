"""The command line, as far as it can run on this machine: nothing here reads or changes a set-up."""

import json
import subprocess
import sys

import pytest

from wslddp import __version__


def wslddp(*arguments, **options):
    return subprocess.run([sys.executable, "-m", "wslddp", *arguments], capture_output=True, text=True, **options)


def test_version_and_help():
    assert wslddp("--version").stdout == f"wslddp {__version__}\n"
    text = wslddp("--help").stdout
    assert all(
        f"  {name} " in text for name in ("setup", "status", "refresh", "undo", "verify", "run", "env", "explain")
    )
    assert text.index("torchrun command work:") < text.index("  verify ") < text.index("from this one:")
    assert "torchrun" in wslddp("run", "--help").stdout


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("verify --port 0", "out of range"),
        ("verify --port x", "--port"),
        ("verify --peer a,b", "own --peer"),
        ("verify --timeout nan", "--timeout"),
        ("verify --model-size big", "350M"),
        ("verify --local --peer a", "--local"),
        ("verify --locl", "--local"),
        ("verify LINK", "goes after --peer"),
        ("run python train.py", "leave out 'python'"),
        ("run --detatch train.py 10 5", "Did you mean --detach?"),
        ("bench --lr 3 train.py", "own options go after its name"),
        ("env --format csh", "sh, fish, dotenv and json"),
        ("run --rdzv_backend=c10d a.py", "Leave it out"),
    ],
)
def test_wrong_usage(line, words):
    command, *rest = line.split()
    done = wslddp(command, "--json", *rest)
    report = json.loads(done.stdout)
    assert (done.returncode, report["schema"], report["ok"], report["findings"][0]["code"]) == (
        2,
        1,
        False,
        "bad-usage",
    )
    assert words in report["findings"][0]["summary"]
    plain = wslddp(command, *rest)
    assert (plain.returncode, plain.stdout, plain.stderr.count("\n")) == (2, "", 1)


def test_verify_local_runs_a_real_collective_and_torch_stays_out_of_our_process():
    tell = "lambda: print('torch' in sys.modules, file=sys.stderr)"
    script = f"import atexit, sys, wslddp.cli; atexit.register({tell}); wslddp.cli.main()"
    done = subprocess.run([sys.executable, "-c", script, "verify", "--local", "--json"], capture_output=True, text=True)
    report = json.loads(done.stdout)
    assert (done.returncode, done.stderr, report["findings"]) == (0, "False\n", [])
    assert {check["layer"]: check["status"] for check in report["checks"]}["collective"] == "passed"
    assert report["backend"] == ("nccl" if report["pcs"][0]["gpus"] else "gloo")


def test_verify_local_with_a_python_that_is_none():
    done = wslddp("verify", "--local", "--json", "--python", "false")
    assert [finding["code"] for finding in json.loads(done.stdout)["findings"]] == ["no-torch"]


def test_a_queued_job_loads_no_library_that_only_a_running_one_needs():
    """Each is a process, so a full queue holds fifty copies of what is imported."""
    load = "import sys, wslddp.controller.process, wslddp.controller.with_remotes; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", load], text=True).split())
    assert "wslddp.controller.loop" in loaded
    assert not loaded & {"pynvml", "asyncssh", "winrm", "torch"}
