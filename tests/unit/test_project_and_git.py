"""Which files are the project, held against real git."""

import os
import random
import subprocess

import pytest

from tests.unit.folders import write
from wslddp.files.project import listing

_NAMES = ["a", "b", "ab", "lib", "keep", "a.py", "b.pt", "x y", "#a", "!b", "[a]", "é"]
_PARTS = [
    *_NAMES,
    "*",
    "*",
    "**",
    "**",
    "?",
    "*.py",
    "a*",
    "*b",
    "[ab]",
    "[!a]*",
    "[a-c]?",
    "[[:alpha:]]",
    r"\#a",
    "a**",
]


@pytest.fixture(autouse=True)
def no_settings_of_the_users(monkeypatch, tmp_path):
    for name in ("HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


def git(folder, *arguments):
    settings = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "protocol.file.allow=always"]
    return subprocess.run(["git", *settings, *arguments], cwd=folder, check=True, capture_output=True).stdout


def checkout(folder, files):
    write(folder, files)
    git(folder, "init")
    git(folder, "add", "--force", ".")
    git(folder, "commit", "--message", "All files")
    return folder


def listed(root):
    return sorted(os.fsdecode(path) for path, info in listing.read(str(root)).files.items() if info.kind != "folder")


def test_what_git_tracks_is_the_project_whatever_is_ignored(tmp_path):
    project = checkout(tmp_path / "ft", {".gitignore": "lib/\n*.yaml\ndata/", "lib/model.py": "", "config.yaml": ""})
    write(project, {"new.py": "", "lib/built.so": "", "mine.yaml": "", "data/x": "", "private/y": ""})
    write(project, {".git/info/exclude": "private"})
    assert listed(project) == [".gitignore", "config.yaml", "lib/model.py", "new.py"]
    assert listing.read(str(project)).ignored_folders == [b"data", b"private"]
    assert listed(project / "lib") == ["built.so", "model.py"]  # git ignores that project itself


def test_an_outer_gitignore_does_not_reach_into_a_submodule(tmp_path):
    inner = checkout(tmp_path / "inner", {".gitignore": "*.log", "lib/a.py": "", "kept.log": ""})
    project = checkout(tmp_path / "ft", {".gitignore": "scripts\nlib/"})
    git(project, "submodule", "add", "--force", str(inner), "scripts")
    write(project, {"scripts/lib/new.py": "", "scripts/new.log": ""})
    inside = [".gitignore", "kept.log", "lib/a.py", "lib/new.py"]
    assert listed(project) == [".gitignore", ".gitmodules", *(f"scripts/{name}" for name in inside)]


def test_our_own_exclusions_keep_the_last_word(tmp_path):
    files = {".gitignore": "data/", ".wslddpignore": "docs/\n!data/", "docs/a": "", ".env": "", "env/pyvenv.cfg": ""}
    write(project := checkout(tmp_path / "ft", files), {"data/x": ""})
    assert listed(project) == [".gitignore", ".wslddpignore", "data/x"]


def test_the_patterns_count_where_git_refuses(tmp_path):
    write(tmp_path, {".git": "gitdir: nowhere", ".gitignore": "*.pt", "a.pt": "", "a.py": ""})
    assert listed(tmp_path) == [".gitignore", "a.py"]


@pytest.mark.parametrize(
    ("patterns", "kept"),
    [("dir/**\n!dir/keep", [".gitignore", "dir/keep"]), ("*\n!*/\n!*.py", ["dir/deep/a.py"])],
)
def test_what_a_later_pattern_takes_back_in(tmp_path, patterns, kept):
    write(tmp_path, {".gitignore": patterns, "dir/keep": "", "dir/other": "", "dir/deep/a.py": ""})
    assert listed(tmp_path) == kept


def _pattern(chance):
    path = "/".join(chance.choices(_PARTS, k=chance.choice([1, 1, 2, 2, 3])))
    return chance.choice(["", "", "!"]) + chance.choice(["", "", "/"]) + path + chance.choice(["", "", "/", "  "])


@pytest.mark.parametrize("seed", range(6))
def test_random_patterns_agree_with_git(tmp_path, seed):
    chance, project = random.Random(seed), tmp_path / "ft"
    for case in range(40):
        folders = [project / str(case)]
        for _ in range(25):
            if not (path := chance.choice(folders) / chance.choice(_NAMES)).exists():
                folders += [path] if chance.random() < 0.4 else []
                write(path if path in folders else path.parent, {"keep" if path in folders else path.name: ""})
        for folder in (folders[0], chance.choice(folders)):
            write(folder, {".gitignore": "\n".join(_pattern(chance) for _ in range(chance.randint(1, 6)))})
    by_the_patterns = listed(project)
    git(project, "init")
    by_git = sorted(
        map(os.fsdecode, git(project, "ls-files", "-z", "--others", "--exclude-standard").split(b"\0")[:-1])
    )
    assert by_the_patterns == by_git == listed(project)
