"""A job goes through the night: PCs are lost and come back, and it ends as if nothing had happened."""

import random
import re
import shlex
import time

import pytest

from tests.lab.api import ROOT, TRAIN
from tests.system.nights import NIGHT, RESUMING, group, resumed_after, start, the_end, uninterrupted
from tests.system.steps import (
    eventually,
    first,
    jobs,
    leftovers,
    pair_up,
    processes,
    reset_links,
    typed_in,
)


@pytest.mark.parametrize(
    ("seat", "other", "way", "rank_0", "style"),
    [
        ("linux", "win10", "sshd", "OTHER", "folders"),
        ("win10", "win10", "winrm", "SEAT", "folders"),
        ("win10", "win11", "winrm", "OTHER", "in-place"),
        ("linux", "linux", "sshd", "OTHER", "shards"),
    ],
)
@pytest.mark.heavy
@pytest.mark.promise
def test_a_reboot_in_the_night(lab, seat, other, way, rank_0, style):
    group(lab, seat, other, way, f"--first {rank_0}")
    stalls = rank_0 == "OTHER" and style != "shards"
    wait_for = start(lab, f"{NIGHT} resuming.py {style} 60 --keep 2 {'--stall 40' * stalls}")
    wait_for("in the middle of a save" if stalls else "saved step 30")
    lab.sh("SEAT", "echo 'raise SystemExit(1)' >~/ft/later.py")
    lab.command("reboot", "OTHER", "--new-address")
    log = the_end(lab)
    assert log.weights == [uninterrupted(f"{RESUMING} folders 60 --pause 0")] * 2, log
    assert resumed_after(log) in ([[0, 30]] if stalls else [[0, 20], [0, 30], [0, 40]]), log
    assert jobs(lab, "SEAT") == [("finished", 2, 0)]
    results = ["last.pt"] if style == "in-place" else ["step-50", "step-60"]
    assert lab.sh("SEAT", "ls -A ~/ft/out").split() == results
    assert "later.py" not in lab.sh("OTHER", "ls ~/ft")  # --sync is for the first attempt only
    if stalls:
        assert "[checkpoint-set-aside]" in log.stdout
        half = lab.sh("OTHER", "find ~/ft/.wslddp/share/out/set-aside -size 500c")
        assert half.rpartition("/")[2] == ("last.pt\n" if style == "in-place" else "layers.pt\n")


@pytest.mark.heavy
def test_a_pc_that_is_off_for_long_and_gets_a_new_lease(lab):
    lab.up(SEAT="win10", OTHER="linux")
    lab.fault("OTHER", "sshd")
    lab.fault("SEAT", "ssh-client")
    lab.ok("SEAT", "wslddp setup --yes --remote ssh://OTHER")
    lab.fault("SEAT", "sudo-password")
    lab.sh("SEAT", f"mkdir ~/ft; cp {TRAIN} ~/ft")
    words = "train.py 600 20 --snapshot out/snapshot.pt --resume"
    wait_for = start(lab, f"{NIGHT} {words}")
    wait_for("epoch 45:")
    lab.fault("OTHER", "offline")
    wait_for("Waiting for OTHER to come back")
    assert jobs(lab, "SEAT") == [("waiting", 1, None)]
    lab.fault("SEAT", "new-lease")  # mending that needs root, and no one is there to type a password
    lab.fault("OTHER", "home")
    log = the_end(lab)
    assert log.weights == [uninterrupted(f"{TRAIN} 600 999")] * 2, log
    assert "resumed from out/snapshot.pt" in log.stdout


@pytest.mark.heavy
def test_a_remote_that_is_known_by_its_address_is_found_at_its_new_one(lab):
    lab.up(SEAT="linux", OTHER="linux")
    lab.fault("OTHER", "sshd")
    lab.fault("SEAT", "ssh-client")
    lab.sh("SEAT", f"mkdir ~/ft; cp {RESUMING} ~/ft")
    start(lab, f"{NIGHT} --remote ssh://{lab.address('OTHER')} resuming.py folders 60")("saved step 20")
    lab.command("reboot", "OTHER")
    lab.fault("OTHER", "new-lease")
    lab.fault("SEAT", "hosts-by-hand")
    assert the_end(lab).weights == [uninterrupted(f"{RESUMING} folders 60 --pause 0")] * 2


@pytest.mark.heavy
@pytest.mark.promise
def test_the_controller_reboots(lab):
    group(lab, "win10", "win10", "winrm", "--first OTHER")
    start(lab, f"{NIGHT} --env TOKEN=s3cret resuming.py folders 80")("saved step 20")
    lab.command("reboot", "SEAT", "--new-address")
    listing = lab.ok("SEAT", "wslddp jobs").stdout
    assert jobs(lab, "SEAT") == [("failed", 1, None)]
    assert "export TOKEN" in listing and "s3cret" not in listing and "--sync" not in listing
    eventually(lambda: not processes(lab, "OTHER", "resuming.py"))
    exports = "export TOKEN=s3cret WSLDDP_PASSWORD='correct horse'"
    lab.ok("SEAT", ["bash", "-c", f"{exports}; {listing.splitlines()[-1]}"])
    log = the_end(lab)
    assert log.weights == [uninterrupted(f"{RESUMING} folders 80 --pause 0")] * 2, log
    assert resumed_after(log)[0] >= 20
    assert [lab.sh(name, "grep -rlE 's3cret|correct horse' ~ || :") for name in ("SEAT", "OTHER")] == ["", ""]


@pytest.mark.heavy
def test_retry_where_run_is_typed_on_each_pc(pair):
    command = "wslddp run --retry 2 --peer {} " + f"{RESUMING} folders 60"  # they have their folder in common here
    stays, leaves = pair.start("ALPHA", command.format("BETA")), pair.start("BETA", command.format("ALPHA"))
    stays.wait_for("saved step 20")
    pair.command("reboot", "BETA")
    leaves.wait()
    again = stays.wait_for(r"(?s)Attempt 2 of 3.*There, run:\n +([^\n]*)")[1]
    results = [pair.run("BETA", again), stays.wait()]
    assert [done.weights for done in results] == [[uninterrupted(f"{RESUMING} folders 60 --pause 0")]] * 2, results
    assert "--retry 2" in again and jobs(pair, "ALPHA") == [("finished", 2, 0)]


@pytest.mark.heavy
def test_retries_and_patience_run_out(lab):
    group(lab)
    lab.sh("SEAT", "echo 'import os; os.kill(os.getpid(), 9)' >~/ft/dies.py")
    done = typed_in(lab, "SEAT", "~/ft", "wslddp run --json --sync --retry 2 dies.py")
    assert (done.status, jobs(lab, "SEAT")[0], "not-retried" in done.codes) == (1, ("failed", 3, 1), True), done
    start(lab, f"{NIGHT} --timeout 10 resuming.py folders 600")("saved step 10")
    lab.command("reboot", "OTHER")
    lab.fault("OTHER", "offline")
    assert "waited as long as it may" in lab.start("SEAT", "wslddp logs -f").wait(200).stdout
    assert jobs(lab, "SEAT")[0] == ("failed", 1, 1)


@pytest.mark.heavy
def test_a_checkpoint_that_only_rank_0_has(lab):
    group(lab, setup="--first OTHER")
    lab.sh("OTHER", "mkdir -p ~/ft/out; echo '{}' >~/ft/out/state.json")
    lab.sh("SEAT", "echo \"import time; print(open('out/state.json').read()); time.sleep(2)\" >~/ft/reads.py")
    done = typed_in(lab, "SEAT", "~/ft", "wslddp run --json --sync reads.py")
    assert (first(done), "python-error" in done.codes) == (("file-on-some-pcs", "SEAT"), False), done
    option = re.search(r"`(--share [^`]*)`", done.findings[0]["remedy"])[1]
    done = typed_in(lab, "SEAT", "~/ft", f"wslddp run --json {option} reads.py")
    assert (done.status, done.codes) == (0, []), done  # and job-differs has passed over the folder


@pytest.mark.heavy
def test_what_share_refuses_and_what_sync_leaves_alone(lab):
    group(lab)

    def run(options):
        return typed_in(lab, "SEAT", "~/ft", f"wslddp run --json {options} resuming.py folders 10 --pause 0")

    for options in ("--share .", "--share ..", "--share ~", "--share /", "--retry -1", "--retry many"):
        assert run(options).codes == ["bad-usage"], options
    assert run("--share out --remote none --peer OTHER").codes == ["share-needs-remotes"]
    assert first(run("--sync --share train.py")) == ("share-failed", "SEAT")
    assert run("--local --share out").status == 0
    done = run("--sync --share out")
    assert (done.status, done.stderr.count("starts after step 10")) == (0, 2), done
    assert "out/" not in lab.sh("OTHER", "strings ~/ft/.wslddp/record")
    shared_disk = lab.run("SEAT", f"wslddp run --json --share out {RESUMING} folders 10")
    assert "on one disk" in shared_disk.findings[0]["summary"], shared_disk


@pytest.mark.heavy
def test_a_trainer_resumes(lab):
    group(lab, "linux", "win10", "sshd", "--first OTHER")
    python, words = f"--python {ROOT}/.tools/launchers/bin/python", "finetune.py config.yaml"
    edits = (
        "s/max_steps: .*/max_steps: 600/; s/save_steps: .*/save_steps: 100/; s/save_strategy: .*/save_total_limit: 2/"
    )
    lab.sh("SEAT", f"cp -r {ROOT}/examples/finetune/. ~/ft; sed -i '{edits}' ~/ft/config.yaml; cp -r ~/ft ~/whole")
    whole = typed_in(lab, "SEAT", "~/whole", f"wslddp run --local --nproc-per-node 2 {python} {words}")
    start(lab, f"{NIGHT} --env OMP_NUM_THREADS {python} {words}")  # the number of threads changes the arithmetic
    eventually(lambda: "checkpoint-200" in lab.sh("OTHER", "ls ~/ft/out 2>/dev/null || :"), 150)
    lab.command("reboot", "OTHER", "--new-address")
    log = the_end(lab)
    assert (log.weights, jobs(lab, "SEAT")[0][1]) == (whole.weights, 2), log
    assert len(re.findall(r"resuming from out/checkpoint-[1-5]00", log.stdout)) == 2, log
    assert lab.sh("SEAT", "ls ~/ft/out").split() == ["checkpoint-500", "checkpoint-600"]


def _cut_links(lab, chance):
    reset_links(lab, chance.choice(["SEAT", "OTHER"]))


def _cut_the_cable(lab, chance):
    lab.fault("OTHER", "offline")
    time.sleep(chance.uniform(1, 6))
    lab.fault("OTHER", "home")


def _kill(lab, chance):
    pc, pattern = chance.choice(["SEAT", "OTHER"]), chance.choice(["resuming.py", "launcher.py", "wslddp part"])
    if found := processes(lab, pc, chance.choice([pattern, pattern, "wslddp agent"])):
        lab.run(pc, ["sh", "-c", f"kill -9 {chance.choice(found)}"])


def _reboot(lab, chance):
    lab.command("reboot", "OTHER")


@pytest.mark.heavy
@pytest.mark.parametrize(("seed", "style"), [(1, "folders"), (2, "in-place"), (3, "shards")])
def test_kills_and_cuts_at_random_moments(lab, seed, style):
    chance = random.Random(seed)
    group(lab, setup=f"--first {chance.choice(['SEAT', 'OTHER'])}")
    before = [leftovers(lab, name) for name in ("SEAT", "OTHER")]
    start(lab, f"--sync --share out --detach --retry 50 resuming.py {style} 600 --every 5 --keep 2 --pause 0.08")
    for _ in range(14):
        time.sleep(chance.uniform(0, 9))
        chance.choice([_kill, _kill, _kill, _cut_links, _cut_the_cable, _reboot])(lab, chance)
    log = the_end(lab)
    assert set(log.weights) == {uninterrupted(f"{RESUMING} folders 600 --every 999 --pause 0")}, log
    assert jobs(lab, "SEAT")[0][1] > 2
    steps = list(map(int, re.findall(r"rank 0: starts after step (\d+)", log.stdout)))
    assert steps == sorted(steps) and steps[-1] > 0, log
    eventually(lambda: [leftovers(lab, name) for name in ("SEAT", "OTHER")] == before, 20)
    eventually(lambda: not any(processes(lab, name, "wslddp |resuming") for name in ("SEAT", "OTHER")), 100)
    again = typed_in(lab, "SEAT", "~/ft", shlex.join(["wslddp", "run", "--share", "out", "resuming.py", style, "600"]))
    assert (again.stdout.count("starts after step 600"), set(again.weights)) == (2, set(log.weights)), again


@pytest.mark.heavy
@pytest.mark.promise
def test_a_paired_pc_that_is_rank_0_reboots(lab):
    lab.up(SEAT="win10", OTHER="win11")
    pair_up(lab, "SEAT", "OTHER", "--at-logon")
    lab.sh("SEAT", f"mkdir ~/ft; cp {RESUMING} ~/ft")
    start(lab, f"{NIGHT} --first OTHER resuming.py folders 60 --stall 40")("in the middle of a save")
    lab.command("reboot", "OTHER", "--new-address")
    log = the_end(lab)
    assert (log.weights, resumed_after(log)) == ([uninterrupted(f"{RESUMING} folders 60 --pause 0")] * 2, [0, 30]), log
