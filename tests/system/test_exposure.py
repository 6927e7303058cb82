"""Setup lets no one else in, and says so when policy defeats it."""

import pytest

from tests.system.steps import SETUP, eventually, first, follow, reaches, serve, verify

ADDRESS_FILE = "/mnt/c/Users/student/AppData/Local/wslddp/guest-address"


@pytest.mark.parametrize("kind", ["win10", "win11"])
def test_only_named_peers_get_in(lab, kind):
    lab.up(TOWER=kind, LINK="linux", STRANGER="linux")
    profiles = lab.state("TOWER")["profiles"]
    lab.set_up(TOWER="--peer LINK")
    address = lab.address("TOWER")
    for port in (serve(lab, "TOWER"), serve(lab, "TOWER", port=29500)):
        assert reaches(lab, "LINK", address, port)
        assert not reaches(lab, "STRANGER", address, port)
    assert not reaches(lab, "LINK", address, serve(lab, "TOWER", "127.0.0.1"))
    assert not reaches(lab, "LINK", address, serve(lab, "TOWER", port=8888))
    assert lab.state("TOWER")["profiles"] == profiles


def test_the_task_takes_one_input_and_runs_nothing_that_a_user_can_write(tower):
    tower.ok("TOWER", SETUP)
    state = tower.state("TOWER")
    in_linux = [f"/etc/wslddp/{name}" for name in ("boot.sh", "boot.conf", "keepalive.py")]
    for path in (*in_linux, "/mnt/c/Program Files/wslddp/task.ps1"):
        assert tower.run("TOWER", ["touch", path]).status
    modes = [value.split()[0] for path, value in state["files"].items() if "etc/wslddp" in path]
    assert sorted(modes) == ["100644", "100644", "100644", "40755"]
    assert "C:\\Program Files\\wslddp\\task.ps1" in state["tasks"]["wslddp"]["xml"]

    def answer():
        return tower.run("TOWER", ["cat", "/mnt/c/Program Files/wslddp/status.txt"]).stdout

    for text in ("192.168.1.11", "172.20.0.1", "172.20.5.9; New-Item C:\\x", "172.20.5.9\n172.20.5.8"):
        earlier = answer()
        tower.ok("TOWER", ["tee", ADDRESS_FILE], stdin=text)
        tower.ok("TOWER", "schtasks.exe /Run /TN wslddp")
        eventually(lambda earlier=earlier: answer() != earlier)
        assert answer().split()[1:] == ["refused"]
    assert tower.state("TOWER")["forwards"] == state["forwards"]


def test_the_boot_hook_reads_its_settings_as_data(tower):
    tower.ok("TOWER", SETUP)
    tower.sh("TOWER", "sed -i 's|^range .*|range $(touch /run/owned)|' /etc/wslddp/boot.conf", root=True)
    done = tower.run("TOWER", "sudo sh /etc/wslddp/boot.sh apply 192.168.1.10")
    assert "refusing the value" in done.stderr
    assert tower.run("TOWER", "test -e /run/owned").status == 1


@pytest.mark.parametrize(
    ("fault", "code", "status"),
    [
        ("firewall=ignores-local-rules", "firewall-policy", 1),
        ("firewall=third-party", "other-firewall", 0),
        ("firewall=off", "firewall-off", 0),
    ],
)
def test_policy_is_reported(tower, fault, code, status):
    tower.fault("TOWER", fault)
    done = tower.run("TOWER", SETUP)
    assert (done.codes[0], done.status) == (code, status)


@pytest.mark.heavy
def test_blocks_are_named_and_their_remedies_work(tower):
    tower.set_up(TOWER="--peer LINK", LINK="--peer TOWER")
    for fault, code in (("firewall=blocks-all", "firewall-blocks-all"), ("block-rule", "firewall-block-rule")):
        tower.fault("TOWER", fault)
        assert first(tower.run("TOWER", SETUP)) == (code, "TOWER")
        done = verify(tower, "TOWER", "LINK")
        assert (done.status, first(done)) == (1, (code, "TOWER"))
        follow(tower, done.findings[0])
        assert verify(tower, "TOWER", "LINK").codes == []
