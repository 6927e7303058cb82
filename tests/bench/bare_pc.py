"""Benchmarks of --install and --data."""

import re
import statistics
from functools import partial

from tests.bench.measure import Row, medians, ratio, seconds
from tests.lab.api import Lab
from tests.system.steps import serve_an_index, set_pips_index

_PACKAGES = "torch transformers peft"
_SMALL_FILES = """
import os
for number in range(100_000):
    os.makedirs(f"small/{number // 1000}", exist_ok=True)
    with open(f"small/{number // 1000}/{number}.bin", "wb") as file:
        file.write(os.urandom(2000))
"""
# Prints the largest peak of wslddp's own processes on this PC, in kB. The transfer is over when a job starts.
_PEAKS = r"""
for process in /proc/[0-9]*; do
    if tr '\0' ' ' <$process/cmdline | grep -qE 'wslddp (run|agent)'; then grep VmHWM $process/status; fi
done
"""


def _two_pcs(lab):
    """Give the seat an environment and a project, and give the address of its index."""
    lab.up(SEAT="linux", BOX="linux", INDEX="linux")
    lab.fault("BOX", "sshd")
    lab.fault("SEAT", "ssh-client", "hosts-by-hand")
    set_pips_index(lab, "SEAT", index := serve_an_index(lab, "INDEX"))
    lab.sh("SEAT", f"uv venv ~/ddp; uv pip install -p ~/ddp -i {index} {_PACKAGES}")
    for name in ("SEAT", "BOX"):
        lab.sh(name, "mkdir ~/ft; touch ~/ft/train.py")
    return index


def _run(lab, options, job="train.py"):
    return lab.sh("SEAT", f"cd ~/ft; . ~/ddp/bin/activate; wslddp run --remote ssh://BOX {options} {job}")


def _prepare_only(lab, options):
    """Bring what the options ask for, for a job that is then refused at once: BOX has no such script."""
    lab.sh("SEAT", "touch ~/ft/only_here.py")
    done = lab.run(
        "SEAT",
        ["sh", "-c", f"cd ~/ft; . ~/ddp/bin/activate; wslddp run --json --remote ssh://BOX {options} only_here.py"],
    )
    assert done.codes[0] == "script-missing", done


def _beyond_a_start(lab, options, before, theirs, rounds=3):
    """Give the medians of a first transfer, less a start with none, and of another program's, in turns."""

    def afresh(action):
        lab.sh("BOX", before)
        return seconds(action)

    ours, start = partial(_prepare_only, lab, options), partial(_prepare_only, lab, "")
    times = [(afresh(ours) - afresh(start), afresh(theirs)) for _ in range(rounds)]
    return map(statistics.median, zip(*times, strict=True))


def install():
    with Lab() as lab:
        index = _two_pcs(lab)
        pins = " ".join(lab.sh("SEAT", "uv pip freeze -p ~/ddp").split())
        uv_alone = partial(lab.sh, "BOX", f"uv venv ~/own; uv pip install -p ~/own --no-deps -i {index} {pins}")
        nothing = "rm -rf ~/own ~/.cache/uv ~/.local/state/wslddp/environments"
        for link, faults in (("an unlimited link", ()), ("200 Mbit/s", ["slow-link=200"])):
            lab.fault("INDEX", *faults)
            yield ratio(
                f"a first --install / uv alone, on {link}", *_beyond_a_start(lab, "--install", nothing, uv_alone), 1.2
            )


def data():
    with Lab() as lab:
        _two_pcs(lab)
        (lab.cwd / "small_files.py").write_text(_SMALL_FILES)
        lab.sh("SEAT", f"cd ~/ft; python {lab.cwd}/small_files.py; printf 'small/\\nlarge/\\n' >.gitignore")
        lab.sh("SEAT", "cd ~/ft; mkdir large; for n in 1 2 3 4; do head -c 500MB /dev/urandom >large/$n; done")
        nothing = "cd ~/ft; rm -rf small large .wslddp"
        _run(lab, "--install")
        for folder, what, limit in (("large", "2 GB", 1.5), ("small", "100,000 files", 3)):
            rsync = partial(lab.sh, "SEAT", f"rsync -a ~/ft/{folder} BOX:ft/")
            yield ratio(f"--data of {what} / rsync", *_beyond_a_start(lab, f"--data {folder}", nothing, rsync), limit)
            lab.sh("BOX", nothing)
            (lab.cwd / "peaks.sh").write_text(_PEAKS)
            peaks = re.findall(r"VmHWM:\s*(\d+)", _run(lab, f"--data {folder}", f"--no-python sh {lab.cwd}/peaks.sh"))
            yield Row("its memory, the largest of either PC's", max(map(int, peaks)) / 1000, 200, "MB")
        lab.sh("SEAT", "cd ~/ft; rm -r large; mv small ..")
        lab.sh("BOX", "cd ~/ft; mv small ..")
        _run(lab, "--data ../small")
        both, plain = medians(partial(_run, lab, "--install --data ../small"), partial(_run, lab, ""))
        yield Row(
            "--install and --data of 100,000 unchanged files add", both - plain, 2, "s", f"{both:.2f} - {plain:.2f} s"
        )
