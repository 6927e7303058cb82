"""No checkpoint is lost, and none is mixed: with real libraries, with PCs that go, and with what a release has left."""

import random
import re
import time

import pytest

from tests.lab.api import ROOT
from tests.system.nights import NIGHT, RESUMING, TWO_FILES, group, resumed_after, start, the_end, uninterrupted
from tests.system.steps import eventually, first, jobs, pair_up, processes, released, typed_in

LIBRARIES = f"--python {ROOT}/.tools/launchers/bin/python"
SAVING = ROOT / "tests/jobs/saving_library.py"
RESUMES = "--resume-with --resume two_files.py"


def run(lab, words, folder="~/ft"):
    return typed_in(lab, "SEAT", folder, f"wslddp {words}")


@pytest.mark.heavy
@pytest.mark.promise
def test_a_pc_goes_between_two_files_and_again_before_the_results_have_come(lab):
    group(lab, setup="--first OTHER")
    lab.fault("SEAT", "slow-link=100")
    wait_for = start(lab, f"{NIGHT} {RESUMES} 40 --stall 30")
    wait_for("in the middle of a save")
    lab.command("reboot", "OTHER")
    wait_for("in attempt 2")
    lab.sh("OTHER", "head -c 30MB /dev/urandom >~/ft/out/result.bin")
    eventually(lambda: lab.sh("SEAT", "find ~/ft/.wslddp -path '*/incoming/*' -size +1M"), 60)
    lab.command("reboot", "OTHER")
    log = the_end(lab)
    assert (log.weights, resumed_after(log)) == ([uninterrupted(f"{TWO_FILES} 40 --pause 0")] * 2, [0, 20]), log
    assert "have yet to come here" in log.stdout and jobs(lab, "SEAT") == [("finished", 2, 0)], log
    assert lab.sh("SEAT", "cd ~/ft/out; cksum *") == lab.sh("OTHER", "cd ~/ft/out; cksum *")

    shown = run(lab, "clean --dry-run --json").json["leftovers"]
    assert {each["pc"] for each in shown if each["path"].endswith("-unfinished")} == {"SEAT", "OTHER"}, shown
    assert run(lab, "clean --json").codes == ["not-confirmed"]
    assert [each["deleted"] for each in run(lab, "clean --yes --json").json["leftovers"]] == [True] * len(shown)
    assert lab.sh("OTHER", "cd ~/ft; ls out .wslddp/share/out/set-aside | wc -w; ls out").split()[0] == "5"


def _two_files():
    return "out", f"{RESUMES} 250", uninterrupted(f"{TWO_FILES} 250 --pause 0")


def _of_a_library(name):
    weights = uninterrupted(f"{SAVING} {name} 60 0", LIBRARIES)
    return "lightning_logs" if name == "lightning" else "out", f"{LIBRARIES} {SAVING} {name} 60 0.05", weights


def _kill_at_random_moments(lab, wait_for, chance, trains):
    for attempt in (1, 2, 3):
        wait_for(rf"(?s){trains}" if attempt == 1 else rf"(?s)Attempt {attempt} of.*{trains}")
        time.sleep(chance.uniform(1, 4))
        if chance.random() < 0.7:
            lab.command("reboot", "OTHER")
        else:
            lab.sh("SEAT", f"kill -9 {processes(lab, 'SEAT', 'launcher.py')[0]}")


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("script", "seed"), [("two files", 1), ("lightning", 1), ("deepspeed", 2), ("shards", 2), ("async-shards", 1)]
)
def test_kills_at_random_moments_end_with_the_weights_of_an_undisturbed_run(lab, script, seed):
    folder, words, weights = _two_files() if script == "two files" else _of_a_library(script)
    group(lab, setup=f"--first {'OTHER' if seed % 2 else 'SEAT'}")
    wait_for = start(lab, f"--sync --share {folder} --detach --retry 9 --env OMP_NUM_THREADS {words}")
    _kill_at_random_moments(lab, wait_for, random.Random(f"{script} {seed}"), "starts after step")
    log = the_end(lab)
    steps = resumed_after(log)
    assert (log.weights, len(steps), steps == sorted(steps), steps[-1] > 0) == ([weights] * 2, 4, True, True), log


@pytest.mark.heavy
def test_kills_at_random_moments_of_the_trainer(lab):
    group(lab, setup="--first OTHER")
    words = f"{LIBRARIES} finetune.py config.yaml"
    edits = (
        "s/max_steps: .*/max_steps: 1200/; s/save_steps: .*/save_steps: 20/; s/save_strategy: .*/save_total_limit: 2/"
    )
    lab.sh("SEAT", f"cp -r {ROOT}/examples/finetune/. ~/ft; sed -i '{edits}' ~/ft/config.yaml; cp -r ~/ft ~/whole")
    whole = run(lab, f"run --local --nproc-per-node 2 {words}", "~/whole")
    # The number of threads changes the arithmetic.
    wait_for = start(lab, f"--sync --share out --detach --retry 9 --env OMP_NUM_THREADS {words}")
    _kill_at_random_moments(lab, wait_for, random.Random(1), r"\d/1200")
    log = the_end(lab)
    assert (log.weights, jobs(lab, "SEAT")[0][1]) == (whole.weights, 4), log
    assert len(re.findall(r"resuming from out/checkpoint-\d+", log.stdout)) == 6, log
    assert lab.sh("SEAT", "ls ~/ft/out").split() == ["checkpoint-1180", "checkpoint-1200"]


@pytest.mark.heavy
@pytest.mark.parametrize("where", ["on a Windows drive", "at a mount point"])
def test_a_save_that_does_not_load_makes_way_for_the_one_before(lab, where):
    group(lab, seat="win10" if "Windows" in where else "linux", setup="--first SEAT")
    folder = "/mnt/c/Users/student/ft" if "Windows" in where else "/home/student/ft"
    lab.sh("SEAT", f"[ -d {folder} ] || cp -r ~/ft {folder}; mkdir {folder}/out")
    if "mount" in where:
        lab.fault("SEAT", f"second-disk={folder}/out")
    done = run(lab, f"run --sync --share out --retry 3 {RESUMES} 40 --spoil 20", folder)
    assert (done.status, resumed_after(done), jobs(lab, "SEAT")) == (0, [0, 10], [("finished", 3, 0)]), done
    assert done.weights == [uninterrupted(f"{TWO_FILES} 40 --pause 0")] * 2 and "tried once" in done.stderr, done


@pytest.mark.heavy
@pytest.mark.promise
def test_the_commands_that_jobs_prints_resume_and_fetch(lab):
    group(lab, setup="--first OTHER")
    for words in ("--resume-with x", "--share out --resume-with ''", '--share out --resume-with "\'"'):
        assert run(lab, f"run --json {words} two_files.py 1").codes == ["bad-usage"], words
    lab.fault("SEAT", "slow-link=100")
    start(lab, f"--sync --share out --detach --retry 1 --timeout 9 {RESUMES} 80")("saved step 30")
    lab.command("reboot", "SEAT")
    eventually(lambda: not processes(lab, "OTHER", "two_files.py"), 90)
    resume = lab.ok("SEAT", "wslddp jobs").stdout.splitlines()[-1]
    assert resume.endswith("two_files.py 80 --resume")
    lab.ok("SEAT", ["bash", "-c", resume])
    lab.sh("OTHER", "head -c 30MB /dev/urandom >~/ft/out/result.bin")
    eventually(lambda: lab.sh("SEAT", "find ~/ft/.wslddp -path '*/incoming/*' -size +1M"), 60)
    lab.command("reboot", "OTHER")
    lab.fault("OTHER", "offline")
    log = lab.start("SEAT", "wslddp logs -f").wait(200)
    assert log.weights == [uninterrupted(f"{TWO_FILES} 80 --pause 0")] * 2 and resumed_after(log)[0] >= 20, log
    listing = lab.ok("SEAT", "wslddp jobs").stdout
    fetch = re.search(r"without training, run\s+`([^`]*)`", log.stdout)[1]
    assert (listing.splitlines()[-1].strip(), listing.count("To go on")) == (fetch, 1), listing
    assert lab.run("SEAT", ["bash", "-c", fetch]).status == 1
    lab.fault("OTHER", "home")
    lab.ok("SEAT", ["bash", "-c", fetch])
    assert lab.sh("SEAT", "cd ~/ft/out; cksum *") == lab.sh("OTHER", "cd ~/ft/out; cksum *")


@pytest.mark.heavy
@pytest.mark.promise
def test_a_second_sync_leaves_a_running_job_alone_and_a_log_may_grow_in_the_folder(lab):
    group(lab)
    command = "cd ~/ft; mkdir out; wslddp run --sync --share out two_files.py 150 2>&1 | tee out/train.log"
    job = lab.start("SEAT", ["bash", "-o", "pipefail", "-c", command])
    job.wait_for("saved step 10")
    lab.sh("SEAT", "echo 'raise SystemExit(1)' >~/ft/later.py")
    assert first(run(lab, "run --json --sync --share out later.py")) == ("project-in-use", "OTHER")
    assert "later.py" not in lab.sh("OTHER", "ls ~/ft")
    done = job.wait()
    assert (done.status, "set-aside" in done.stdout, lab.sh("SEAT", "cat ~/ft/out/train.log")) == (
        0,
        False,
        done.stdout,
    )


@pytest.mark.heavy
@pytest.mark.promise
def test_two_projects_that_map_to_one_path_keep_their_own_results(lab):
    group(lab, seat="win10", setup="--first OTHER")
    folders = {"~/ft": 10, "/mnt/c/Users/student/ft": 20}
    lab.sh("SEAT", "mkdir ~/ft/data; echo data/ >~/ft/.gitignore; cp -r ~/ft /mnt/c/Users/student/")
    lab.sh("OTHER", "mkdir ~/ft")
    said = [run(lab, f"run --sync --share out two_files.py {steps}", folder) for folder, steps in folders.items()]
    assert ["now belongs to this project" in done.stderr for done in said] == [True, False], said
    assert all("leaves out what git ignores: data/" in done.stderr for done in said), said
    for folder, steps in folders.items():
        done = run(lab, f"run --sync --share out two_files.py {steps} --resume", folder)
        assert (done.status, resumed_after(done)) == (0, [steps]), done
        assert "set-aside" not in done.stderr and "leaves out" not in done.stderr, done


@pytest.mark.heavy
def test_free_space_in_wsl_is_that_of_the_windows_drive(lab):
    group(lab, other="win10")
    lab.fault("OTHER", "drive-free=100")
    lab.sh("SEAT", "truncate -s 200M ~/ft/data.bin")
    assert first(run(lab, "run --json --sync two_files.py 1")) == ("sync-no-space", "OTHER")
    lab.sh("SEAT", "cd ~/ft; mkdir out; mv data.bin out")
    assert first(run(lab, "run --json --sync --share out two_files.py 1")) == ("share-failed", "OTHER")


@pytest.mark.heavy
@pytest.mark.promise
def test_clean_on_a_lender_deletes_only_what_the_borrower_has_brought(lab):
    lab.up(SEAT="linux", OTHER="linux")
    pair_up(lab, "SEAT", "OTHER")
    lab.sh("SEAT", f"mkdir -p ~/ft/out; cp {TWO_FILES} ~/ft; echo first >~/ft/out/model.pt")
    lab.sh("OTHER", "mkdir -p ~/ft/out; echo mine >~/ft/out/model.pt")
    for _ in range(2):
        assert run(lab, "run --sync --share out --first SEAT two_files.py 10").status == 0
    assert [each["bytes"] for each in run(lab, "clean --yes --json").json["leftovers"] if each["pc"] == "OTHER"] == [6]
    assert lab.sh("OTHER", "cat ~/ft/.wslddp/share/out/set-aside/*/*") == "mine\n"
    lab.sh("OTHER", "cd ~/ft/.wslddp/share/out/set-aside/*; truncate -s 6G large")
    assert "much-set-aside" not in run(lab, "run --json two_files.py 1").codes
    assert "much-set-aside" in typed_in(lab, "OTHER", "~/ft", "wslddp run --json --local two_files.py 1").codes


@pytest.mark.heavy
@pytest.mark.parametrize("style", ["folders", "in-place"])
@pytest.mark.promise
def test_a_job_that_the_last_release_has_left_half_done_goes_on(lab, style):
    group(lab)
    old = released(lab, "f0dbab7")
    job = lab.start(
        "SEAT",
        ["sh", "-c", f"cd ~/ft; {old} run --local --nproc-per-node 2 --share out resuming.py {style} 60 --stall 30"],
    )
    job.wait_for("in the middle of a save")
    time.sleep(0.5)
    lab.command("reboot", "SEAT")
    done = run(lab, f"run --sync --share out resuming.py {style} 60")
    assert (done.weights, resumed_after(done)) == ([uninterrupted(f"{RESUMING} folders 60 --pause 0")] * 2, [20]), done
