"""The lab from Python, through its command line."""

import json
import os
import re
import shlex
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TRAIN = str(ROOT / "examples/train.py")


@dataclass
class Done:
    status: int
    stdout: str
    stderr: str

    def __repr__(self):
        return f"status {self.status}\n{self.stdout}{self.stderr}"

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def findings(self):
        return self.json["findings"]

    @property
    def codes(self):
        return [finding["code"] for finding in self.findings]

    @property
    def weights(self):
        """The fingerprints that examples/train.py has printed."""
        return re.findall(r"weights ([0-9a-f]{16})", self.stdout)


class Running:
    def __init__(self, command, env, cwd, stdin=""):
        self._files = [tempfile.TemporaryFile() for _ in range(3)]  # noqa: SIM115
        self._files[0].write(stdin.encode())
        self._files[0].seek(0)
        streams = dict(zip(("stdin", "stdout", "stderr"), self._files, strict=True))
        self.process = subprocess.Popen(command, env=env, cwd=cwd, **streams)

    def _text(self, index):
        return os.pread(self._files[index].fileno(), 1 << 26, 0).decode(errors="replace")

    def wait_for(self, pattern, seconds=60):
        """The match in its output."""
        deadline = time.monotonic() + seconds
        while True:
            ended = self.process.poll() is not None
            if match := re.search(pattern, self._text(1) + self._text(2)):
                return match
            if ended or time.monotonic() > deadline:
                raise AssertionError(f"{pattern!r} did not appear:\n{self.kill()}")
            time.sleep(0.05)

    def wait(self, seconds=400):
        try:
            return Done(self.process.wait(seconds), self._text(1), self._text(2))
        except subprocess.TimeoutExpired:
            raise AssertionError(f"it did not end:\n{self.kill()}") from None

    def kill(self):
        self.process.kill()
        return self.wait()


class Lab:
    """A lab of its own, with an empty working folder."""

    def __init__(self):
        self._temporary = tempfile.TemporaryDirectory(prefix="wslddp-")
        self.cwd = Path(self._temporary.name)
        # The PCs' disks are mounted there. In a folder that is not hidden, wslddp would take them for a project's data.
        self.env = {**os.environ, "WSLDDP_LAB": str(self.cwd / ".lab"), "OMP_NUM_THREADS": "1"}
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is compiled

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.command("down")
        self._temporary.cleanup()

    def argv(self, *words):
        return [str(ROOT / "tests/lab/lab"), *words]

    def command(self, *words):
        done = Running(self.argv(*words), self.env, self.cwd).wait(1800)  # `up` may have to install first
        assert done.status == 0, done
        return done.stdout

    def up(self, **kinds):
        self.command("up", *(f"{name}:{kind}" for name, kind in kinds.items()))

    def fault(self, name, *faults):
        for fault in faults:
            self.command("fault", name, fault)

    def address(self, name):
        return self.command("address", name).strip()

    def state(self, name):
        return json.loads(self.command("state", name))

    def counts(self, name):
        return {"uac": 0, "powershell": 0, "changes": 0} | json.loads(self.command("counts", name))

    def start(self, name, command, *, on="distro", stdin=""):
        """`command` is a list, or text to split as a shell would. `on` is distro, windows or admin."""
        words = shlex.split(command) if isinstance(command, str) else command
        side = [] if on == "distro" else [f"--{on}"]
        return Running(self.argv("exec", name, *side, "--", *words), self.env, self.cwd, stdin)

    def run(self, name, command, **options):
        return self.start(name, command, **options).wait()

    def ok(self, name, command, **options):
        done = self.run(name, command, **options)
        assert done.status == 0, done
        return done

    def sh(self, name, script, root=False):
        return self.ok(name, [*["sudo"] * root, "sh", "-ec", script]).stdout

    def together(self, **commands):
        """One command on each PC, all at once."""
        running = [self.start(name, command) for name, command in commands.items()]
        return [each.wait() for each in running]

    def set_up(self, **options):
        """Both phases of setup, on each PC at once."""

        def one(name):
            done = self.run(name, f"wslddp setup --yes {options[name]}")
            if done.status == 3:
                self.ok(name, "wsl.exe --shutdown", on="windows")
                done = self.run(name, "wslddp setup --yes")
            assert done.status == 0, done

        with ThreadPoolExecutor() as pool:
            list(pool.map(one, options))

    def torchrun(self, *names, port=29400, program="torchrun"):
        """The command that users type, for each PC."""
        options = f"--nnodes={len(names)} --nproc-per-node=1 --rdzv-id=123 --rdzv-backend=c10d"
        return {
            name: f"{program} --node_rank={rank} {options} --rdzv-endpoint={names[0]}:{port} {TRAIN} 10 5"
            for rank, name in enumerate(names)
        }

    def assert_trains(self, *names, **options):
        results = self.together(**self.torchrun(*names, **options))
        assert [done.status for done in results] == [0] * len(names), results
        assert all(f"of {len(names)}] weights" in done.stdout for done in results), results
        assert len({weights for done in results for weights in done.weights}) == 1, results
