"""Bad input gets one clear message and changes nothing."""

import pytest

from tests.system.steps import SETUP


def assert_refused(lab, command, code, words, status=1, **options):
    lab.ok("TOWER", "true")
    before = lab.state("TOWER")
    done = lab.run("TOWER", command, **options)
    assert (done.status, done.codes, done.json["ok"], done.stderr.count("Traceback")) == (status, [code], False, 0), (
        done
    )
    assert words in done.findings[0]["summary"] + done.findings[0]["remedy"]
    assert not any(change["done"] for change in done.json.get("changes", ()))
    assert lab.state("TOWER") == before


@pytest.mark.heavy
@pytest.mark.promise
def test_bad_options(tower):
    for options, code, words, status in [
        ("--peer LINK --port 70000", "bad-usage", "70000 is out of range", 2),
        ("--peer 'a;touch x'", "bad-usage", "not a PC's name", 2),
        ("--peer NOSUCH", "unknown-peer", "NOSUCH=ADDRESS", 1),
        ("--peer tower", "peer-is-this-pc", "tower", 1),
        ("--peer LINK=192.168.1.10", "peer-is-this-pc", "192.168.1.10", 1),
        ("--peer LINK --mode mirrored", "mode-unavailable", "Windows 11", 1),
        ("--peer LINK --interface Nope", "unknown-interface", "'Ethernet'", 1),
        ("--peer LINK --distro Nope", "distro-unreachable", "Nope", 1),
    ]:
        assert_refused(tower, f"wslddp setup --yes --json {options}", code, words, status)
    assert tower.counts("TOWER")["uac"] == 0


@pytest.mark.parametrize(
    ("fault", "code", "words"),
    [
        ("wsl1", "wsl1", "wsl --set-version Ubuntu 2"),
        ("old-wsl", "wsl-too-old", "wsl --update"),
        ("old-wsl=2.0.5", "wsl-too-old", "2.0.5"),
        ("interop-off", "interop-off", "/etc/wsl.conf"),
        ("interop-lost", "interop-off", "Exec format error"),
        ("wsl-conf=automount.enabled=false", "interop-off", "[automount]"),
        ("no-sudo", "no-sudo", "sudoers"),
        ("missing=sudo", "no-sudo", "not installed"),
        ("offline", "no-network", "Connect"),
        ("uac=no", "uac-declined", "answer Yes"),
        ("uac=tamper", "change-failed", "altered"),
        ("foreign-forward=2424", "port-conflict", "fileserver.example.com"),
        ("windows-program=2424", "port-conflict", "steam"),
    ],
)
def test_unfit_pc(tower, fault, code, words):
    tower.fault("TOWER", fault)
    assert_refused(tower, f"{SETUP} --port 2424", code, words)


def test_broken_files(tower):
    tower.sh("TOWER", "mkdir -p ~/.config/wslddp; echo 'peers = [LINK' >~/.config/wslddp/settings.toml")
    for command in (SETUP, "wslddp verify --json"):
        assert_refused(tower, command, "settings-invalid", "line 1")
    tower.sh("TOWER", "rm -r ~/.config; printf '[user]\\n; a note\\n' | sudo tee /etc/wsl.conf")
    assert_refused(tower, SETUP, "config-unsafe", "line 2")


def test_no_consent_changes_nothing(tower):
    before = tower.state("TOWER")
    for stdin in ("", "n\n", "yes please\n"):
        assert tower.run("TOWER", "wslddp setup --peer LINK --json", stdin=stdin).codes == ["not-confirmed"]
    planned = tower.ok("TOWER", f"{SETUP} --dry-run").json["changes"]
    assert {"forwards", "firewall-rule", "task", "hosts", "boot-hook"} <= {change["what"] for change in planned}
    assert tower.state("TOWER") == before
    assert tower.run("TOWER", "wslddp status --json").codes == ["not-set-up"]
    assert tower.ok("TOWER", "wslddp undo --json").json["changes"] == []
    assert tower.ok("TOWER", SETUP).json["changes"] == [change | {"done": True} for change in planned]


@pytest.mark.heavy
def test_a_public_network_needs_a_peer_or_consent(tower):
    tower.fault("TOWER", "public")
    assert_refused(tower, "wslddp setup --yes --json", "public-network", "--allow-subnet")
    assert "subnet-admitted" in tower.ok("TOWER", "wslddp setup --yes --json --allow-subnet").codes
