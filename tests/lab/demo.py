"""Two Windows 10 PCs fail as they do for users, are set up, train through a reboot and a pause, and are put back."""

import itertools
import re
import shutil
import sys
import textwrap
import time

from tests.lab.api import TRAIN, Lab

PCS = {"TOWER": "LINK", "LINK": "TOWER"}
SIGNATURE = r"network addresses of \(LINK\.\w*, \d+\) cannot be retrieved.*"
ROUTINE = re.compile(r"epoch \d+:|saved (out|next)/")
NIGHT = "wslddp run --sync --share out --detach --retry 3 train.py 400 20 --snapshot out/snapshot.pt --resume"
EVENING = "wslddp run --share next --detach --min-pcs 1 train.py 99999 20 --snapshot next/snapshot.pt --resume"


def heading(text):
    print(f"\n=== {text}", flush=True)


def show(name, command, output):
    print(f"\n{name}$ {command}\n{textwrap.indent(output.rstrip(), '    ')}", flush=True)


def expect(condition, *evidence):
    if not condition:
        sys.exit("\n".join(["The demo did not go as it should.", *map(str, evidence)]))


def on_both(lab, commands, status=0, shown=lambda name, output: output if name == "TOWER" else "(much the same)"):
    results = lab.together(**commands)
    for (name, command), done in zip(commands.items(), results, strict=True):
        show(name, command, shown(name, done.stdout))
        expect(done.status == status, done)
    return results


def in_the_project(lab, command):
    """Type a command on TOWER, and give all that it prints."""
    done = lab.run("TOWER", ["sh", "-c", f"cd ~/project; {command} 2>&1"])
    expect(done.status == 0, done)
    return done.stdout


def without_most_epochs(log):
    runs = itertools.groupby(log.splitlines(), lambda line: bool(ROUTINE.search(line)))
    return "\n".join("..." if is_routine else "\n".join(lines) for is_routine, lines in runs)


def fail_and_set_up(lab):
    train = {name: command.replace(TRAIN, "train.py") for name, command in lab.torchrun(*PCS, port=2424).items()}
    verify = {name: f"wslddp verify --peer {other} --port 2424" for name, other in PCS.items()}

    heading("torchrun fails, on a port that no one chose.")
    jobs = {name: lab.start(name, command) for name, command in train.items()}
    show("TOWER", train["TOWER"], f"... {jobs['TOWER'].wait_for(SIGNATURE)[0]}")
    show("LINK", train["LINK"], "(waits)")
    print("\nIt would retry for five minutes and then time out, so the demo stops it here.")
    for job in jobs.values():
        job.process.terminate()
    for job in jobs.values():
        job.wait()

    heading("verify names the causes, on both PCs.")
    on_both(lab, verify, status=1)

    heading("setup, once on each PC.")
    on_both(lab, {name: f"wslddp setup --peer {other} --port 2424 --yes" for name, other in PCS.items()})

    heading("The same torchrun command trains.")
    results = on_both(lab, train, shown=lambda _, output: "\n".join(["...", *output.splitlines()[-3:]]))
    expect(results[0].weights and results[0].weights == results[1].weights, *results)
    print("\nBoth ranks end with the same weights.")


def pair(lab):
    heading("LINK is lent, and TOWER pairs with it. From here on, one seat is enough.")
    command = "wslddp serve --at-logon --yes"
    said = lab.start("LINK", command).wait_for(r"(?s).*Code: (\S+)\n", 120)
    show("LINK", command, said[0])
    for command in (f"wslddp pair LINK --code {said[1]}", "wslddp verify"):
        show("TOWER", command, in_the_project(lab, command))


def train_through_a_reboot(lab):
    heading("A job for the night. Only TOWER has the project.")
    show("TOWER", NIGHT, without_most_epochs(in_the_project(lab, NIGHT)))
    log = lab.start("TOWER", "wslddp logs -f")
    log.wait_for("epoch 45:", 120)

    heading("LINK restarts in the middle of it. No one types anything.")
    lab.command("reboot", "LINK")
    done = log.wait()
    show("TOWER", "wslddp logs -f", without_most_epochs(done.stdout))
    show("TOWER", "wslddp jobs", in_the_project(lab, "wslddp jobs"))
    expect(done.stdout.count("resumed from") == 2 and len(done.weights) == 2 and len(set(done.weights)) == 1, done)
    print("\nThe job has resumed from its snapshot on both PCs, and finished.")


def give_it_back(lab):
    heading("LINK's owner wants to play. With --min-pcs, a job does without it meanwhile.")
    show("TOWER", EVENING, without_most_epochs(in_the_project(lab, EVENING)))
    log = lab.start("TOWER", "wslddp logs -f")
    log.wait_for("epoch 45:", 120)
    for command, awaited in (("--pause 3h", "resumed from"), ("--unpause", r"(?s)takes LINK in.*resumed from")):
        show("LINK", f"wslddp serve {command}", lab.ok("LINK", f"wslddp serve {command}").stdout)
        log.wait_for(awaited, 120)
        time.sleep(4)
        show("TOWER", "wslddp top", in_the_project(lab, "wslddp top"))
    show("TOWER", "wslddp stop", in_the_project(lab, "wslddp stop"))
    expect(log.wait().stdout.count("uses up no retry") == 2, log.wait())
    print("\nThe job has gone on without LINK, and has taken it in again.")


def main():
    started = time.monotonic()
    with Lab() as lab:
        heading("Two Windows 10 PCs with WSL2. On TOWER, port 2424 is forwarded and opened by hand.")
        lab.up(TOWER="win10", LINK="win10")
        lab.fault("TOWER", "hand-made")
        lab.fault("LINK", "hosts-by-hand=TOWER")
        before = {name: lab.state(name) for name in PCS}
        shutil.copy(TRAIN, lab.cwd)
        lab.sh("TOWER", "mkdir ~/project; cp train.py ~/project")
        fail_and_set_up(lab)
        pair(lab)
        train_through_a_reboot(lab)
        give_it_back(lab)

        heading("undo puts both PCs back.")
        on_both(lab, dict.fromkeys(PCS, "wslddp undo --yes"))
        for name in PCS:
            lab.sh(name, "rm -r ~/project")
        lab.fault("LINK", "hosts-by-hand=TOWER")  # at the restart, WSL has written /etc/hosts anew
        after = {name: lab.state(name) for name in PCS}
        expect(before == after, "Something was left behind.", before, after)
        print("\nApart from the project, every file, rule, forward and kernel setting is as it was.")
    print(f"That took {time.monotonic() - started:.0f} s.")
