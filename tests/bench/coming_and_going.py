"""Benchmarks of a pause, of the copy of the newest save, and of watching a job."""

import re
import statistics
import time

from tests.bench.measure import Row, seconds
from tests.bench.sweeps import cpu_seconds
from tests.lab.api import Lab
from tests.lab.terminal import Terminal
from tests.system.steps import STEPPING, eventually, pair_up, processes

_LENDERS = ("LINK", "BOX")


def _lent(lab, lenders):
    lab.up(**dict.fromkeys(("SEAT", *lenders), "linux"))
    for name in lenders:
        pair_up(lab, "SEAT", name)
    lab.sh("SEAT", f"mkdir ~/ft; cp {STEPPING} ~/ft")


def _start(lab, words):
    return lab.start("SEAT", ["sh", "-c", f"cd ~/ft; exec wslddp run --sync --share out {words}"])


def _stop(lab, job):
    lab.ok("SEAT", "wslddp stop")
    return job.wait()


def _top(lab):
    return lab.ok("SEAT", "wslddp top --json").json


def _step_times(log):
    return list(map(float, re.findall(r"rank 0 of \d: step \d+, (\S+) s each", log.stdout)))


def pause():
    with Lab() as lab:
        _lent(lab, _LENDERS)

        def one_round():
            job = _start(lab, "--min-pcs 2 --first LINK stepping.py")
            job.wait_for("The save is copied", 120)
            began = time.perf_counter()
            given_back = seconds(lambda: lab.ok("LINK", "wslddp serve --pause 1h"))
            job.wait_for("rank 1 of 2: starts")
            again = time.perf_counter() - began
            _stop(lab, job)
            job = _start(lab, "--without LINK stepping.py")
            fresh = seconds(lambda: job.wait_for("rank 1 of 2: starts"))
            _stop(lab, job)
            lab.ok("LINK", "wslddp serve --unpause")
            for name in ("SEAT", *_LENDERS):
                lab.sh(name, "cd ~/ft; rm -rf out .wslddp/share")
            return given_back, again, fresh

        given_back, again, fresh = map(statistics.median, zip(*(one_round() for _ in range(3)), strict=True))
        yield Row("serve --pause, until the PC is free", given_back, 10, "s")
        basis = f"{again:.1f} - {fresh:.1f} s"
        yield Row("from a pause to training on the rest, beyond a fresh run", again - fresh, 10, "s", basis)


def copying():
    """The job is held back by its link, and saves 25 MB every 20 steps. So a copy takes all that it costs from it."""
    with Lab() as lab:
        _lent(lab, ["LINK"])
        lab.fault("LINK", "slow-link=200")

        def step_seconds(option):
            job = _start(lab, f"{option} --first LINK stepping.py --seconds 0.02 --width 1000 --megabytes 21")
            job.wait_for("rank 0 of 2: step 20,", 120)
            time.sleep(120)
            now, times = _top(lab), _step_times(_stop(lab, job))
            for name in ("SEAT", "LINK"):
                lab.sh(name, "cd ~/ft; rm -rf out .wslddp/share")
            return statistics.mean(times[1:]), now

        (without, _), (with_copies, now) = step_seconds(""), step_seconds("--min-pcs 1")
        behind = now["last_save"]["time"] - now["copied_save"]["time"]
        basis = f"{with_copies:.3f} s / {without:.3f} s; the copy was {behind:.0f} s behind"
        yield Row("the step rate that copying the saves costs", 100 * (1 - without / with_copies), 5, "%", basis)


def _busy(lab, pcs):
    """Give the share of a core that each PC's wslddp and workers use."""
    pids = {pc: processes(lab, pc, "wslddp|ssh|launcher|stepping") for pc in pcs}
    began, before = time.monotonic(), {pc: cpu_seconds(lab, {pc: pids[pc]}) for pc in pcs}
    time.sleep(40)
    return {pc: (cpu_seconds(lab, {pc: pids[pc]}) - before[pc]) / (time.monotonic() - began) for pc in pcs}


def watching():
    """A step takes 0.2 s on SEAT and 0.4 s on LINK, so SEAT waits for half of it."""
    with Lab() as lab:
        _lent(lab, ["LINK"])
        pcs, script = ("SEAT", "LINK"), "--env SLOW_PC=LINK stepping.py --seconds 0.2 --every 25"
        job = lab.start("SEAT", ["sh", "-c", f"cd ~/ft; WSLDDP_COUNT_STEPS=0 exec wslddp run --sync {script}"])
        job.wait_for("step 25,", 120)
        unwatched = _busy(lab, pcs)
        _stop(lab, job)

        lab.sh("LINK", "rm -rf ~/ft/out")
        lab.sh("SEAT", "rm -rf ~/ft/out")
        job = lab.start("SEAT", ["sh", "-c", f"cd ~/ft; exec wslddp run --sync {script}"])
        job.wait_for("step 25,", 120)
        Terminal(lab, "SEAT", "exec wslddp top").wait_for("Held back by")
        watched = _busy(lab, pcs)
        eventually(lambda: _top(lab)["pcs"][0]["step_seconds"])
        ours, theirs = _top(lab)["pcs"]
        true = statistics.median(_step_times(_stop(lab, job))[1:])
    for pc in pcs:
        basis = f"{watched[pc]:.1%} - {unwatched[pc]:.1%}"
        yield Row(f"counting and top on {pc}, of one core", 100 * (watched[pc] - unwatched[pc]), 2, "%", basis)
    pairs = [(ours["step_seconds"], true), (theirs["step_seconds"], true), (ours["waiting_seconds"], true - 0.2)]
    errors = [*(abs(shown / real - 1) for shown, real in pairs), abs(theirs["waiting_seconds"] - (true - 0.4)) / true]
    yield Row("top's worst error in a step's time and wait", 100 * max(errors), 10, "%")
