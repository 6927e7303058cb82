"""Whatever interrupts setup or undo, the next setup finishes the job and undo returns to the exact start."""

import signal

import pytest

from tests.system.steps import SETUP, UNDO, eventually, heavy, reaches, serve

# Carries out the first changes of the real plan, which is the state that a kill after the last of them leaves.
PARTLY = """
import sys
from wslddp.settings import Peer, Settings
from wslddp.setup import apply, plan
from wslddp.setup.reading import opened
from wslddp.transport.pc import this_pc

settings = Settings((Peer("LINK"),), (2424,))
with opened(this_pc(), settings.peers) as (pc, state):
    changes = (plan.for_undo(state) if sys.argv[1] == "undo" else plan.for_setup(state, settings)).changes
    changes.sort(key=lambda change: (not change.elevated, change.side == "linux"))
    assert apply.apply(pc, state, changes[: int(sys.argv[2])]).failure is None
    print(len(changes))
"""
SETUP_2424 = f"{SETUP} --port 2424"
WSLCONFIG = "/mnt/c/Users/student/.wslconfig"


def lived_in(lab, kind):
    lab.up(TOWER=kind, LINK="win10")
    lab.fault("TOWER", "hand-made", "foreign-forward=8445")
    lab.sh("TOWER", f"printf '[wsl2]\\r\\nmemory=8GB # mine' >{WSLCONFIG}")
    lab.sh("TOWER", "printf '[user]\\ndefault=student' >/etc/wsl.conf; echo NCCL_DEBUG=WARN >/etc/nccl.conf", root=True)
    return lab.state("TOWER")


def finish_and_undo(lab, before):
    done = lab.run("TOWER", SETUP_2424)
    assert done.status in (0, 3), done
    assert lab.run("TOWER", f"{SETUP_2424} --dry-run").json["changes"] == []
    lab.ok("TOWER", UNDO)
    assert lab.state("TOWER") == before


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("kind", "command", "then"),
    [("win10", "setup", "undo"), ("win10", "undo", "setup"), ("win11", "setup", "setup"), ("win11", "undo", "undo")],
)
def test_killed_after_each_single_change(lab, kind, command, then):
    before, count, total = lived_in(lab, kind), 1, 99
    while count < total:
        if command == "undo":
            assert lab.run("TOWER", SETUP_2424).status in (0, 3)
        total = int(lab.ok("TOWER", ["python", "-c", PARTLY, command, str(count)]).stdout)
        if then == "setup":
            finish_and_undo(lab, before)
        else:
            lab.ok("TOWER", UNDO)
            assert lab.state("TOWER") == before, count
        count += 1


@pytest.mark.heavy
@pytest.mark.parametrize("after", [0, 1, 2, 500, 1029, 1030])
def test_windows_fails_half_way(lab, after):
    before = lived_in(lab, "win10")
    lab.fault("TOWER", f"fail-change={after}")
    assert lab.run("TOWER", SETUP_2424).codes == ["change-failed"]
    lab.ok("TOWER", SETUP_2424)
    lab.fault("TOWER", f"fail-change={min(after, 1029)}")
    assert lab.run("TOWER", UNDO).codes == ["change-failed"]
    lab.ok("TOWER", UNDO)
    assert lab.state("TOWER") == before


@pytest.mark.heavy
@pytest.mark.parametrize("room", [0, 12, 32])  # kB, of about 50 that setup writes in the distro
def test_the_disk_is_full(lab, room):
    before = lived_in(lab, "win10")
    lab.ok("TOWER", f"{SETUP} --dry-run")  # PowerShell writes its caches
    lab.fault("TOWER", f"disk-free={room}")
    done = lab.run("TOWER", SETUP_2424)
    assert (done.status, done.codes) == (1, ["change-failed"]), done
    lab.fault("TOWER", "disk-free=all")
    finish_and_undo(lab, before)


@pytest.mark.parametrize(
    ("number", "begun"), [(signal.SIGKILL, True), heavy(signal.SIGINT, False), heavy(signal.SIGKILL, False)]
)
def test_undo_straight_after_a_setup_that_was_ended(tower, number, begun):
    """The elevated process is not ours to stop. It is still at work, or has not even begun."""
    before = tower.state("TOWER")
    running = tower.start("TOWER", SETUP)
    eventually(lambda: tower.counts("TOWER")["uac"])
    eventually(lambda: not begun or tower.state("TOWER") != before)
    running.process.send_signal(number)
    done = running.wait()
    assert number == signal.SIGKILL or done.codes == ["interrupted"]
    tower.ok("TOWER", UNDO)
    eventually(lambda: not tower.sh("TOWER", "pgrep -x pwsh || :"))
    assert tower.state("TOWER") == before


@pytest.mark.heavy
def test_undo_removes_half_written_files(tower):
    """As a kill between writing a file and renaming it leaves them."""
    before = tower.state("TOWER")
    tower.ok("TOWER", SETUP)
    tower.sh("TOWER", "touch /etc/wsl.conf.wslddp-new", root=True)
    tower.sh("TOWER", f"touch ~/.config/wslddp/settings.toml.wslddp-new {WSLCONFIG}.wslddp-new")
    tower.sh("TOWER", "cd /mnt/c/Users/student/AppData/Local/wslddp; mv guest-address journal.json.wslddp-new")
    tower.ok("TOWER", UNDO)
    assert tower.state("TOWER") == before


@pytest.mark.heavy
@pytest.mark.promise
def test_two_at_once(tower):
    asking = tower.start("TOWER", ["sh", "-c", "sleep 999 | wslddp setup --peer LINK"])
    asking.wait_for(r"Make these changes\?")
    assert tower.run("TOWER", SETUP).codes == ["already-running"]
    assert tower.run("TOWER", UNDO, on="windows").codes == ["already-running"]
    asking.kill()
    tower.ok("TOWER", SETUP)


@pytest.mark.heavy
@pytest.mark.promise
def test_edits_made_in_between_survive_undo(lab):
    lived_in(lab, "win11")
    lab.set_up(TOWER="--peer LINK")
    lab.sh("TOWER", f"printf '\\r\\nswap=0\\r\\n' >>{WSLCONFIG}")
    edits = (
        "echo 10.0.0.5 nas >>/etc/hosts; echo NCCL_IB_DISABLE=1 >>/etc/nccl.conf; echo systemd=false >>/etc/wsl.conf"
    )
    lab.sh("TOWER", edits, root=True)
    lab.ok("TOWER", UNDO)
    assert lab.sh("TOWER", f"cat {WSLCONFIG}") == "[wsl2]\r\nmemory=8GB # mine\r\nswap=0\r\n"
    assert lab.sh("TOWER", "cat /etc/nccl.conf") == "NCCL_DEBUG=WARN\nNCCL_IB_DISABLE=1\n"
    assert lab.sh("TOWER", "cat /etc/wsl.conf") == "[user]\ndefault=student\n\n[boot]\nsystemd=false\n"
    hosts = lab.sh("TOWER", "cat /etc/hosts")
    assert hosts.endswith("10.0.0.5 nas\n")
    assert "wslddp" not in hosts


def test_what_is_in_the_way_is_never_overwritten(tower):
    tower.fault("TOWER", "foreign-forward=20500", "excluded=21000-21099", "windows-program=22000")
    tower.fault("TOWER", "foreign-forward=29400")
    before = tower.state("TOWER")
    done = tower.ok("TOWER", SETUP)
    assert (done.json["range"], done.json["ports"], done.codes[0]) == ("22001-23024", [29500], "port-conflict")
    assert all(rule in tower.state("TOWER")["forwards"] for rule in before["forwards"])
    assert reaches(tower, "LINK", tower.address("TOWER"), serve(tower, "TOWER"))
    tower.ok("TOWER", UNDO)
    assert tower.state("TOWER") == before


@pytest.mark.heavy
def test_undo_with_lost_journals(tower):
    tower.fault("TOWER", "foreign-forward=8445")
    before = tower.state("TOWER")
    tower.ok("TOWER", SETUP)
    tower.sh("TOWER", "rm -r /var/lib/wslddp", root=True)
    tower.ok("TOWER", ["rm", "-r", "/mnt/c/Program Files/wslddp"], on="admin")
    assert set(tower.ok("TOWER", UNDO).codes) == {"journal-lost"}
    tower.sh("TOWER", "rm -r ~/.config")  # the user's own file, without a journal to say otherwise
    after = tower.state("TOWER")
    assert after["files"].pop("Ubuntu/etc/wsl.conf")
    assert tower.sh("TOWER", "cat /etc/wsl.conf") == "[boot]\n"
    assert after == before


def test_the_plan_names_its_side_effects(tower):
    done = tower.ok("TOWER", f"env https_proxy=http://192.168.1.10:7890 {SETUP} --dry-run")
    assert done.codes == ["proxy-uses-lan-address", "side-effect", "side-effect"]
    assert "Docker Desktop" in done.stdout
    assert "gateway address" in done.stdout
