"""`wslddp top`, and jobs that hang."""

import pyte
import pytest

from tests.lab.terminal import Terminal
from tests.system.nights import group, start, the_end
from tests.system.steps import STEPPING, eventually, jobs, typed_in

pytestmark = pytest.mark.heavy


def line_with(remark):
    return 1 + next(index for index, line in enumerate(STEPPING.read_text().splitlines()) if remark in line)


@pytest.fixture
def seat(lab):
    group(lab)
    lab.sh("SEAT", f"cp {STEPPING} ~/ft")
    return lab


@pytest.mark.promise
def test_top_shows_the_idle_pcs_and_then_which_pc_holds_a_job_back(seat):
    def top():
        return seat.ok("SEAT", "wslddp top --json").json

    idle = top()
    assert [(pc["name"], pc["step"], pc["gpu_load"]) for pc in idle["pcs"]] == [
        ("SEAT", None, None),
        ("OTHER", None, None),
    ]
    assert idle["job"] is None and all(pc["ram_total_bytes"] for pc in idle["pcs"])

    terminal = Terminal(seat, "SEAT", "wslddp top")
    terminal.wait_for("No job runs")
    start(seat, "--sync --share out --detach --retry 1 --env SLOW_PC=OTHER stepping.py --seconds 0.2 --every 10")
    eventually(lambda: top()["last_save"])
    now = top()
    ours, theirs = now["pcs"]
    assert ours["step_seconds"] >= 0.4 and ours["waiting_seconds"] > theirs["waiting_seconds"] + 0.1, now
    assert (now["last_save"]["pcs"], now["held_back_by"].partition(":")[0]) == (["SEAT"], "OTHER"), now

    terminal.wait_for(r"Last save: step \d+")
    terminal.type("q")
    assert terminal.wait() == 0
    pyte.Stream(screen := pyte.Screen(80, 50)).feed(terminal.raw.decode())
    assert sum(row.startswith(("SEAT ", "OTHER ", "Held back by: OTHER")) for row in screen.display) >= 3, (
        screen.display
    )
    assert jobs(seat, "SEAT") == [("running", 1, None)]
    assert "Held back by: Not known, with no figures from SEAT." in seat.ok("OTHER", "wslddp top").stdout


@pytest.mark.promise
def test_stall_after_names_the_line_and_the_rank_and_retry_starts_another_attempt(seat):
    start(seat, "--sync --share out --detach --retry 1 --stall-after 6 stepping.py --steps 40 --hang 30")
    log = the_end(seat)
    assert log.stdout.count("Error on OTHER [job-stalled]") == 1, log
    assert f"rank 1 on OTHER: at stepping.py:{line_with('hangs here')}; " in log.stdout, log
    assert f"rank 0 on SEAT: waiting at stepping.py:{line_with('waits here')} in " in log.stdout, log
    assert "The others wait for rank 1 on OTHER." in log.stdout and "starts after step 20" in log.stdout, log
    assert jobs(seat, "SEAT") == [("finished", 2, 0)]


def test_by_default_a_stall_is_only_a_warning_also_where_the_job_is_typed_on_each_pc(pair):
    commands = {"ALPHA": "--peer BETA", "BETA": "--peer ALPHA"}
    running = [pair.start(name, f"wslddp run {peer} {STEPPING} --hang 5") for name, peer in commands.items()]
    for each in running:
        each.wait_for(r"Warning on BETA \[job-stalled\]", 150)
    assert jobs(pair, "ALPHA") == [("running", 1, None)]
    eventually(lambda: "wait for rank 1 on BETA" in pair.ok("ALPHA", "wslddp top --json").json["held_back_by"])


def test_counting_can_be_switched_off(lab):
    lab.up(ONE="linux")
    lab.sh("ONE", "mkdir ~/ft")
    script = "--local --no-python sh -c 'env | grep -c -e WSLDDP_STEPS -e PYTHONPATH.*startup || :'"
    outputs = [
        typed_in(lab, "ONE", "~/ft", f"{off} wslddp run {script}").stdout for off in ("", "WSLDDP_COUNT_STEPS=0")
    ]
    assert outputs == ["2\n", "0\n"]
