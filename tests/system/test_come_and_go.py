"""PCs that their owners take back, that lose power, and that return."""

import re
import time

import pytest

from tests.lab.api import ROOT
from tests.system.nights import start, the_end
from tests.system.steps import STEPPING, eventually, jobs, lend, pair_up, processes, typed_in, withdraw

pytestmark = pytest.mark.heavy
LIBRARIES = f"--python {ROOT}/.tools/launchers/bin/python"
TRAINER = f"{LIBRARIES} with_trainer.py"


def lent(lab, **kinds):
    """SEAT has a project, and is paired with these PCs. Gives their `wslddp serve`."""
    lab.up(SEAT="linux", **kinds)
    lab.sh("SEAT", f"mkdir ~/ft; cp {STEPPING} {ROOT}/tests/jobs/with_trainer.py ~/ft")
    return {name: pair_up(lab, "SEAT", name) for name in kinds}


def top(lab):
    return lab.ok("SEAT", "wslddp top --json").json


def starts(log):
    """The number of ranks in each attempt, and the step that it has gone on from."""
    return [tuple(map(int, row)) for row in re.findall(r"rank 0 of (\d): starts after step (\d+)", log.stdout)]


def end_it(lab):
    lab.sh("SEAT", "touch ~/ft/enough")
    return the_end(lab)


@pytest.mark.promise
def test_a_pause_or_a_withdrawal_uses_up_no_retry_and_a_pause_outlasts_a_restart(lab):
    serving = lent(lab, BOX="linux")["BOX"]
    wait_for = start(lab, "--sync --share out --detach --retry 1 stepping.py")
    wait_for("step 20,")
    assert "is yours until" in lab.ok("BOX", "wslddp serve --pause 3h").stdout
    assert processes(lab, "BOX", "stepping|launcher|wslddp (part|agent)") == []
    serving.wait_for("is paused until")
    wait_for(r"Waiting for BOX, which its owner has taken back until \d\d:\d\d")
    assert (jobs(lab, "SEAT"), jobs(lab, "BOX")) == ([("waiting", 1, None)], [("stopped", 1, 143)])
    assert "--min-pcs" in top(lab)["held_back_by"]

    lab.command("reboot", "BOX")
    serving, _ = lend(lab, "BOX")
    serving.wait_for("is paused until")
    refused = lab.run("SEAT", "wslddp exec --json -- true")
    assert (refused.status, refused.codes[0]) == (1, "pc-paused"), refused
    assert "It is lent." in lab.ok("BOX", "wslddp serve --unpause").stdout
    wait_for(r"(?s)Attempt 2 .*step \d+,")

    serving.process.terminate()
    serving.wait()
    serving, _ = lend(lab, "BOX")
    log = wait_for(r"(?s).*Attempt 3 .*step \d+,")[0]
    assert log.count("uses up no retry") == 2 and "Error" not in log.replace("RuntimeError", ""), log
    assert "wslddp serve --pause 3h" in lab.ok("BOX", "wslddp stop").stdout
    eventually(lambda: jobs(lab, "SEAT")[0][:2] == ("stopped", 3))
    withdraw(serving)


def test_a_pc_that_cannot_join_for_want_of_counted_steps_says_so(lab):
    lent(lab, BOX="linux")
    lab.ok("BOX", "wslddp serve --pause 1h")
    wait_for = start(
        lab, f"--sync --share out --detach --min-pcs 1 {ROOT}/tests/jobs/paced.py 9999 --no-optimiser --out x"
    )
    wait_for("SEAT alone")
    lab.ok("BOX", "wslddp serve --unpause")
    wait_for("BOX joins after the next save. No step has been counted")
    eventually(lambda: "once steps are counted" in top(lab)["pcs"][1]["remark"])


@pytest.mark.promise
def test_a_job_starts_short_handed_goes_on_without_rank_0_and_takes_pcs_in(lab):
    lent(lab, LINK="linux", BOX="linux")
    lab.ok("BOX", "wslddp serve --pause 1h")
    wait_for = start(lab, "--sync --share out --detach --min-pcs 1 --first LINK stepping.py")
    wait_for("The save is copied to SEAT")
    eventually(lambda: (top(lab)["copied_save"] or {}).get("step", 0) >= 40)
    assert [(pc["name"], (pc["remark"] or "")[:6]) for pc in top(lab)["pcs"]] == [
        ("LINK", ""),
        ("SEAT", ""),
        ("BOX", "paused"),
    ]
    lab.ok("LINK", "wslddp serve --pause 1h")
    wait_for(r"rank 0 of 1: step \d+,")
    for name in ("BOX", "LINK"):
        lab.ok(name, "wslddp serve --unpause")
    wait_for(r"rank 2 of 3: step \d+,")
    log = end_it(lab)

    ranks, steps = zip(*starts(log), strict=True)
    assert ranks in ((2, 1, 3), (2, 1, 2, 3)) and steps[0] == 0 and 40 <= steps[1] < steps[2], log
    assert log.stdout.count("[ranks-changed]") == len(ranks) - 1, log
    assert "goes from 2 to 1" in log.stdout and "BOX, ~/ft: sending" in log.stdout, log
    assert jobs(lab, "SEAT") == [("finished", len(ranks), 0)]
    assert lab.sh("SEAT", "ls ~/ft/.wslddp/share/out").count("newest") == 0


@pytest.mark.promise
def test_a_folder_that_is_resumed_on_fewer_ranks_gets_a_warning(lab):
    serving = lent(lab, BOX="linux")["BOX"]

    def run(words):
        return typed_in(lab, "SEAT", "~/ft", f"wslddp run --json --sync --share out {words} --seconds 0.02 --every 9")

    assert "ranks-changed" not in run("stepping.py --steps 20").codes
    withdraw(serving)
    done = run("--available stepping.py --steps 40")
    [warning] = [item for item in done.findings if item["code"] == "ranks-changed"]
    assert (done.status, warning["severity"]) == (0, "warning") and "from 2 to 1" in warning["summary"], done


def test_a_queued_trial_moves_with_its_save_when_its_pc_is_paused(lab):
    lent(lab, LINK="linux", BOX="linux")
    lab.ok("BOX", "wslddp serve --pause 1h")
    wait_for = start(lab, "--sync --share out --detach --queue --pcs 1 --min-pcs 1 --without SEAT stepping.py")
    wait_for("The save is copied")
    lab.ok("LINK", "wslddp serve --pause 1h")
    eventually(lambda: "to be ready" in (lab.ok("SEAT", "wslddp jobs --json").json["jobs"][0]["waits_for"] or ""))
    lab.ok("BOX", "wslddp serve --unpause")
    assert int(wait_for(r"\[BOX\] rank 0 of 1: starts after step (\d+)")[1]) >= 20


def test_the_trainer_loses_rank_0_to_a_pause_and_a_pc_to_a_power_cut_and_learns_the_same(lab):
    def outcome(done):
        steps, samples, loss = re.search(r"done: (\d+) steps, (\d+) samples, loss (\S+)", done.stdout).groups()
        return int(steps), int(samples), float(loss)

    lent(lab, LINK="linux", BOX="linux")
    undisturbed = outcome(typed_in(lab, "SEAT", "~/ft", f"wslddp run --local --nproc-per-node 3 {TRAINER}"))
    lab.sh("SEAT", "cd ~/ft; rm -r out; echo slow >.wslddpignore; touch slow")
    wait_for = start(lab, f"--sync --share out --detach --min-pcs 1 --first LINK {TRAINER}")
    wait_for("step 30 on 3 ranks")
    lab.ok("LINK", "wslddp serve --pause 3h")
    wait_for(r"(?s)on 2 ranks.*on 2 ranks")
    lab.fault("BOX", "offline")
    lab.command("reboot", "BOX")
    wait_for("on 1 ranks")
    lab.fault("BOX", "home")
    lend(lab, "BOX")
    lab.ok("LINK", "wslddp serve --unpause")
    deadline = time.monotonic() + 300
    while len(lab.ok("SEAT", "wslddp jobs --json").json["jobs"][0]["pcs"]) < 3:
        assert time.monotonic() < deadline, lab.ok("SEAT", "wslddp logs")
        time.sleep(2)
    wait_for(r"(?s)on 1 ranks.*on 3 ranks")
    lab.sh("SEAT", "rm ~/ft/slow")
    log = the_end(lab)

    assert outcome(log)[:2] == undisturbed[:2] == (400, 4800), log
    assert outcome(log)[2] == pytest.approx(undisturbed[2], rel=0.01), log
    assert "accumulates 3 batches, not 2" in log.stdout and "accumulates 6 batches, not 2" in log.stdout, log
    assert lab.sh("SEAT", "ls ~/ft/out").split() == ["checkpoint-390", "checkpoint-400"], log
    assert "inside/waits.py" not in log.stdout, log


def test_lightning_goes_on_without_its_rank_0_and_is_told_what_that_changes(lab):
    lent(lab, LINK="linux")
    lab.sh("SEAT", f"cp {ROOT}/tests/jobs/saving_library.py ~/ft")
    script = f"{LIBRARIES} saving_library.py lightning 8 0.3"
    start(lab, f"--sync --share lightning_logs --detach --min-pcs 1 --first LINK {script}")("The save is copied")
    eventually(lambda: all(pc["waiting_seconds"] is not None for pc in top(lab)["pcs"]))
    lab.ok("LINK", "wslddp serve --pause 1h")
    log = the_end(lab)
    first, second = map(int, re.findall(r"rank 0: starts after step (\d+)", log.stdout))
    assert first == 0 < second and "The number of ranks goes from 2 to 1." in log.stdout, log
    assert "LINK is away with earlier saves and logs" in log.stdout, log


def test_deepspeeds_saves_need_every_rank_so_the_job_waits(lab):
    lent(lab, LINK="linux")
    lab.sh("SEAT", f"cp {ROOT}/tests/jobs/saving_library.py ~/ft")
    wait_for = start(lab, f"--sync --share out --detach --min-pcs 1 {LIBRARIES} saving_library.py deepspeed 8 0.3")
    wait_for("The save is copied")
    lab.ok("LINK", "wslddp serve --pause 1h")
    wait_for("its saves load only on as many ranks")
    lab.ok("LINK", "wslddp serve --unpause")
    log = the_end(lab)
    assert jobs(lab, "SEAT") == [("finished", 2, 0)] and len(log.weights) == 2, log
