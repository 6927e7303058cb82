"""Random histories of jobs, failures and work by hand, in which nothing may be lost or mixed."""

import itertools
import os
import random
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from tests.unit.folders import Cut, Line, files_in
from tests.unit.sharing import Group, archive, until_the_next_tick, weights
from wslddp.files.project import owner
from wslddp.files.project.messages import Claim
from wslddp.files.saves import last_attempt

pytestmark = pytest.mark.usefixtures("no_flushing")


def share_after_a_cut(group, chance, share):
    """Have an exchange cut off at some request first, as often as not."""
    if chance.random() < 0.5:
        (victim := chance.choice(group.pcs)).most_requests = chance.randrange(7)
        with suppress(Cut):
            share()
        victim.most_requests = float("inf")
    share()


@pytest.mark.parametrize("seed", range(30))
def test_a_job_that_is_killed_anywhere_goes_on_from_one_of_its_last_two_saves(tmp_path, seed):
    chance = random.Random(seed)
    group = Group(tmp_path, chance.choice([1, 2, 3]))
    writers, folder = range(chance.choice([1, len(group.pcs)])), chance.choice(["step-{}/", "last/", ""])
    content = chance.choice([weights, archive])

    def save(step):
        names = [f"{folder.format(step)}{kind}{rank}" for kind in ("model", "optimizer") for rank in writers]
        return {name: content(100 * step + number) for number, name in enumerate(names)}

    done = 0
    for _ in range(5):
        group.begin()
        group.train()
        for step in range(done + 1, done + chance.randint(2, 4)):
            for path, data in save(step).items():
                group.pcs[int(path[-1])].write(path, data)
                group.look() if chance.random() < 0.3 else None
            if "{" in folder and (group.pcs[0].out / folder.format(step - 2)).exists():
                group.pcs[0].remove(folder.format(step - 2))
            group.train()
            done = step
        begun = list(save(done + 1).items())[: chance.randint(0, len(save(0)))]
        is_cut = chance.random() < 0.5
        for path, data in begun:
            is_last = is_cut and path == begun[-1][0]
            cut = data[: chance.randrange(len(data) * 8 // 10)] if is_last else data
            group.pcs[int(path[-1])].write(path, cut, stays_open=is_last and chance.random() < 0.5)
            group.look() if chance.random() < 0.5 else None
        chance.choice([group.kill, group.stop])()
        share_after_a_cut(group, chance, group.share)
        done += len(begun) == len(save(0)) and not is_cut
        for pc in group.pcs:
            assert save(done).items() <= pc.files.items() and not (pc.out / f"step-{done + 1}").exists()
            assert pc.files.items() <= {item for step in range(done + 1) for item in save(step).items()}


class History:
    """Two projects on the controller, which both map to one path on the other PC."""

    NAMES = ("last.pt", "best/model.pt", "best/notes", "step-1/model.pt", "step-2/model.pt", "step-2/shard")

    def __init__(self, top, chance):
        self.top, self.chance, self.numbers = top, chance, itertools.count()
        self.projects = [Group(top / name, 2) for name in ("first", "second")]
        for group in self.projects:
            names = owner.names_of(str(group.pcs[0].folder))
            with Line(top / "other/ft", names) as line:
                line.ask(Claim(), Claim)
            folder = Path(os.fsdecode(line.welcome.folder))
            group.pcs[1].folder, group.pcs[1].out = folder, folder / "out"

    def contents(self, pc):
        """All that a PC has for a project, wherever it lies."""
        return Counter([*pc.files.values(), *pc.set_aside])

    def change(self, pc, owed):
        """Write or delete something, as the script or the user. That very copy is then owed no more."""
        name, action = self.chance.choice(self.NAMES), self.chance.random()
        name = self.chance.choice([name, name.partition("/")[0]]) if action < 0.3 else name
        for path, content in pc.files.items():
            if f"{path}/".startswith(f"{name}/"):
                owed[pc].discard(content)
        if action >= 0.3:
            pc.write(name, archive(next(self.numbers))[: None if action < 0.9 else 300])
        elif (pc.out / name).exists():
            pc.remove(name)

    def job(self, group, owed):
        chance = self.chance
        group.new_job()
        for pc in group.pcs:
            owed[pc] |= set(pc.files.values())  # what a PC had before the job began
        pcs = chance.choice([group.pcs, group.pcs, group.pcs[::-1], group.pcs[:1]])
        for attempts_left in reversed(range(chance.randint(1, 3))):
            share_after_a_cut(group, chance, lambda: group.share(pcs))
            group.begin(pcs, swap=chance.choice(["", "", "to-the-save-before", "to-the-newer-save"]))
            for _ in range(chance.randrange(6)):
                group.train(chance.choice([0, 2, 2]))
                self.change(chance.choice([pcs[0], *pcs]), owed)
            ends = [group.kill, group.stop, *[group.succeed] * 4 * (not attempts_left)]
            chance.choice(ends)()
        if chance.random() < 0.8:  # or else the controller is killed
            share_after_a_cut(group, chance, lambda: group.bring_home(pcs))
            owed[group.pcs[0]] |= set(group.pcs[0].files.values())


@pytest.mark.parametrize("seed", range(40))
def test_no_result_is_ever_gone_unless_that_very_copy_was_removed(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(last_attempt, "_AFTER_A_KILL", 0)
    history = History(tmp_path, chance := random.Random(seed))
    owed = {pc: set() for group in history.projects for pc in group.pcs}
    for _ in range(14):
        group = chance.choice(history.projects)
        others = {pc: files_in(pc.out) for pc in owed if pc not in group.pcs}
        if chance.random() < 0.5:
            history.job(group, owed)
        else:  # by hand, or in a run without --share
            for _ in range(chance.randint(1, 3)):
                history.change(chance.choice(group.pcs), owed)
            until_the_next_tick(tmp_path)
        assert all(owed[pc] <= history.contents(pc).keys() for pc in owed)
        assert others == {pc: files_in(pc.out) for pc in others}
    assert any(owed.values())
