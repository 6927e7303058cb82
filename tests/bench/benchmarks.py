"""Each function here is a benchmark."""

import random
import statistics
import string
import tempfile
from functools import partial
from pathlib import Path

from tests.bench.bare_pc import data, install
from tests.bench.coming_and_going import copying, pause, watching
from tests.bench.losses import convolutions, distilgpt2, four_pcs
from tests.bench.measure import WITH_PEAK, Row, medians, peak_megabytes, python, ratio, seconds
from tests.bench.one_seat import paired, remote, retry, share, sync
from tests.bench.saves import saves
from tests.bench.slow_links import bench_error, slow_link
from tests.bench.sweeps import sweep, waiting
from tests.bench.unequal_pcs import balance, balance_slow_link
from tests.lab.api import ROOT, Lab

_JOB = ROOT / "tests/bench/all_reduce.py"
_FAULTS = ("port-dropped", "one-way", "range-tenth-blocked", "mtu", "cut", "slow-link", "gloo-ifname", "dns-silent")


def _both(lab, command, status=0):
    results = lab.together(TOWER=command.format(rank=0), LINK=command.format(rank=1))
    assert status is None or [done.status for done in results] == [status] * 2, results
    return results


def start():
    yield ratio(
        "--help",
        *medians(partial(python, "-m", "wslddp", "--help"), partial(python, "-c", "import typer"), rounds=11),
        2,
    )


def two_pcs():
    with Lab() as lab:
        lab.up(TOWER="win10", LINK="win10")
        lab.set_up(TOWER="--peer LINK", LINK="--peer TOWER")
        commands = [f"torchrun --nnodes 2 --node-rank {{rank}} --master-addr TOWER {_JOB}", "wslddp verify"]
        commands += ["wslddp verify --quick", f"wslddp run {_JOB}"]
        bare, full, quick, run = medians(*(partial(_both, lab, command) for command in commands))
        yield ratio("verify / bare torchrun", full, bare, 1.5)
        yield ratio("verify --quick / bare torchrun", quick, bare, 0.3)
        yield ratio("run / bare torchrun", run, bare, max(1.15, 1 + 1 / bare))
        peak = peak_megabytes(_both(lab, f'python -c "{WITH_PEAK}" verify')[0].stderr)
        yield Row("verify's own memory", peak, 80, "MB")
        times = {}
        for fault in _FAULTS:
            lab.fault("LINK", fault)
            times[fault] = seconds(partial(_both, lab, "wslddp verify", None))
            lab.fault("LINK", "none")
        worst = max(times, key=times.get)
        yield ratio(f"verdict on the slowest fault ({worst}) / bare torchrun", times[worst], bare, 2)
        yield Row(
            "first news when alone", seconds(lambda: lab.start("TOWER", "wslddp verify").wait_for("So far")), 3, "s"
        )


def eight_pcs():
    with Lab() as lab:
        names = [f"PC{number}" for number in range(8)]
        lab.up(**dict.fromkeys(names, "linux"))
        for name in names:
            lab.fault(name, "hosts-by-hand")

        def network_seconds(group):
            commands = {
                a: ["wslddp", "verify", "--quick", "--json", *(f"--peer={b}" for b in group if b != a)] for a in group
            }
            return max(done.json["network_seconds"] for done in lab.together(**commands))

        eight, two = zip(*((network_seconds(names), network_seconds(names[:2])) for _ in range(5)), strict=True)
        yield ratio("network time, eight PCs / two", statistics.median(eight), statistics.median(two), 3)


def explain():
    failure = (ROOT / "tests/cases/logs/02.log").read_text()
    chance = random.Random(0)
    words = ["".join(chance.choices(string.ascii_letters, k=chance.randint(2, 9))) for _ in range(5000)]
    fillers = {
        "training lines": "".join(
            f"[rank0]: 2026-01-02 03:04:05 INFO epoch {n // 99} step {n} loss {chance.random():.6f} tokens/s {n * 7}\n"
            for n in range(10000)
        ),
        "random words": "".join(" ".join(chance.choices(words, k=14)) + "\n" for _ in range(10000)),
        "torch's warnings": (ROOT / "tests/cases/logs/10.log").read_text(),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "job.log")

        def write(filler, megabytes):
            half = filler * (megabytes * 500_000 // len(filler))
            path.write_text(half + failure + half)

        def read():
            done = python("-c", WITH_PEAK, "explain", path)
            assert "[random-port-blocked]" in done.stdout, done
            return done

        for name, filler in fillers.items():
            write(filler, 100)
            took, loop = medians(read, partial(python, "-c", f"for line in open({str(path)!r}): pass"))
            yield ratio(f"explain, 100 MB of {name} / Python's loop", took, loop, 12)
        write(fillers["training lines"].replace("\n", " "), 100)
        yield Row("explain's memory, 100 MB in one line", peak_megabytes(read().stderr), 100, "MB")
        [small] = medians(read, rounds=3)
        write(fillers["training lines"].replace("\n", " "), 1000)
        yield ratio("explain, 1000 MB / 100 MB", *medians(read, rounds=3), small, 12)


_OVERHEAD = (start, two_pcs, eight_pcs, explain, remote, sync, retry, share, saves, paired, sweep, waiting)
_SLOW_LINKS = (slow_link, convolutions, distilgpt2, four_pcs, bench_error)
_UNEQUAL_PCS = (balance, balance_slow_link)
_COMING_AND_GOING = (pause, copying, watching)
ALL = {each.__name__: each for each in (*_OVERHEAD, install, data, *_COMING_AND_GOING, *_UNEQUAL_PCS, *_SLOW_LINKS)}
