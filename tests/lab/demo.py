"""Two Windows 10 PCs fail as they do for users, are set up, train one model, and are put back."""

import shutil
import sys
import textwrap
import time

from tests.lab.api import TRAIN, Lab

PCS = {"TOWER": "LINK", "LINK": "TOWER"}
SIGNATURE = r"network addresses of \(LINK\.\w*, \d+\) cannot be retrieved.*"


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


def main():
    started = time.monotonic()
    with Lab() as lab:
        heading("Two Windows 10 PCs with WSL2. On TOWER, port 2424 is forwarded and opened by hand.")
        lab.up(TOWER="win10", LINK="win10")
        lab.fault("TOWER", "hand-made")
        lab.fault("LINK", "hosts-by-hand=TOWER")
        shutil.copy(TRAIN, lab.cwd)
        before = {name: lab.state(name) for name in PCS}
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

        heading("Now verify passes.")
        on_both(lab, verify)

        heading("The same torchrun command trains.")
        results = on_both(lab, train, shown=lambda _, output: "\n".join(["...", *output.splitlines()[-3:]]))
        expect(results[0].weights and results[0].weights == results[1].weights, *results)
        print("\nBoth ranks end with the same weights.")

        heading("undo puts both PCs back.")
        on_both(lab, dict.fromkeys(PCS, "wslddp undo --yes"))
        expect(before == {name: lab.state(name) for name in PCS}, "Something was left behind.")
        print("\nEvery file, rule, forward and kernel setting is as it was, the hand-made forward included.")
    print(f"That took {time.monotonic() - started:.0f} s.")
