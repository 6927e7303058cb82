"""All PCs from one seat, over real pywinrm and real OpenSSH."""

import re
import signal

import pytest

from tests.lab.api import ROOT, TRAIN
from tests.system.steps import (
    PROBE,
    TALKING_PROFILE,
    UNDO,
    WITH_PASSWORD,
    assert_one_job,
    eventually,
    first,
    heavy,
    leftovers,
)


@pytest.mark.heavy
def test_four_mixed_pcs_from_one_seat(lab):
    lab.up(SEAT="win10", TEN="win10", ELEVEN="win11", BOX="linux")
    lab.fault("TEN", "winrm")
    lab.fault("ELEVEN", "sshd")
    lab.fault("BOX", "sshd", "sudo-password")
    lab.fault("SEAT", "ssh-client")
    before = {name: lab.state(name) for name in ("SEAT", "TEN", "BOX")}
    remotes = f"--remote winrm://student@TEN --remote ssh://student@ELEVEN --remote ssh://{lab.address('BOX')}"
    done = lab.ok("SEAT", f"{WITH_PASSWORD} --verbose setup {remotes} --restart", stdin="y\n")
    assert re.search(r"^ELEVEN +192.168.1.12 +mirrored +\d+ changes made$", done.stdout, re.MULTILINE)
    assert "horse" not in done.stdout + done.stderr + lab.sh("SEAT", "cat ~/.config/wslddp/* /var/lib/wslddp/*")
    assert [lab.counts(name)["uac"] for name in ("SEAT", "TEN", "ELEVEN")] == [1, 0, 0]

    verified = lab.ok("SEAT", f"{WITH_PASSWORD} verify --json")
    assert ([link["ok"] for link in verified.json["links"]], verified.json["backend"]) == ([True] * 12, "gloo")
    trained = lab.ok("SEAT", f"{WITH_PASSWORD} run {TRAIN} 2 5")
    prefixes = re.findall(r"^\[(\w+)\] \[\1, rank \d of 4\] weights", trained.stdout, re.MULTILINE)
    assert (sorted(prefixes), len(set(trained.weights))) == (["BOX", "ELEVEN", "SEAT", "TEN"], 1)

    lab.ok("TEN", UNDO)  # what was set up remotely can be undone locally
    assert lab.state("TEN") == before["TEN"]
    lab.ok("TEN", "wslddp setup --peer SEAT --yes")  # and the other way round
    undone = lab.ok("SEAT", f"{WITH_PASSWORD} undo --yes --json")
    assert {change["pc"] for change in undone.json["changes"]} == {"SEAT", "TEN", "ELEVEN", "BOX"}
    assert {name: lab.state(name) for name in before} == before


@pytest.fixture
def linux_seat(lab):
    lab.up(SEAT="linux", BOX="linux", TEN="win10")
    lab.fault("BOX", "sshd")
    lab.fault("SEAT", "ssh-client", "hosts-by-hand")
    return lab


@pytest.mark.heavy
def test_one_pc_failing_neither_stops_nor_damages_the_others(linux_seat):
    lab = linux_seat
    lab.fault("TEN", "winrm")
    before = lab.state("TEN")
    done = lab.run(
        "SEAT", "env WSLDDP_PASSWORD=wrong wslddp setup -y --json --remote winrm://student@TEN --remote ssh://BOX"
    )
    assert (done.status, first(done)) == (1, ("winrm-wrong-password", "TEN"))
    assert [pc["status"] for pc in done.json["pcs"]] == [0, 1, 0]
    assert lab.state("TEN") == before
    assert lab.ok("BOX", "wslddp status --json").json["peers"] == [{"name": "SEAT", "address": lab.address("SEAT")}]

    lab.ok("SEAT", f"{WITH_PASSWORD} setup --yes")  # the remotes are remembered
    lab.fault("TEN", "deaf-forwards")
    assert first(lab.run("SEAT", f"{WITH_PASSWORD} status --json")) == ("drift", "TEN")
    assert [change["pc"] for change in lab.ok("SEAT", f"{WITH_PASSWORD} refresh --json").json["changes"]] == ["TEN"]
    assert lab.ok("SEAT", "wslddp status --json --remote none").json["pc"] == "SEAT"


@pytest.mark.heavy
@pytest.mark.promise
def test_each_way_that_winrm_fails(linux_seat):
    lab = linux_seat

    def codes(url="winrm://student@TEN", prefix=WITH_PASSWORD):
        done = lab.run("SEAT", f"{prefix} status --json --remote {url}")
        return [finding["code"] for finding in done.findings if finding["code"] != "not-set-up"]

    assert codes(prefix="wslddp") == ["password-needed"]
    assert codes("winrm://student:secret@TEN") == ["bad-usage"]
    assert codes("winrm://student@NOSUCH") == ["unknown-peer"]
    assert codes("winrm://student@BOX") == ["winrm-not-enabled"]
    lab.fault("TEN", "winrm=filtered-token")
    assert codes() == ["winrm-wrong-password", "winrm-filtered-token", "winrm-pin-only"]
    lab.fault("TEN", "winrm=denied")
    assert codes() == ["winrm-filtered-token"]
    lab.fault("TEN", "winrm")
    assert codes(prefix="env WSLDDP_PASSWORD= wslddp") == ["winrm-pin-only"]
    assert codes("winrm://Admin@TEN") == ["remote-no-distro"]
    https = f"winrm+https://student@{lab.address('TEN')}"
    assert codes(https) == ["winrm-certificate"]
    assert codes(https, f"env REQUESTS_CA_BUNDLE={lab.cwd}/.lab/pcs/TEN.pem {WITH_PASSWORD}") == []
    lab.fault("TEN", "no-remote-wsl")
    assert codes() == ["remote-wsl-unavailable"]


@pytest.mark.heavy
def test_winrm_on_a_public_network_and_a_time_out_in_mid_apply(linux_seat):
    lab, setup = linux_seat, f"{WITH_PASSWORD} setup --yes --json --remote winrm://student@TEN"
    lab.fault("TEN", "winrm=stalls", "public")
    assert lab.run("SEAT", setup).codes == ["winrm-not-enabled", "winrm-public-network"]
    lab.fault("TEN", "home")
    before = lab.state("TEN")
    assert first(lab.run("SEAT", setup)) == ("remote-lost", "TEN")
    lab.ok("SEAT", setup)
    lab.ok("TEN", UNDO)
    assert lab.state("TEN") == before


def test_each_way_that_ssh_fails(linux_seat):
    lab = linux_seat

    def found(host="BOX"):
        return first(lab.run("SEAT", f"wslddp verify --quick --json --remote ssh://{host}"))

    assert found("BOX:2222") == ("ssh-unreachable", "BOX")
    for lacks, code in (("hosts", "ssh-host-key"), ("key", "ssh-denied")):
        lab.fault("SEAT", f"ssh-client={lacks}")
        assert found() == (code, "BOX")
    lab.fault("SEAT", "ssh-client")
    lab.sh("BOX", "rm ~/.profile")
    assert found() == ("remote-not-installed", "BOX")
    lab.sh("BOX", "echo 'printf \"wslddp 0.0.1\"; exit' >~/.profile")
    assert found() == ("login-blocked", "BOX")


@pytest.mark.heavy
@pytest.mark.parametrize("way", ["winrm", "sshd=cmd", "sshd=powershell"])
def test_a_windows_program_in_the_profile_takes_no_request(linux_seat, way):
    lab = linux_seat
    lab.fault("TEN", way)
    remote = f"--remote {way[:5].removesuffix('d=')}://student@TEN"
    lab.ok("SEAT", f"{WITH_PASSWORD} setup --yes {remote}")
    lab.sh("TEN", f"echo '{TALKING_PROFILE}' >>~/.profile")
    assert_one_job([lab.ok("SEAT", f"{WITH_PASSWORD} run {PROBE}")], 2)
    asked = lab.run("TEN", ["sh", "-c", "echo y | wslddp bench --local nosuch.py"], on="windows")
    assert "not-confirmed" not in asked.stderr, asked


@pytest.mark.heavy
@pytest.mark.parametrize("line", ["read answer", "sleep 999"])
def test_a_profile_that_waits_is_named(linux_seat, line):
    linux_seat.sh("BOX", f"echo '{line}' >>~/.profile")
    done = linux_seat.start("SEAT", "wslddp verify --quick --json --remote ssh://BOX").wait(60)
    assert first(done) == ("login-blocked", "BOX") and "after 20 s" in done.findings[0]["summary"]
    linux_seat.sh("BOX", f"sed -i '$d' ~/.profile; echo 'if [ -t 0 ]; then {line}; fi' >>~/.profile")
    linux_seat.ok("SEAT", "wslddp clean --dry-run --remote ssh://BOX")


@pytest.mark.parametrize("sudo", [heavy("sudo-rs"), "sudo-rs=de"])
def test_sudo_gets_its_password_whatever_it_says(linux_seat, sudo):
    linux_seat.fault("BOX", sudo, "sudo-password")
    setup = "setup --yes --json --remote ssh://BOX"
    assert first(linux_seat.run("SEAT", f"env WSLDDP_PASSWORD=wrong wslddp {setup}")) == ("no-sudo", "BOX")
    linux_seat.ok("SEAT", f"{WITH_PASSWORD} {setup}")


@pytest.mark.heavy
def test_the_warning_of_openssh_10_hides_no_error(linux_seat):
    newer = f"env PATH={ROOT}/.tools/openssh/bin:{ROOT}/.venv/bin:/usr/bin:/bin"
    linux_seat.fault("TEN", "sshd")
    assert "post-quantum" in linux_seat.ok("SEAT", f"{newer} ssh TEN echo hello").stderr
    for fault, code in (("antivirus=all", "antivirus-blocked"), ("no-remote-wsl", "remote-wsl-unavailable")):
        linux_seat.fault("TEN", fault)
        done = linux_seat.run("SEAT", f"{newer} wslddp status --json --remote ssh://TEN")
        assert code in done.codes and "quantum" not in done.stdout, done
    assert "0x80070520" in done.findings[0]["summary"]


@pytest.mark.heavy
def test_windows_openssh_with_powershell_as_its_shell(linux_seat):
    linux_seat.fault("TEN", "sshd=powershell")
    planned = linux_seat.ok("SEAT", "wslddp setup --dry-run --json --remote ssh://TEN")
    assert [pc["mode"] for pc in planned.json["pcs"]] == ["linux", "nat"]
    status_of = "from wslddp.group.connect import *; from wslddp.transport.pc import this_pc; "
    status_of += "remote = Remote('ssh', '', 'TEN'); connector = Connector(this_pc(), [remote], 10, names={}); "
    status_of += "pc = connector.connect(remote, '')[0]; "
    assert (
        linux_seat.ok("SEAT", ["python", "-c", f"{status_of}print(pc.linux.script('exit 3').status)"]).stdout == "3\n"
    )


@pytest.mark.heavy
def test_a_busy_winrm_is_waited_for_and_one_that_never_answers_is_a_finding(linux_seat):
    command = f"{WITH_PASSWORD} setup --dry-run --json --remote winrm://student@TEN"
    linux_seat.fault("TEN", "winrm", "winrm-busy", "antivirus")
    assert [pc["mode"] for pc in linux_seat.ok("SEAT", command).json["pcs"]] == ["linux", "nat"]
    linux_seat.fault("TEN", "winrm-busy=999")
    done = linux_seat.run("SEAT", command)
    assert (done.codes, done.stderr) == (["remote-lost"], ""), done


@pytest.mark.heavy
def test_one_slow_heartbeat_does_not_end_a_job_over_winrm(linux_seat):
    linux_seat.fault("TEN", "winrm")
    linux_seat.ok("SEAT", f"{WITH_PASSWORD} setup --yes --remote winrm://student@TEN")
    running = linux_seat.start("SEAT", f"{WITH_PASSWORD} run {PROBE} pause=25")
    running.wait_for(r"\[TEN\] rank")
    linux_seat.fault("TEN", "winrm-hiccup")
    done = running.wait()
    assert (done.status, "Traceback" in done.stderr) == (0, False), done


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_other_sides_stop_with_the_seat(linux_seat, number):
    lab = linux_seat
    lab.sh("SEAT", "printf 'Host alias\\nHostName BOX\\n' >~/.ssh/config")
    running = lab.start("SEAT", f"wslddp run --remote ssh://alias {PROBE} linger '$(x) y'")
    running.wait_for(r"\[BOX\] rank 1 of 2, sum 3, \['linger', '\$\(x\) y'\]")
    running.wait_for(r"\[SEAT\] rank 0")
    running.process.send_signal(number)
    done = running.wait()
    assert_one_job([done], 2)
    assert number == signal.SIGKILL or done.status == 130
    eventually(lambda: not leftovers(lab, "SEAT") and "/proc" not in leftovers(lab, "BOX"), 15)


def test_a_remote_side_that_fails_alone_stops_the_seat(linux_seat):
    linux_seat.sh("SEAT", "touch ~/only-here.py")
    done = linux_seat.run("SEAT", ["sh", "-c", "cd; wslddp run --json --remote ssh://BOX only-here.py"])
    assert (done.status, first(done), done.codes[1:]) == (1, ("script-missing", "BOX"), ["remote-failed"])
    shown = linux_seat.run("SEAT", ["sh", "-c", "cd; wslddp run --remote ssh://BOX only-here.py"]).stderr
    assert re.findall(r"\[([a-z-]+)\]$", shown, re.MULTILINE) == ["script-missing", "remote-failed"], shown
    assert "There, run" not in shown


@pytest.mark.heavy
def test_a_failed_job_is_explained_once(linux_seat):
    done = linux_seat.run("SEAT", f"wslddp run --verbose --remote ssh://BOX {TRAIN}")
    assert (done.status, done.stderr.count("[job-failed]")) == (1, 1), done
    assert "The script refused its arguments." in done.stderr
    assert re.search(r"^running .*ssh ", done.stderr, re.MULTILINE)
    assert re.search(r"^\[BOX\] running ", done.stderr, re.MULTILINE)


def test_a_closed_output_ends_the_job_everywhere(linux_seat):
    chatty = "import itertools\nfor step in itertools.count():\n    print(step, flush=True)\n"
    for name in ("SEAT", "BOX"):
        linux_seat.sh(name, f"echo '{chatty}' >~/probe.py")
    command = "cd; wslddp run --remote ssh://BOX probe.py | head -n 1"
    done = linux_seat.start("SEAT", ["sh", "-c", command]).wait(90)
    assert (done.stdout.split()[1:], "Traceback" in done.stderr) == (["0"], False), done
    eventually(lambda: "/proc" not in leftovers(linux_seat, "BOX"), 15)


@pytest.mark.heavy
def test_run_takes_in_a_saved_peer_that_is_no_remote(lab):
    lab.up(SEAT="linux", BOX="linux", THIRD="linux")
    lab.fault("BOX", "sshd")
    lab.fault("SEAT", "ssh-client", "hosts-by-hand")  # so only SEAT knows the name THIRD
    lab.ok("SEAT", "wslddp setup --yes --remote ssh://BOX --peer THIRD")
    peers = lab.ok("BOX", "wslddp status --json").json["peers"]
    assert peers == [{"name": name, "address": lab.address(name)} for name in ("SEAT", "THIRD")]
    others = " ".join(f"--peer {name}={lab.address(name)}" for name in ("SEAT", "BOX"))
    lab.set_up(THIRD=others)
    lab.fault("BOX", "slow-link")
    seat, third = lab.together(SEAT=f"wslddp run {PROBE}", THIRD=f"wslddp run {PROBE}")
    assert_one_job([seat, third], 3)
    warnings = re.findall(r"Warning on .*\n.*", seat.stderr)
    assert warnings
    assert len(warnings) == len(set(warnings)), seat


@pytest.mark.heavy
def test_undo_remembers_a_pc_that_is_off(linux_seat):
    lab = linux_seat
    lab.fault("TEN", "winrm")
    before = {name: lab.state(name) for name in ("SEAT", "BOX", "TEN")}
    lab.ok("SEAT", f"{WITH_PASSWORD} setup --yes --remote winrm://student@TEN --remote ssh://BOX")
    lab.fault("TEN", "offline")
    done = lab.run("SEAT", f"{WITH_PASSWORD} undo --yes --json")
    assert (done.status, done.codes, done.findings[0]["pc"]) == (1, ["remote-off"], "TEN"), done
    assert lab.state("BOX") == before["BOX"]
    lab.fault("TEN", "home")
    again = lab.ok("SEAT", f"{WITH_PASSWORD} undo --yes --json")
    assert {change["pc"] for change in again.json["changes"]} == {"TEN"}
    assert {name: lab.state(name) for name in before} == before


@pytest.mark.heavy
def test_a_remote_with_a_new_lease_is_found_again(lab):
    lab.up(SEAT="win10", TEN="win10")
    lab.fault("TEN", "winrm")
    lab.ok("SEAT", f"{WITH_PASSWORD} setup --yes --remote winrm://student@TEN")
    assert 'peers = ["TEN"]' in lab.sh("SEAT", "cat ~/.config/wslddp/settings.toml")
    lab.fault("TEN", "new-lease")
    found = lab.run("SEAT", f"{WITH_PASSWORD} status --json").findings
    assert ("peer-moved", "SEAT") in [(finding["code"], finding["pc"]) for finding in found]
    lab.ok("SEAT", f"{WITH_PASSWORD} setup --yes")
    assert lab.ok("SEAT", f"{WITH_PASSWORD} verify --quick --json").codes == []
