"""Benchmarks of the queue."""

import os
import re
import time

from tests.bench.measure import Row, ratio, seconds
from tests.lab.api import Lab
from tests.system.steps import eventually, jobs, processes

_PCS = ("SEAT", "BOX", "THIRD")
_TRIALS, _QUEUED = 12, 25
_TRIAL = """
import pathlib, sys, time
time.sleep(float(sys.argv[2]))
pathlib.Path("out", sys.argv[1]).mkdir(parents=True)
pathlib.Path("out", sys.argv[1], "loss").write_text("0.5")
"""


def _three_pcs(lab):
    lab.up(**dict.fromkeys(_PCS, "linux"))
    for name in _PCS[1:]:
        lab.fault(name, "sshd")
    lab.fault("SEAT", "ssh-client", "hosts-by-hand")
    lab.ok("SEAT", "wslddp setup --yes --remote ssh://BOX --remote ssh://THIRD")
    (lab.cwd / "trial.py").write_text(_TRIAL)
    lab.sh("SEAT", f"mkdir ~/ft; cp {lab.cwd}/trial.py ~/ft")


def _loop(names, options, sleep):
    return f"cd ~/ft; for n in {names}; do wslddp run --sync --share out/$n {options} trial.py $n {sleep}; done"


def _by_hand(lab):
    """Give each PC its share of the trials, one after the other, from a terminal of its own."""
    running = []
    for pc in _PCS:
        others = " ".join(f"--without {other}" for other in _PCS if other != pc)
        names = " ".join(f"{pc}{number}" for number in range(_TRIALS // len(_PCS)))
        running.append(lab.start("SEAT", ["sh", "-ec", _loop(names, others, 20)]))
    assert [each.wait().status for each in running] == [0] * len(_PCS)


def _through_the_queue(lab):
    lab.sh("SEAT", _loop(f"$(seq {_TRIALS})", "--detach --queue --pcs 1", 20))
    lab.sh("SEAT", "for lock in ~/.local/state/wslddp/jobs/*/lock; do flock --shared $lock true; done")


def sweep():
    def timed(way):
        with Lab() as lab:
            _three_pcs(lab)
            took = seconds(lambda: way(lab))
            assert jobs(lab, "SEAT") == [("finished", 1, 0)] * _TRIALS
            assert len(lab.sh("SEAT", "ls ~/ft/out/*/loss").split()) == _TRIALS
            return took

    yield ratio("twelve trials of 20 s, queued / dealt out by hand", timed(_through_the_queue), timed(_by_hand), 1.15)


def cpu_seconds(lab, pids):
    """The time that these processes have run for, with their children that have ended. `pids` are by PC."""
    files = {pc: " ".join(f"/proc/{pid}/stat" for pid in own) for pc, own in pids.items()}
    rows = [line.rpartition(")")[2].split() for pc in pids for line in lab.sh(pc, f"cat {files[pc]}").splitlines()]
    return sum(int(ticks) for row in rows for ticks in row[11:15]) / os.sysconf("SC_CLK_TCK")


def waiting():
    with Lab() as lab:
        _three_pcs(lab)

        def all_processes():
            return {pc: set(processes(lab, pc, "wslddp|ssh")) for pc in _PCS}

        lab.sh("SEAT", _loop("a b c", "--detach --pcs 1", 9999))
        before = all_processes()
        lab.sh("SEAT", _loop(f"$(seq {_QUEUED})", "--detach --queue --pcs 1", 0))
        eventually(lambda: "a free PC" in lab.ok("SEAT", "wslddp jobs").stdout)
        time.sleep(30)
        added = {pc: pids - before[pc] for pc, pids in all_processes().items()}
        began, used = time.monotonic(), cpu_seconds(lab, added)
        time.sleep(60)
        share = (cpu_seconds(lab, added) - used) / (time.monotonic() - began)
        assert [state for state, _, _ in jobs(lab, "SEAT")] == ["waiting"] * _QUEUED + ["running"] * 3
        yield Row("25 queued jobs, of one core", 100 * share, 2, "%")
        statuses = "".join(lab.sh(pc, f"cat /proc/{pid}/status") for pc, pids in added.items() for pid in pids)
        resident = sum(map(int, re.findall(r"VmRSS:\s*(\d+)", statuses))) / 1000
        yield Row("their memory", resident, 1000, "MB", f"{sum(map(len, added.values()))} processes")
