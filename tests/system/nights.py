"""Steps of a long job, from SEAT on SEAT and OTHER."""

import re
from functools import cache

from tests.lab.api import ROOT, TRAIN, Lab
from tests.system.steps import WITH_PASSWORD, jobs, typed_in

RESUMING = ROOT / "tests/jobs/resuming.py"
TWO_FILES = ROOT / "tests/jobs/two_files.py"
NIGHT = "--sync --share out --detach --retry 3"


@cache
def uninterrupted(words, python=""):
    """The weights that a job of two ranks ends with when nothing happens to it."""
    with Lab() as lab:
        lab.up(ONE="linux")
        [weights] = set(lab.ok("ONE", f"wslddp run --local {python} --nproc-per-node 2 {words}").weights)
        return weights


def group(lab, seat="linux", other="linux", way="sshd", setup=""):
    """SEAT has a project and the remote OTHER. They share no disk."""
    lab.up(SEAT=seat, OTHER=other)
    lab.fault("OTHER", way)
    lab.fault("SEAT", "ssh-client", *["hosts-by-hand"] * (seat == "linux"))
    url = f"{'winrm' if way == 'winrm' else 'ssh'}://student@OTHER"
    if lab.run("SEAT", f"{WITH_PASSWORD} setup --yes --restart --remote {url} {setup}").status:
        lab.ok("SEAT", f"{WITH_PASSWORD} setup --yes")
    lab.sh("SEAT", f"mkdir ~/ft; cp {RESUMING} {TWO_FILES} {TRAIN} ~/ft")


def start(lab, words):
    """Start a detached job, and give a function that waits until its log has a pattern. No terminal stays open."""
    started = typed_in(lab, "SEAT", "~/ft", f"{WITH_PASSWORD} run {words}")
    assert started.status == 0 and "must load its own" in started.stderr, started

    def wait_for(pattern):
        following = lab.start("SEAT", "wslddp logs -f")
        try:
            return following.wait_for(pattern, 150)
        finally:
            following.kill()

    return wait_for


def the_end(lab):
    log = lab.start("SEAT", "wslddp logs -f").wait(300)
    assert jobs(lab, "SEAT")[0][::2] == ("finished", 0), log
    return log


def resumed_after(log):
    """The steps that both ranks have started from, in each attempt."""
    steps = [re.findall(rf"rank {rank}: starts after step (\d+)", log.stdout) for rank in (0, 1)]
    assert steps[0] == steps[1], log
    return list(map(int, steps[0]))
