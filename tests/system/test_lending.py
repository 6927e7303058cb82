"""What a lender is promised, and that serve lasts: through updates of WSL and upgrades of wslddp."""

import json
import signal

import pytest

from tests.system import steps
from tests.system.steps import TALKING_PROFILE, UNDO, eventually, first, heavy, lend, pair_up, processes, withdraw

STATUS, VERIFY = "wslddp status --json", "wslddp verify --quick --json"
DEAF = "import signal, time\nsignal.signal(signal.SIGTERM, signal.SIG_IGN)\nprint('deaf', flush=True)\ntime.sleep(300)"


def is_served(lab):
    return "not-serving" not in lab.run("TOWER", STATUS).codes


def is_watched(lab):
    """Say whether the PowerShell runs that would start serve again."""
    return "Start-Sleep" in lab.ok("LINK", "sh -c 'cat /proc/[0-9]*/cmdline; :'", on="windows").stdout


@pytest.mark.parametrize("command", ["wslddp pair --forget ALPHA", heavy(UNDO)])
@pytest.mark.promise
def test_a_job_has_no_credentials_of_the_owners_and_is_ended_without_serve(pair, command):
    pair.sh("BETA", "echo 'export HF_TOKEN=owners CUDA_VISIBLE_DEVICES=' >>~/.profile")
    pair_up(pair, "ALPHA", "BETA")
    (pair.cwd / "deaf.py").write_text(DEAF)
    script = "echo $HF_TOKEN,$WANDB_API_KEY,${CUDA_VISIBLE_DEVICES+kept},; setsid python deaf.py & wait"
    job = pair.start("ALPHA", ["wslddp", "run", "--env", "WANDB_API_KEY=borrowers", "--no-python", "sh", "-c", script])
    job.wait_for(r"\[BETA\] ,borrowers,kept,")
    job.wait_for(r"\[BETA\] deaf")
    for name in ("ALPHA", "BETA"):
        assert pair.sh(name, "grep -las 'borrower[s]' /proc/[0-9]*/cmdline || :") == ""

    [serve] = processes(pair, "BETA", "wslddp serve")
    pair.sh("BETA", f"kill -KILL {serve}")
    pair.ok("BETA", command)
    assert processes(pair, "BETA", "deaf.py|wslddp") == []


@pytest.mark.heavy
def test_the_owner_sees_what_runs_as_root_and_on_windows(tower):
    serving = pair_up(tower, "TOWER", "LINK")
    tower.sh("LINK", f"echo '{TALKING_PROFILE}' >>~/.profile")
    tower.ok("TOWER", VERIFY)
    tower.sh("LINK", "echo 32768 60999 >/proc/sys/net/ipv4/ip_local_port_range", root=True)
    tower.ok("TOWER", "wslddp refresh")
    shown = withdraw(serving).stdout
    assert "TOWER runs as root: sh -s" in shown and "TOWER runs on Windows: WindowsPowerShell" in shown
    logged = map(json.loads, tower.sh("LINK", "cat ~/.local/state/wslddp/keys/requests.log").splitlines())
    assert {(entry["borrower"], entry["request"].split()[0]) for entry in logged} == {
        ("TOWER", verb) for verb in ("hello", "linux", "root", "windows")
    }


def test_serve_asks_before_it_lends_an_administrators_rights(tower):
    before, serve = tower.state("LINK"), "wsl.exe --exec bash -lc 'wslddp serve --peer TOWER {}'".format
    done = tower.run("LINK", serve(""), on="admin", stdin="n\n")
    assert (done.status, "[serve-elevated]" in done.stdout, "is not lent" in done.stderr) == (1, True, True), done
    assert tower.state("LINK") == before


@pytest.mark.heavy
def test_with_yes_an_elevated_serve_only_warns(tower):
    serving = tower.start("LINK", "wsl.exe --exec bash -lc 'wslddp serve --peer TOWER --yes'", on="admin")
    assert serving.wait_for(r"(?s)serve-elevated.*Code:", 120)


@pytest.mark.heavy
@pytest.mark.promise
def test_serve_comes_back_after_wsl_has_updated_itself(tower):
    pair_up(tower, "TOWER", "LINK", "--at-logon")
    for _ in ("typed", "from logon"):
        eventually(lambda: processes(tower, "LINK", "serve --from-logon"))
        assert is_watched(tower)
        tower.fault("LINK", "wsl-update")
        eventually(lambda: is_served(tower), 90)

    withdraw(lend(tower, "LINK")[0])  # which takes over, and is ended on purpose
    eventually(lambda: not is_watched(tower))
    assert not is_served(tower)


@pytest.mark.heavy
def test_on_linux_a_serve_that_has_crashed_is_started_again(lab):
    lab.up(TOWER="win10", LINK="linux")
    withdraw(pair_up(lab, "TOWER", "LINK", "--at-logon"))
    lab.command("reboot", "LINK")
    for number in (signal.SIGKILL, signal.SIGINT):
        eventually(lambda: is_served(lab), 60)
        lab.sh("LINK", f"kill -{number} {processes(lab, 'LINK', 'wslddp serve')[0]}")
        eventually(lambda: not is_served(lab))


@pytest.mark.heavy
@pytest.mark.promise
def test_a_serve_that_has_outlived_an_upgrade_is_noticed(pair):
    older = steps.released(pair, "f0dbab7")
    serving = pair.start("BETA", f"{older} serve --yes --peer ALPHA")
    code = serving.wait_for(r"Code: (\S+)\n")[1]
    [differ] = pair.ok("ALPHA", f"wslddp pair BETA --yes --json --code {code}").findings[:1]
    assert (differ["code"], differ["remedy"][:8]) == ("releases-differ", "On BETA,")
    pair.sh("BETA", f"cp -r {steps.ROOT}/wslddp/. {older.parents[1]}/wslddp")
    assert ("serve-outdated", "BETA") in [(each["code"], each["pc"]) for each in pair.ok("ALPHA", VERIFY).findings]
    withdraw(serving)

    serving = pair.start("BETA", f"{older} serve")
    serving.wait_for("pairs another")
    assert "serve-outdated" not in pair.ok("ALPHA", VERIFY).codes
    steps.set_version(older, "9.0.0")
    assert serving.wait_for("wslddp 9.0.0 has been installed")


@pytest.mark.heavy
@pytest.mark.promise
def test_a_borrower_of_the_last_release_still_pairs(pair):
    _, code = lend(pair, "BETA", "--peer ALPHA")
    older = steps.released(pair, "f0dbab7")
    pair.ok("ALPHA", f"{older} pair BETA --yes --code {code}")
    assert pair.run("ALPHA", f"{older} status --json").json["pcs"][1]["status"] == 0


@pytest.mark.heavy
def test_no_pc_replaces_another_in_silence(lab):
    lab.up(ALPHA="linux", BETA="linux", GAMMA="linux")
    withdraw(pair_up(lab, "ALPHA", "BETA"))
    lab.fault("GAMMA", "renamed=BETA")
    serving, code = lend(lab, "GAMMA", f"--peer ALPHA={lab.address('ALPHA')}")
    command = f"wslddp pair {lab.address('GAMMA')} --json --code {code}"
    refused = lab.run("ALPHA", command, stdin="n\n")
    assert refused.codes == ["not-confirmed"] and "Replace it?" in refused.stderr, refused
    assert lab.ok("ALPHA", "wslddp pair --json").json["lenders"] == [{"name": "BETA", "address": lab.address("BETA")}]
    assert "pairing-replaced" in lab.ok("ALPHA", f"{command} --yes").codes
    withdraw(serving)

    lab.fault("GAMMA", "renamed=ALPHA")
    serving, code = lend(lab, "BETA", "--new-code")
    lab.run("GAMMA", f"wslddp pair {lab.address('BETA')} --code {code}")
    assert serving.wait_for("It replaces the ALPHA that was paired before")


@pytest.mark.heavy
def test_a_saved_address_is_used_and_a_numeric_name_is_forgotten(lab):
    lab.up(ALPHA="linux", BOX="linux")
    serving, code = lend(lab, "BOX", f"--peer {lab.address('ALPHA')}")
    lab.set_up(ALPHA=f"--peer BOX={lab.address('BOX')}")
    lab.sh("ALPHA", "sed -i /BOX/d /etc/hosts", root=True)
    lab.ok("ALPHA", f"wslddp pair BOX --yes --code {code}")
    withdraw(serving)

    lab.fault("ALPHA", "renamed=1234")
    serving, code = lend(lab, "BOX", "--new-code")
    lab.run("ALPHA", f"wslddp pair BOX --yes --code {code}")
    lab.ok("BOX", serving.wait_for("`(wslddp pair --forget 1234)`")[1])
    assert lab.ok("BOX", "wslddp pair --json").json["borrowers"] == []


@pytest.mark.heavy
@pytest.mark.parametrize(("stays", "is_replaced"), [("ALPHA", "BETA"), ("BETA", "ALPHA")])
def test_a_paired_pc_that_is_named_by_its_address_has_to_prove_itself(lab, stays, is_replaced):
    lab.up(ALPHA="linux", BETA="linux")
    withdraw(pair_up(lab, "ALPHA", "BETA"))
    commands = {
        name: f"{VERIFY} --remote none --timeout 20 --peer {lab.address(other)}"
        for name, other in ((stays, is_replaced), (is_replaced, stays))
    }
    assert [done.status for done in lab.together(**commands)] == [0, 0]
    lab.sh(is_replaced, "rm -r ~/.local/state/wslddp/keys")
    lab.fault(is_replaced, "renamed=OTHER")
    assert first(lab.together(**commands)[0])[0] == "peer-unproven"
