"""Jobs that outlive their terminal, and what must never end a healthy job."""

import os
import re
import signal
import subprocess
import time

import pytest

from tests.lab.terminal import on_the_screen
from tests.system.steps import (
    PAIR,
    PROBE,
    UNDO,
    eventually,
    first,
    heavy,
    jobs,
    leftovers,
    processes,
    reset_links,
    typed_in,
)

# Writes far more than a pipe holds, and goes on until the file `enough` is there.
CHATTY = """
import os, time, torch, torch.distributed as dist
dist.init_process_group("gloo")
enough, line = torch.zeros(1), 0
while not enough:
    for line in range(line + 1, line + 21):
        os.write(1 + line % 2, f"line {line} {'.' * 200}\\n".encode())
    time.sleep(0.05)
    enough += os.path.exists("enough")
    dist.all_reduce(enough)
    open(f"line-{dist.get_rank()}", "w").write(str(line))
dist.barrier()
os._exit(0)
"""
DEAF = """
import os, signal, time
signal.signal(signal.SIGTERM, lambda *_: os.write(1, b"asked to end\\n"))
signal.signal(signal.SIGINT, signal.SIG_IGN)
print("deaf", flush=True)
time.sleep(300)
"""


@pytest.fixture
def seat(pair):
    """ALPHA reaches BETA over SSH."""
    pair.fault("BETA", "sshd")
    pair.fault("ALPHA", "ssh-client")
    return pair


def test_a_detached_job_is_listed_shown_and_stopped(seat):
    assert [first(seat.run("ALPHA", f"wslddp {command} --json")) for command in ("logs", "stop")] == [
        ("no-such-job", "ALPHA")
    ] * 2
    refused = seat.run("ALPHA", f"wslddp run --json --detach --remote ssh://BETA --python /none {PROBE}")
    assert (refused.status, "bad-usage" in refused.codes) == (2, True), refused

    started = seat.ok("ALPHA", f"wslddp run --json --detach --remote ssh://BETA --env KEY=s3cret {PROBE} linger")
    assert jobs(seat, "ALPHA") == [("running", 1, None), ("failed", 1, 2)]
    assert seat.ok("ALPHA", "wslddp jobs --json").json["jobs"][0]["id"] == started.json["job"] == "2"
    following = seat.start("ALPHA", "wslddp logs -f")
    following.wait_for(r"(?s)sum 3.*sum 3")
    assert re.search(r"2 +running +1 +ALPHA, BETA +\d+ s +\[\w+\] rank . of 2", seat.ok("ALPHA", "wslddp jobs").stdout)
    assert "(from ALPHA)" in seat.ok("BETA", "wslddp jobs").stdout
    assert ["job-active" in seat.run(name, "wslddp status --json").codes for name in PAIR] == [True, True]
    assert first(seat.run("ALPHA", "wslddp logs --json 7")) == ("no-such-job", "ALPHA")
    assert [seat.sh(name, "grep -rl s3cret ~/.local || :") for name in PAIR] == ["", ""]

    assert seat.ok("ALPHA", "wslddp stop").stdout == "Job 2 is stopped.\n"
    assert (following.wait().status, jobs(seat, "ALPHA")[0]) == (0, ("stopped", 1, 143))
    assert jobs(seat, "BETA")[0][0] == "stopped"
    for name in PAIR:
        shown = seat.ok(name, "wslddp logs").stdout
        assert re.search("Note: The job.* was stopped", shown) and "Error" not in shown, shown
    eventually(lambda: [leftovers(seat, name).count("/proc") for name in PAIR] == [0, 0], 10)
    assert "ended already" in seat.ok("ALPHA", "wslddp stop").stdout
    for name in PAIR:
        assert [change["what"] for change in seat.ok(name, UNDO).json["changes"]] == ["jobs"]
        assert ".local" not in seat.sh(name, "ls -A ~")


@pytest.mark.heavy
@pytest.mark.promise
def test_explain_reads_a_job_and_its_own_error_is_not_retried(seat):
    done = seat.run("ALPHA", f"wslddp run --json --retry 3 --remote ssh://BETA {PROBE} fail=BETA linger")
    assert (done.status, first(done), "not-retried" in done.codes) == (1, ("python-error", "BETA"), True), done
    assert jobs(seat, "ALPHA") == [("failed", 1, 1)]
    assert first(seat.run("ALPHA", "wslddp explain --json 1")) == ("python-error", "BETA")
    assert "[BETA] [rank1]: ValueError: planted" in seat.ok("ALPHA", "wslddp logs").stdout


@pytest.mark.heavy
def test_stop_on_a_remote_ends_the_job_for_good(seat):
    running = seat.start("ALPHA", f"wslddp run --retry 3 --remote ssh://BETA {PROBE} linger")
    running.wait_for(r"(?s)sum 3.*sum 3")
    seat.ok("BETA", "wslddp stop")
    assert "The job on BETA was stopped" in running.wait(30).stderr
    assert jobs(seat, "ALPHA")[0][:2] == ("stopped", 1)


@pytest.mark.parametrize("way", ["stop", heavy("ctrl-c")])
def test_asking_twice_kills_the_workers(seat, way):
    (seat.cwd / "deaf.py").write_text(DEAF)
    running = seat.start("ALPHA", "wslddp run --remote ssh://BETA deaf.py")
    running.wait_for(r"(?s)\] deaf.*\] deaf")
    for times in (1, 2):
        if way == "stop":
            seat.start("ALPHA", "wslddp stop")
        else:
            running.process.send_signal(signal.SIGINT)
        if times == 1:
            running.wait_for(r"(?s)\] asked to end.*\] asked to end")
    done = running.wait(15)  # the workers would have 30 seconds
    assert [processes(seat, name, "deaf.py") for name in PAIR] == [[], []]
    assert (jobs(seat, "ALPHA")[0][0], "Error" in done.stderr) == ("stopped", False), done


@pytest.mark.heavy
def test_what_a_terminal_shows(seat):
    status, rows = on_the_screen(seat, "ALPHA", f"wslddp run --detach --remote ssh://BETA {PROBE}; wslddp logs -f")
    assert (status, "Job 1 runs on ALPHA and BETA. You may close this terminal." in rows) == (0, True), rows
    assert sum("of 2, sum 3" in row for row in rows) == 2, rows
    assert max(map(len, on_the_screen(seat, "ALPHA", "wslddp jobs")[1])) < 80


@pytest.mark.parametrize(("way", "seconds"), [("typed", 3), heavy("typed", 70), heavy("seat", 70), heavy("ctrl-z", 70)])
def test_paused_output_does_not_hold_the_job_up(seat, way, seconds):
    (seat.cwd / "chatty.py").write_text(CHATTY)
    other = None if way == "seat" else seat.start("BETA", "wslddp run --peer ALPHA chatty.py")
    command = f"wslddp run {'--peer BETA' if other else '--remote ssh://BETA'} chatty.py 2>&1"
    paused = subprocess.Popen(
        seat.argv("exec", "ALPHA", "--", "sh", "-c", command), stdout=subprocess.PIPE, env=seat.env, cwd=seat.cwd
    )

    def lines():
        return int(((seat.cwd / "line-0").exists() and (seat.cwd / "line-0").read_text()) or 0)

    eventually(lambda: lines() > 1000)
    front = processes(seat, "ALPHA", "bin/wslddp")[0]
    if way == "ctrl-z":
        seat.sh("ALPHA", f"kill -STOP {front}")
    before = lines()
    time.sleep(seconds)
    eventually(lambda: lines() > before + 200)
    (seat.cwd / "enough").touch()
    seat.sh("ALPHA", f"kill -CONT {front}")
    output = paused.communicate(timeout=60)[0].decode()
    assert (paused.returncode, other.wait().status if other else 0) == (0, 0), output[-2000:]
    assert f"line {lines()} " in output and "line 1 " in output


@pytest.mark.parametrize("way", ["typed", heavy("seat")])
def test_our_own_connections_may_be_reset(seat, way):
    (seat.cwd / "chatty.py").write_text(CHATTY)
    commands = {"ALPHA": "--remote ssh://BETA"} if way == "seat" else {"ALPHA": "--peer BETA", "BETA": "--peer ALPHA"}
    running = [seat.start(name, f"wslddp run {options} chatty.py") for name, options in commands.items()]
    running[-1].wait_for("line 21")
    for _ in range(3):
        assert reset_links(seat, "ALPHA") >= 1
        time.sleep(2.5)
    (seat.cwd / "enough").touch()
    results = [each.wait() for each in running]
    assert [done.status for done in results] == [0] * len(running), [done.stderr[-2000:] for done in results]
    numbers = re.findall(r"(?m)^(?:\[BETA\] )?line (\d+)", results[-1].stdout)
    assert list(map(int, numbers)) == list(range(2, 2 * len(numbers) + 1, 2))  # none is lost, and none comes twice


@pytest.mark.heavy
@pytest.mark.parametrize("command", [f"run {{}} {PROBE}", "verify {}"])
def test_a_reset_does_not_ruin_a_meeting(lab, command):
    names = (*PAIR, "GAMMA")
    lab.up(**dict.fromkeys(names, "linux"))
    for name in names:
        lab.fault(name, "hosts-by-hand")
    lab.fault("GAMMA", "slow-torch=5")

    def start(name):
        peers = " ".join(f"--peer {other}" for other in names if other != name)
        return lab.start(name, f"wslddp {command.format(peers)}")

    running = [start(name) for name in PAIR]
    eventually(lambda: reset_links(lab, "ALPHA"))  # while they wait for the third
    running.append(start("GAMMA"))
    time.sleep(6)
    assert reset_links(lab, "GAMMA")  # and while that one imports torch
    results = [each.wait() for each in running]
    assert [done.status for done in results] == [0] * 3, results


def test_a_job_runs_where_its_log_cannot_be_kept(pair):
    (pair.cwd / "hello.py").write_text("print('hello')")
    command = "env XDG_STATE_HOME=/etc/none wslddp run --local {} hello.py"
    assert pair.ok("ALPHA", command.format("")).stdout == "hello\n"
    assert pair.run("ALPHA", command.format("--json --detach")).codes == ["job-unstorable"]


@pytest.mark.parametrize("victims", ["launcher.py", heavy("launcher.py|wslddp")])
def test_a_killed_launcher_leaves_no_worker(pair, victims):
    (pair.cwd / "parent.py").write_text(
        "import subprocess, time\nchild = subprocess.Popen(['sleep', '777'])\nprint('ready')\ntime.sleep(600)"
    )
    running = pair.start("ALPHA", "wslddp run --local parent.py")
    running.wait_for("ready")
    doomed = processes(pair, "ALPHA", victims)
    pair.sh("ALPHA", f"kill -9 {' '.join(map(str, doomed[:1] if victims == 'launcher.py' else doomed))}")
    assert running.wait().status != 0
    eventually(lambda: not processes(pair, "ALPHA", "parent.py" if "wslddp" in victims else "parent.py|777"), 10)
    assert jobs(pair, "ALPHA")[0][0] == "failed"


@pytest.mark.heavy
def test_the_store_outlasts_the_exit_barrier(tower):
    tower.set_up(TOWER="--peer LINK", LINK="--peer TOWER")
    tower.fault("LINK", "delay=200")
    for _ in range(3):
        results = tower.together(TOWER=f"wslddp run {PROBE}", LINK=f"wslddp run {PROBE}")
        assert [(done.status, "barrier" in done.stderr) for done in results] == [(0, False)] * 2, results


@pytest.mark.heavy
def test_a_detached_job_keeps_wsl_alive_and_windows_awake(lab):
    lab.up(TOWER="win10", LINK="win11")
    lab.fault("TOWER", "sleeps", "restart-pending", "battery")
    lab.fault("LINK", "sleeps", "no-add-type", "battery=plugged-in")
    lab.sh("LINK", "setsid sleep 600 >/dev/null 2>&1 </dev/null &")
    lab.sh("TOWER", "echo 'import time; time.sleep(600)' >~/job.py")
    started = typed_in(lab, "TOWER", "~", "wslddp run --json --local --detach job.py")
    assert (started.status, started.codes) == (0, ["restart-pending", "on-battery"]), started
    time.sleep(20)
    assert (lab.counts("LINK")["distros"], lab.counts("TOWER")["awake"]) == (0, 1)  # a process alone keeps none up
    assert [job["state"] for job in lab.ok("TOWER", "wslddp jobs --json", on="windows").json["jobs"]] == ["running"]

    [keeper] = processes(lab, "TOWER", "bin/wslddp")
    lab.sh("TOWER", f"kill -9 {keeper}")
    eventually(lambda: lab.counts("TOWER")["awake"] == 0, 10)
    eventually(lambda: lab.counts("TOWER")["distros"] == 0, 25)
    assert (lab.counts("TOWER")["uac"], jobs(lab, "TOWER")) == (0, [("failed", 1, None)])
    assert lab.ok("LINK", f"wslddp run --json --local {PROBE}").codes == ["windows-sleeps"]


@pytest.mark.heavy
def test_a_closed_output_ends_an_attached_job(pair):
    (pair.cwd / "chatty.py").write_text(CHATTY)
    assert pair.sh("ALPHA", "wslddp run --local chatty.py 2>/dev/null | head -n 1").startswith("line 2 ")
    assert (leftovers(pair, "ALPHA"), jobs(pair, "ALPHA")[0][0]) == ("", "failed")
    running = pair.start("ALPHA", "wslddp run --local chatty.py")
    running.wait_for("line 21")
    os.kill(running.process.pid, signal.SIGINT)
    assert (running.wait().status, jobs(pair, "ALPHA")[0][0]) == (130, "stopped")
