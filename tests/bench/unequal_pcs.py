"""Benchmarks of --balance. The job sleeps in place of computing, since the PCs share the machine's cores."""

import re
import statistics

from tests.bench.measure import Row
from tests.lab.api import ROOT, Lab
from tests.system.steps import typed_in


def _rates(lab, *ways):
    """Give each way's samples a second, as the median of three rounds that are taken in turns."""

    def rate(words):
        done = typed_in(lab, "SEAT", "~/ft", f"wslddp run --sync {words}")
        assert done.status == 0, done
        return float(re.search(r"rate (\S+)", done.stdout)[1])

    return [statistics.median(each) for each in zip(*([*map(rate, ways)] for _ in range(3)), strict=True)]


def _at_least(what, value, goal, basis):
    """Write a speed-up as the time that it leaves, since a row's limit is an upper one."""
    return Row(what, 1 / value, 1 / goal, basis=f"{value:.2f} x as fast; {basis}")


def _seat_with(lab, *others):
    lab.up(**dict.fromkeys(("SEAT", *others), "linux"))
    for name in others:
        lab.fault(name, "sshd")
    lab.fault("SEAT", "ssh-client", "hosts-by-hand")
    lab.ok("SEAT", "wslddp setup --yes " + " ".join(f"--remote ssh://{name}" for name in others))
    lab.sh("SEAT", f"mkdir ~/ft; cp {ROOT}/tests/jobs/loading.py ~/ft")


def balance():
    with Lab() as lab:
        _seat_with(lab, "LINK", "BOX")

        def without_and_with(words):
            return _rates(lab, words, f"--balance auto {words}")

        plain, balanced = without_and_with("--without BOX --env SLOWNESS=LINK=2 loading.py 70")
        yield _at_least("time with --balance, one PC at half speed", balanced / plain, 1.35, "the limit is 1.5")
        plain, balanced = without_and_with("--env SLOWNESS=LINK=1.5,BOX=3 loading.py 70")
        yield _at_least("time with --balance, three PCs at 3:2:1", balanced / plain, 0.85 * 2, "the limit is 2")
        plain, balanced = without_and_with("--without BOX loading.py 120")
        yield Row("time with --balance, equal PCs", plain / balanced, 1.02, basis=f"{plain / balanced - 1:+.1%}")


def balance_slow_link():
    with Lab() as lab:
        _seat_with(lab, "LINK")
        lab.fault("LINK", "slow-link=220")
        script = "--env SLOWNESS=LINK=2 loading.py 56 --width 1300 --seconds 0.02"
        ways = (f"--without LINK {script}", script, f"--compress int4 --balance auto {script}")
        alone, plain, both = _rates(lab, *ways)
        yield Row("plain DDP on the slow link / the faster PC alone", plain / alone, 1)
        yield _at_least("time with int4 and --balance there / that PC alone", both / alone, 1.25, "the limit is 1.5")
