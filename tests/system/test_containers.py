"""verify, run and env with Docker."""

import re

import pytest

from tests.lab.api import ROOT
from tests.system.steps import agreed, assert_one_job, heavy, statuses

PROBE = ROOT / "tests/jobs/probe.py"


def with_docker(lab, kind, fault="docker"):
    lab.up(TOWER=kind, BOX="linux")
    lab.set_up(TOWER=f"--peer BOX={lab.address('BOX')}", BOX=f"--peer TOWER={lab.address('TOWER')}")
    lab.fault("TOWER", fault)


def both(lab, options, command, arguments=""):
    """TOWER runs the command in a container."""
    return lab.together(
        TOWER=f"docker run {options} image wslddp {command} --json --peer BOX={lab.address('BOX')} {arguments}",
        BOX=f"wslddp {command} --json {arguments}",
    )


@pytest.mark.parametrize("kind", ["win10", heavy("win11"), heavy("linux")])
def test_the_options_that_verify_names_mend_a_container(lab, kind):
    with_docker(lab, kind)
    done = agreed(both(lab, "", "verify --quick"))
    assert (done.status, done.codes[0]) == (1, "container-network"), done
    options = re.search(r"options `(.*)`", done.findings[0]["remedy"])[1]
    done = agreed(both(lab, options, "verify --quick"))
    assert (done.status, done.codes, statuses(done)["local"]) == (0, ["in-container"], "not checked"), done


@pytest.mark.heavy
@pytest.mark.parametrize("kind", ["win10", "win11"])
def test_jobs_run_in_a_container_with_the_options_of_env(lab, kind):
    with_docker(lab, kind)
    assert [done.codes for done in both(lab, "", "run", PROBE)] == [["container-network"]] * 2
    in_container = f"docker run $(wslddp env --for docker) image torchrun {PROBE}"
    results = lab.together(TOWER=["sh", "-c", in_container], BOX=["sh", "-c", f"eval $(wslddp env); torchrun {PROBE}"])
    assert_one_job(results)
    options = " ".join(lab.ok("TOWER", "wslddp env --for docker --json").json["options"])
    results = both(lab, options, "run", PROBE)
    assert [done.codes for done in results] == [["in-container"]] * 2, results
    assert_one_job(results)


@pytest.mark.heavy
def test_docker_desktop_is_told_that_no_option_helps(lab):
    with_docker(lab, "win10", "docker-desktop")
    for options in ("", "--network=host"):
        assert agreed(both(lab, options, "verify --quick")).codes[0] == "docker-desktop"
    done = lab.run("TOWER", "wslddp env --for docker")
    assert (done.status, done.stdout, "[docker-desktop]" in done.stderr) == (1, "", True)
