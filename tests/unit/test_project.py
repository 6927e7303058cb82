"""A project's files: which count, and what sync does to a folder on another PC."""

import codecs
import os
import random
from pathlib import Path

import pytest

from tests.unit.folders import Cut, Line, files_in, write
from wslddp.files import carry, location, room
from wslddp.files.project import in_use, listing, owner, sender, sources
from wslddp.files.project.messages import Applied, Compare, Differences
from wslddp.files.store import sizes_of
from wslddp.findings import Problem
from wslddp.node import project_check


def listed(root):
    return sorted(os.fsdecode(path) for path, info in listing.read(str(root)).files.items() if info.kind != "folder")


def sync(ours, theirs, *, set_aside=False, line=None, meanwhile=lambda: None):
    """Gives the delivery. One that has something in its way is not carried out."""
    files = listing.read(str(ours))
    source = sender.Sender(files)
    with line or Line(theirs) as line:
        delivery = source.plan(line.ask(Compare(files.files), Differences))
        if set_aside or not delivery.in_the_way:
            source.pack(delivery)
            meanwhile()
            need = carry.Shortfall.of(line.ask, sizes_of(delivery.put.values()))
            carry.carry([need], lambda _: source.give, lambda *_: None)
            line.ask(delivery.request(set_aside=set_aside), Applied)
    return delivery


@pytest.fixture
def ours(tmp_path):
    write(tmp_path / "ours", {"train.py": "1", "ft/model.py": "2"})
    return tmp_path / "ours"


@pytest.fixture
def theirs(tmp_path):
    return tmp_path / "theirs"


@pytest.mark.parametrize(
    "saved",
    [b"*.pt\nout/\n", b"*.pt\r\nout/\r\n", codecs.BOM_UTF8 + b"*.pt  \nout/", "*.pt\r\nout/\r\n".encode("utf-16")],
)
@pytest.mark.parametrize("name", [".gitignore", ".wslddpignore"])
def test_ignore_files_as_people_save_them(ours, name, saved):
    write(ours, {name: saved, "a.pt": "", "ft/b.pt": "", "out/c": ""})
    assert listed(ours) == [name, "ft/model.py", "train.py"]


def test_what_belongs_to_one_pc_stays_there(ours):
    write(ours, {".git/HEAD": "", "any/pyvenv.cfg": "", "conda/conda-meta/x": "", ".env": "", "ft/__pycache__/m": ""})
    (ours / "outward").symlink_to("/etc")
    found = listing.read(str(ours))
    assert (listed(ours), found.secrets, found.outward_links) == (["ft/model.py", "train.py"], [b".env"], [b"outward"])


def test_our_ignore_file_has_the_last_word(ours):
    write(ours, {".gitignore": "data/\n.env", ".wslddpignore": "!data/\n!.env\n.*ignore", "data/x": "", ".env": ""})
    write(ours, {"ft/.gitignore": "model.py"})
    assert listed(ours) == [".env", "data/x", "train.py"]


@pytest.mark.parametrize(
    "folder", ["/", "/mnt/c", "/mnt/d", "/mnt/c/Users", "/mnt/c/Users/anna", "/home/anna", Path.home()]
)
def test_folders_that_are_no_project(folder):
    assert location.is_too_wide(str(folder))
    assert not location.is_too_wide("/mnt/c/Users/anna/ft")


def test_only_changes_travel(ours, theirs):
    sync(ours, theirs)
    assert sync(ours, theirs) == sender.Delivery()
    write(ours, {"train.py": "3"})
    (ours / "ft/model.py").touch()
    (ours / "ft/model.py").chmod(0o700)
    assert list(sync(ours, theirs).put) == [b"train.py"]
    assert (files_in(theirs), (theirs / "ft/model.py").stat().st_mode & 0o777) == (files_in(ours), 0o700)


def test_an_edit_there_is_neither_overwritten_nor_deleted(ours, theirs):
    sync(ours, theirs)
    write(theirs, {"train.py": "mine", "ft/model.py": "mine"})
    (ours / "ft/model.py").unlink()
    assert sync(ours, theirs).in_the_way == [b"train.py"]
    sync(ours, theirs, set_aside=True)
    assert files_in(theirs) == {"train.py": "1", "ft/model.py": "mine"}
    assert [path.read_text() for path in theirs.glob(".wslddp/set-aside/*/train.py")] == ["mine"]


def test_a_link_there_does_not_lead_files_out(ours, theirs, tmp_path):
    write(tmp_path, {"outside/model.py": "theirs", "theirs/other": ""})
    (theirs / "ft").symlink_to(tmp_path / "outside")
    assert sync(ours, theirs).in_the_way == [b"ft"]
    sync(ours, theirs, set_aside=True)
    assert (files_in(tmp_path / "outside"), files_in(theirs)["ft/model.py"]) == ({"model.py": "theirs"}, "2")


def test_a_file_that_changes_on_the_way_does_not_arrive(ours, theirs):
    with pytest.raises(Problem, match="was changed just now"):
        sync(ours, theirs, meanwhile=lambda: write(ours, {"train.py": "9"}))
    assert files_in(theirs) == {}


def test_a_cut_transfer_goes_on_inside_its_file_and_equal_content_is_reused(ours, theirs):
    data = random.Random(0).randbytes(9 << 20)
    write(ours, {"data.bin": data})
    with pytest.raises(Cut):
        sync(ours, theirs, line=(first := Line(theirs, most_bytes=6 << 20)))
    sync(ours, theirs, line=(second := Line(theirs)))
    assert first.taken > 0 and first.taken + second.taken == len(data) + 2
    (ours / "data.bin").rename(ours / "renamed.bin")
    write(ours, {"twin.bin": data})
    sync(ours, theirs, line=(third := Line(theirs)))
    assert third.taken == 0
    assert sorted(path.name for path in theirs.iterdir() if path.is_file() and path.read_bytes() == data) == [
        "renamed.bin",
        "twin.bin",
    ]


def test_nothing_is_synced_under_a_running_job(ours, theirs):
    sync(ours, theirs)
    with in_use.used_by_a_job(str(theirs / "ft")):
        sync(ours, theirs)
        write(ours, {"train.py": "3"})
        with pytest.raises(Problem, match="a job runs in"):
            sync(ours, theirs)
        assert files_in(theirs)["train.py"] == "1"
    sync(ours, theirs)
    assert files_in(theirs)["train.py"] == "3"


def test_two_projects_that_map_to_one_path_get_a_folder_each(tmp_path, theirs):
    first, second = (owner.names_of(str(tmp_path / name / "ft")) for name in ("home", "drive"))
    assert owner.folder_for(str(theirs), first) == owner.folder_for(str(theirs), second) == str(theirs)
    owner.claim(str(theirs), first)
    owner.claim(other := owner.folder_for(str(theirs), second), second)
    assert (owner.folder_for(str(theirs), first), owner.folder_for(str(theirs), second)) == (str(theirs), other)
    assert other != str(theirs)
    assert owner.names_of(str(theirs))[0] == first[0]  # so that PC can be the seat too


@pytest.mark.parametrize("seed", range(25))
def test_random_edits_and_cuts_lose_no_work_and_leave_whole_files(ours, theirs, seed):
    chance, names = random.Random(seed), ["a", "b", "ft/c", "ft/deep/d"]
    whole, own_work = {"1", "2"}, set()
    for step in range(25):
        name, content, action = chance.choice(names), f"version {step} " * 9, chance.randrange(6)
        whole.add(content)
        if action < 2:
            write(ours, {name: content})
        elif action == 2:
            (ours / name).unlink(missing_ok=True)
        elif action == 3:
            own_work.discard(files_in(theirs).get(name))
            write(theirs, {name: content})
            own_work.add(content)
        else:
            line = Line(theirs, most_bytes=chance.choice([10**9, chance.randrange(300)]))
            try:
                sync(ours, theirs, set_aside=chance.random() < 0.3, line=line)
            except Cut:
                assert set(files_in(theirs).values()) <= whole
    sync(ours, theirs, set_aside=True)
    assert files_in(ours).items() <= files_in(theirs).items()
    assert own_work <= {path.read_text(errors="replace") for path in theirs.rglob("*") if path.is_file()}


def test_differing_files_are_named_among_thousands(ours, theirs):
    many = {f"lib/m{number}.py": "" for number in range(2000)}
    write(ours, {**many, "config.yaml": "a: 1\n", "same.yaml": "a\nb\n", "model.pt": "1", "metrics.json": "{}"})
    write(theirs, {**many, "config.yaml": "a: 2\n", "same.yaml": "a\r\nb\r\n", "model.pt": "2", "train.py": "1"})
    both = [sources.read(str(root), str(root / "train.py"), ()) for root in (ours, theirs)]
    groups = project_check.differing_groups([project_check.outline(each) for each in both])
    files = [(pc, project_check.files_in(each, groups)) for pc, each in zip("AB", both, strict=True)]
    [found] = project_check.judge(files, ["train.py"])
    assert (found.pc, found.evidence) == ("B", "config.yaml differs and ft/model.py is missing")


def test_the_drive_of_a_distro_that_was_moved():
    key = "HKEY_CURRENT_USER\\Software\\Microsoft\\Windows\\CurrentVersion\\Lxss"
    distros = {"Ubuntu-24.04": "C:\\Users\\a\\AppData\\Local\\wsl", "Ubuntu": "\\\\?\\D:\\My WSL"}
    registry = "".join(
        f"\r\n{key}\\{{{number}}}\r\n    BasePath    REG_SZ    {path}\r\n    DistributionName    REG_SZ    {name}\r\n"
        for number, (name, path) in enumerate(distros.items())
    )
    assert [room.drive_letter_of(name, registry) for name in ("ubuntu", "Ubuntu-24.04", "Debian")] == ["d", "c", ""]
