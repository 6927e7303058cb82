"""Which state of a shared folder a job goes on from, for the ways in which people save."""

import os
import time

import pytest

from tests.unit.sharing import Group, archive, weights
from wslddp.files import room
from wslddp.files.saves import spares, watcher

UNFINISHED = "checkpoint-set-aside"


def save_both(pc, step, content=archive):
    pc.write("model.pt", content(step))
    pc.write("optimizer.pt", content(step + 1000))


def both(step, content=archive):
    return {"model.pt": content(step), "optimizer.pt": content(step + 1000)}


def test_lightning_replaces_each_checkpoint_below_a_folder_that_it_sets_up_first(two):
    a, b = two.pcs
    name = "lightning_logs/version_0/checkpoints/epoch={0}-step={0}0.ckpt".format
    two.begin()
    a.write("lightning_logs/version_0/hparams.yaml", "{}\n")
    two.train()
    for epoch in range(5):
        a.write(name(epoch), archive(epoch))
        if epoch:
            a.remove(name(epoch - 1))
        a.write("lightning_logs/version_0/metrics.csv", f"{epoch},0.5\n", mode="ab")
        two.train()
    two.kill()
    assert two.share() == []
    assert a.files == b.files and [path for path in b.files if path.endswith(".ckpt")] == [name(4)]
    assert two.outcome.has_a_save_of_this_job


def test_hydra_writes_its_settings_at_the_start_and_the_job_is_stopped(two):
    a, b = two.pcs
    two.begin()
    for pc in two.pcs:
        pc.write("2026-01-02/03-04-05/.hydra/config.yaml", "rate: 1\n")
    two.train()
    for step in (1, 2, 3):
        b.write(f"2026-01-02/03-04-05/step-{step}.pt", archive(step))
        two.train(steps=2 * (step < 3))
    two.stop()
    assert (two.bring_home(), len(a.files)) == ([], 4)


def test_what_was_only_set_up_is_no_save_to_resume_from(alone):
    alone.begin()
    alone.pcs[0].write("hparams.yaml", "{}\n")
    for step in range(6):
        alone.pcs[0].write("train.txt", f"step {step}\n", mode="ab")
        alone.train(1)
    alone.kill()
    assert (alone.share(), alone.outcome.has_a_save_of_this_job) == ([], False)


@pytest.mark.parametrize("name", ["ckpt.pt", "state.bin"])
def test_a_script_that_saves_again_what_it_has_loaded_still_has_a_save(alone, name):
    [pc] = alone.pcs
    alone.begin()
    alone.train()
    pc.write(name, weights(1))
    alone.train()
    alone.kill()
    alone.begin()
    pc.write(name, weights(1, rank=9))
    alone.train()
    alone.kill()
    alone.share()
    assert (alone.outcome.has_a_save_of_this_job, pc.files) == (True, {name: weights(1, rank=9)})
    alone.new_job()
    assert (alone.share(), alone.outcome.has_a_save_of_this_job) == ([], False)


@pytest.mark.parametrize("content", [archive, weights])
@pytest.mark.parametrize("earlier", ["in this attempt", "in the attempt before", "by hand"])
@pytest.mark.parametrize("is_seen", [True, False])
def test_two_files_that_are_overwritten_in_turn_stay_of_one_save(two, content, earlier, is_seen):
    a, b = two.pcs
    if earlier == "by hand":
        save_both(a, 2, content)
    two.begin()
    for step in (1, 2) if earlier != "by hand" else ():
        two.train()
        save_both(a, step, content)
    two.train()
    if earlier == "in the attempt before":
        two.kill()
        two.begin()
        two.train()
    a.write("model.pt", content(3))
    if is_seen:
        two.look()
    two.kill()
    assert two.share() == [(UNFINISHED, "A")]
    assert (a.files, b.files, a.set_aside) == (both(2, content), both(2, content), [content(3)])


def test_saves_that_follow_each_other_unseen_are_not_mixed(alone):
    [pc] = alone.pcs
    alone.begin()
    alone.train()
    save_both(pc, 1)
    alone.train()
    save_both(pc, 2)
    pc.step()
    pc.write("model.pt", archive(3))
    alone.stop()
    assert (alone.share(), pc.files) == ([(UNFINISHED, "A")], both(1))


def test_shards_at_the_top_with_an_index(alone):
    [pc] = alone.pcs
    names = ["model-00001-of-00002.bin", "model-00002-of-00002.bin", "model.index"]
    alone.begin()
    alone.train()
    for name in names:
        pc.write(name, weights(1))
    alone.train()
    for name in names[:2]:
        pc.remove(name)
    pc.write(names[0], weights(2))
    alone.look()
    alone.kill()
    alone.share()
    assert pc.files == dict.fromkeys(names, weights(1))


def test_best_and_last_with_logs_of_every_kind(two):
    a, b = two.pcs
    two.begin()
    a.write("wandb/run-1.dat", "", stays_open=True)
    for step in range(1, 13):
        a.write("run/results.txt", f"step {step}\n", mode="ab", stays_open=step == 1)
        a.write("status", f"{step % 3}")
        if step % 4 == 0:
            a.write("run/epochs", f"epoch {step}\n", mode="ab")
            a.write("run/weights/last.pt", archive(step))
        if step == 4:
            a.write("run/weights/best.pt", archive(step))
        two.train(1)
    a.write("run/epochs", "the next\n", mode="ab")
    a.write("run/weights/last.pt", archive(16)[:99])
    logs = {path: content for path, content in a.files.items() if not path.endswith(".pt")}
    two.kill()
    assert (two.share(), a.set_aside) == ([(UNFINISHED, "A")], [archive(16)[:99]])
    assert b.files == a.files == logs | {"run/weights/best.pt": archive(4), "run/weights/last.pt": archive(12)}


def test_a_pointer_that_happens_to_grow_is_no_log(alone):
    [pc] = alone.pcs
    alone.begin()
    for step in (1, 10):
        alone.train()
        pc.write(f"step{step}/model.pt", archive(step))
        pc.write("latest", f"step{step}")
    alone.train()
    pc.write("latest", "step100")
    alone.kill()
    alone.share()
    assert pc.files["latest"] == "step10"


@pytest.mark.parametrize("has_optimiser", [True, False])
def test_json_lines_in_a_json_file(alone, has_optimiser):
    [pc] = alone.pcs
    alone.begin(has_optimiser=has_optimiser)
    for step in (1, 2):
        alone.train(2 * has_optimiser)
        pc.write(f"step-{step}/history.json", '{"loss": 1}\n{"loss": 2}\n')
    alone.kill()
    assert (alone.share(), len(pc.files)) == ([], 2)


def test_a_first_save_that_pauses_between_two_files(alone, monkeypatch):
    monkeypatch.setattr(watcher, "_QUIET", 0)
    [pc] = alone.pcs
    alone.begin()
    alone.train()
    pc.write("config.json", "{}")
    alone.look()
    alone.look()
    pc.write("model.bin", weights(1))
    alone.train()
    alone.stop()
    assert (alone.share(), sorted(pc.files)) == ([], ["config.json", "model.bin"])


@pytest.mark.parametrize("how", ["open", "closed", "a file short", "only the folder", "a rank short", "unseen"])
def test_a_half_written_save_is_set_aside_on_every_pc_and_still_brought_home(two, how):
    a, b = two.pcs
    two.begin()
    two.train()
    for step in (1, 2):
        a.write(f"step-{step}/shard0", weights(step, 0))
        a.write("latest", f"step-{step}")
        if step == 1:
            b.write("step-1/shard1", weights(1, 1))
            b.write("step-1/random1", weights(1, 2))
            two.train()
    if how in ("open", "closed", "unseen", "a file short"):
        b.write("step-2/random1", weights(2, 2))
    if how in ("open", "closed", "unseen"):
        b.write("step-2/shard1", weights(2, 1)[: None if how == "open" else 300], stays_open=how == "open")
    if how == "only the folder":
        (b.out / "step-2").mkdir()
    if how != "unseen":
        two.look()
    written = [content for pc in two.pcs for path, content in pc.files.items() if "step-2" in path + content]
    two.kill()
    assert (UNFINISHED, "A") in two.bring_home()
    assert sorted(os.listdir(a.out)) == ["latest", "step-1"] and os.listdir(b.out) == ["step-1"]
    assert (len(a.files), a.files["latest"], a.set_aside) == (4, "step-1", sorted(written))
    assert two.bring_home() == []


def test_a_save_that_was_finished_just_before_the_end_counts(two):
    a, b = two.pcs
    two.begin()
    for step in (1, 2):
        two.train()
        for rank, pc in enumerate(two.pcs):
            pc.write(f"step-{step}/shard{rank}", weights(step, rank))
    two.kill()
    assert (two.share(), len(b.files), a.files) == ([], 4, b.files)


def test_one_short_shard_among_many_is_seen(alone):
    [pc] = alone.pcs
    alone.begin()
    for step in (1, 2):
        alone.train()
        for rank in range(8):
            pc.write(f"step-{step}/shard{rank}", weights(step, rank)[: 400 if (step, rank) == (2, 7) else None])
    alone.kill()
    assert (alone.share(), os.listdir(pc.out)) == ([(UNFINISHED, "A")], ["step-1"])


@pytest.mark.parametrize("jump", [-(10**9), 10**9])
def test_shards_that_are_overwritten_are_never_a_save_apart_whatever_a_clock_does(two, jump):
    a, b = two.pcs
    two.begin()
    for step in (1, 2, 3):
        two.train()
        b.now += jump * (step == 2)
        for rank, pc in enumerate(two.pcs[: 1 if step == 3 else 2]):
            pc.write(f"last/shard{rank}", weights(step, rank))
    two.look()
    two.kill()
    two.share()
    assert a.files == b.files == {"last/shard0": weights(2, 0), "last/shard1": weights(2, 1)}


def test_a_save_that_one_pc_has_lost_with_its_power_does_not_count(two):
    a, b = two.pcs
    two.begin()
    for step in (1, 2):
        two.train()
        a.write("shard0", weights(step, 0))
        b.write("shard1", weights(1, 1)) if step == 1 else None  # its second never reaches the disk
    a.look()
    a.step()
    a.look()
    two.kill()
    two.share()
    assert a.files == b.files == {"shard0": weights(1, 0), "shard1": weights(1, 1)}


def test_a_pc_that_saves_and_is_away_gets_the_same_verdict_later(two):
    a, b = two.pcs
    two.begin()
    for step in (1, 2):
        two.train()
        for rank, pc in enumerate(two.pcs):
            pc.write(f"shard{rank}", weights(step, rank))
    two.look()
    two.kill()
    assert (two.share([a]), a.files) == ([(UNFINISHED, "A")], {"shard0": weights(1, 0)})
    assert (two.share(), a.files) == ([(UNFINISHED, "B")], {"shard0": weights(1, 0), "shard1": weights(1, 1)})
    assert a.files == b.files


@pytest.mark.parametrize("is_finished", [True, False])
def test_nothing_is_proven_while_a_save_goes_on_in_the_background(two, is_finished):
    a, b = two.pcs
    two.begin()
    for step in (1, 2):
        two.train()
        for rank, pc in enumerate(two.pcs):
            pc.read_as(background_saves=step, is_saving=True)
            pc.write(f"step-{step}/__{rank}_0.distcp", weights(step, rank))
        two.train(12)
        if step == 1 or is_finished:
            a.write(f"step-{step}/.metadata", "index")
            for pc in two.pcs:
                pc.read_as(is_saving=False)
    two.train()
    two.kill()
    two.share()
    assert sorted(os.listdir(a.out)) == sorted(os.listdir(b.out)) == ["step-1", "step-2"][: 1 + is_finished]


def test_shards_are_not_taken_for_unfinished_while_the_pc_with_their_index_is_away(two):
    a, b = two.pcs
    two.begin(has_optimiser=False)
    a.write("step-1/.metadata", "index")
    b.write("step-1/__1_0.distcp", weights(1))
    two.kill()
    assert (two.share([b]), two.share(), len(a.files)) == ([], [], 2)


def test_background_saves_that_never_leave_a_gap_lose_only_the_last(alone):
    [pc] = alone.pcs
    alone.begin()
    for step in (1, 2, 3):
        alone.train()
        pc.write(f"step-{step - 1}/.metadata", "index")
        pc.read_as(background_saves=step, is_saving=True)
        pc.write(f"step-{step}/__0_0.distcp", weights(step))
    alone.look()
    alone.kill()
    assert (alone.share(), pc.set_aside) == ([(UNFINISHED, "A")], [weights(3)])


@pytest.mark.parametrize("has_optimiser", [True, False])
@pytest.mark.parametrize("is_alone", [True, False])
def test_pruning_for_a_save_that_then_fails_does_not_lose_the_last_one(tmp_path, has_optimiser, is_alone):
    group = Group(tmp_path, 1 if is_alone else 2)
    pc = group.pcs[0]
    group.begin()
    pc.write("step-1/model.pt", archive(1))
    group.succeed()
    group.begin(has_optimiser=has_optimiser)
    group.train(2 * has_optimiser)
    pc.remove("step-1")
    group.look()
    pc.write("step-2/model.pt", archive(2)[:50], stays_open=True)
    group.look()
    group.kill()
    group.share()
    assert [each.files for each in group.pcs] == [{"step-1/model.pt": archive(1)}] * len(group.pcs)


def test_a_script_that_has_deleted_its_only_save_and_written_none_gets_it_back(alone):
    [pc] = alone.pcs
    alone.begin()
    alone.train()
    pc.write("step-1.pt", archive(1))
    alone.train()
    pc.remove("step-1.pt")
    alone.stop()
    assert (alone.share(), pc.files) == ([], {"step-1.pt": archive(1)})


@pytest.mark.parametrize("saves", [0, 1, 3])
@pytest.mark.parametrize("script", ["has no optimiser", "saves at every step"])
def test_where_nothing_is_proven_only_what_is_broken_goes(alone, saves, script):
    [pc] = alone.pcs
    pc.write("gpt2.pt", archive(0))
    alone.begin(has_optimiser=script != "has no optimiser")
    for step in range(1, 1 + (saves if script == "has no optimiser" else 12 + saves)):
        pc.step() if script == "saves at every step" else None
        pc.write("gpt2.pt", archive(step))
        alone.look()
        alone.look()
    whole = pc.files
    pc.write("notes.bin", "half of someth", stays_open=True)
    pc.write("gpt2.pt", archive(99)[:400])
    alone.look()
    alone.kill()
    alone.share()
    assert (pc.files, pc.set_aside) == (whole | {"notes.bin": "half of someth"}, [archive(99)[:400]])


def test_with_no_room_for_a_copy_it_warns_and_never_rolls_back(alone, monkeypatch):
    [pc] = alone.pcs
    alone.begin()
    monkeypatch.setattr(room, "free_bytes", lambda _: 1000)
    for step in (1, 2):
        alone.train()
        save_both(pc, step)
    alone.train()
    pc.write("model.pt", archive(3))
    alone.kill()
    assert (alone.share(), pc.has_lacked_room, pc.files) == ([], True, both(2) | {"model.pt": archive(3)})


def test_with_no_room_what_the_script_has_pruned_is_not_held_on_to(alone, monkeypatch):
    [pc] = alone.pcs
    alone.begin()
    monkeypatch.setattr(room, "free_bytes", lambda _: 1000)
    for step in (1, 2, 3):
        pc.write(f"step-{step}.pt", archive(step))
        pc.remove(f"step-{step - 1}.pt") if step > 1 else None
        alone.train()
    assert [path.stat().st_nlink for path in pc.folder.glob(".wslddp/share/out/copies/*")] == [2]


def test_only_a_few_copies_are_kept_and_none_of_a_series(alone):
    [pc] = alone.pcs
    alone.begin()
    for step in range(12):
        alone.train()
        pc.write("last.pt", archive(step))
        pc.write(f"step-{step}.pt", archive(step))
    alone.train()
    copies = [path for path in pc.folder.glob(".wslddp/share/out/copies/*") if path.stat().st_nlink == 1]
    assert sorted(path.read_bytes().decode("latin-1") for path in copies) == sorted(map(archive, (0, 10, 11)))
    alone.succeed()
    alone.bring_home()
    assert sorted(os.listdir(pc.folder / ".wslddp/share/out")) == ["ledger", "lock"]


def test_the_last_save_of_the_longest_attempt_stays_if_the_script_begins_anew(two):
    a, b = two.pcs
    for steps in (21, 9, 3):
        two.begin()
        for step in range(3, steps + 1, 3):
            two.train(3)
            a.write("ckpt.pt", archive(step))
        two.kill()
    two.bring_home()
    assert (a.files, a.set_aside, archive(21) in b.set_aside) == ({"ckpt.pt": archive(3)}, [archive(21)], True)


@pytest.mark.parametrize("is_a_series", [True, False])
@pytest.mark.parametrize("is_proven", [True, False])
@pytest.mark.parametrize("then", ["trains", "fails too", "is stopped"])
def test_the_save_before_is_tried_once(two, is_a_series, is_proven, then):
    a, b = two.pcs
    name = ("step-{}/model.pt" if is_a_series else "model.pt").format
    two.begin()
    for step in (1, 2):
        two.train()
        a.remove("step-1") if is_a_series and step == 2 else None
        a.write(name(step), archive(step))
    two.train(2 * is_proven)
    two.kill()
    two.begin()
    assert two.outcome.has_a_save_before
    two.stop()
    assert ("unloadable", "A") in two.begin(swap="to-the-save-before")
    assert a.files == b.files == {name(1): archive(1)} and len(os.listdir(b.out)) == 1
    two.train(2 * (then == "trains"))
    two.stop()
    two.share(swap="to-the-newer-save") if then == "fails too" else two.bring_home()
    assert a.files == ({name(1): archive(1)} if then == "trains" else {name(2): archive(2)})
    assert not two.outcome.has_a_save_before


def test_work_by_hand_after_a_killed_job_is_not_judged(two):
    a, b = two.pcs
    two.begin()
    for step in (1, 2):
        two.train()
        a.write(f"step-{step}/model.pt", archive(step))
        a.write(f"step-{step}/optimizer.pt", archive(step))
    two.train()
    a.write("step-3/model.pt", archive(3))
    two.kill()
    time.sleep(0.6)
    by_hand = {"step-2/notes.json": "{", "step-9/model.pt": archive(9), "step-1/model.pt": "edited"}
    for path, content in by_hand.items():
        a.write(path, content)
    (a.out / "empty").mkdir()
    two.new_job()
    two.share()
    assert a.set_aside == [archive(3)] and by_hand.items() <= b.files.items() and (b.out / "empty").is_dir()


def test_only_the_pcs_of_an_attempt_count_for_its_saves(two):
    a, b = two.pcs
    two.begin()
    two.train()
    for rank, pc in enumerate(two.pcs):
        pc.write(f"step-1/shard{rank}", weights(1, rank))
    two.train()
    two.succeed()
    two.begin([a])
    for step in (2, 3):
        two.train()
        a.write(f"step-{step}/shard0", weights(step))
    two.kill()
    assert (two.share(), sorted(os.listdir(b.out))) == ([], ["step-1", "step-2", "step-3"])


def test_on_a_windows_drive_nothing_in_the_folder_is_opened(alone, monkeypatch):
    [pc], opened, real_open = alone.pcs, [], os.open
    monkeypatch.setattr(spares, "is_on_windows_drive", lambda _: True)
    alone.begin()
    with monkeypatch.context() as patch:
        patch.setattr(os, "open", lambda path, *rest, **more: opened.append(path) or real_open(path, *rest, **more))
        patch.setattr(
            spares.shutil,
            "copyfile",
            lambda *paths, real=spares.shutil.copyfile, **more: opened.append(paths[0]) or real(*paths, **more),
        )
        for step in (1, 2):
            alone.train(3)
            pc.write("last/model.bin", weights(step))
            pc.write("last/growing", "a line\n", mode="ab")
        alone.train(3)
    pc.write("last/model.bin", "cut")
    alone.kill()
    alone.share()
    assert opened and not [path for path in map(os.fsdecode, opened) if path.startswith(str(pc.out))]
    assert pc.files["last/model.bin"] == weights(2)
