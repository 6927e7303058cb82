"""--data, between two folders and through the real agent."""

import os
import random
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.unit.folders import Cut, files_in, write
from tests.unit.seats import Seat
from wslddp.controller import data
from wslddp.files import leftovers, room
from wslddp.files.data import paths
from wslddp.files.data.listing import DataListing
from wslddp.files.data.messages import DataEntry, DataOpened, OpenData, PutData
from wslddp.files.info import LINK_DIGEST, FileInfo
from wslddp.files.project.in_use import used_by_a_job
from wslddp.files.root import LeadsOut
from wslddp.findings import Problem
from wslddp.jobs.command import Command
from wslddp.jobs.spec import JobSpec

LARGE = bytes(range(256)) * 9000


@pytest.fixture
def here(tmp_path, monkeypatch, no_flushing):
    (folder := tmp_path / "seat/ft").mkdir(parents=True)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def there(tmp_path):
    (folder := tmp_path / "box/ft").mkdir(parents=True)
    return folder


def bring(there, *names, set_aside=False, variables=None, **limits):
    spec = JobSpec(command=Command((), "train.py", ()), timeout=1, data=paths.parse(names), set_aside=set_aside)
    with Seat(there, sys.executable, **limits) as seat:
        seat.places = data.bring(spec, seat.roster, [seat.box], variables or {}, seat.reporter)[seat.box]
    return seat


@pytest.fixture
def reads(monkeypatch):
    """The files that either PC reads for their digest."""
    read, digest = [], DataListing.digest_of_content
    monkeypatch.setattr(DataListing, "digest_of_content", lambda self, path: read.append(path) or digest(self, path))
    return read


def test_a_folder_arrives_and_is_then_not_read_again(here, there, reads):
    write(here, {"data/a.txt": "a", "data/empty": "", "data/deep/ä b.bin": LARGE, "data/deep/copy.bin": LARGE})
    (here / "data/latest").symlink_to("deep/copy.bin")
    (here / "data/none").mkdir()
    first = bring(there, "data")
    assert (first.codes, files_in(there), first.line.taken) == ([], files_in(here), len(LARGE))
    assert (os.readlink(there / "data/latest"), (there / "data/none").is_dir()) == ("deep/copy.bin", True)
    assert first.places == {str(here / "data"): str(there / "data")}
    reads.clear()
    assert ("up to date" in bring(there, "./data/", most_requests=1).said, reads) == (True, [])
    write(here, {"data/b.txt": "b"})
    assert ("sending 1 file, 1 B" in bring(there, "data").said, reads) == (True, [])


def test_a_copy_that_is_there_is_checked_and_not_sent(here, there, reads):
    for root in (here, there):
        write(root, {"data/a.bin": LARGE})
    seat = bring(there, "data")
    assert (seat.codes, seat.line.taken, reads, "up to date" in seat.said) == ([], 0, [b"a.bin"] * 2, True)


def test_it_only_adds_and_says_what_is_left_over(here, there):
    write(here, {"data/a": "1", "data/b": "2"})
    bring(there, "data")
    (here / "data/b").unlink()
    write(here, {"data/a": "3"})
    assert "replacing a" in bring(there, "data").said
    again = bring(there, "data", most_requests=1)
    assert (again.codes, files_in(there)) == (["data-differs:extra"], {"data/a": "3", "data/b": "2"})
    assert "1 file in data" in again.findings[0].summary


@pytest.mark.parametrize("theirs", [{"data/a": "mine"}, {"data/a": "owns"}, {"data/a/inside": "mine"}])
def test_their_own_file_in_the_project_is_named_and_only_then_set_aside(here, there, theirs):
    write(here, {"data/a": "ours", "data/new": "new"})
    write(there, theirs)
    refused = bring(there, "data")
    assert (refused.codes, files_in(there)) == (["sync-conflict:data"], theirs)
    assert (bring(there, "data", set_aside=True).codes, files_in(there)) == (["set-aside"], files_in(here))
    [batch] = [each for each in leftovers.find(str(there)) if each.kind == "set aside"]
    kept = [path.read_text() for path in Path(os.fsdecode(batch.path)).rglob("*") if path.is_file()]
    assert kept == list(theirs.values())


@pytest.mark.parametrize("history", ["differs", "was equal", "was ours and is edited"])
@pytest.mark.parametrize("name", ["../corpus", "../corpus/a"])
def test_outside_the_project_their_own_file_is_never_moved(here, there, history, name):
    write(here.parent, {"corpus/a": "old"})
    write(there.parent, {} if history.startswith("was ours") else {"corpus/a": "old"})
    if history != "differs":
        assert bring(there, name).codes == []
    write(there.parent, {"corpus/a": "edit"} if history.startswith("was ours") else {})
    write(here.parent, {"corpus/a": "new"})
    before = files_in(there.parent)
    assert bring(there, name, set_aside=True).codes == ["sync-conflict:not-ours-to-move"]
    assert files_in(there.parent) == before


def test_their_link_out_of_the_project_is_no_part_of_it(here, there, tmp_path):
    write(here, {"data/a": "ours", "more/in/a": "ours"})
    write(tmp_path, {"disk/a": "mine"})
    (there / "data").symlink_to(tmp_path / "disk")
    (there / "more").mkdir()
    (there / "more/in").symlink_to(tmp_path / "disk")
    for name in ("data", "more"):
        assert bring(there, name, set_aside=True).codes == ["sync-conflict:not-ours-to-move"]
    assert files_in(tmp_path / "disk") == {"a": "mine"}


def test_what_our_links_lead_to_travels_and_secrets_do_not(here, there, tmp_path, monkeypatch):
    write(tmp_path, {"disk/set/a": "a", "disk/b": "b", "disk/set/hf/token": "hf_secret", "disk/set/.env": "KEY=1"})
    monkeypatch.setenv("HF_HOME", str(tmp_path / "disk/set/hf"))
    (here / "data").symlink_to(tmp_path / "disk/set")
    for name, target in {"b": "../b", "loop": tmp_path / "disk", "nothing": "/no/such"}.items():
        (here / "data" / name).symlink_to(target)
    seat = bring(there, "data")
    assert (seat.codes, files_in(there)) == (["not-synced:data"], {"data/a": "a", "data/b": "b"})


def test_nothing_is_sent_without_room_or_into_a_running_job(here, there, monkeypatch):
    write(here, {"data/a": LARGE})
    with used_by_a_job(str(there)):
        assert bring(there, "data").codes == ["project-in-use:data"]
    monkeypatch.setattr(room, "free_bytes", lambda _: 1000)
    assert (bring(there, "data").codes, list(there.iterdir())) == (["sync-no-space:data"], [])


@pytest.mark.parametrize("seed", range(6))
def test_a_cut_transfer_leaves_whole_files_and_goes_on(here, there, seed):
    chance = random.Random(seed)
    for _ in range(2):
        before = files_in(there)
        write(here, {f"data/{n % 3}/{n}": chance.randbytes(chance.choice([0, 50, 3_000_000])) for n in range(8)})
        with suppress(Cut):
            bring(there, "data", most_requests=chance.randrange(2, 8))
        ours = files_in(here)
        assert all(content in (ours[path], before.get(path)) for path, content in files_in(there).items())
        assert (bring(there, "data").codes, files_in(there)) == ([], ours)


@pytest.mark.parametrize(
    "entries",
    [
        [DataEntry(b"../x", FileInfo("file"))],
        [DataEntry(b"x", FileInfo("link", digest=LINK_DIGEST + b"../.."))],
        [
            DataEntry(b"d", FileInfo("folder")),
            DataEntry(b"x", FileInfo("link", digest=LINK_DIGEST + b"d")),
            DataEntry(b"x/a", FileInfo("file")),
        ],
    ],
)
def test_no_entry_leads_out_or_through_a_link(here, there, entries):
    with Seat(there) as seat, pytest.raises(LeadsOut):
        seat.line.ask(OpenData([b"data"], bytes(there), is_folder=True), DataOpened)
        seat.line.ask(PutData(entries), PutData)
    assert files_in(there.parent) == {}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("nothing", "no such file"),
        ("", "no such file"),
        (".", "more than data"),
        ("..", "more than data"),
        ("~", "more than data"),
        ("out", "overlap"),
        ("hf:", "names no model"),
        ("hf:../token", "names no model"),
        ("hf:a/b/c", "names no model"),
    ],
)
def test_what_is_refused(here, text, complaint):
    write(here, {"out/run/a": ""})
    with pytest.raises(ValueError, match=complaint):
        paths.parse([text], "out/run")


def test_a_path_moves_only_where_the_script_is_told_of_it(monkeypatch):
    monkeypatch.setenv("HOME", "/home/anna")
    assert paths.candidates("/home/anna/sets/x", []) == ["~/sets/x"]
    assert paths.candidates("/mnt/d/x", ["--in", "/mnt/d/xy"]) == ["/mnt/d/x"]
    assert paths.candidates("/mnt/d/x", ["--in=/mnt/d/x/train"]) == ["/mnt/d/x", "~/x"]
    words = ["/mnt/d/x", "--in=/mnt/d/x/a=b", "root=/mnt/d/x/", "/mnt/d/xy", "mnt/d/x"]
    moved = ["/b/x", "--in=/b/x/a=b", "root=/b/x/", "/mnt/d/xy", "mnt/d/x"]
    assert [paths.moved(word, {"/mnt/d/x": "/b/x"}) for word in words] == moved


@pytest.fixture
def caches(tmp_path, here, monkeypatch):
    """The seat's cache, with the weights in the store that all its models share. Gives how to bring a model."""
    ours, theirs = tmp_path / "seat/hf", tmp_path / "box/hf"
    model = ours / "hub/models--org--tiny"
    write(ours, {"token": "hf_secret", "hub/blobs/ab/abc": LARGE, "hub/models--org--other/refs/main": "9"})
    write(model, {"refs/main": "c1", "blobs/e1": "{}", "blobs/e3.incomplete": "", ".no_exist/c1/adapter.json": ""})
    write(ours, {"datasets/org___my_texts/default/0.0.0/1/train.arrow": "rows", "datasets/org___my_texts/a.lock": ""})
    (model / "snapshots/c1").mkdir(parents=True)
    links = {
        "blobs/e2": "../../blobs/ab/abc",
        "snapshots/c1/config.json": "../../blobs/e1",
        "snapshots/c1/weights": "../../blobs/e2",
    }
    for name, target in links.items():
        (model / name).symlink_to(target)
    monkeypatch.setenv("HF_HOME", str(ours))
    monkeypatch.setattr("wslddp.jobs.credentials.for_this_work", lambda: {"HF_HOME": str(theirs)})
    monkeypatch.setattr(os, "chdir", lambda _: None)  # the agent's would move the seat too
    return theirs


def test_one_model_travels_whole_and_nothing_else_of_the_cache(there, caches):
    assert bring(there, "hf:org/tiny").codes == []
    arrived = {path.removeprefix("hub/models--org--tiny/"): content for path, content in files_in(caches).items()}
    assert sorted(arrived) == [
        *(".no_exist/c1/adapter.json", "blobs/e1", "blobs/e2", "refs/main"),
        *("snapshots/c1/config.json", "snapshots/c1/weights"),
    ]
    assert arrived["snapshots/c1/weights"] == LARGE.decode("latin-1")


def test_a_data_set_brings_the_tables_that_load_offline(there, caches):
    assert bring(there, "hf:org/MyTexts").codes == []
    assert list(files_in(caches)) == ["datasets/org___my_texts/default/0.0.0/1/train.arrow"]


def test_their_other_revision_stays_and_is_named(there, caches):
    write(caches, {"hub/models--org--tiny/refs/main": "c0", "hub/models--org--tiny/snapshots/c0/config.json": "old"})
    for _ in range(2):
        seat = bring(there, "hf:org/tiny", set_aside=True)
        assert (seat.codes, "refs/main" in seat.findings[0].summary) == (["data-differs:cache"], True)
    model = files_in(caches / "hub/models--org--tiny")
    assert (model["refs/main"], model["snapshots/c1/config.json"]) == ("c0", "{}")


@pytest.mark.parametrize("name", ["hf:org/absent", "hf:org/other"])
def test_a_model_that_is_not_cached_here(there, caches, name):
    with pytest.raises(Problem, match="has no model or data set"):
        bring(there, name)
