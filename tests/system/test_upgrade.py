"""Today's code with PCs that the released main has set up, or still runs on. That code comes from git's history."""

import pytest

from tests.system import steps
from tests.system.steps import UNDO, first, reaches, serve, verify

pytestmark = [pytest.mark.heavy, pytest.mark.promise]
RELEASED, WITH_PAIRING = "197c358", "f0dbab7"
VERSIONS = {RELEASED: "0.1.0", WITH_PAIRING: "0.4.0"}


@pytest.fixture
def released(lab):
    """The path of a program that is the released wslddp."""
    return steps.released(lab, RELEASED)


@pytest.mark.parametrize("kind", ["win10", "win11", "linux"])
@pytest.mark.parametrize("set_up_again", [False, True])
@pytest.mark.parametrize("commit", VERSIONS)
def test_a_released_set_up_is_read_refreshed_and_undone(lab, commit, kind, set_up_again):
    released = steps.released(lab, commit)
    lab.up(TOWER=kind, LINK="linux")
    before, peer = lab.state("TOWER"), f"LINK={lab.address('LINK')}"
    assert lab.ok("TOWER", f"{released} --version").stdout == f"wslddp {VERSIONS[commit]}\n"
    if lab.run("TOWER", f"{released} setup --yes --peer {peer} --port 2424").status == 3:
        lab.ok("TOWER", "wsl.exe --shutdown", on="windows")
        lab.ok("TOWER", f"{released} setup --yes")

    read = lab.run("TOWER", "wslddp status --json")
    assert (read.json["peers"], read.json["ports"][0]) == ([{"name": "LINK", "address": lab.address("LINK")}], 2424)
    assert set(read.codes) <= {"drift"}, read  # the scripts that setup installs are newer

    lab.fault("TOWER", "new-lease")
    refreshed = lab.run("TOWER", "wslddp refresh --json")
    assert (refreshed.json["address"], set(refreshed.codes) - {"drift"}) == (lab.address("TOWER"), set()), refreshed
    assert reaches(lab, "LINK", lab.address("TOWER"), serve(lab, "TOWER"))
    assert lab.sh("TOWER", "getent ahostsv4 TOWER").split()[0] == lab.address("TOWER")

    if set_up_again:
        lab.ok("TOWER", "wslddp setup --yes")
        assert lab.ok("TOWER", "wslddp status --json").codes == []
    lab.ok("TOWER", UNDO)
    if kind == "win11":  # WSL stays in mirrored mode until it restarts
        lab.ok("TOWER", "wsl.exe --shutdown", on="windows")
        lab.ok("TOWER", "true")
    after = lab.state("TOWER")
    assert [name for name, *_ in after.pop("addresses")] == [name for name, *_ in before.pop("addresses")]
    assert after == before


def test_a_peer_on_the_release_is_told_to_upgrade(pair, released):
    options = "verify --quick --json --timeout 10 --peer"
    today, old = pair.together(ALPHA=f"wslddp {options} BETA", BETA=f"{released} {options} ALPHA")
    assert (first(today), first(old)) == (("incompatible-wslddp", "BETA"), ("incompatible-wslddp", "ALPHA"))
    assert today.findings[0]["remedy"].startswith("On BETA,")
    assert verify(pair, "ALPHA", "BETA").status == 0


def test_a_remote_on_the_release_is_set_up_and_told_to_upgrade(pair, released):
    pair.fault("BETA", "sshd")
    pair.fault("ALPHA", "ssh-client")
    pair.sh("BETA", f"echo 'PATH={released.parent}:$PATH' >>~/.profile")
    pair.ok("ALPHA", "wslddp setup --yes --remote ssh://BETA")
    assert pair.run("BETA", f"{released} status --json").codes == ["newer-format"]  # it has the order of ranks
    assert first(pair.run("ALPHA", "wslddp verify --quick --json")) == ("remote-too-old", "BETA")


def test_whichever_pc_is_older_is_told_to_upgrade(pair):
    older = steps.released(pair, WITH_PAIRING)
    pair.fault("BETA", "sshd")
    pair.fault("ALPHA", "ssh-client")
    command = "verify --quick --json --remote ssh://BETA"
    assert first(pair.start("ALPHA", f"{older} {command}").wait(30)) == ("remote-too-old", "BETA")  # all it can say
    pair.sh("BETA", f"echo 'PATH={older.parent}:$PATH' >>~/.profile")
    assert first(pair.start("ALPHA", f"wslddp {command}").wait(30)) == ("remote-too-old", "BETA")

    steps.set_version(older, "0.10.0")
    [newer] = pair.run("ALPHA", f"wslddp {command}").findings
    assert (newer["code"], newer["remedy"][:9]) == ("remote-is-newer", "On ALPHA,")


def test_the_jobs_of_a_release_are_listed_read_and_stopped(pair):
    older = steps.released(pair, WITH_PAIRING)
    assert pair.run("ALPHA", f"{older} run --local {steps.PROBE} fail=ALPHA").status == 1
    pair.ok("ALPHA", f"{older} run --local --detach {steps.PROBE} linger")
    pair.start("ALPHA", "wslddp logs -f").wait_for("sum 1")
    for command in ("logs 1", "logs --json 1", "logs 2"):
        assert pair.ok("ALPHA", f"wslddp {command}").stdout == pair.ok("ALPHA", f"{older} {command}").stdout
    before, now = (pair.ok("ALPHA", f"{program} jobs --json").json["jobs"] for program in (older, "wslddp"))
    assert [{field: job[field] for field in before[0]} for job in now] == before
    assert first(pair.run("ALPHA", "wslddp explain --json 1")) == ("python-error", "ALPHA")
    assert pair.ok("ALPHA", "wslddp stop").stdout == "Job 2 is stopped.\n"
    assert pair.ok("ALPHA", f"wslddp run --json --local {steps.PROBE}").json["job"] == "3"
