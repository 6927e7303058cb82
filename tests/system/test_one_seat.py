"""A day's work from one seat: the project travels, each PC has its Python, and PCs come and go."""

import re
import shlex
import sys
import sysconfig

import pytest

from tests.lab.terminal import at_terminal, on_the_screen
from tests.system.steps import REPORT, WITH_PASSWORD, first, heavy, ranks, typed_in

MAKE_PROJECT = f"""
mkdir -p ft/ft ft/.git ft/out && cd ft && cp {REPORT} train.py && echo 'WIDTH = 1' >ft/model.py
echo 'rate: 1' >config.yaml; echo out/ >.gitignore; echo SECRET=1 >.env; touch out/big .git/HEAD
printf '#!/bin/sh\\n' >tool; chmod 750 tool; ln -s config.yaml current.yaml
"""
MODEL = shlex.quote("Path('ft/model.py').read_text().strip()")


@pytest.fixture
def two(lab):
    """A Linux seat with one remote, which nothing has set up."""
    lab.up(SEAT="linux", BOX="linux")
    lab.fault("BOX", "sshd")
    lab.fault("SEAT", "ssh-client", "hosts-by-hand")
    lab.sh("SEAT", f"cd; {MAKE_PROJECT}")
    return lab


def run(lab, options, before=""):
    return typed_in(lab, "SEAT", "~/ft", f"{before} wslddp run --json --remote ssh://BOX {options}")


@pytest.mark.heavy
@pytest.mark.promise
def test_the_edit_and_rerun_loop(two):
    two.sh("BOX", f"cp {REPORT} ~/train.py")  # another script of that name
    refused = run(two, "train.py")
    assert (refused.status, first(refused), ranks(refused)) == (1, ("folder-missing", "BOX"), []), refused
    assert "~/ft" in refused.findings[0]["summary"] and "--sync" in refused.findings[0]["remedy"]

    done = run(two, f"--sync train.py {MODEL}")
    assert (done.status, done.codes, done.stderr.count("WIDTH = 1")) == (0, ["not-synced"], 2), done
    there = two.sh("BOX", "cd ~/ft; ls -A; stat -c %a tool; readlink current.yaml").split()
    assert there == [
        *[".gitignore", ".wslddp", "config.yaml", "current.yaml", "ft", "tool", "train.py"],
        "750",
        "config.yaml",
    ]

    two.sh("SEAT", "cd ~/ft; echo 'WIDTH = 2' >ft/model.py; echo 'rate: 2' >config.yaml; rm tool")
    [differs] = run(two, "train.py").findings
    assert (differs["code"], differs["severity"]) == ("job-differs", "warning")
    assert "config.yaml" in differs["summary"] and "ft/model.py" in differs["summary"]

    two.sh("BOX", "cd ~/ft; echo mine >config.yaml; echo mine >notes.txt")
    stopped = run(two, "--sync train.py")
    assert (stopped.status, stopped.codes, ranks(stopped)) == (1, ["sync-conflict"], []), stopped
    assert "config.yaml" in stopped.findings[0]["summary"] and "--set-aside" in stopped.findings[0]["remedy"]
    done = run(two, f"--sync --set-aside train.py {MODEL}")
    assert (done.status, done.stderr.count("WIDTH = 2"), "job-differs" in done.codes) == (0, 2, False), done
    kept = two.sh("BOX", "cd ~/ft; cat notes.txt .wslddp/set-aside/*/config.yaml config.yaml; ls tool 2>/dev/null || :")
    assert kept == "mine\nmine\nrate: 2\n"


def test_what_sync_refuses(two):
    two.sh("SEAT", f"cp {REPORT} ~/train.py")
    assert typed_in(two, "SEAT", "~", "wslddp run --json --sync --remote ssh://BOX train.py").codes == ["sync-too-wide"]
    assert typed_in(two, "SEAT", "~/ft", "wslddp run --json --sync --peer BOX train.py").codes == ["sync-needs-remotes"]
    for options in ("--set-aside", "--local --python NOSUCH=/bin/sh", "--env NOT_SET", "--first BOX --without BOX"):
        assert run(two, f"{options} train.py").codes == ["bad-usage"], options
    two.sh("SEAT", "truncate -s 4T ~/ft/huge.bin")
    done = run(two, "--sync train.py")
    assert (done.codes, "huge.bin" in done.findings[0]["remedy"]) == (["sync-no-space"], True)
    assert two.sh("BOX", "ls ~") == ""


@pytest.mark.heavy
def test_a_script_that_needs_no_folder_runs_with_a_warning(two):
    done = run(two, f"{REPORT} 'os.getcwd()'")
    [missing] = [item for item in done.findings if item["code"] == "folder-missing"]
    assert (done.status, missing["pc"], missing["severity"]) == (0, "BOX", "warning")
    assert "BOX is rank 1 of 2: /home/student\n" in done.stderr
    assert ranks(run(two, "--sync --without BOX train.py")) == ["SEAT"]


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("fault", "url"),
    [("winrm", "winrm://student@TEN"), ("sshd", "ssh://student@TEN"), ("sshd=powershell", "ssh://student@TEN")],
)
def test_from_a_windows_drive_to_windows(lab, fault, url):
    lab.up(SEAT="win10", TEN="win10")
    lab.fault("TEN", fault)
    lab.fault("SEAT", "ssh-client")
    lab.ok("SEAT", f"{WITH_PASSWORD} setup --yes --remote {url}")
    desktop = "/mnt/c/Users/student/My Things"
    lab.sh("SEAT", f"mkdir '{desktop}'; cd '{desktop}'; {MAKE_PROJECT} head -c 3000000 /dev/urandom >'däta 1.bin'")
    digest = shlex.quote("__import__('zlib').crc32(Path('däta 1.bin').read_bytes())")
    done = typed_in(lab, "SEAT", f"'{desktop}/ft'", f"{WITH_PASSWORD} run --sync train.py {digest} 'os.getcwd()'")
    found = sorted(re.findall(r"of 2: (\d+) (.*)", done.stdout))
    assert [folder for _, folder in found] == ["/home/student/My Things/ft", f"{desktop}/ft"], done
    assert found[0][0] == found[1][0]
    assert typed_in(lab, "SEAT", "/mnt/c", f"{WITH_PASSWORD} run --json --sync {REPORT}").codes == ["sync-too-wide"]


def make_environment(lab, name, folder, version):
    """A virtual environment that has our torch, and the package `extra`."""
    packages = f"{folder}/lib/python{sysconfig.get_python_version()}/site-packages"
    lab.sh(
        name,
        f"{sys.executable} -m venv --without-pip {folder}; cd {packages}\n"
        f"echo {sysconfig.get_path('purelib')} >ours.pth\n"
        f"mkdir extra-{version}.dist-info; touch extra.py\n"
        f"printf 'Name: extra\\nVersion: {version}\\n' >extra-{version}.dist-info/METADATA",
    )


@pytest.mark.heavy
def test_each_pc_gets_its_python_and_the_variables(two):
    two.sh("SEAT", "echo 'import extra' >~/ft/ft/uses.py")
    make_environment(two, "SEAT", "~/env", "2.0")
    active, shown = "VIRTUAL_ENV=~/env TOKEN=s3'cr $t'", "sys.prefix \"os.environ['TOKEN'][::-1]\""
    done = run(two, f"--sync --verbose --env TOKEN train.py {shown}", active)
    [lacking] = [item for item in done.findings if item["code"] == "environment-missing"]
    assert ("~/env" in lacking["summary"], lacking["remedy"].startswith("Add `--install`")) == (True, True)
    assert (done.stderr.count("t$ rc3s"), "s3cr" in done.stdout + done.stderr) == (2, False), done

    make_environment(two, "BOX", "~/env", "1.0")
    command_lines = shlex.quote("any(b's3' b'cr' in p.read_bytes() for p in Path('/proc').glob('[0-9]*/cmdline'))")
    done = run(two, f"--env TOKEN train.py sys.prefix {command_lines}", active)
    assert done.stderr.count(": /home/student/env False") == 2, done
    assert (done.codes, "pip install extra==2.0" in done.findings[0]["remedy"]) == (["job-differs"], True)


@pytest.mark.heavy
def test_a_saved_python_and_another_user_name(two):
    two.sh("SEAT", "mkdir ~/anna; mv ~/ft ~/anna")
    make_environment(two, "BOX", "~/other", "1.0")
    setup = "wslddp setup --yes --json --remote ssh://BOX --python"
    assert first(two.run("SEAT", f"{setup} BOX=~/nowhere/python")) == ("python-missing", "BOX")
    assert "bad-usage" in two.run("SEAT", f"{setup} NOSUCH=~/other/bin/python").codes
    two.ok("SEAT", f"{setup} BOX=~/other/bin/python")
    as_anna = "XDG_CONFIG_HOME=~/.config HOME=~/anna"
    done = typed_in(two, "SEAT", "~/anna/ft", f"{as_anna} wslddp run --sync train.py sys.prefix 'os.getcwd()'")
    assert "BOX is rank 1 of 2: /home/student/other /home/student/ft\n" in done.stdout, done
    two.sh("BOX", "rm -r ~/other")
    assert first(two.run("BOX", "wslddp verify --json --remote none")) == ("python-missing", "BOX")
    two.ok("SEAT", f"{setup} auto")
    assert "python" not in two.sh("BOX", "cat ~/.config/wslddp/settings.toml")


@pytest.mark.heavy
def test_whichever_pcs_are_on(lab):
    lab.up(SEAT="linux", BOX="linux", THIRD="linux")
    for name in ("BOX", "THIRD"):
        lab.fault(name, "sshd")
    lab.fault("SEAT", "ssh-client", "hosts-by-hand")
    lab.ok("SEAT", "wslddp setup --yes --remote ssh://BOX --first BOX")
    lab.ok("SEAT", "wslddp setup --yes --add ssh://THIRD")
    assert lab.ok("THIRD", "wslddp status --json").json["order"] == ["BOX", "SEAT", "THIRD"]
    assert ranks(lab.ok("SEAT", f"wslddp run {REPORT}")) == ["BOX", "SEAT", "THIRD"]
    assert ranks(lab.ok("SEAT", f"wslddp run --without SEAT --first THIRD {REPORT}")) == ["THIRD", "BOX"]

    lab.fault("BOX", "offline")
    off = lab.run("SEAT", f"wslddp run --json {REPORT}")
    assert (off.status, first(off)) == (1, ("remote-off", "BOX"))
    for option in re.findall(r"`(--[^`]*)`", off.findings[0]["remedy"]):
        done = lab.ok("SEAT", f"wslddp run --json {option} {REPORT}")
        assert ranks(done) == (["SEAT"] if option == "--local" else ["SEAT", "THIRD"]), done
        assert sorted(done.codes) == ["left-out"] * (option == "--available") + ["rank-0-moves"], done
    assert lab.run("SEAT", f"wslddp run --json --without NOSUCH {REPORT}").codes == ["bad-usage"]

    removed = lab.ok("SEAT", "wslddp setup --yes --json --remove BOX")
    assert ("rank-0-moves" in removed.codes, [pc["order"] for pc in removed.json["pcs"]]) == (
        True,
        [["SEAT", "THIRD"]] * 2,
    )
    assert ranks(lab.ok("SEAT", f"wslddp run {REPORT}")) == ["SEAT", "THIRD"]


_BARS = {
    "tqdm": """
from tqdm import tqdm, trange
for epoch in trange(3, desc="epochs"):
    for step in trange(20, desc="steps", leave=False, mininterval=0):
        time.sleep(0.02)
    tqdm.write(f"epoch {epoch} is over")
""",
    "rich": """
from rich.progress import Progress
with Progress() as bars:
    epochs, steps = bars.add_task("epochs", total=3), bars.add_task("steps", total=60)
    for epoch in range(3):
        for step in range(20):
            time.sleep(0.02)
            bars.advance(steps)
        bars.advance(epochs)
        print(f"epoch {epoch} is over")
""",
}


@pytest.mark.parametrize("library", ["tqdm", heavy("rich")])
def test_progress_bars_redraw_in_place(two, library):
    (two.cwd / "bars.py").write_text(f"import time\n{_BARS[library]}")
    status, rows = on_the_screen(two, "SEAT", "wslddp run --remote ssh://BOX bars.py")
    for name in ("SEAT", "BOX"):
        own = [row for row in rows if row.startswith(f"[{name}] ")]
        assert [row for row in own if "is over" in row] == [f"[{name}] epoch {n} is over" for n in range(3)], rows
        assert ["100%" in row for row in own if "epochs" in row] == [True], rows
    assert (status, [row for row in rows if "x1b" in row or ("%" in row and not row.startswith("["))]) == (0, []), rows


def test_a_notebook_is_not_asked_for_a_password(two):
    status, shown = at_terminal(two, "SEAT", f"JPY_PARENT_PID=1 wslddp run --remote winrm://anna@BOX {REPORT}")
    assert (status, "[password-needed]" in shown, "\x1b" in shown) == (1, True, False), shown
