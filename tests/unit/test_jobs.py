"""A job's folder, its log, and which attempts follow which."""

import json
import os

import pytest

from wslddp import events
from wslddp.explain.missing_file import missing_file
from wslddp.findings import Problem, finding
from wslddp.jobs import attempts, folder, log, reading
from wslddp.jobs.attempts import Attempts, Ending, Retry
from wslddp.launch import failure
from wslddp.launch.failure import TorchrunExit

CASES = os.path.join(os.path.dirname(__file__), "../cases/real")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))


def test_a_job_whose_process_is_gone_has_failed_and_only_ended_ones_make_room():
    running, lock = folder.create(folder.JobRecord(state="running"))
    for _ in range(folder.KEPT + 5):
        os.close(folder.create(folder.JobRecord())[1])
    assert [job.id for job in folder.all_jobs()] == [*map(str, range(26, 6, -1)), "1"]
    assert (running.read().state, folder.find(None).read().state, folder.find(" 1").id) == ("running", "failed", "1")
    os.close(lock)
    assert (running.read().state, running.read().status) == ("failed", None)


@pytest.mark.parametrize(
    ("content", "code"),
    [('{"format": 2, "state": 7}', "newer-format"), ("", "job-unreadable"), ("[]", "job-unreadable")],
)
def test_a_record_that_cannot_be_used(content, code):
    job, _ = folder.create(folder.JobRecord())
    assert json.loads((job.path / "job.json").read_text())["format"] == 1
    (job.path / "job.json").write_text(content)
    with pytest.raises(Problem) as raised:
        job.read()
    assert raised.value.finding.code == code


def test_the_log_is_bounded_and_a_paused_reader_is_told_of_the_gap(monkeypatch):
    monkeypatch.setattr(log, "FILE_BYTES", 2000)
    monkeypatch.setattr(log, "_FOR_A_SLOW_READER", 0.01)
    job, _ = folder.create(folder.JobRecord())
    writer, keeping_up, paused = log.LogWriter(job), log.LogReader(job), log.LogReader(job)
    seen = paused.read() * 0
    for number in range(2000):
        writer.write(events.Output(b"%d\n" % number))
        seen += keeping_up.read()
    assert [int(each.data) for each in events.from_lines(seen) if isinstance(each, events.Output)] == [*range(2000)]
    assert sum(path.stat().st_size for path in job.path.iterdir()) < 2200 * log.KEPT_FILES
    rest = list(events.from_lines(b"".join(iter(paused.read, b""))))
    assert (sum(isinstance(each, events.Paragraph) for each in rest), rest[-1].data) == (1, b"1999\n")
    assert reading.last_line(job) == "1999"


def test_a_log_that_lost_power_in_the_middle_of_a_line_goes_on():
    job, _ = folder.create(folder.JobRecord())
    log.LogWriter(job).write(events.Output(b"first\n", pc="A"))
    with open(job.path / "log.0", "ab") as file:
        file.write(events.to_line(events.Output(b"torn"))[:30] + bytes(100))
    writer = log.LogWriter(job)
    for event in (events.AttemptOver(), events.Output(b"1%\r\x1b[1m2", pc="A"), events.Output(b"%\x07\n", pc="A")):
        writer.write(event)
    assert reading.last_line(job) == "[A] 2%\\x07"
    assert reading.outputs(job, every_attempt=True)["A"].startswith(b"first\n1%")
    assert reading.outputs(job, every_attempt=False)["A"].startswith(b"1%")


class Said(list):
    def say(self, text=""):
        self.append(text)

    def findings(self, findings):
        self.extend(item.code for item in findings)

    def attempt_over(self): ...


_ENDINGS = {
    "off": Ending(1, [finding("remote-off", "B", host="B", address="b")]),
    "password": Ending(1, [finding("winrm-wrong-password", "B", host="B", user="u")]),
    **{outlook: Ending(int(outlook != "done"), [], outlook=outlook) for outlook in events.Outlook.__args__},
}


@pytest.mark.parametrize(
    ("times", "course", "note"),
    [
        (0, "passing", None),
        (1, "off", None),
        (1, "passing off off off done", None),
        (2, "passing passing off passing", "used-up"),
        (5, "lasting", ""),
        (5, "passing stopped", None),
        (5, "terminated", None),
        (5, "passing password", None),
    ],
)
def test_which_attempts_follow(monkeypatch, times, course, note):
    monkeypatch.setattr(attempts.time, "sleep", lambda _: None)
    left, said = course.split(), Said()
    ending = Attempts(lambda: _ENDINGS[left.pop(0)], Retry(times), said).run()
    assert (left, ending.status) == ([], int(not course.endswith("done")))
    assert [item.variant for item in ending.findings if item.code == "not-retried"] == [note] * (note is not None)
    assert said.count("script-must-resume") == bool(times)
    assert said.count("Waiting for B to come back.") == (" off" in course)


@pytest.mark.parametrize(
    ("case", "seconds", "outlook"),
    [
        ("torchrun-wrong-shape", 5, "lasting"),
        ("torchrun-no-gpu", 5, "lasting"),
        ("torchrun-wrong-shape", 5000, "passing"),
        ("torchrun-killed", 5, "passing"),
        ("nccl-2.32.7-dropped", 5, "passing"),
    ],
)
def test_which_failures_would_only_repeat(case, seconds, outlook):
    with open(f"{CASES}/{case}.log") as file:
        ends = {"A": TorchrunExit(1, stopped=True), "B": TorchrunExit(1, seconds=seconds, output=file.read())}
    assert failure.explain(ends, {}).outlook == outlook


@pytest.mark.parametrize(
    ("line", "path"),
    [
        ("[rank1]: FileNotFoundError: [Errno 2] No such file or directory: 'out/a b.pt'", "out/a b.pt"),
        ("FileNotFoundError: No such file or directory: out/model.safetensors", "out/model.safetensors"),
        ("ValueError: Can't find a valid checkpoint at out/checkpoint-5", "out/checkpoint-5"),
        ("ValueError: No valid checkpoint found in output directory (out)", "out"),
        ("KeyError: 'out'", ""),
    ],
)
def test_the_file_that_a_script_has_missed(line, path):
    assert missing_file(f"Traceback\n{line}\nmore\n") == path


def test_a_problem_names_the_pc_that_it_turns_out_to_be_on():
    assert "The job on BOX was lost" in Problem("job-failed", how="was lost").on("BOX").summary
