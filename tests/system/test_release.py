"""The package as users get it: from a wheel, an sdist or a git URL, with pip or pipx, on Linux and on Windows."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.lab.api import ROOT
from tests.system.steps import statuses
from wslddp import __version__

TOOLS = ROOT / ".tools"
# These run in the training environment. What wslddp's own process needs of them, its other modules import.
NEED_TORCH = ("wslddp.torchrun.collective", "wslddp.inside.")
pytestmark = pytest.mark.xdist_group("release")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The wheel is built from the sdist. The repository holds the working tree, committed or not."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT)
    [wheel], [sdist] = folder.glob("*.whl"), folder.glob("*.tar.gz")
    shutil.unpack_archive(sdist, folder)
    source = folder / f"wslddp-{__version__}"
    for words in ("init -q", "add .", "-c user.name=test -c user.email=test@localhost commit -qm test"):
        run("git", *words.split(), cwd=source)
    return {"wheel": wheel, "sdist": sdist, "git": f"git+file://{source}"}


def test_the_wheel_carries_all_that_runs(built):
    names = set(zipfile.ZipFile(built["wheel"]).namelist())
    assert {f"wslddp/windows/module/{path.name}" for path in (ROOT / "powershell").iterdir()} <= names
    assert {"wslddp/py.typed", "wslddp/linux/boot.sh", f"wslddp-{__version__}.dist-info/licenses/LICENSE"} <= names
    assert not any(name.startswith("tests") for name in names)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("source", "installer", "python"),
    [("wheel", "pip", "oldest"), ("sdist", "pip", "newest"), ("git", "pipx", "newest")],
)
def test_installed_outside_the_checkout(tower, built, python, installer, source):
    python, program = TOOLS / python / "bin/python", tower.cwd / "env/bin/wslddp"
    if installer == "pip":
        run(python, "-m", "venv", tower.cwd / "env")
        run(tower.cwd / "env/bin/pip", "install", built[source])
    else:
        places = {f"PIPX_{name}": str(tower.cwd / "pipx") for name in ("HOME", "MAN_DIR", "SHARED_LIBS")}
        places |= {"PIPX_BIN_DIR": str(program.parent), "PIPX_SHARED_LIBS": str(tower.cwd / "shared")}
        run(sys.executable, "-m", "pipx", "install", "--python", python, built[source], env=os.environ | places)
    assert tower.ok("TOWER", f"{program} --version").stdout == f"wslddp {__version__}\n"
    assert tower.ok("TOWER", f"{program} setup --peer LINK --yes --json").json["mode"] == "nat"
    assert statuses(tower.ok("TOWER", f"{program} verify --local --json"))["collective"] == "passed"


def add_random_numbers_library(prefix):
    """Give Wine 8 the bcryptprimitives.dll that Windows has. cryptography imports one function from it."""
    exports = prefix / "bcryptprimitives.def"
    exports.write_text("LIBRARY bcryptprimitives\nEXPORTS ProcessPrng = advapi32.SystemFunction036\n")  # RtlGenRandom
    library = prefix / "drive_c/windows/system32/bcryptprimitives.dll"
    run("ld", "-m", "i386pep", "--shared", "--entry", "0", "-o", library, exports)


@pytest.mark.heavy
def test_real_windows_python_under_wine(built, tmp_path):
    site = tmp_path / "site"
    wheels = ["--platform", "win_amd64", "--python-version", "3.11", "--only-binary", ":all:"]
    # pip reads a requirement's markers for the system that it runs on, so those for Windows are named here.
    run(sys.executable, "-m", "pip", "install", "--target", site, *wheels, built["wheel"], "colorama")
    env = os.environ | {"WINEPREFIX": str(tmp_path / "wine"), "WINEDEBUG": "-all", "PYTHONPATH": f"Z:{site}"}
    env |= {"WINEDLLOVERRIDES": "mscoree,mshtml=", "WINEPATH": f"Z:{TOOLS}/windows/Library/bin"}

    def wine(*arguments):
        command = ["wine", str(TOOLS / "windows/python.exe"), *arguments]
        return subprocess.run(command, env=env, cwd=tmp_path, input=b"", capture_output=True)

    try:
        run("winecfg", "-v", "win10", env=env)
        add_random_numbers_library(tmp_path / "wine")
        # verify, run and env hand over to the distro, and remote PCs' modules are imported on Windows too.
        everything = "import pkgutil, sys, wslddp; assert sys.platform == 'win32'; "
        everything += "[__import__(m.name) for m in pkgutil.walk_packages(wslddp.__path__, 'wslddp.') "
        everything += f"if not m.name.startswith({('wslddp.__main__', *NEED_TORCH)})]"
        imported = wine("-c", everything)
        assert imported.returncode == 0, imported.stderr
        commands = ["setup --peer LINK --yes", "status", "undo", "verify --peer LINK", "env", "setup --add X"]
        commands += ["jobs", "logs", "stop", "bench --yes train.py", "serve", "pair --forget LINK"]
        for command in commands:
            name, *arguments = command.split()
            done = wine("-m", "wslddp", name, "--json", *arguments)  # Wine has no WSL
            assert (done.returncode, json.loads(done.stdout)["ok"], done.stderr) == (1, False, b""), done
        (tmp_path / "größe.log").write_bytes("Traceback (most recent call last):\nKeyError: '王'".encode("utf-16"))
        done = wine("-m", "wslddp", "explain", "größe.log")
        assert (b"[python-error]" in done.stdout, done.stderr) == (True, b""), done
    finally:
        subprocess.run(["wineserver", "--kill"], env=env)


def test_shell_completion():
    env = os.environ | {"_WSLDDP_COMPLETE": "complete_bash", "COMP_WORDS": "wslddp verify --qu", "COMP_CWORD": "2"}
    assert run(ROOT / ".venv/bin/wslddp", env=env).split() == ["--quick"]
