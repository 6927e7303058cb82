"""--balance from one seat, in bench, and through env."""

import re

import pytest

from tests.lab.api import ROOT
from tests.system.nights import group, start
from tests.system.steps import eventually, first, typed_in

pytestmark = pytest.mark.heavy
LOADING = ROOT / "tests/jobs/loading.py"


@pytest.fixture
def seat(lab):
    group(lab)
    lab.sh("SEAT", f"cp {LOADING} ~/ft")
    return lab


def wslddp(lab, words):
    return typed_in(lab, "SEAT", "~/ft", f"wslddp {words}")


@pytest.mark.promise
def test_top_shows_the_shares_and_a_retry_starts_from_them(seat):
    def shares():
        return [pc["share"] or 0 for pc in seat.ok("SEAT", "wslddp top --json").json["pcs"]]

    wait_for = start(
        seat, "--sync --detach --retry 1 --balance auto --compress int4 --env SLOWNESS=OTHER=3 loading.py 9999"
    )
    eventually(lambda: shares()[0] > 0.65)
    assert sum(shares()) == 1 and "Share" in seat.ok("SEAT", "wslddp top").stdout
    seat.command("reboot", "OTHER")
    assert int(wait_for(r"(?s)Attempt 2 .*?batches of (\d+),")[1]) > 20


@pytest.mark.promise
def test_a_gpu_that_runs_out_gets_weights_that_fit(seat):
    unknown = wslddp(seat, "run --sync --balance NOBODY=2 loading.py 9")
    assert (unknown.status, "--balance names NOBODY" in unknown.stderr) == (2, True), unknown
    done = wslddp(seat, "run --json --sync --retry 3 --balance other=0.25 loading.py 20 --room 20")
    assert (done.status, first(done)) == (1, ("balance-too-large", "SEAT")), done
    weights = re.search("`(.*)`", done.findings[0]["remedy"])[1]
    assert wslddp(seat, f"run {weights} loading.py 20 --room 20").status == 0


def test_bench_measures_it_and_prints_the_command_that_combines_it(seat):
    seat.fault("OTHER", "slow-link=50")
    done = wslddp(
        seat, "bench --yes --sync --steps 8 --env SLOWNESS=OTHER=3 loading.py 9999 --width 700 --seconds 0.02"
    )
    assert re.search(r"x  measured   --balance auto\n", done.stdout), done
    assert re.search(r"wslddp run --sync --env SLOWNESS --compress \w+ --balance auto loading.py", done.stdout), done


def test_through_env(pair):
    script = 'eval "$(wslddp env --peer {} --balance BETA=3)"; torchrun {} 9'
    results = pair.together(
        ALPHA=["sh", "-c", script.format("BETA", LOADING)], BETA=["sh", "-c", script.format("ALPHA", LOADING)]
    )
    assert [(done.status, "batches of 8, 24." in done.stderr) for done in results] == [(0, True)] * 2, results
