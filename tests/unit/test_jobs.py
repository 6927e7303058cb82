"""A job's folder, its log, and which failures would only repeat."""

import json
import os

import pytest

from wslddp import events
from wslddp.explain.missing_file import missing_file
from wslddp.findings import Problem, finding
from wslddp.jobs import folder, log, reading
from wslddp.jobs.reporter import Reporter
from wslddp.node import failure
from wslddp.node.failure import TorchrunExit

CASES = os.path.join(os.path.dirname(__file__), "../cases/real")


def new_job(**record):
    return folder.create(folder.JobRecord(**record), spec={})


def test_a_job_whose_process_is_gone_has_failed_and_only_ended_ones_make_room():
    running, lock = new_job(state="running")
    for _ in range(folder.KEPT + 5):
        os.close(new_job()[1])
    assert [job.id for job in folder.all_jobs()] == [*map(str, range(26, 6, -1)), "1"]
    assert (running.read().state, folder.find(None).read().state, folder.find(" 1").id) == ("running", "failed", "1")
    os.close(lock)
    assert (running.read().state, running.read().status) == ("failed", None)


@pytest.mark.parametrize(
    ("content", "code"),
    [('{"format": 3, "state": 7}', "newer-format"), ("", "job-unreadable"), ("[]", "job-unreadable")],
)
def test_a_record_that_cannot_be_used(content, code):
    job, _ = new_job()
    assert json.loads((job.path / "job.json").read_text())["format"] == 2
    (job.path / "job.json").write_text(content)
    with pytest.raises(Problem) as raised:
        job.read()
    assert raised.value.finding.code == code


def test_the_log_is_bounded_and_a_paused_reader_is_told_of_the_gap(monkeypatch):
    monkeypatch.setattr(log, "FILE_BYTES", 2000)
    monkeypatch.setattr(log, "_FOR_A_SLOW_READER", 0.01)
    job, _ = new_job()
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


def test_progress_bars_do_not_push_a_jobs_facts_out_of_its_log(monkeypatch):
    monkeypatch.setattr(log, "FILE_BYTES", 2000)
    job, _ = new_job()
    reporter = Reporter("A", log.LogWriter(job).write)
    for reporter.attempt in (1, 2):
        reporter.findings([finding("script-must-resume", "A")])
        reporter.tell(events.Started(["A", "B"]))
        for _ in range(1000):
            reporter.job_output(b"\r50%", is_error=True)
    kept = list(log.stored_events(job))
    facts = [each for each in kept if isinstance(each, events.Findings | events.Started)]
    assert [(type(each), each.attempt, each.pc) for each in facts] == [
        (kind, attempt, "A") for attempt in (1, 2) for kind in (events.Findings, events.Started)
    ]
    assert all(each.time >= job.read().created for each in facts)
    assert sum(isinstance(each, events.Output) for each in kept) < 1000


def test_a_sweep_does_not_push_its_first_trials_out():
    for _ in range(folder.MOST_QUEUED):
        os.close(new_job(is_from_the_queue=True)[1])
    assert len(folder.all_jobs()) == folder.MOST_QUEUED > folder.KEPT


def test_a_log_that_lost_power_in_the_middle_of_a_line_goes_on():
    job, _ = new_job()
    log.LogWriter(job).write(events.Output(b"first\n", pc="A"))
    with open(job.path / "log.0", "ab") as file:
        file.write(events.to_line(events.Output(b"torn"))[:30] + bytes(100))
    writer = log.LogWriter(job)
    for event in (events.AttemptOver(), events.Output(b"1%\r\x1b[1m2", pc="A"), events.Output(b"%\x07\n", pc="A")):
        writer.write(event)
    assert reading.last_line(job) == "[A] 2%\\x07"
    assert reading.outputs(job, every_attempt=True)["A"].startswith(b"first\n1%")
    assert reading.outputs(job, every_attempt=False)["A"].startswith(b"1%")


@pytest.mark.parametrize(
    ("case", "seconds", "would_repeat"),
    [
        ("torchrun-wrong-shape", 5, True),
        ("torchrun-no-gpu", 5, True),
        ("torchrun-wrong-shape", 5000, False),
        ("torchrun-killed", 5, False),
        ("nccl-2.32.7-dropped", 5, False),
    ],
)
def test_which_failures_would_only_repeat(case, seconds, would_repeat):
    with open(f"{CASES}/{case}.log") as file:
        ends = {"A": TorchrunExit(1, stopped=True), "B": TorchrunExit(1, seconds=seconds, output=file.read())}
    assert failure.explain(ends, {}).would_repeat == would_repeat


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
