"""--install, with the real uv, a package index on loopback, and small packages. One of them is called torch."""

import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.lab.api import ROOT
from tests.lab.index import Index
from tests.unit.folders import Cut, write
from tests.unit.seats import Seat
from tests.wheels import write_wheel
from wslddp.controller import install
from wslddp.environment import indexes, installed, kept
from wslddp.environment.activation import activated
from wslddp.environment.indexes import Indexes
from wslddp.environment.installing import _Steps
from wslddp.environment.recipe import Package
from wslddp.environment.uv import UvFailed
from wslddp.files import room
from wslddp.findings import Problem
from wslddp.settings import Python

LOGIN = "anna:s3cr3t"
PROJECT = '[project]\nname = "ft"\nversion = "0.1"\nrequires-python = ">=3.10"\n'


class Setting:
    """An index, the seat's environment, and the project on both PCs."""

    def __init__(self, folder, index):
        self.folder, self.index, self.wheels = folder, index, folder / "wheels"
        self.here, self.there, self.prefix = folder / "seat/my ft", folder / "box/my ft", folder / "seat/env"
        self.url = f"http://{LOGIN}@127.0.0.1:{index.server_port}/simple"
        self.python = self.prefix / "bin/python"

    def uv(self, *words):
        env = {
            "UV_DEFAULT_INDEX": self.url,
            "UV_NO_CACHE": "1",
            "VIRTUAL_ENV": self.prefix,
            "UV_PYTHON": sys.executable,
        }
        env |= {"UV_PROJECT_ENVIRONMENT": self.prefix, "PATH": os.defpath}
        if words[0] == "pip":
            del env["UV_PYTHON"]
        subprocess.run([find_uv_bin(), "-q", *words], env=env, check=True)

    def install(self, url="", **limits):
        with Seat(self.there, self.python, **limits) as seat:
            install.everywhere(seat.roster, {"UV_DEFAULT_INDEX": url or self.url}, seat.reporter)
        return seat

    def python_there(self, **options):
        with Seat(self.there, self.python, **options) as seat:
            return seat.roster.python_of(seat.box), [item.variant for item in seat.roster.lacking_environments()]

    def says(self, code):
        return subprocess.check_output([self.python_there()[0], "-c", code], text=True, cwd="/").strip()

    def as_if_from_conda(self, *stems):
        files = [f"lib/python3.11/site-packages/{stem}.dist-info/METADATA" for stem in stems]
        write(self.prefix, {"conda-meta/packages.json": json.dumps({"files": files})})


def versions(python):
    return [str(each) for each in installed.read(os.fspath(python), "/").recipe.packages]


@pytest.fixture
def setting(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_", "VIRTUAL_ENV", "CONDA_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(indexes, "_files", lambda *_: ())
    monkeypatch.setattr(os, "sync", lambda: None)
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    with Index(("127.0.0.1", 0), [tmp_path / "wheels", ROOT / ".tools/wheels"], LOGIN) as index:
        threading.Thread(target=index.serve_forever, args=(0.01,), daemon=True).start()
        made = Setting(tmp_path, index)
        for name, version in [("torch", "1.0"), ("torch", "1.0+cu128"), ("lib-a", "1.0"), ("lib-a", "2.0"), ("b", "1")]:
            write_wheel(made.wheels, name, version)
        for folder in (made.here, made.there):
            folder.mkdir(parents=True)
        monkeypatch.chdir(made.here)
        made.uv("venv", made.prefix)
        made.uv("pip", "install", "torch===1.0", "lib-a==1.0")
        yield made
        index.shutdown()


@pytest.mark.parametrize("torch", ["1.0", "1.0+cu128"])
def test_the_other_pc_gets_the_same_builds_and_finds_them_again(setting, torch):
    setting.uv("pip", "install", "--reinstall", f"torch==={torch}")
    seat = setting.install()
    assert (seat.codes, f"torch {torch}" in seat.said) == ([], True)
    python, warnings = setting.python_there()
    assert (versions(python), warnings) == (["lib-a 1.0", f"torch {torch}"], [])
    assert setting.install(most_requests=0).said == ""
    assert setting.python_there(typed=(Python("BOX", "/their/python"),)) == ("/their/python", [])


def test_after_a_change_here_the_earlier_one_serves_with_a_warning(setting):
    setting.install()
    earlier, _ = setting.python_there()
    setting.uv("pip", "install", "lib-a==2.0")
    assert setting.python_there() == (earlier, ["outdated"])
    setting.index.downloads.clear()
    assert "It downloads lib-a 2.0." in setting.install().said
    assert {name.partition("-")[0] for name in setting.index.downloads} == {"lib_a"}
    assert (versions(setting.python_there()[0])[0], versions(earlier)[0]) == ("lib-a 2.0", "lib-a 1.0")


def test_a_wheel_from_a_file_that_is_gone_travels_with_its_programs(setting):
    files = {
        "own.py": "def main(): print('main')",
        "own-1.data/scripts/own-tool": "#!python\nimport sys; print(sys.prefix)",
        "own-1.data/data/share/own.txt": "shared",
    }
    wheel = write_wheel(setting.folder / "built", "own", "1", files, entry_points="[console_scripts]\nown = own:main")
    setting.uv("pip", "install", wheel)
    wheel.unlink()
    assert "It gets own 1 from this PC." in setting.install().said
    prefix = Path(setting.python_there()[0]).parents[1]
    said = [subprocess.check_output([prefix / "bin" / name], text=True).strip() for name in ("own", "own-tool")]
    assert (said, (prefix / "share/own.txt").read_text()) == (["main", str(prefix)], "shared")

    setting.uv("pip", "install", "--reinstall", write_wheel(wheel.parent, "own", "1", {"own.py": "BUILD = 2"}))
    setting.install()
    assert setting.says("import own; print(own.BUILD)") == "2"


def test_an_editable_package_leads_to_that_pcs_project_and_one_outside_is_named(setting):
    for root in (setting.here, setting.there):
        write(root, {"pyproject.toml": PROJECT, "src/ft/__init__.py": ""})
    write(outside := setting.folder / "tool", {"pyproject.toml": PROJECT.replace("ft", "tool"), "tool.py": ""})
    setting.uv("pip", "install", "-e", setting.here, "-e", outside)
    seat = setting.install()
    assert (seat.codes, "leaves out tool" in seat.findings[0].summary) == (["not-installed"], True)
    assert setting.says("import ft; print(ft.__file__)") == str(setting.there / "src/ft/__init__.py")


def test_a_lock_gives_the_files_and_the_environment_gives_the_extras(setting):
    write(
        setting.here, {"pyproject.toml": f'{PROJECT}dependencies = ["torch==1.0"]\noptional-dependencies.x = ["b"]\n'}
    )
    setting.uv("sync", "--extra", "x")
    seat = setting.install(setting.url.replace("/simple", "/an/index/that/is/not/asked"))
    assert (seat.codes, "as uv.lock has them" in seat.said) == ([], True)
    assert versions(setting.python_there()[0]) == versions(setting.python)
    write(setting.here, {"uv.lock": "version = ["})
    setting.uv("pip", "install", "lib-a")
    with pytest.raises(Problem, match=r"uv\.lock cannot be read"):
        setting.install()


def test_a_package_of_condas_with_no_wheel_is_named_and_torch_keeps_its_cuda(setting):
    build = {"torch/version.py": "cuda: Optional[str] = '12.8'\n"}
    wheels = [
        write_wheel(setting.folder / "conda", *each) for each in [("torch", "2.0.post100", build), ("mkl-x", "3")]
    ]
    setting.uv("pip", "install", *wheels)
    setting.as_if_from_conda("torch-2.0.post100", "mkl_x-3", "lib_a-1.0")
    write_wheel(setting.wheels, "torch", "2.0+cu128", requires=["b", "lib-a>=2"])
    for _ in range(2):
        seat = setting.install()
        assert (seat.codes, seat.findings[0].pc) == (["not-installed:no-wheel"], "BOX")
        assert "mkl-x" in seat.findings[0].summary
    assert versions(setting.python_there()[0]) == ["b 1", "lib-a 1.0", "torch 2.0+cu128"]


def test_an_index_that_refuses_the_login_leaves_no_package_out(setting):
    setting.uv("pip", "install", write_wheel(setting.folder / "built", "torch", "3"))
    setting.as_if_from_conda("lib_a-1.0")
    [failure] = setting.install(setting.url.replace("s3cr3t", "typo")).findings
    assert (failure.code, "lib-a" in failure.summary, "401" in failure.summary) == ("install-failed", True, True)


def test_pytorchs_own_index_is_asked_when_the_usual_ones_lack_the_build(tmp_path):
    class WithoutTheBuild(list):
        def run(self, *words, variables):
            self.append(words)
            if "--torch-backend" not in words:
                raise UvFailed("error: No solution found\n  cause: Because there is no version of torch===2.9+cu128")

    _Steps(uv := WithoutTheBuild(), None, tmp_path, "").add_from_indexes([Package("torch", "2.9+cu128")], [])
    assert uv[-1][-4:] == ("--torch-backend", "cu128", "--no-deps", "torch===2.9+cu128")


@pytest.mark.parametrize("damage", ["is gone", "is broken"])
def test_a_failed_install_names_the_package_and_leaves_nothing(setting, damage):
    [wheel] = setting.wheels.glob("lib_a-1.0*")
    wheel.unlink() if damage == "is gone" else wheel.write_bytes(b"no archive")
    [failure] = setting.install().findings
    assert failure.summary.startswith("lib-a 1.0 could not be installed on BOX: ")
    assert (kept.finished(), list(kept.folder().glob("*/bin"))) == ([], [])


def test_a_cut_install_does_not_count_and_the_next_one_ends_it(setting):
    setting.index.before_a_download = lambda _: time.sleep(30)
    with pytest.raises(Cut):
        setting.install(most_requests=3)
    assert (kept.finished(), setting.python_there()[0]) == ([], "")
    setting.index.before_a_download = lambda _: None
    assert (setting.install().codes, len(kept.finished())) == ([], 1)


def test_no_password_is_stored_or_shown(setting):
    wrong = setting.install(setting.url.replace("s3cr3t", "s3cr3t-typo"))
    assert (wrong.codes[0].startswith("install-failed"), "s3cr3t" in repr(wrong.findings)) == (True, False)
    assert "s3cr3t" not in setting.install().said
    assert subprocess.run(["grep", "-rl", "s3cr3t", kept.folder()]).returncode == 1


def test_without_room_nothing_is_downloaded(setting, monkeypatch):
    monkeypatch.setattr(room, "free_bytes", lambda _: 100)
    setting.index.downloads.clear()
    assert (setting.install().codes, setting.index.downloads) == (["install-no-space"], [])


def test_clean_removes_only_a_borrowers_own_and_none_that_is_in_use(setting, monkeypatch):
    setting.install()
    monkeypatch.setenv("WSLDDP_BORROWER", "SEAT")
    assert (kept.finished(), kept.leftovers()) == ([], [])
    setting.install()
    everything = set(map(bytes, kept.folder().parent.iterdir()))
    with subprocess.Popen([setting.python_there()[0], "-c", "input()"], stdin=subprocess.PIPE) as job:
        assert kept.discard(everything) == []
        job.communicate(b"\n")
    assert kept.discard(everything) == [bytes(kept.folder())]
    assert [path.name for path in kept.folder().parent.iterdir()] == ["own"]


def test_the_indexes_of_uv_and_pip_are_read(tmp_path, monkeypatch):
    pip = "\ufeff[global]\r\nindex_url = https://u:p@pip/simple \r\nextra-index-url =\r\n  https://x/\r\n  file:///own\r\n"
    uv = '[[tool.uv.index]]\nurl = "https://y/"\n[[tool.uv.index]]\nurl = "https://torch/"\nexplicit = true\n'
    write(tmp_path, {"pip.conf": pip, "pyproject.toml": uv, "uv.toml": "["})
    monkeypatch.setattr(indexes, "_files", lambda *_: sorted(tmp_path.iterdir()))
    found = indexes.configured({"UV_INDEX": "named=https://z/ http://localhost:8/", "PIP_FIND_LINKS": "/wheels"})
    assert found.for_another_pc() == Indexes("https://u:p@pip/simple", ("https://z/", "https://x/", "https://y/"))
    assert found.with_logins == ["https://pip/simple"]


def test_a_conda_environment_is_activated_once(tmp_path):
    prefix = tmp_path / "envs/ml"
    script = 'echo hello; export HF_HOME="$CONDA_PREFIX/hf $A" TIMES=$((TIMES + 1))'
    saved = '{"env_vars": {"A": "set", "B": "***unset***"}}'
    write(
        prefix,
        {
            "conda-meta/state": saved,
            "etc/conda/activate.d/hf.sh": script,
            "etc/conda/env_vars.d/p.json": '{"A": "1", "B": "2", "C": "3"}',
        },
    )
    env = activated(python := f"{prefix}/bin/python", {"PATH": os.defpath})
    assert [env.get(name) for name in ("CONDA_DEFAULT_ENV", "HF_HOME", "B", "C")] == [
        "ml",
        f"{prefix}/hf set",
        None,
        "3",
    ]
    assert (env["PATH"].startswith(f"{prefix}/bin:"), activated(python, env)["TIMES"]) == (True, "1")
    write(prefix, {"etc/conda/activate.d/z.sh": "exit 0"})
    with pytest.raises(Problem, match=r"activate\.d"):
        activated(python, {"PATH": os.defpath})
