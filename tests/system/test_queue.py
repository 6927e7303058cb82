"""A sweep: jobs wait for free PCs, in their order, and bring their results home."""

import pytest

from tests.lab.api import ROOT
from tests.system.steps import eventually, first, pair_up, typed_in


def make_project(lab, name):
    lab.sh(name, f"mkdir ~/ft; cp {ROOT}/tests/jobs/trial.py ~/ft; echo 1 >~/ft/config.yaml")


def seat_with(lab, *remotes):
    lab.up(SEAT="linux", **dict.fromkeys(remotes, "linux"))
    for name in remotes:
        lab.fault(name, "sshd")
    lab.fault("SEAT", "ssh-client", "hosts-by-hand")
    lab.ok("SEAT", f"wslddp setup --yes {' '.join(f'--remote ssh://{name}' for name in remotes)}")
    make_project(lab, "SEAT")


def submit(lab, name, options="--queue --pcs 1", more="", on="SEAT"):
    command = f"wslddp run --json --sync --detach --share out/{name} {options} trial.py {name} {lab.cwd} {more}"
    done = typed_in(lab, on, "~/ft", command)
    assert done.status == 0, done
    return done


def listed(lab, on="SEAT"):
    return {job["id"]: job for job in lab.ok(on, "wslddp jobs --json").json["jobs"]}


def states(lab, on="SEAT"):
    return [job["state"] for job in reversed(listed(lab, on).values())]


def pcs_of(lab, name):
    """The PCs that a trial has started on."""
    return sorted(path.name.partition("-on-")[2] for path in lab.cwd.glob(f"{name}-on-*"))


def let_end(lab, *names):
    for name in names:
        (lab.cwd / name).touch()


@pytest.mark.heavy
@pytest.mark.promise
def test_a_sweep(lab):
    seat_with(lab, "BOX")
    for name, more in (("a", ""), ("b", "--fail"), ("c", ""), ("d", ""), ("e", "")):
        submit(lab, name, more=more)
    eventually(lambda: pcs_of(lab, "a") + pcs_of(lab, "b") == ["SEAT", "BOX"])
    eventually(lambda: listed(lab)["3"]["waits_for"] == "a free PC: job 1 on SEAT and job 2 on BOX run")
    assert "Waiting for job 3, which is ahead in the queue." in lab.ok("SEAT", "wslddp jobs").stdout
    [part] = listed(lab, "BOX").values()
    assert (part["controller_job"], listed(lab)["2"]["parts"]) == ("2", [{"pc": "BOX", "job": part["id"]}])

    assert lab.ok("SEAT", "wslddp stop 4").stdout == "Job 4 is stopped.\n"
    lab.sh("SEAT", "echo 2 >~/ft/config.yaml")
    let_end(lab, "b")
    eventually(lambda: pcs_of(lab, "c") == ["BOX"])
    assert states(lab)[:2] + states(lab)[3:] == ["running", "failed", "stopped", "waiting"]
    assert "has changed since this job was queued: config.yaml." in lab.ok("SEAT", "wslddp logs 3").stdout
    assert lab.sh("BOX", "cat ~/ft/config.yaml; ls ~/ft/out") == "2\nb\nc\n"

    let_end(lab, "a", "e")
    eventually(lambda: states(lab)[4] == "finished")
    let_end(lab, "c")
    eventually(lambda: states(lab) == ["finished", "failed", "finished", "stopped", "finished"])
    assert lab.sh("SEAT", "cd ~/ft/out; cat a/pcs c/pcs e/pcs").split() == ["SEAT", "BOX", "SEAT"]
    assert pcs_of(lab, "d") == []


@pytest.mark.heavy
def test_a_job_for_all_pcs_is_not_overtaken_and_stop_all_empties_the_queue(lab):
    seat_with(lab, "BOX")
    submit(lab, "a", "--without SEAT")
    submit(lab, "b", "--queue")
    submit(lab, "c")
    eventually(lambda: listed(lab)["2"]["waits_for"] == "the end of job 1 on BOX")
    assert (states(lab), pcs_of(lab, "c")) == (["running", "waiting", "waiting"], [])
    let_end(lab, "a")
    eventually(lambda: pcs_of(lab, "b") == ["BOX", "SEAT"])

    [busy] = [item for item in submit(lab, "d", "--without SEAT").findings if item["code"] == "pc-busy"]
    assert (busy["severity"], busy["summary"][:35]) == ("warning", "BOX already runs job 2 (trial.py b ")
    assert lab.ok("SEAT", "wslddp stop --all").stdout == "Jobs 2, 3 and 4 are stopped.\n"
    assert (pcs_of(lab, "c"), states(lab, "BOX")) == ([], ["finished", "stopped", "stopped"])


@pytest.mark.heavy
def test_a_lender_that_runs_another_borrowers_job_is_not_free(lab):
    lab.up(SEAT="linux", OTHER="linux", BOX="linux")
    serving = pair_up(lab, "SEAT", "BOX", f"--peer OTHER={lab.address('OTHER')}")
    serving.kill()
    pair_up(lab, "OTHER", "BOX", f"--new-code --peer SEAT={lab.address('SEAT')}")
    for name in ("SEAT", "OTHER"):
        make_project(lab, name)
    submit(lab, "a", "--without OTHER", on="OTHER")
    submit(lab, "b", "--queue --without SEAT")
    eventually(lambda: listed(lab)["1"]["waits_for"] == "the end of job 1 of OTHER on BOX")
    let_end(lab, "a", "b")
    eventually(lambda: states(lab) == ["finished"])
    assert lab.sh("SEAT", "cat ~/ft/out/b/pcs") == "BOX\n"


@pytest.mark.heavy
def test_a_trial_whose_pc_is_lost_moves_with_the_controllers_saves(lab):
    seat_with(lab, "BOX", "THIRD")
    lab.sh("SEAT", "mkdir -p ~/ft/out/a; echo earlier >~/ft/out/a/pcs")
    submit(lab, "a", "--queue --pcs 1 --retry 1 --without SEAT")
    eventually(lambda: pcs_of(lab, "a") == ["BOX"])
    lab.fault("BOX", "offline")
    eventually(lambda: pcs_of(lab, "a") == ["BOX", "THIRD"], 150)
    let_end(lab, "a")
    eventually(lambda: states(lab) == ["finished"])
    assert (lab.sh("SEAT", "cat ~/ft/out/a/pcs").split(), listed(lab)["1"]["attempt"]) == (["earlier", "THIRD"], 2)


@pytest.mark.heavy
def test_after_a_restart_the_commands_of_jobs_that_never_ran_are_printed(lab):
    lab.up(SEAT="linux")
    make_project(lab, "SEAT")
    assert first(typed_in(lab, "SEAT", "~/ft", "wslddp run --json --queue --pcs 2 trial.py"))[0] == "bad-usage"
    for name in "abc":
        submit(lab, name)
    eventually(lambda: pcs_of(lab, "a"))
    lab.command("reboot", "SEAT")
    _, commands = lab.ok("SEAT", "wslddp jobs").stdout.split("never ran. To go on, run:\n")
    let_end(lab, "b", "c")
    for command in commands.splitlines():
        lab.ok("SEAT", ["bash", "-c", command])
    eventually(lambda: states(lab)[3:] == ["finished"] * 2)
    assert (lab.sh("SEAT", "cat ~/ft/out/[bc]/pcs"), len(commands.splitlines())) == ("SEAT\nSEAT\n", 2)
    assert "To go on, run:" not in lab.ok("SEAT", "wslddp jobs").stdout


@pytest.mark.heavy
def test_the_trainer_and_lightning_take_turns_on_one_pc_and_their_saves_come_home(lab):
    seat_with(lab, "BOX")
    lab.sh("SEAT", f"cp -r {ROOT}/examples/finetune/. {ROOT}/tests/jobs/saving_library.py ~/ft")
    lab.sh("SEAT", "sed -i '/save_strategy/d' ~/ft/config.yaml")
    options = f"--sync --detach --queue --pcs 1 --without SEAT --python {ROOT}/.tools/launchers/bin/python"
    for trial in ("--share out finetune.py config.yaml", "--share lightning_logs saving_library.py lightning 2 0"):
        done = typed_in(lab, "SEAT", "~/ft", f"wslddp run {options} {trial}")
        assert done.status == 0, done
    assert states(lab)[1] == "waiting"
    eventually(lambda: states(lab) == ["finished"] * 2, 240)
    assert "BOX: step 20" in lab.ok("SEAT", "wslddp logs 1").stdout
    assert lab.sh("SEAT", "ls ~/ft/out").split() == ["checkpoint-10", "checkpoint-20"]
    assert lab.sh("SEAT", "ls ~/ft/lightning_logs/version_0/checkpoints").startswith("epoch=1-")
