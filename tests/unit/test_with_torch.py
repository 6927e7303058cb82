"""The step clock and the formats, with real torch."""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from wslddp.files.saves import formats
from wslddp.files.saves.clock import Clock
from wslddp.inside.traffic import python_path

COUNTED = Path(__file__).parents[1] / "jobs/counted.py"
WORKER = {"LOCAL_RANK": "0", "LOCAL_WORLD_SIZE": "1"}
heavy = pytest.mark.heavy


@pytest.fixture
def clock():
    with closing(Clock()) as made:
        yield made


def start(way, variables, folder=None):
    env = {**os.environ, **WORKER, **(variables and python_path({})), **variables}
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([sys.executable, COUNTED, way], env=env, cwd=folder, text=True, **streams)


def output(process):
    text = process.communicate()[0]
    assert process.returncode == 0
    return text


@pytest.mark.parametrize(
    ("way", "steps"),
    [
        ("forks", 5),
        ("clock-breaks", 0),
        pytest.param("compiled-model", 5, marks=heavy),
        pytest.param("compiled-step", 0, marks=heavy),  # the hook does nothing where it is traced
    ],
)
def test_counting_changes_nothing(clock, way, steps):
    plain, counted = start(way, {}), start(way, clock.variables)
    assert output(counted) == output(plain)
    assert (clock.read().fewest, clock.read().pids) == (steps, (counted.pid,))


@heavy
def test_a_clock_that_is_gone_does_not_fail_the_script():
    assert "weights" in output(start("plain", {"WSLDDP_STEPS": "/nowhere"}))


def test_a_background_save_is_pending_until_its_index_is_written(clock, tmp_path):
    worker = start("saves-in-the-background", clock.variables, tmp_path)
    assert worker.stdout.readline() == "waiting\n"
    assert (clock.read().is_saving, clock.read().are_workers_alive()) == (True, True)
    worker.stdin.write("\n")
    output(worker)
    after = clock.read()
    assert (after.is_saving, after.background_saves, after.are_workers_alive()) == (False, 1, False)


_SAVES = """
import contextlib, torch
shared = torch.zeros(300)
state = {"a": shared, "view": shared[5:], "0": "1", "b": torch.ones(300, dtype=torch.float8_e5m2), "c": torch.ones(9)}
torch.save(state, "whole.pt")
torch.save(state, "protocol-4.pt", pickle_protocol=4)
torch.save({"step": 1}, "no-tensors.pt")
with contextlib.suppress(Exception):
    torch.save({"a": shared, "f": lambda: 0}, "cannot-be-pickled.pt")
write = torch._C.PyTorchFileWriter.write_record
def interrupted(writer, name, *rest):
    if name == "data/2":
        raise KeyboardInterrupt
    write(writer, name, *rest)
torch._C.PyTorchFileWriter.write_record = interrupted
with contextlib.suppress(KeyboardInterrupt):
    torch.save(state, "interrupted.pt")
"""


def soundness(path):
    return formats.soundness(bytes(path), os.fsencode(path.name))


def test_torch_save_closes_its_archive_after_an_exception_and_that_is_seen(tmp_path):
    subprocess.run([sys.executable, "-c", _SAVES], cwd=tmp_path, check=True)
    (tmp_path / "cut.pt").write_bytes((tmp_path / "whole.pt").read_bytes()[:-1000])
    (tmp_path / "empty.pt").touch()
    assert {path.stem: soundness(path) for path in tmp_path.iterdir()} == {
        **dict.fromkeys(("whole", "protocol-4", "no-tensors"), "whole"),
        **dict.fromkeys(("cannot-be-pickled", "interrupted", "cut", "empty"), "broken"),
    }


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", b'{"step": 10, "log": [{"done": true}], "name": "x"}'),
        ("a.safetensors", (29).to_bytes(8, "little") + b'{"w":{"data_offsets":[0,12]}}' + bytes(12)),
    ],
)
def test_formats_that_show_whether_they_are_whole(tmp_path, name, content):
    for size in range(len(content) + 1):
        (tmp_path / name).write_bytes(content[:size])
        assert soundness(tmp_path / name) == ("whole" if size == len(content) else "broken"), size


@pytest.mark.parametrize("content", [b'{"a": 1}\n{"a": 2}\n', b'{"a": 1}\n{"a"', b'// mine\n{"a": 1}', b'{"a": 1,}'])
def test_a_format_that_we_do_not_understand_shows_nothing(tmp_path, content):
    (tmp_path / "a.json").write_bytes(content)
    assert soundness(tmp_path / "a.json") == "unknown"
