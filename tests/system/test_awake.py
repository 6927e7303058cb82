"""A job keeps Windows awake also where the usual request is not enough, or cannot be made in the usual way."""

import pytest

from tests.system.steps import eventually, jobs, typed_in

pytestmark = pytest.mark.heavy
RUN = "wslddp run --json --local"


def laptop(lab, *faults):
    lab.up(LINK="win11")
    lab.fault("LINK", "sleeps", *faults)
    lab.sh("LINK", "echo 'import time; time.sleep(600)' >~/job.py")


def holds(lab):
    """How many requests keep Windows awake, and how many keep its screen on."""
    counts = lab.counts("LINK")
    return counts["awake"], counts["screen-on"]


@pytest.mark.parametrize(
    ("faults", "codes", "screen_on"),
    [([], [], 0), (["modern-standby"], ["modern-standby"], 1), (["no-power-capabilities"], ["windows-sleeps"], 0)],
)
def test_the_screen_stays_on_only_with_modern_standby(lab, faults, codes, screen_on):
    laptop(lab, *faults)
    started = typed_in(lab, "LINK", "~", f"{RUN} --detach job.py")
    assert (started.status, started.codes, holds(lab)) == (0, codes, (1, screen_on)), started
    lab.ok("LINK", "wslddp stop")
    eventually(lambda: holds(lab) == (0, 0), 10)


def test_with_a_dead_socket_a_job_is_held_through_its_terminal(lab):
    laptop(lab, "dead-interop-socket")
    running = lab.start("LINK", ["bash", "-c", f"cd && {RUN} job.py"])
    eventually(lambda: holds(lab) == (1, 0), 30)
    lab.ok("LINK", "wslddp stop")
    assert {"windows-sleeps", "wsl-may-stop"}.isdisjoint(running.wait().codes)


def test_with_a_dead_socket_a_detached_job_is_told_that_it_needs_its_terminal(lab):
    laptop(lab, "dead-interop-socket", "restart-pending")
    started = typed_in(lab, "LINK", "~", f"{RUN} --detach job.py")
    assert (started.status, started.codes) == (0, ["wsl-may-stop", "restart-pending"]), started
    assert "leave that terminal open" in started.findings[0]["remedy"]
    eventually(lambda: holds(lab) == (0, 0), 10)
    assert jobs(lab, "LINK") == [("running", 1, None)]
