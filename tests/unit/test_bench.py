"""bench's arithmetic, and its copy of a project."""

from unittest.mock import Mock

import msgspec
import pytest

from tests.unit.folders import write
from wslddp.bench import copy as copies
from wslddp.bench.copy import ProjectCopy
from wslddp.checks import speedup
from wslddp.checks.speedup import Share, StepProfile
from wslddp.cli import speedup_screen
from wslddp.findings import Problem
from wslddp.jobs.command import Command
from wslddp.node.agreement import JobFingerprint, Project, judge_traffic
from wslddp.torchrun.process import Software

EQUAL = (Share("A", 16, 1.0), Share("B", 16, 1.0))
UNEQUAL = (Share("A", 16, 1.0), Share("B", 16, 2.0))


@pytest.mark.parametrize(
    ("now", "expected"),
    [
        (StepProfile(EQUAL, 1.02), {}),
        (StepProfile(EQUAL, 3), {"accumulate": 2 / 1.5, "fewer-parameters": 2 / 1.02}),
        (StepProfile(EQUAL, 5, passes=4, syncs=4), {"no-sync": 1, "fewer-parameters": 2 / 1.04}),
        (StepProfile(EQUAL, 2, 11.75e6, 11.75e6, syncs=0), {"faster-link": 2 / 1.1, "fewer-parameters": 2 / 1.01}),
        (StepProfile(UNEQUAL, 2), {"without-slowest": 1}),
        (StepProfile((*UNEQUAL, Share("C", 16, 1.0)), 2), {"without-slowest": 2}),
        (StepProfile((EQUAL[0], Share("B", 16, None)), 3), {}),
    ],
)
def test_predictions(now, expected):
    assert {each.name: each.speedup for each in speedup.changes(now)} == pytest.approx(expected)


def test_accumulation_starts_from_the_scripts_own():
    [trial, *_] = speedup.changes(StepProfile(EQUAL, 3, passes=2))
    assert trial.how.startswith("Accumulate 8 batches, not 2,")


@pytest.fixture
def project(tmp_path):
    for path in ("work/ft/out/last.pt", "work/ft/.venv/pyvenv.cfg", "work/data/rows", "job/lock"):
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_text("original")
    (tmp_path / "work/ft/latest").symlink_to(tmp_path / "work/ft/out/last.pt")
    (tmp_path / "work/ft/rows").symlink_to("../data/rows")
    return tmp_path / "work/ft", ProjectCopy(tmp_path / "work/ft", tmp_path / "job/copy")


def test_the_copy_is_fresh_for_each_trial_and_leads_nowhere_into_the_project(project):
    folder, copy = project
    for _ in range(2):
        copy.renew()
        assert sorted(path.name for path in copy.folder.iterdir()) == [".venv", "latest", "out", "rows"]
        assert {(copy.folder / path).read_text() for path in ("latest", "rows", "../data/rows")} == {"original"}
        for path in ("latest", "../ft/out/last.pt", "new"):
            (copy.folder / path).write_text("saved by a trial")
    assert (copy.folder / ".venv").is_symlink()
    copy.remove()
    assert [(folder / path).read_text() for path in ("out/last.pt", "rows", ".venv/pyvenv.cfg")] == ["original"] * 3


def test_a_copy_inside_the_project_does_not_copy_itself(project, tmp_path):
    folder, _ = project
    (folder / "state").mkdir()
    (tmp_path / "other-name").symlink_to(folder / "state")
    copy = ProjectCopy(folder, tmp_path / "other-name/copy")
    copy.renew()
    assert (copy.folder / "state").is_symlink()


def test_paths_into_the_project_are_moved(project):
    folder, copy = project
    assert copy.moved(f"--out={folder}/out") == f"--out={copy.folder}/out"
    assert copy.moved(f"{folder}2/out") == f"{folder}2/out"


@pytest.fixture
def linked(tmp_path, monkeypatch):
    """A project with another name in the home folder, whose `out` is a link that leads out of it."""
    write(tmp_path, {"drive/ft/last.pt": "original", "disk/out/last.pt": "original", "home/.cache/model": "cached"})
    write(tmp_path, {"disk/data/rows": "many" * 99, "job/lock": "", "home/deep/er": ""})
    links = {"home/ft": "drive/ft", "home/deep/ft": "drive/ft", "drive/other-name": "drive/ft", "drive/ft/up": "drive"}
    for link, target in (links | {f"drive/ft/{name}": f"disk/{name}" for name in ("out", "data", "later")}).items():
        (tmp_path / link).symlink_to(tmp_path / target)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setattr(copies, "LARGEST_LINKED_DATA", 5)
    return ProjectCopy(tmp_path / "drive/ft", tmp_path / "job/copy")


def test_no_link_and_no_tilde_leads_back_to_a_real_checkpoint(linked, tmp_path):
    linked.plan()
    linked.renew()
    in_the_script = ["out", "up/ft", "../other-name", "~/ft", "~/ft/out"]
    in_its_arguments = [
        "~/ft",
        "~/deep/ft/out",
        f"{tmp_path}/home/deep/ft",
        "../../home/deep/ft",
        f"{tmp_path}/disk/out",
    ]
    for path in [*in_the_script, *(linked.moved(f"--out={path}").removeprefix("--out=") for path in in_its_arguments)]:
        checkpoint = linked.folder / path.replace("~", str(linked.home)) / "last.pt"
        assert checkpoint.read_text() == "original", path
        checkpoint.write_text("saved by a trial")
        linked.renew()
    (linked.folder / "later").resolve().mkdir()
    assert [(tmp_path / path).read_text() for path in ("drive/ft/last.pt", "disk/out/last.pt")] == ["original"] * 2
    assert ((linked.folder / "data").resolve(), (tmp_path / "disk/later").exists()) == (tmp_path / "disk/data", False)
    assert (linked.home / ".cache/model").read_text() == "cached"


def test_checkpoints_behind_a_link_that_are_too_large_are_refused(linked, tmp_path, monkeypatch):
    write(tmp_path, {"disk/out/large.pt": "x" * 9999})
    monkeypatch.setattr(copies, "LARGEST", 5000)
    with pytest.raises(Problem, match="leads to checkpoints in"):
        linked.plan()


def test_a_project_that_is_too_large_is_refused(project, monkeypatch):
    monkeypatch.setattr(copies, "LARGEST", 5)
    with pytest.raises(Problem, match="more than 5 B"):
        project[1].plan()


@pytest.mark.parametrize(
    ("speedups", "advised"),
    [
        ({"int4": 1.7, "fp16": 1.2, "average": 1.8}, ["int4"]),
        ({"int4": 1.2, "powersgd": 1.4, "average": 1.8}, ["int4", "average"]),
        ({"int4": 0.9, "average": 1.5}, ["average"]),
        ({"int4": 1.05, "average": None}, []),
        ({"int4": 0.8, "balance": 1.4}, ["balance"]),
        ({"int4": 1.2, "balance": 0.9, "int4+balance": 1.4}, ["int4+balance"]),
        ({"int4": 1.2, "balance": 0.9, "int4+balance": 1.21}, ["int4"]),
    ],
)
def test_what_keeps_the_loss_is_advised_first(speedups, advised):
    screen, now = Mock(), StepProfile(EQUAL, 2.5)
    trials = [now.trial(name, name, each and 16 * each) for name, each in {"plain": 0.8, **speedups}.items()]
    speedup_screen.show(screen, now, trials, ["run", "train.py"])
    commands = [call.args[0] for call in screen.verbatim.call_args_list if call.args[0].startswith("run")]
    assert commands == [f"run {name} train.py" for name in advised]


def test_a_pc_whose_release_sends_other_messages_is_named():
    ours = JobFingerprint.of(Command.parse(["train.py"]), "0" * 16, Software("python", torch="2.13.0"), Project())
    older = msgspec.structs.replace(ours, traffic_revision=1)
    [found] = judge_traffic([("OLD", older), ("NEW", ours)], "--average-every 8")
    assert (found.code, found.pc, "pipx install" in found.remedy) == ("option-not-loaded", "OLD", True)
    assert list(judge_traffic([("A", ours), ("B", ours)], "bench")) == []
