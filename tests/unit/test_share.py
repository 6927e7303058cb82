"""What --share does with the PCs' folders between attempts and between jobs."""

import errno
import os
import subprocess

import msgspec
import pytest

from tests.unit.folders import Cut
from tests.unit.sharing import Group, archive, weights
from wslddp.files import leftovers, room, store
from wslddp.files.saves import exchange
from wslddp.findings import Problem
from wslddp.state_folder import BORROWER_VARIABLE


def finished_job(group, writer, files, pcs=None):
    group.new_job()
    group.begin(pcs)
    group.train()
    for path, content in files.items():
        writer.write(path, content)
    group.succeed()
    said = group.bring_home()
    group.new_job()
    return said


def test_the_newest_is_that_of_the_latest_attempt_whatever_the_clocks_say(two):
    a, b = two.pcs
    b.now = 0
    finished_job(two, a, {"last.bin": weights(1)})
    assert finished_job(two, b, {"last.bin": weights(2)}, [b, a]) == [("replaced", "A")]
    assert a.files == b.files == {"last.bin": weights(2)}
    assert (a.set_aside, b.set_aside, (a.out / "last.bin").stat().st_mtime_ns) == ([weights(1)], [], b.now)


def test_the_command_that_is_printed_brings_back_what_was_set_aside(tmp_path):
    two = Group(tmp_path / "it's $HOME", 2)
    a, b = two.pcs
    finished_job(two, a, {"last.bin": weights(1)})
    finished_job(two, b, {"last.bin": weights(2)})
    subprocess.run(two.findings[0].remedy.split("`")[1], shell=True, check=True)
    two.share()
    assert b.files["last.bin"] == weights(1) and weights(2) in b.set_aside


def test_shards_come_together_and_nothing_travels_twice(two):
    a, b = two.pcs
    two.begin()
    for rank, pc in enumerate(two.pcs):
        pc.write(f"step-1/shard{rank}", weights(1, rank))
        pc.write("step-1/same", "on both")
    a.write("best/shard0", weights(1, 0))
    (a.out / "latest").symlink_to(a.out / "step-1")
    (a.out / "outward").symlink_to("/etc")
    (a.out / "step-1/shard0").chmod(0o777)
    two.succeed()
    assert two.share() == two.share() == []
    assert a.files == b.files and len(a.files) == 4 and os.readlink(b.out / "latest") == "step-1"
    assert (a.taken, b.taken) == (len(weights(1)), len(weights(1)))
    assert not (b.out / "outward").is_symlink() and (b.out / "step-1/shard0").stat().st_mode & 0o777 == 0o755
    assert (b.out / "best").stat().st_mtime_ns == a.now


@pytest.mark.parametrize("rank_0", ["the controller", "the other PC"])
def test_a_result_at_home_outlasts_the_deletion_of_its_copy_during_a_later_job(two, rank_0):
    a, b = two.pcs
    pcs = [a, b] if rank_0 == "the controller" else [b, a]
    finished_job(two, pcs[0], {"result/model.pt": archive(1)}, pcs)
    two.begin(pcs)
    b.remove("result")
    two.train()
    two.succeed()
    said = two.bring_home(pcs)
    assert (said, a.files, a.set_aside) in [
        ([], {"result/model.pt": archive(1)}, []),
        ([("replaced", "A")], {}, [archive(1)]),
    ]
    assert bool(a.files) == (rank_0 == "the controller")


def test_a_cut_file_from_a_run_without_share_does_not_replace_a_good_one(two):
    a, b = two.pcs
    good = {"model.pt": archive(1), "optimizer.pt": archive(2)}
    finished_job(two, b, good)
    b.write("model.pt", archive(3))
    b.write("optimizer.pt", archive(4)[:500])
    assert (two.share(), a.files, b.files) == ([("replaced", "B")], good, good)
    assert b.set_aside == sorted([archive(3), archive(4)[:500]])


def test_a_log_that_grows_while_it_is_carried(two, monkeypatch):
    a, b = two.pcs
    a.write("train.log", "one\n", stays_open=True)
    monkeypatch.setattr("tests.unit.sharing.Quiet.say", lambda *_: a.write("train.log", "two\n", mode="ab"))
    assert (two.share(), a.files, b.files) == ([], {"train.log": "one\ntwo\n"}, {"train.log": "one\n"})


def test_a_folder_on_another_disk_than_ours(two, monkeypatch):
    def within_one_disk(real):
        def act(source, target, **options):
            if (b"/.wslddp/" in os.fsencode(source)) != (b"/.wslddp/" in os.fsencode(target)):
                raise OSError(errno.EXDEV, "Invalid cross-device link")
            return real(source, target, **options)

        return act

    for name in ("link", "rename", "replace"):
        monkeypatch.setattr(os, name, within_one_disk(getattr(os, name)))
    a, b = two.pcs
    two.begin()
    two.train()
    a.write("last/model.pt", archive(1))
    two.train()
    a.write("last/model.pt", archive(2)[:99])
    two.kill()
    two.share()
    assert (b.files, a.files, a.set_aside) == ({"last/model.pt": archive(1)}, b.files, [archive(2)[:99]])


def test_only_copies_of_this_job_that_two_later_saves_have_replaced_are_dropped(two):
    a, b = two.pcs
    finished_job(two, a, {"last.pt": archive(0)})
    two.share()
    two.new_job()
    for steps in ([1], [2, 3], [4, 5, 6], [7]):
        two.begin()
        two.train(len(steps) * 3)
        for step in steps:
            a.write("last.pt", archive(step))
            two.train()
        two.kill()
    two.share()
    assert b.set_aside == sorted(map(archive, (0, 6)))


def test_what_the_script_has_pruned_stays_away_and_what_the_user_has_deleted_comes_back(tmp_path):
    three = Group(tmp_path, 3)
    a, b, c = three.pcs
    finished_job(three, a, {"step-1/model": weights(1)})
    three.begin([a, b, c])
    three.succeed()
    three.begin([a, b])
    a.write("step-2/model", weights(2))
    a.remove("step-1")
    three.succeed()
    three.share([a, b])
    a.remove(".")
    assert three.share([c, a, b]) == [("replaced", "C")]
    assert a.files == b.files == c.files == {"step-2/model": weights(2)} and os.listdir(c.out) == ["step-2"]


def test_different_files_under_one_name_are_not_destroyed_or_mixed(two):
    a, b = two.pcs
    a.write("old/model", "A's")
    b.write("old/model", "B's")
    b.write("old/optimiser", "B's too")
    assert two.share() == [("replaced", "B")]
    assert (a.files, b.files, b.set_aside) == ({"old/model": "A's"}, {"old/model": "A's"}, ["B's", "B's too"])
    two.begin()
    for pc in two.pcs:
        pc.write("own", pc.name)
    two.succeed()
    assert (two.share(), a.files["own"], b.files["own"]) == ([("checkpoints-differ", "")], "A", "B")


def test_an_install_that_was_cut_off_is_finished_without_the_other_pcs(two, monkeypatch):
    a, b = two.pcs
    finished_job(two, b, {"model.pt": archive(1), "optimizer.pt": archive(2)})
    newer, make = {"model.pt": archive(3), "optimizer.pt": archive(4)}, store.ContentStore.make

    def make_only_the_model(self, root, path, info, **options):
        if path != b"model.pt":
            raise Cut
        make(self, root, path, info, **options)

    with monkeypatch.context() as patch, pytest.raises(Cut):
        patch.setattr(store.ContentStore, "make", make_only_the_model)
        finished_job(two, b, newer)
    two.share([a])
    assert (a.files, a.set_aside) == (newer, sorted([archive(1), archive(2)]))


def test_nothing_is_sent_to_a_pc_that_has_no_room(two, monkeypatch):
    a, b = two.pcs
    a.write("model.bin", weights(1))
    monkeypatch.setattr(room, "free_bytes", lambda _: 100)
    with pytest.raises(exchange.ShareFailed) as failure:
        two.share()
    assert (failure.value.cause.pc, "100 B are free" in failure.value.cause.summary, b.files) == ("B", True, {})


@pytest.mark.parametrize("name", ["ledger", "journal"])
def test_a_newer_format_is_refused(two, name):
    two.share()
    data = msgspec.msgpack.encode({"format": 3})
    (two.pcs[0].folder / ".wslddp/share/out" / name).write_bytes(
        len(data).to_bytes(4, "big") * (name == "journal") + data
    )
    with pytest.raises(Problem, match="newer wslddp"):
        two.share()


def test_clean_shows_a_borrower_only_what_it_has_brought(two, monkeypatch):
    a, b = two.pcs
    b.write("last.pt", "the owner's")
    a.write("last.pt", archive(1))
    monkeypatch.setenv(BORROWER_VARIABLE, "A")
    finished_job(two, a, {"last.pt": archive(2)})
    two.share()
    assert b.set_aside == sorted([archive(1), "the owner's"])

    def seen():
        return [each for each in leftovers.find(str(b.folder)) if each.path.startswith(bytes(b.folder))]

    monkeypatch.setenv(BORROWER_VARIABLE, "")
    everything = [each.path for each in seen()]
    monkeypatch.setenv(BORROWER_VARIABLE, "ANOTHER")
    assert (seen(), leftovers.discard(str(b.folder), everything)) == ([], [])
    monkeypatch.setenv(BORROWER_VARIABLE, "A")
    assert [each.size for each in seen()] == [len(archive(1))]
    leftovers.discard(str(b.folder), [*everything, bytes(b.out)])
    assert (b.set_aside, b.files) == (["the owner's"], {"last.pt": archive(2)})


def test_clean_leaves_the_copies_that_an_attempt_has_yet_to_be_judged_by(alone):
    [pc] = alone.pcs
    alone.begin()
    for step in (1, 2):
        alone.train()
        pc.write("last.pt", archive(step))
    alone.kill()
    assert leftovers.find(str(pc.folder)) == []
    alone.share()
    [cached] = leftovers.find(str(pc.folder))
    assert (cached.kind, leftovers.discard(str(pc.folder), [cached.path])) == ("cached", [cached.path])
    assert (leftovers.find(str(pc.folder)), pc.files) == ([], {"last.pt": archive(2)})
