"""A job with --min-pcs goes on from the controller's copy, and the PC that was away returns."""

import random

import pytest

from tests.unit.sharing import Group, archive
from wslddp.files.saves.exchange import ShareFailed
from wslddp.files.saves.layout import Layout, has_a_file_for_each_rank


@pytest.fixture
def three(tmp_path, no_flushing):
    """A is the controller. The tests make B rank 0."""
    made = Group(tmp_path, 3)
    made.keeps_a_copy = True
    return made


def save_like_the_trainer(group, step, line=0, keep=2):
    first = group.running[0]
    first.write(f"checkpoint-{step}/model.pt", archive(step + line))
    for rank, pc in enumerate(group.running):
        pc.write(f"checkpoint-{step}/rng_state_{rank}.pth", archive(rank + line))
    for old in sorted(first.out.glob("checkpoint-*"), key=lambda path: int(path.name[11:]))[:-keep]:
        first.remove(old.name)
    group.train()


def save_in_place(group, step, line=0):
    group.running[0].write("last.pt", archive(step + line))
    group.train()


def newest(pc):
    """What a script would load."""
    if "last.pt" in pc.files:
        return pc.files["last.pt"]
    last = max((path.name for path in pc.out.glob("checkpoint-*")), key=lambda name: int(name[11:]), default=None)
    return last and pc.files[f"{last}/model.pt"]


@pytest.mark.parametrize("save", [save_like_the_trainer, save_in_place])
@pytest.mark.parametrize("saves_since", [0, 1])
def test_the_job_goes_on_from_the_copy_and_a_later_save_of_the_old_line_is_set_aside(three, save, saves_since):
    a, b, c = three.pcs
    three.begin([b, a, c])
    three.train()
    for step in (10, 20, 30, 40, 50, 60):
        save(three, step)
        if step == 20:
            assert three.copy_the_save().has_content
    three.kill()

    three.begin([a, c])
    assert (newest(a), newest(c), three.outcome.missed_pc) == (archive(20), archive(20), "B")
    assert three.outcome.has_a_save_of_this_job and three.outcome.layout.ranks == 3
    three.train()
    for _ in range(saves_since):
        save(three, 30, line=1000)
    three.stop()

    assert ("overtaken", "B") in three.share([a, c, b])
    assert {newest(pc) for pc in three.pcs} == {archive(1030 if saves_since else 20)}
    assert archive(60) in b.set_aside and a.files == b.files == c.files


def test_only_the_newest_save_is_copied_and_older_ones_come_when_their_pc_returns(three):
    a, b, c = three.pcs
    three.begin([b, a, c])
    three.train()
    for step in (10, 20, 30):
        save_like_the_trainer(three, step, keep=9)
    copied = three.copy_the_save().files
    assert {path.partition(b"/")[0] for path in copied} == {b"checkpoint-30"} and len(copied) == 5
    three.kill()
    three.share([a, c])
    assert three.share([a, c, b]) == [] and "checkpoint-10/model.pt" in a.files and b.set_aside == []


def test_a_first_save_that_rank_0_has_not_delivered_leaves_no_half_behind(three):
    a, b, c = three.pcs
    three.begin([b, a, c])
    three.train()
    save_like_the_trainer(three, 10)
    three.kill()
    three.share([a, c])
    assert (a.files, c.files, three.outcome.has_a_save_of_this_job) == ({}, {}, False)


def test_a_pc_that_does_not_save_is_not_missed(three):
    a, b, c = three.pcs
    three.begin([b, a, c])
    three.train()
    save_in_place(three, 10)
    three.copy_the_save()
    save_in_place(three, 20)
    three.kill()
    three.share([b, a])
    assert (newest(a), three.outcome.missed_pc) == (archive(20), "")


def test_what_the_controller_alone_saves_is_not_copied(three):
    three.begin()
    three.train()
    save_in_place(three, 10)
    assert not three.copy_the_save().has_content


def test_a_save_that_is_replaced_while_it_travels_still_arrives_whole(three):
    a, b, c = three.pcs
    three.begin([b, a, c])
    three.train()
    save_in_place(three, 10)
    three.copy_the_save(meanwhile=lambda: [save_in_place(three, step) for step in (20, 30, 40, 50)])
    three.kill()
    three.share([a, c])
    assert newest(c) == archive(10)


def test_without_the_copy_the_job_waits_and_nothing_is_lost(three):
    a, b, c = three.pcs
    three.begin([b, a, c])
    three.train()
    save_in_place(three, 10)
    three.copy_the_save()
    three.kill()
    for path in (a.folder / ".wslddp/share/out/newest/incoming").iterdir():
        path.unlink()
    with pytest.raises(ShareFailed) as failure:
        three.share([a, c])
    assert (failure.value.cause.code, failure.value.cause.pc) == ("save-elsewhere", "B")
    three.share([a, c, b])
    assert newest(a) == archive(10)


@pytest.mark.parametrize("save", [save_like_the_trainer, save_in_place])
@pytest.mark.parametrize("seed", range(6))
def test_whoever_comes_and_goes_a_job_never_goes_back_behind_a_copied_save_or_onto_an_old_line(three, save, seed):
    chance, line_so_far, safe = random.Random(seed), [None], 0
    for attempt in range(1, 7):
        pcs = [three.pcs[0], *chance.sample(three.pcs[1:], chance.randint(0, 2))]
        chance.shuffle(pcs)
        three.begin(pcs)
        [loaded] = {newest(pc) for pc in pcs}
        del line_so_far[line_so_far.index(loaded) + 1 :]
        assert len(line_so_far) > safe
        safe = len(line_so_far) - 1
        three.train()
        for _ in range(chance.randint(0, 3)):
            step, line = 10 * len(line_so_far), 1000 * attempt
            save(three, step, line)
            line_so_far.append(archive(step + line))
            if chance.random() < 0.5 and three.copy_the_save():
                safe = len(line_so_far) - 1
        chance.choice([three.kill, three.stop])()


@pytest.mark.parametrize(
    ("names", "ranks", "is_so"),
    [
        ("c-10/model.safetensors c-10/rng_state_0.pth c-10/rng_state_1.pth", 2, False),
        ("model-00001-of-00002.safetensors model-00002-of-00002.safetensors", 2, False),
        ("s/__0_0.distcp s/__1_0.distcp s/.metadata", 2, False),
        ("step1/zero_pp_rank_0_mp_rank_00_optim_states.pt step1/zero_pp_rank_1_mp_rank_00_optim_states.pt", 2, True),
        ("step1/zero_pp_rank_0_mp_rank_00_optim_states.pt", 1, True),
        ("e7/shard0.pt e7/shard1.pt e7/shard2.pt", 3, True),
        ("epoch-0.pt", 1, False),
        ("lora_rank_08.pt", 1, False),
    ],
)
def test_which_saves_have_a_file_for_each_rank(names, ranks, is_so):
    assert has_a_file_for_each_rank(names.encode().split(), ranks) == is_so


@pytest.mark.parametrize(
    ("layout", "fitting"),
    [
        (Layout(), [1, 2, 3, 4]),
        (Layout(3, 3), [1, 2, 3, 4]),
        (Layout(3, 3, batches=3), [1, 3]),
        (Layout(2, 3, batches=6), [1, 2, 3]),
        (Layout(2, 2, needs_every_rank=True), [2]),
    ],
)
def test_on_how_many_ranks_a_training_can_go_on(layout, fitting):
    assert list(filter(layout.fits, range(1, 5))) == fitting
