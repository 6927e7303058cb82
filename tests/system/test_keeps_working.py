"""A set-up survives restarts, drift and odd machines."""

import re

import pytest

from tests.system.steps import SETUP, UNDO, agreed, eventually, first, follow, heavy, reaches, serve, verify

OTHER_COMMAND = '[boot]\\ncommand = "echo \\\\"ran; $0\\\\" >/run/mine" # my own\\n'


def assert_intact(lab, name="TOWER"):
    done = lab.run(name, "wslddp status --json")
    assert (done.status, done.codes) == (0, []), done


@pytest.mark.parametrize("kind", [heavy("win10"), "win11"])
def test_torchrun_works_after_restarts(lab, kind):
    lab.up(TOWER=kind, LINK=kind)
    lab.fault("TOWER", "uac=other-admin")
    lab.set_up(TOWER="--peer LINK", LINK="--peer TOWER")
    lab.command("reboot", "TOWER", "--new-address")
    lab.fault("LINK", "deaf-forwards")
    lab.ok("LINK", "wsl.exe --shutdown", on="windows")
    lab.assert_trains("TOWER", "LINK")
    assert [lab.counts(name)["uac"] for name in ("TOWER", "LINK")] == [1, 1]
    assert_intact(lab)


@pytest.mark.heavy
@pytest.mark.promise
def test_a_second_setup_changes_nothing_and_few_powershells_start(tower):
    tower.ok("TOWER", f"{SETUP} --range 20000-24095")
    counts, state = tower.counts("TOWER"), tower.state("TOWER")
    assert counts["powershell"] <= 4
    assert tower.ok("TOWER", "wslddp setup --json").json["changes"] == []
    assert_intact(tower)
    assert tower.counts("TOWER") == counts | {"powershell": counts["powershell"] + 2}
    assert tower.state("TOWER") == state


@pytest.mark.heavy
def test_changed_settings_apply_only_the_difference(lab):
    lab.up(TOWER="win10", LINK="win10", BOX="linux")
    before = lab.state("TOWER")
    lab.ok("TOWER", SETUP)
    lab.sh("TOWER", "echo '# my note' >>~/.config/wslddp/settings.toml")

    def changed(options):
        spent = lab.counts("TOWER")["changes"]
        changes = lab.ok("TOWER", f"wslddp setup --yes --json {options}").json["changes"]
        return {c["what"] for c in changes} - {"journal", "settings", "config"}, lab.counts("TOWER")["changes"] - spent

    assert changed("--peer LINK --peer BOX") == ({"firewall-rule", "hosts", "keep-alive"}, 2)
    assert changed("--port 2424") == ({"firewall-rule", "forwards", "nft-table"}, 3)
    assert changed("--range 20000-21000") == ({"firewall-rule", "forwards", "nft-table", "port-range"}, 25)
    assert changed("--peer BOX")[0] == {"firewall-rule", "hosts", "keep-alive"}
    assert lab.state("TOWER")["rules"][-1]["remote"] == [lab.address("BOX")]
    assert "LINK" not in lab.sh("TOWER", "cat /etc/hosts")
    lab.ok("TOWER", UNDO)
    assert "# my note" in lab.sh("TOWER", "cat ~/.config/wslddp/settings.toml; rm -r ~/.config")
    assert lab.state("TOWER") == before


@pytest.mark.heavy
def test_refresh_mends_a_new_lease_and_the_peer_is_told_what_to_type(tower):
    tower.set_up(TOWER="--peer LINK", LINK="--peer TOWER")
    tower.fault("LINK", "new-lease")
    assert tower.run("LINK", "wslddp status --json").findings[0]["remedy"] == "Run `wslddp refresh`."
    done = verify(tower, "TOWER", "LINK")
    assert first(done) == ("peer-moved", "TOWER")
    assert ("refreshed", "LINK") in [(f["code"], f["pc"]) for f in done.findings]
    assert tower.counts("LINK")["uac"] == 1
    follow(tower, done.findings[0])
    assert verify(tower, "TOWER", "LINK").codes == []

    for faults in (["deaf-forwards"], ["port-range", "own-name-loopback"]):
        tower.fault("TOWER", *faults)
        assert tower.ok("TOWER", "wslddp refresh --json").json["changes"]
        assert_intact(tower)
    tower.fault("TOWER", "port-range")
    done = verify(tower, "TOWER", "LINK")
    assert (done.status, done.codes) == (0, ["refreshed"])


@pytest.mark.heavy
def test_systemd_another_boot_command_and_own_hosts(tower):
    tower.sh("TOWER", f"printf '{OTHER_COMMAND}systemd=true\\n[network]\\ngenerateHosts=false\\n' >/etc/wsl.conf", True)
    tower.sh("TOWER", "printf '10.0.0.5 nas link\\r\\n# no line end' >>/etc/hosts", root=True)
    before = tower.state("TOWER")
    tower.ok("TOWER", SETUP)
    tower.command("reboot", "TOWER")
    eventually(lambda: tower.run("TOWER", "test -e /run/systemd/running").status == 0)
    eventually(lambda: tower.run("TOWER", "wslddp status").status == 0)
    assert tower.sh("TOWER", "cat /run/mine") == "ran; /bin/sh\n"
    assert tower.sh("TOWER", "getent hosts nas link | cut -d' ' -f1") == f"10.0.0.5\n{tower.address('LINK')}\n"
    tower.ok("TOWER", UNDO)
    assert tower.state("TOWER") == before


@pytest.mark.heavy
def test_missing_programs_are_offered_and_docker_is_left_alone(tower):
    tower.fault("TOWER", "missing=nft", "missing=ip")
    declined = tower.run("TOWER", "wslddp setup --peer LINK --json", stdin="n\n")
    assert declined.findings[0]["remedy"] == "Run `sudo apt-get install iproute2 nftables`."
    tower.ok("TOWER", SETUP)
    tower.ok("TOWER", UNDO)
    tower.fault("TOWER", "docker")
    before = tower.state("TOWER")
    tower.ok("TOWER", SETUP)
    assert "DOCKER" in tower.state("TOWER")["nft"]
    tower.ok("TOWER", UNDO)
    assert tower.state("TOWER") == before


@pytest.mark.heavy
def test_several_distros(tower):
    tower.fault("TOWER", "second-distro")
    tower.ok("TOWER", "wsl.exe -d Debian --exec true", on="windows")
    before = tower.state("TOWER")
    tower.ok("TOWER", f"{SETUP} --distro Debian")
    assert "Debian/etc/wslddp/boot.sh" in tower.state("TOWER")["files"]
    assert tower.run("TOWER", SETUP).codes == ["other-distro"]
    tower.ok("TOWER", UNDO, on="windows")  # finds the distro that is set up
    assert tower.state("TOWER") == before


@pytest.mark.heavy
@pytest.mark.parametrize("instead", ["nat", "none", "only-lo"])
def test_mirrored_mode_that_does_not_start(lab, instead):
    lab.up(TOWER="win11", LINK="win10")
    lab.fault("TOWER", f"mirrored-gives={instead}")
    before = lab.state("TOWER")
    pending = lab.run("TOWER", SETUP)
    assert (pending.status, pending.codes) == (3, ["restart-needed"])
    assert lab.run("TOWER", "wslddp status").status == 3
    lab.command("reboot", "TOWER")
    done = lab.run("TOWER", "wslddp setup --yes --json")
    assert (done.status, done.json["mode"], done.codes[0]) == (3 * (instead != "nat"), "nat", "mirrored-failed"), done
    assert "C/Users/student/.wslconfig" not in lab.state("TOWER")["files"]
    lab.command("reboot", "TOWER")
    port = serve(lab, "TOWER", port=29500)
    eventually(lambda: reaches(lab, "LINK", lab.address("TOWER"), port))
    assert lab.ok("TOWER", "wslddp setup --json").json["changes"] == []
    lab.ok("TOWER", UNDO)
    assert lab.state("TOWER") == before


@pytest.mark.heavy
def test_switching_modes_leaves_nothing_of_the_old_one(lab):
    lab.up(TOWER="win11", LINK="win10")
    lab.set_up(TOWER="--peer LINK --mode nat")
    lab.ok("TOWER", "wslddp setup --mode mirrored --yes --restart", on="windows")
    state = lab.state("TOWER")
    assert (state["forwards"], state["tasks"], re.findall(r"table \w+ (\w+)", state["nft"])) == ([], {}, ["WSL"])
    assert [rule["kind"] for rule in state["rules"] if rule["name"] == "wslddp"] == ["hyperv"]
    assert reaches(lab, "LINK", lab.address("TOWER"), serve(lab, "TOWER", port=29500))
    lab.ok("TOWER", "wslddp setup --mode nat --yes --restart", on="windows")
    assert [rule["kind"] for rule in lab.state("TOWER")["rules"] if rule["name"] == "wslddp"] == ["host"]
    assert reaches(lab, "LINK", lab.address("TOWER"), serve(lab, "TOWER", port=29500))
    assert lab.counts("TOWER")["uac"] == 3


@pytest.mark.heavy
@pytest.mark.parametrize("kind", ["win10", "win11"])
def test_a_laptop_away_from_home(lab, kind):
    lab.up(TOWER=kind, LINK="linux")
    lab.set_up(TOWER="")  # admits the whole subnet, which is the widest that it gets
    lab.fault("LINK", "away")
    for place in ("away", "offline"):
        lab.fault("TOWER", place)
        lab.command("reboot", "TOWER")
        job = lab.ok("TOWER", lab.torchrun("localhost")["localhost"])
        assert job.weights
        if place == "away":
            assert lab.ok("TOWER", "wslddp status --json").codes == ["away"]
            assert not reaches(lab, "LINK", lab.address("TOWER"), serve(lab, "TOWER", port=29500))
            assert lab.state("TOWER")["forwards"] == []
    lab.fault("LINK", "home")
    lab.fault("TOWER", "home")
    port = serve(lab, "TOWER")
    eventually(lambda: reaches(lab, "LINK", lab.address("TOWER"), port))
    eventually(lambda: lab.run("TOWER", "wslddp status").status == 0)


@pytest.mark.heavy
def test_the_adapter_that_reaches_the_peers_is_chosen(lab):
    lab.up(TOWER="win10", LINK="win11")
    for name in ("TOWER", "LINK"):
        lab.fault(name, "vpn", "wifi")
    assert lab.run("TOWER", f"{SETUP} --interface wi-fi --dry-run").codes == ["unknown-peer"]  # not on that network
    assert (
        lab.ok("TOWER", "wslddp setup --json --peer LINK=192.168.50.8 --interface wi-fi --dry-run").json["address"]
        == "192.168.50.7"
    )
    lab.set_up(TOWER="--peer LINK", LINK="--peer TOWER")
    done = agreed(lab.together(TOWER="wslddp verify --quick --json", LINK="wslddp verify --quick --json"))
    assert (done.codes, [pc["address"] for pc in done.json["pcs"]]) == ([], ["192.168.1.10", "192.168.1.11"])
