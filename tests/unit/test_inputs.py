"""What a job says of modules, data and models that a PC lacks, when no option has brought them."""

import os
import sys

import pytest

from tests.unit.folders import write
from wslddp.files.data import glance
from wslddp.jobs.command import Command
from wslddp.node import agreement, failure, inputs
from wslddp.node.failure import TorchrunExit
from wslddp.node.missing import JobsFiles


@pytest.fixture
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "ft").mkdir()
    monkeypatch.chdir(folder)
    return folder


def read(*words):
    return agreement.read_project(Command.parse(words), sys.executable, os.environ, ["shared"])


@pytest.mark.parametrize(
    ("script", "lacks"),
    [
        ("import os, absent.sub as x\nfrom gone.deep import y\nimport pytest, beside", ("absent", "gone")),
        ("\ufeff'''Doc.'''\r\nprint(1)\r\nimport absent\r\n", ("absent",)),
        ("\ufeffimport absent", ("absent",)),
        ("try:\n    import absent\nexcept ImportError:\n    pass", ()),
        ("if False:\n    import absent\ndef f():\n    import gone", ()),
        ("'''\nimport absent\n'''", ()),
        ("import absent, sys\nsys.path.append('vendor')\nimport gone", ("absent",)),
        ("import paths\nimport absent", ()),
        ("import absent\nthis is no Python", ()),
    ],
)
def test_which_imports_stop_a_job(project, script, lacks):
    write(project, {"bin/train.py": script, "bin/beside.py": ""})
    write(project, {"bin/paths.py": "import sys; sys.path.append('vendor')"} if "paths" in script else {})
    assert read("bin/train.py").lacks == lacks
    assert read("--no-python", "bin/train.py").lacks == ()


def test_what_is_compared(project, tmp_path):
    ignored = ["data", "out", "wandb", "out-shakespeare", "shared", "ft.egg-info", ".cache", "sets/raw"]
    write(project, {f"{folder}/a": "" for folder in [*ignored, "text", "runs7", "corpus"]} | {"env/pyvenv.cfg": ""})
    write(
        project, {".gitignore": "\n".join([*ignored, "env"]), ".wslddpignore": "corpus/", "train.py": "", "c.yaml": ""}
    )
    write(tmp_path, {"disk/a": "", "set.csv": ""})
    (project / "linked").symlink_to(tmp_path / "disk")
    arguments = [
        "data/a",
        "--in=../set.csv",
        "--save-to",
        "runs7",
        "x.y=text/",
        "c.yaml",
        ".",
        "/",
        "10",
        "absent",
        "out",
    ]
    assert sorted(read("train.py", *arguments).data) == ["../set.csv", "corpus", "data", "linked", "sets/raw", "text"]


def test_ignored_files_count_in_a_folder_that_is_named_for_data(project):
    files = ["train.py", "data/plays/prepare.py", "data/plays/train.bin", "data/web/prepare.py", "src/kernel.bin"]
    write(project, {**dict.fromkeys(files, ""), ".gitignore": "*.bin"})
    assert list(read("train.py").data) == ["data/plays"]


@pytest.mark.parametrize(
    ("theirs", "differs"),
    [({"a": "x", "d/b": "yy"}, False), ({"a": "x", "d/b": "y"}, True), ({"a": "x", "d/c": "yy"}, True), ({}, True)],
)
def test_names_and_sizes_count(project, theirs, differs):
    write(project / "ours", {"a": "1", "d/b": "22", "a:Zone.Identifier": "3", "__pycache__/c": "4"})
    write(project / "theirs", theirs)
    seen = glance.glance_at(["ours", "theirs"], 60)
    found = list(inputs.judge("SEAT", {"BOX": {"my data": seen["theirs"]}, "SEAT": {"my data": seen["ours"]}}))
    assert [(item.pc, "`--data 'my data'`" in item.remedy) for item in found] == [("BOX", True)] * differs


@pytest.mark.parametrize(("changed", "differs"), [("", False), ("010", True), ("190", False)])
def test_a_look_that_is_cut_short_claims_only_what_it_has_seen(project, monkeypatch, changed, differs):
    write(project / "data", {f"{number:03}": "" for number in range(200)})
    [whole] = glance.glance_at(["data"], 60).values()
    write(project / "data", {changed: "more"} if changed else {})
    monkeypatch.setattr(glance.time, "monotonic", iter(range(1000)).__next__)
    [cut] = glance.glance_at(["data"], 50).values()
    assert (cut.count < 200, cut.differs_from(whole), whole.differs_from(cut)) == (True, differs, differs)


def test_a_variable_that_is_set_only_at_the_seat():
    [found] = inputs.variables_left_behind("BOX", ["HF_HOME", "TORCH_HOME", "$(reboot)"], {"TORCH_HOME": "/t"})
    assert "`--env HF_HOME`" in found.remedy


HUB = "https://huggingface.co"
OFFLINE = f"OSError: We couldn't connect to '{HUB}' to load the files, and couldn't find them in the cached files."
GATED = f"OSError: You are trying to access a gated repo.\nMake sure to have access to it at {HUB}/org/gated."
NO_FOLDER = f"OSError: data is not a local folder and is not a valid model identifier listed on '{HUB}/models'"
ERRORS = {
    "FileNotFoundError: [Errno 2] No such file or directory: '{project}/data/a.csv'": "--data data",
    "FileNotFoundError: data/a.csv not found.": "--data data",
    "FileNotFoundError: Unable to find '{project}/data/a.csv'": "--data data",
    "FileNotFoundError: [Errno 2] Failed to open local file 'data/a.csv'. Detail: [errno 2]": "--data data",
    "soundfile.LibsndfileError: Error opening 'data/a.csv': System error.": "--data data",
    "AssertionError: the table top.csv does not exist": "--data top.csv",
    '    train = MNIST("./data")\nRuntimeError: Dataset not found. You can use download=True': "--data data",
    f'    load("data")\n{NO_FOLDER}': "--data data",
    OFFLINE: "--data hf:org/tiny",
    GATED: "--data hf:org/gated",
    "ConnectionError: Couldn't reach 'org/gated' on the Hub (OfflineModeIsEnabled)": "--data hf:org/gated",
    "ValueError: Can't find a valid checkpoint at out/checkpoint-5": "--share out",
    "KeyError: 'data'": None,
    "RuntimeError: shape 'data' is invalid": None,
    "FileNotFoundError: [Errno 2] No such file or directory: 'nowhere.csv'": None,
}


@pytest.mark.parametrize("error", ERRORS)
def test_what_only_another_pc_has_in_any_librarys_words(tmp_path, project, monkeypatch, error):
    command, seat = Command((), "train.py", () if NO_FOLDER in error else ("--model", "org/tiny")), tmp_path / "seat"
    write(seat, {"data/a.csv": "", "top.csv": "", "out/checkpoint-5/a": ""})
    write(seat, {f"hub/models--org--{name}/snapshots/1/config.json": "" for name in ("tiny", "gated")})
    output = f'Traceback:\n  File "train.py", line 3, in <module>\n{error.format(project=project)}\n'
    end = TorchrunExit(1, output=output, suspects=JobsFiles(command, {"HF_HOME": str(project)}).missed(output))
    monkeypatch.chdir(seat)
    holders = {name: ["SEAT"] for name in end.missed if JobsFiles(command, {"HF_HOME": str(seat)}).has(name)}
    cause = failure.explain({"SEAT": TorchrunExit(1, stopped=True), "BOX": end}, holders).findings[0]
    assert (cause.remedy.split("`")[1] if cause.code == "file-on-some-pcs" else None) == ERRORS[error]
    assert failure.explain({"SEAT": end, "BOX": end}, holders).findings[0].code != "file-on-some-pcs"
