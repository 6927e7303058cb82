"""serve and pair: a PC is lent with no password, only to those who know its code, and can be taken back."""

import re
import signal

import pytest

from tests.bench.measure import peak_megabytes
from tests.lab.api import ROOT, TRAIN
from tests.lab.terminal import Terminal
from tests.system.steps import (
    REPORT,
    UNDO,
    eventually,
    first,
    heavy,
    jobs,
    lend,
    pair_up,
    processes,
    ranks,
    typed_in,
    withdraw,
)

KEYS = "~/.local/state/wslddp/keys"
STATUS = "wslddp status --json"


def other_than(code):
    return f"{(int(code.replace('-', '')) + 1) % 10**6:06}"


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("seat", "lender"), [("win10", "win10"), ("win11", "win11"), ("linux", "win11"), ("win10", "linux")]
)
@pytest.mark.promise
def test_one_seat_with_no_password(lab, seat, lender):
    lab.up(TOWER=seat, LINK=lender, OTHER="linux")
    before = {name: lab.state(name) for name in ("TOWER", "LINK")}
    serving = pair_up(lab, "TOWER", "LINK")
    assert lender == "linux" or lab.counts("LINK")["uac"] == 1
    assert reaches_serve(lab, "OTHER") == (lender == "linux")
    for name in before:
        assert lab.sh(name, f"find {KEYS} -perm /077") == ""

    assert lab.ok("TOWER", "wslddp verify --quick --json").json["pcs"][1]["name"] == "LINK"
    lab.sh("TOWER", f"mkdir ~/ft; cp {TRAIN} ~/ft")
    done = typed_in(lab, "TOWER", "~/ft", "wslddp run --sync train.py 2 9")
    assert (done.status, len(done.weights), len(set(done.weights))) == (0, 2, 1), done
    assert lab.run("LINK", "wslddp status --remote paired://TOWER --json").codes[-1] == "not-paired"

    shown = " ".join(withdraw(serving).stdout.split())
    for told in ("can run anything here as student", "torch's own ports", "TOWER is connected", "train.py 2 9"):
        assert told in shown
    assert ("nothing is filtered" in shown) == (lender == "linux")
    assert first(lab.run("TOWER", "wslddp verify --quick --json")) == ("not-serving", "LINK")

    lab.sh("LINK", "rm -r ~/ft")
    lab.sh("TOWER", "rm -r ~/ft")
    assert [done.status for done in lab.together(TOWER=UNDO, LINK=UNDO)] == [0, 0]
    for name, kind in (("TOWER", seat), ("LINK", lender)):
        if kind == "win11":
            lab.ok(name, "wsl.exe --shutdown", on="windows")
            lab.ok(name, "true")
    assert {name: lab.state(name) for name in before} == before


def reaches_serve(lab, name):
    script = f"import socket; print(socket.create_connection(('{lab.address('LINK')}', 29622), 1).recv(4))"
    return "SSH-" in lab.run(name, ["python", "-c", script]).stdout


def test_with_no_peer_it_refuses(tower):
    before = tower.state("LINK")
    assert tower.run("LINK", "wslddp serve --yes --json").codes == ["open-needs-peers"]
    assert tower.state("LINK") == before


def test_a_code_allows_three_tries_and_works_once(pair):
    serving, code = lend(pair, "BETA", "--peer ALPHA")
    with_code = "wslddp pair BETA --json --code {}".format
    assert [pair.run("ALPHA", with_code(other_than(code))).codes for _ in range(3)] == [["wrong-code"]] * 3
    assert pair.run("ALPHA", with_code(code)).codes == ["pairing-closed"]
    serving.wait_for("Pairing is closed after 3 wrong codes")
    assert pair.run("BETA", "wslddp serve --json").codes == ["already-serving"]
    assert [pair.ok(name, "wslddp pair --json").json["borrowers"] for name in ("ALPHA", "BETA")] == [[], []]
    assert pair.sh("ALPHA", f"ls {KEYS} 2>/dev/null || :") == ""
    withdraw(serving)

    serving, code = lend(pair, "BETA")
    assert pair.run("ALPHA", "wslddp pair BETA", stdin="\n").status == 2  # which costs no try
    done = pair.ok("ALPHA", "wslddp pair beta --yes --json", stdin=f" {code.replace('-', ' ')}\r\n")
    assert done.json["lenders"] == [{"name": "BETA", "address": pair.address("BETA")}]
    assert pair.run("ALPHA", with_code(code)).codes == ["pairing-closed"]
    withdraw(serving)
    assert lend(pair, "BETA")[1] is None


@pytest.mark.parametrize(
    ("where", "command"),
    [("BETA", "wslddp pair --forget alpha"), heavy("ALPHA", "wslddp pair --forget BETA"), heavy("ALPHA", UNDO)],
)
@pytest.mark.promise
def test_a_key_is_revoked(pair, where, command):
    serving = pair_up(pair, "ALPHA", "BETA")
    pair.sh("ALPHA", f"cp -a {KEYS} ~/copy")
    assert ("It is still a peer" in pair.ok(where, command).stdout) == (command != UNDO)
    serving.wait_for("ALPHA is no longer paired")
    pair.sh("ALPHA", f"rm -rf {KEYS}; mkdir -p ~/.local/state/wslddp; mv ~/copy {KEYS}")
    assert first(pair.run("ALPHA", "wslddp verify --quick --json")) == ("not-paired", "BETA")


@pytest.mark.heavy
@pytest.mark.promise
def test_undo_ends_serve_and_the_borrowers_job(pair):
    serving = pair_up(pair, "ALPHA", "BETA")
    (pair.cwd / "sleeps.py").write_text("import time\nprint('asleep', flush=True)\ntime.sleep(300)")
    job = pair.start("ALPHA", "wslddp run sleeps.py")
    job.wait_for(r"\[BETA\] asleep")
    assert pair.run("BETA", UNDO).codes == ["job-running"]
    assert "has removed the keys" in serving.wait(60).stdout
    assert job.wait(120).status == 1
    assert processes(pair, "BETA", "sleeps.py") == []


@pytest.mark.heavy
def test_ctrl_c_asks_before_it_ends_a_job(pair):
    withdraw(pair_up(pair, "ALPHA", "BETA"))
    serving = Terminal(pair, "BETA", "exec wslddp serve", ["n", "y"])
    serving.wait_for("pairs another")
    pair.ok("ALPHA", "wslddp run --detach --retry 1 --no-python sleep 300")
    serving.wait_for("ALPHA runs job")
    serving.process.send_signal(signal.SIGINT)
    assert serving.wait_for("This PC stays lent") and jobs(pair, "ALPHA") == [("running", 1, None)]
    serving.process.send_signal(signal.SIGINT)
    assert (serving.wait(), processes(pair, "BETA", "sleep 300")) == (130, [])
    eventually(lambda: jobs(pair, "ALPHA") == [("waiting", 1, None)])
    eventually(lambda: "Waiting for BETA" in pair.ok("ALPHA", "wslddp jobs").stdout)
    assert all("Waiting for BETA" in pair.ok("ALPHA", "wslddp jobs").stdout for _ in range(10))
    lend(pair, "BETA")
    eventually(lambda: jobs(pair, "ALPHA") == [("running", 2, None)], 90)


@pytest.mark.heavy
def test_bench_works_through_a_paired_pc(pair):
    pair_up(pair, "ALPHA", "BETA")
    pair.sh("ALPHA", f"mkdir ~/ft; cp {ROOT}/tests/jobs/paced.py ~/ft")
    done = typed_in(pair, "ALPHA", "~/ft", "wslddp bench --sync --yes --json --steps 2 --average-every 2 paced.py 999")
    assert [each["name"] for each in done.json["pcs"]] == ["ALPHA", "BETA"], done


@pytest.mark.heavy
def test_what_may_need_uac_is_left_to_the_owner(tower):
    pair_up(tower, "TOWER", "LINK")
    assert tower.ok("TOWER", STATUS).codes == []
    assert "LINK" in tower.ok("TOWER", "wslddp status", on="windows").stdout
    for command in ("setup", "undo"):
        [finding] = tower.run("TOWER", f"wslddp {command} --remote paired://LINK --yes --json").findings
        assert finding["remedy"] == f"On LINK, run `wslddp {command}`."
    tower.sh("LINK", "echo 32768 60999 >/proc/sys/net/ipv4/ip_local_port_range", root=True)
    tower.fault("LINK", "sudo-password")
    assert tower.run("TOWER", STATUS).status == 1
    tower.ok("TOWER", "wslddp refresh")
    tower.ok("TOWER", STATUS)
    tower.ok("LINK", "powershell.exe -Command Unregister-ScheduledTask -TaskName wslddp -Confirm:$false", on="admin")
    assert tower.run("TOWER", "wslddp refresh --json").findings[0]["remedy"].startswith("On LINK, run `wslddp setup`")
    assert tower.counts("LINK")["uac"] == 1


@pytest.mark.heavy
def test_a_lender_with_a_new_lease_is_found_again(tower):
    pair_up(tower, "TOWER", "LINK", "--at-logon")
    tower.fault("LINK", "new-lease")
    tower.command("reboot", "LINK")
    eventually(lambda: "not-serving" not in tower.run("TOWER", STATUS).codes, 120)
    [moved] = [each for each in tower.run("TOWER", STATUS).findings if each["code"] == "peer-moved"]
    assert moved["pc"] == "TOWER" and "`wslddp setup`" in moved["remedy"]
    tower.ok("TOWER", "wslddp setup --yes")
    assert ranks(tower.ok("TOWER", f"wslddp run {REPORT}")) == ["TOWER", "LINK"]


@pytest.mark.heavy
def test_a_borrower_with_a_new_lease_learns_what_admits_it(tower):
    pair_up(tower, "TOWER", "LINK")
    tower.fault("TOWER", "new-lease")
    [silent] = [each for each in tower.run("TOWER", STATUS).findings if each["code"] == "not-serving"]
    tower.ok("LINK", re.search(r"On LINK, run `(.*?)`", silent["remedy"])[1] + " --yes")
    assert ranks(tower.ok("TOWER", f"wslddp run {REPORT}")) == ["TOWER", "LINK"]


@pytest.mark.heavy
@pytest.mark.promise
def test_another_machine_at_the_old_address_gets_nothing(lab):
    lab.up(ALPHA="linux", BETA="linux", GAMMA="linux")
    serving, old = pair_up(lab, "ALPHA", "BETA"), lab.address("BETA")
    withdraw(serving)
    lab.fault("BETA", "new-lease")
    lab.sh("GAMMA", f"ip address add {old}/24 dev eth0", root=True)
    lab.sh("ALPHA", "ip neighbour flush all", root=True)
    lab.fault("GAMMA", "renamed=BETA")
    impostor, _ = lend(lab, "GAMMA", f"--peer ALPHA={lab.address('ALPHA')} --verbose")
    lab.sh("ALPHA", f"mkdir ~/ft; cp {REPORT} ~/ft")
    done = typed_in(lab, "ALPHA", "~/ft", "wslddp run --sync report.py")
    assert done.status == 1 and "[other-machine]" in done.stderr, done
    assert "running" not in withdraw(impostor).stderr.partition("Code:")[2]
    assert "ft" not in lab.sh("GAMMA", "ls ~")

    typed = lab.together(
        ALPHA=f"wslddp verify --quick --json --remote none --peer BETA={old}",
        GAMMA=f"wslddp verify --quick --json --timeout 10 --peer ALPHA={lab.address('ALPHA')}",
    )
    assert first(typed[0]) == ("peer-unproven", "BETA") and typed[1].status == 1

    lend(lab, "BETA")
    assert lab.run("ALPHA", STATUS).json["pcs"][1]["status"] == 0
    assert lab.ok("ALPHA", "wslddp pair --json").json["lenders"] == [{"name": "BETA", "address": lab.address("BETA")}]


@pytest.mark.heavy
def test_idle_callers_do_not_shut_a_borrower_out(pair):
    serving, code = lend(pair, "BETA", "--peer ALPHA")
    callers = pair.start("ALPHA", f"python {ROOT}/tests/jobs/idle_callers.py BETA 1000")
    callers.wait_for("all have called")
    pair.ok("ALPHA", f"wslddp pair BETA --yes --code {code}")
    pair.ok("ALPHA", "wslddp verify --quick")
    eventually(lambda: pair.sh("BETA", "ss -Htn state established 'sport = 29622'") == "")
    assert withdraw(serving).stderr == ""


@pytest.mark.heavy
def test_serve_does_not_hold_a_large_file_in_memory(pair):
    pair_up(pair, "ALPHA", "BETA")
    pair.sh(
        "ALPHA", "mkdir ~/ft; cd ~/ft; head -c 400MB /dev/urandom >data; wslddp run --sync --no-python test -s data"
    )
    [serve] = processes(pair, "BETA", "wslddp serve")
    assert peak_megabytes(pair.sh("BETA", f"cat /proc/{serve}/status")) < 80


@pytest.mark.heavy
def test_paired_pcs_mix_with_winrm_and_ssh(lab):
    lab.up(TOWER="win10", LINK="win10", TEN="win10", BOX="linux")
    lab.fault("TEN", "winrm")
    lab.fault("BOX", "sshd")
    lab.fault("TOWER", "ssh-client")
    pair_up(lab, "TOWER", "LINK", f"--peer TEN --peer BOX={lab.address('BOX')}")
    wslddp = "env 'WSLDDP_PASSWORD=correct horse' wslddp"
    lab.ok("TOWER", f"{wslddp} setup --yes --remote winrm://student@TEN --remote ssh://{lab.address('BOX')}")
    assert sorted(ranks(lab.ok("TOWER", f"{wslddp} run {REPORT}"))) == ["BOX", "LINK", "TEN", "TOWER"]


@pytest.mark.parametrize("kind", [heavy("win10"), heavy("linux")])
def test_at_logon(lab, kind):
    lab.up(TOWER="win10", LINK=kind)
    before = lab.state("LINK")
    serving = pair_up(lab, "TOWER", "LINK", "--at-logon")
    assert "when you sign in" in withdraw(serving).stdout
    lab.command("reboot", "LINK")
    eventually(lambda: lab.run("TOWER", STATUS).status == 0, 120)
    assert kind == "linux" or lab.counts("LINK")["uac"] == 1
    assert lab.run("TOWER", "wslddp pair --json --code 123456 " + lab.address("LINK")).codes == ["pairing-closed"]

    serving, code = lend(lab, "LINK", "--new-code")  # takes over
    assert code and lab.run("TOWER", STATUS).status == 0
    lab.ok("LINK", UNDO)
    assert serving.wait(60).status == 0
    assert lab.state("LINK") == before
