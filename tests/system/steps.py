"""Steps that many tests take."""

import re
import shlex
import signal
import subprocess
import sys
import time

import pytest

from tests.lab.api import ROOT

PAIR = ("ALPHA", "BETA")
SETUP = "wslddp setup --peer LINK --yes --json"
WITH_PASSWORD = "env 'WSLDDP_PASSWORD=correct horse' http_proxy=http://192.168.1.1:9 wslddp"
PROBE, REPORT = ROOT / "tests/jobs/probe.py", ROOT / "tests/jobs/report.py"
STEPPING = ROOT / "tests/jobs/stepping.py"
TALKING_PROFILE = 'printf "Hello, $(powershell.exe -Command "Start-Sleep 1; 7")"'
UNDO = "wslddp undo --yes --json"
_REACH = """
import socket, sys
try:
    print(socket.create_connection((sys.argv[1], int(sys.argv[2])), 1).recv(99).decode() or "closed")
except OSError:
    print("nothing")
"""
_SERVE = """
import socket, sys
server = socket.create_server((sys.argv[1], int(sys.argv[2])))
print("port", server.getsockname()[1], flush=True)
while True:
    with server.accept()[0] as caller:
        caller.send(b"hello")
"""


def heavy(*values):
    """A case that runs only under `tests/run --all`."""
    return pytest.param(*values, marks=pytest.mark.heavy)


def serve(lab, name, address="", port=0):
    """Start a service that says hello, and give its port. It ends with the lab."""
    return int(lab.start(name, ["python", "-c", _SERVE, address, str(port)]).wait_for(r"port (\d+)\n")[1])


def reaches(lab, name, address, port):
    return lab.ok(name, ["python", "-c", _REACH, address, str(port)]).stdout == "hello\n"


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not come about"
        time.sleep(0.2)


def verify(lab, *names, options="--quick", prefixes=None):
    """On every PC at once, each naming the others. Every PC must come to the same verdict, which is returned."""
    commands = {
        name: f"{(prefixes or {}).get(name, '')} wslddp verify --json {options} "
        + " ".join(f"--peer {other}" for other in names if other != name)
        for name in names
    }
    return agreed(lab.together(**commands))


def agreed(results):
    assert all(done.stderr == "" for done in results), results
    verdicts = [(done.status, sorted((f["code"], f["pc"], f["severity"]) for f in done.findings)) for done in results]
    assert all(verdict == verdicts[0] for verdict in verdicts), results
    return results[0]


def first(done):
    assert done.findings, done
    return done.findings[0]["code"], done.findings[0]["pc"]


def statuses(done):
    return {check["layer"]: check["status"] for check in done.json["checks"]}


def follow(lab, finding):
    """Type the first command of a remedy on its PC. Gives what later commands there must start with."""
    pc, remedy = finding["pc"], finding["remedy"]
    command = re.findall(r"`((?:[^`]|`(?=[\[\]]))+)`", remedy)[0]
    if command.startswith("export "):
        return f"env {shlex.join(command.removeprefix('export ').split())}"
    if command.startswith("wslddp setup"):
        lab.set_up(**{pc: command.removeprefix("wslddp setup")})
    elif command.startswith("netsh "):
        lab.ok(pc, command.replace("netsh", "netsh.exe"), on="admin")
        lab.ok(pc, "wsl.exe --shutdown", on="windows")
    elif "as administrator" in remedy:
        lab.ok(pc, ["powershell.exe", "-Command", command], on="admin")
    else:
        lab.sh(pc, command)
    return ""


def leftovers(lab, name):
    """Listeners, and processes of torchrun's."""
    return lab.sh(name, "ss -Hltn; grep -laE '(launcher|probe)[.]py' /proc/[0-9]*/cmdline || :")


def typed_in(lab, name, folder, command):
    return lab.run(name, ["bash", "-c", f"cd {folder} && {command}"])


def ranks(*outputs):
    """The PCs that have run tests/jobs/report.py, by rank."""
    found = [row for output in outputs for row in re.findall(r"(\S+) is rank (\d+) of (\d+)", str(output))]
    assert sorted((int(rank), int(size)) for _, rank, size in found) == [(n, len(found)) for n in range(len(found))], (
        outputs
    )
    return [name for name, _, _ in sorted(found, key=lambda row: int(row[1]))]


def assert_one_job(outputs, size=None):
    """The jobs in tests/jobs print their rank, the world size and the sum over all ranks."""
    size = size or len(outputs)
    found = [row for output in outputs for row in re.findall(r"rank (\d+) of (\d+), sum (\d+)", str(output))]
    assert sorted(found) == [(str(rank), str(size), str(size * (size + 1) // 2)) for rank in range(size)], outputs


def jobs(lab, name):
    """The state, attempt and status of each job, the newest first."""
    return [(job["state"], job["attempt"], job["status"]) for job in lab.ok(name, "wslddp jobs --json").json["jobs"]]


def processes(lab, name, pattern):
    """The ids of the processes whose first words match, the oldest first."""
    script = (
        'for p in /proc/[0-9]*; do echo "${p#/proc/} $(tr "\\0\\n" "  " <$p/cmdline 2>/dev/null)"; done 2>/dev/null'
    )
    rows = [line.split() for line in lab.sh(name, script).splitlines()]
    return sorted(int(row[0]) for row in rows if row[1:2] != ["sh"] and re.search(pattern, " ".join(row[1:5])))


def reset_links(lab, name):
    """Reset wslddp's own connections on a PC, and give how many there were."""
    return int(lab.sh(name, f"{sys.executable} {ROOT}/tests/jobs/reset_links.py", root=True))


def lend(lab, name, options=""):
    """Start `wslddp serve`, through a restart of WSL if need be. Gives the command, once it waits, and its code."""
    command = f"wslddp serve --yes {options}"
    serving = lab.start(name, command)
    waits = r"Code: (\S+)\n|pairs another|restart WSL"
    if serving.wait_for(waits, 120)[0] == "restart WSL":
        assert serving.wait().status == 3
        lab.ok(name, "wsl.exe --shutdown", on="windows")
        serving = lab.start(name, command)
    return serving, serving.wait_for(waits, 120)[1]


def withdraw(serving):
    serving.process.send_signal(signal.SIGINT)
    done = serving.wait(60)
    assert done.status == 130 and "This PC is withdrawn" in done.stdout, done
    return done


def pair_up(lab, borrower, lender, options=""):
    """Pair two PCs as the tutorial does. Gives the lender's `wslddp serve`, which goes on."""
    by_name = all("rules" in lab.state(name) for name in (borrower, lender))  # only Windows knows names here
    own, other = (name if by_name else f"{name}={lab.address(name)}" for name in (borrower, lender))
    serving, code = lend(lab, lender, f"--peer {own} {options}")
    done = lab.run(borrower, f"wslddp pair {other.rpartition('=')[2]} --code {code} --yes")
    if done.status == 3:
        lab.set_up(**{borrower: ""})
    assert done.status in (0, 3), done
    return serving


def released(lab, commit):
    """The path of a program that is a released wslddp, from git's history."""
    folder = lab.cwd / "released"
    (folder / "bin").mkdir(parents=True)
    archive = subprocess.run(["git", "archive", commit, "wslddp", "powershell"], cwd=ROOT, capture_output=True)
    assert archive.returncode == 0, f"this test needs git's history: {archive.stderr}"
    subprocess.run(["tar", "x"], cwd=folder, input=archive.stdout, check=True)
    program = folder / "bin/wslddp"
    path = f"{folder}${{PYTHONPATH:+:$PYTHONPATH}}"  # the lab's GPUs come through it too
    program.write_text(f'#!/bin/sh\nPYTHONPATH={path} exec {ROOT}/.venv/bin/python -m wslddp "$@"\n')
    program.chmod(0o755)
    return program


def set_version(program, version):
    """Give a wslddp from `released` another version, as an upgrade does."""
    (program.parents[1] / "wslddp/__init__.py").write_text(f'__version__ = "{version}"\n')


def serve_an_index(lab, name, *folders, login=""):
    """Serve the wheels that tests/install has fetched on a PC, until the lab ends. Gives the address."""
    command = [
        "python",
        "-I",
        str(ROOT / "tests/lab/index.py"),
        "8000",
        login,
        str(ROOT / ".tools/wheels"),
        *map(str, folders),
    ]
    lab.start(name, command).wait_for("serving")
    return f"http://{login}{'@' * bool(login)}{lab.address(name)}:8000/simple"


def set_pips_index(lab, name, url):
    lab.sh(name, f"mkdir -p ~/.config/pip; printf '[global]\\nindex-url = {url}\\n' >~/.config/pip/pip.conf")
