"""What --share costs a running job, and how that grows. These need no lab."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.bench.measure import ENV, Row, ratio
from tests.unit.folders import write
from tests.unit.sharing import Group
from tests.unit.test_project import sync
from wslddp.files.saves.clock import Clock
from wslddp.inside.traffic import python_path

_STEPS = 200_000
# Saves in each run. The small runs together last as long as the large one, so a slow spell falls on both alike.
_IN_TURN = [*[500] * 5, 5000, *[500] * 5]
_HOOK_ALONE = f"""
import time, torch
from torch.optim.optimizer import _global_optimizer_post_hooks
optimizer = torch.optim.SGD([torch.zeros(1)])
[hook] = _global_optimizer_post_hooks.values()
started = time.thread_time()
for _ in range({_STEPS}):
    hook(optimizer, (), {{}})
print(time.thread_time() - started)
"""


def _counting():
    with closing(Clock()) as clock:
        env = {**ENV, **python_path({}), **clock.variables, "LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": "1"}
        seconds = float(subprocess.run([sys.executable, "-c", _HOOK_ALONE], env=env, stdout=subprocess.PIPE).stdout)
        assert clock.read().fewest == _STEPS
    return Row("counting one step, CPU time", seconds / _STEPS * 1e6, 50, "us")


def _cpu_seconds(action):
    started = time.process_time()
    action()
    return time.process_time() - started


def _files(saves):
    return {f"step-{step}/part{part}": f"{step} {part}" for step in range(saves) for part in range(10)}


def _a_folder_of(saves, top):
    group = Group(top, 2)
    write(group.pcs[0].out, _files(saves))
    yield "--share, first copy", _cpu_seconds(group.share)
    yield "--share, start of an attempt", _cpu_seconds(group.begin)
    yield "--share, ten looks", _cpu_seconds(lambda: group.train(9))
    group.kill()
    yield "--share, after a kill", _cpu_seconds(group.share)
    assert len(group.pcs[1].files) == 10 * saves


def _an_attempt_of(saves, top):
    def train():
        for step in range(saves):
            for rank, pc in enumerate(group.pcs):
                pc.write(f"last/shard{rank}.pt", f"{step:9}")
            group.train(1)

    group = Group(top, 2)
    group.begin()
    yield "--share, watching an attempt's saves", _cpu_seconds(train)
    group.pcs[0].write("last/shard0.pt", "cut")
    group.kill()
    yield "--share, judging them", _cpu_seconds(group.share)
    assert set(group.pcs[0].files.values()) == {f"{saves - 1:9}"}


def _a_project_of(saves, top):
    write(top / "ours", _files(saves))
    yield "--sync, first copy", _cpu_seconds(lambda: sync(top / "ours", top / "theirs"))
    yield "--sync, none changed", _cpu_seconds(lambda: sync(top / "ours", top / "theirs"))


def saves():
    yield _counting()
    for scene, unit in (
        (_a_folder_of, "50,000 files"),
        (_an_attempt_of, "5,000 saves"),
        (_a_project_of, "50,000 files"),
    ):
        times = {}
        for count in _IN_TURN:
            with tempfile.TemporaryDirectory() as top:
                os.environ["XDG_STATE_HOME"] = top
                for what, seconds in scene(count, Path(top)):
                    times.setdefault(what, {}).setdefault(count, []).append(seconds)
        del os.environ["XDG_STATE_HOME"]
        for what, each in times.items():
            yield ratio(f"{what}, {unit} / a tenth", *map(statistics.mean, (each[5000], each[500])), 12)
