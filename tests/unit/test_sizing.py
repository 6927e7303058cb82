"""Which PCs a job with --min-pcs takes, what it says of that, and how an owner's pause is read."""

import time

import pytest

from wslddp import pairs
from wslddp.controller.absences import Absences
from wslddp.controller.members import Candidate
from wslddp.controller.sizing import Sizing
from wslddp.files.saves.layout import Layout
from wslddp.jobs.command import Command
from wslddp.jobs.spec import Choice, JobSpec
from wslddp.lending import pause
from wslddp.node import rank_count

JOB = {"command": Command((), "train.py", ()), "timeout": 1, "share": "out"}


@pytest.mark.parametrize(
    ("there", "least", "most", "layout", "chosen"),
    [
        ("ABC", 1, 0, Layout(), "ABC"),
        ("AC", 2, 0, Layout(3, 3), "AC"),
        ("A", 2, 0, Layout(3, 3), ""),
        ("ABC", 1, 2, Layout(), "AC"),  # C has run the job
        ("AB", 1, 0, Layout(3, 3, batches=3), "A"),
        ("AB", 2, 0, Layout(3, 3, batches=3), ""),
        ("ABCD", 1, 0, Layout(2, 2, batches=4), "ACD"),  # D has two GPUs
        ("AB", 1, 0, Layout(3, 3, needs_every_rank=True), ""),
        ("AD", 1, 0, Layout(3, 3, needs_every_rank=True), "AD"),
        ("ABE", 2, 0, Layout(), "AB"),  # E keeps coming and going
        ("AE", 2, 0, Layout(), "AE"),
    ],
)
def test_the_choice(there, least, most, layout, chosen):
    sizing, names = Sizing(JobSpec(**JOB, min_pcs=least, choice=Choice(count=most)), {}), "ABCDE"
    sizing.layout, sizing.workers = layout, dict.fromkeys(names, 1) | {"D": 2}
    sizing.absences.note_trouble("E", time.monotonic())
    candidates = [Candidate(name, name in there, has_run_the_job=name in "AC") for name in names]
    assert "".join(names[place] for place in sizing.choose(names, candidates, only_if_free=False)) == chosen


def test_a_pc_that_keeps_leaving_waits_ever_longer_until_it_has_stayed_for_an_hour():
    absences, waits = Absences(), []
    for stayed in [10] * 9 + [4000, 10]:
        absences.note_departure("B", 0, after_seconds=stayed)
        waits.append(next(now for now in range(0, 9999, 60) if not absences.is_held_back("B", now)))
    assert waits == [0, 60, 120, 240, 480, 960, 1920, 3600, 3600, 0, 60]


@pytest.mark.parametrize(
    ("layout", "ranks", "keeps", "said"),
    [
        (Layout(), 2, False, None),
        (Layout(2, 2), 2, False, None),
        (Layout(2, 2), 1, False, ("warning", "")),
        (Layout(2, 2), 3, True, ("warning", "")),
        (Layout(1, 1, batches=4), 2, False, ("warning", "trainer")),
        (Layout(1, 1, batches=4), 2, True, None),
        (Layout(2, 3, batches=6), 3, False, None),
        (Layout(2, 3, batches=6), 2, False, ("warning", "trainer")),
        (Layout(2, 2, batches=2), 3, True, ("error", "does-not-divide")),
        (Layout(2, 2, needs_every_rank=True), 1, True, ("error", "needs-every-rank")),
    ],
)
def test_what_is_said_of_another_number_of_ranks(layout, ranks, keeps, said):
    found = rank_count.changes(layout, ranks, keeps_the_batch=keeps)
    assert [(item.severity, item.variant) for item in found] == ([said] if said else [])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"min_pcs": 2, "share": ""}, "goes with --share"),
        ({"min_pcs": 2, "choice": Choice(available=True)}, "--available"),
        ({"min_pcs": 3, "choice": Choice(count=2)}, "more than --pcs"),
        ({"stall_after": 9, "counts_steps": False}, "WSLDDP_COUNT_STEPS=0"),
    ],
)
def test_options_that_do_not_go_together(options, words):
    with pytest.raises(ValueError, match=words):
        JobSpec(**JOB | options)


@pytest.mark.parametrize(
    ("text", "seconds"), [("90m", 5400), ("3h", 10800), (" 1H 30min", 5400), ("1.5h", 5400), ("2d", 172800), ("9s", 9)]
)
def test_durations(text, seconds):
    assert pause.parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "3", "h", "-1h", "0m", "31d", "3 hours", "1e9h", "nanh", "9" * 5000 + "h"])
def test_what_is_no_duration(text):
    with pytest.raises(ValueError, match="--pause takes"):
        pause.parse_duration(text)


def test_a_pause_ends_by_itself_and_one_that_cannot_be_read_holds(monkeypatch):
    assert pause.seconds_left() == 0
    pause.begin(100)
    assert 90 < pause.seconds_left() <= 100
    monkeypatch.setattr(time, "time", lambda later=time.time() + 101: later)  # noqa: B008
    assert pause.seconds_left() == 0
    (pairs.folder() / "pause.json").write_text("{")
    assert pause.seconds_left() > 0
    pause.end()
    assert pause.seconds_left() == 0
