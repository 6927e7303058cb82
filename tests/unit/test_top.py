"""From the workers' counts to what `top` and a stall say."""

import os
import random
import subprocess
import sys

import pytest

from wslddp.checks.bottleneck import what_holds_it_back
from wslddp.cli import top_screen
from wslddp.controller.overview import Overview
from wslddp.host.gauges import Gauges
from wslddp.inside import slots
from wslddp.inside.traffic import TrafficOption
from wslddp.jobs.folder import JobRecord
from wslddp.jobs.live import MOST_BINS, LastSave, PcNow, Sample, Timeline
from wslddp.node.sampling import StepTimes
from wslddp.node.stalls import Standing, StepGaps, describe


def worker(rounds, seconds, waited, *, pid=7, passes=1):
    numbers = dict.fromkeys(range(slots.SLOT), 0) | {slots.PID: pid, slots.RANKS: 2, slots.PASSES: passes}
    numbers |= {slots.ROUNDS: rounds, slots.STEPS: 2 * rounds}
    return list((numbers | {slots.LAST_ROUND_NS: int(seconds * 1e9), slots.WAITED_NS: int(waited * 1e9)}).values())


@pytest.mark.parametrize(
    ("counts", "step", "seconds", "waiting"),
    [
        ([[worker(0, 0, 0, pid=0)]], None, None, None),
        ([[worker(0, 0, 0)], [worker(3, 9, 1)]], 3, None, None),
        ([[worker(3, 9, 1)], [worker(3, 9, 1)], [worker(7, 11, 2)]], 7, 0.5, 0.25),
        ([[worker(1, 0, 0)], [worker(2, 60, 6)], [worker(3, 90, 9)]], 3, 30, 3),
        ([[worker(1, 1, 0), worker(1, 1, 0)], [worker(5, 3, 1), worker(5, 3, 0.4)]], 5, 0.5, 0.1),
        ([[worker(1, 1, 0, passes=0)], [worker(5, 3, 0, passes=0)]], 5, 0.5, None),
        ([[worker(1, 1, 0)], [worker(90, 3, 1)], [worker(2, 20, 0, pid=8)]], 2, None, None),
    ],
)
def test_the_time_of_a_step(counts, step, seconds, waiting):
    times = StepTimes()
    last = [times.sample(workers, 0) for workers in counts][-1]
    assert (last.step, last.step_seconds, last.waiting_seconds) == pytest.approx((step, seconds, waiting))


def waits(seconds, **more):
    return Sample(step=9, step_seconds=1, waiting_seconds=seconds, idle_seconds=0, **more)


@pytest.mark.parametrize(
    ("samples", "traffic", "words"),
    [
        ([waits(0.6), waits(0.5)], None, "The link: all wait for it 50% of a step. `--compress int4`"),
        ([waits(0.6), waits(0.5)], TrafficOption("int4"), "`--average-every 16`"),
        ([waits(0.3), waits(0.01)], None, "B: others wait for it 29% of a step. `--balance auto`"),
        ([waits(0.7, share=0.9), waits(0.01)], None, "`--without B`"),
        ([waits(0.02), waits(0.01)], None, "Only its own work."),
        ([waits(0, gauges=Gauges(gpu_load=0.2))], None, "The GPU of A is mostly idle."),
        ([waits(0.5), None], None, "no figures from B"),
        ([waits(None), waits(None)], None, "Not known."),
        ([Sample(step=0)], None, "Not known, until"),
        ([Sample(9, 1, 0, idle_seconds=30)], None, "No step for 30 s."),
        ([Sample(9, 1, 0, 300, stall="The others wait for B.")], None, "No step for 5 min. The others wait for B."),
    ],
)
def test_what_holds_a_job_back(samples, traffic, words):
    by_pc = dict(zip("AB", samples, strict=False))
    assert words in what_holds_it_back(by_pc, traffic, is_balanced=bool(samples[0].share))


def test_a_timeline_of_weeks_stays_small_and_loses_no_step():
    timeline, chance, now, steps = Timeline(0), random.Random(0), 0, 0
    timeline.saves.add(timeline.bin_at(0))
    while now < 100_000:
        now, steps = now + (seconds := chance.uniform(1, 9)), steps + 3 * seconds
        timeline.add(now, 3)
    timeline.add(now + 3 * 10**6, 3)  # no one knows what has happened meanwhile
    assert (len(timeline.steps) <= MOST_BINS, timeline.saves, sum(timeline.steps)) == (True, {0}, pytest.approx(steps))


def test_eight_pcs_fit_a_terminal_of_80_by_24_and_no_name_steers_it():
    gauges = Gauges(1, 79.6 * 2**30, 192 * 2**30, 100, 500 * 2**30, 512 * 2**30, 11.7e6)
    full = Sample(123456, 0.01234, 0.01234, 0, share=0.125, gauges=gauges)
    pcs = [PcNow(f"DESKTOP-ABCDEF{number}", full) for number in range(6)]
    pcs += [PcNow("\x1b[2Jevil"), PcNow("LINK", remark="paused by its owner until 21:30")]
    timeline = Timeline(0, saves={3}, attempts={0})
    for now in range(1, 900):
        timeline.add(now, 80 * (now % 300 > 50))
    record = JobRecord(state="running", attempt=12, command="train.py " * 20, created=0)
    saves = {"last_save": LastSave(12, 5000, 800, ("A", "B")), "copied_save": LastSave(11, 900, 100, ("A",))}
    held_back_by = what_holds_it_back({"DESKTOP-ABCDEF1": waits(0.7), "DESKTOP-ABCDEF2": waits(0)}, None)
    now = Overview(pcs, "7", record, timeline, **saves, keeps_a_copy=True, held_back_by=held_back_by, queue=["8", "9"])
    lines = top_screen.lines(now, 79, 900)
    assert len(lines) <= 24 and all(map(str.isprintable, lines))
    assert " ".join(lines[3].split()) == "DESKTOP-ABCDEF0 123456 12.3 ms 100% 12% 100% 80/192 100 500/512 93.6 Mbit/s"
    assert lines[9].split()[1:] == ["?"] * 9
    assert "The copy here is 11 min behind, at step 900 of attempt 11." in " ".join(map(str.strip, lines))
    assert set(top_screen.as_json(now)["pcs"][6].values()) == {"\x1b[2Jevil", None}


@pytest.mark.parametrize(
    ("limit", "steps_at", "stalls_after"),
    [(0, [], None), (9, [], None), (0, [500], 60), (0, [1, 2, 3], 60), (0, [1, 2, 102, 103], 500), (9, [1, 101], 9)],
)
def test_when_a_job_counts_as_stalled(limit, steps_at, stalls_after):
    gaps, last = StepGaps(limit), max(steps_at, default=0)
    for steps, now in enumerate(steps_at, 1):
        gaps.has_stepped(steps, now)
    assert next((seconds for seconds in range(9999) if gaps.is_a_stall(last + seconds + 0.5)), None) == stalls_after


@pytest.mark.parametrize(
    ("first", "second", "pc", "words"),
    [
        (
            ((5, 6), "t.py:9", True),
            ((5, 5), "data.py:3", False),
            "B",
            "rank 1 on B: at data.py:3; rank 0 on A: waiting",
        ),
        (((6, 6), "t.py:12", False), ((5, 5), "data.py:3", False), "B", "wait for rank 1 on B"),  # as with NCCL
        (((5, 5), "", False), ((5, 6), "t.py:9", True), "A", "rank 0 on A: stopped, or in native code"),
        (((5, 6), "t.py:9", True), ((5, 5), "t.py:20", True), "", "different collectives"),
        (((5, 5), "t.py:9", False), ((5, 5), "t.py:9", False), "", "ranks 0 and 1 on A and B: at t.py:9"),
    ],
)
def test_whom_the_others_wait_for(first, second, pc, words):
    stall = describe({"A": [Standing(0, *first)], "B": [Standing(1, *second)]}, 90, ends_the_attempt=False)
    assert stall.pc == pc and words in f"{stall.summary} {stall.evidence}"


_NVML = """
int nvmlInitWithFlags(int flags) { return 0; }
int nvmlDeviceGetCount_v2(int *count) { *count = 2; return 0; }
int nvmlDeviceGetHandleByIndex_v2(int index, long *gpu) { *gpu = index + 1; return 0; }
int nvmlDeviceGetUtilizationRates(long gpu, int *rates) { return 3; /* NVML_ERROR_NOT_SUPPORTED */ }
int nvmlDeviceGetMemoryInfo(long gpu, long *memory) { memory[0] = 8; memory[1] = 8 - gpu; memory[2] = gpu; return 0; }
int nvmlDeviceGetTemperature(long gpu, int sensor, int *celsius) { *celsius = 60 + gpu; return 0; }
"""


@pytest.mark.heavy
def test_a_driver_that_answers_only_some_questions(tmp_path):
    subprocess.run(
        ["gcc", "-shared", "-xc", "-", "-o", tmp_path / "libnvidia-ml.so.1"], input=_NVML.encode(), check=True
    )
    read = "from wslddp.host.gauge_reader import GaugeReader; print(GaugeReader().read())"
    said = subprocess.check_output([sys.executable, "-c", read], env=os.environ | {"LD_LIBRARY_PATH": str(tmp_path)})
    assert b"gpu_load=None, gpu_used_bytes=3, gpu_total_bytes=16, gpu_celsius=62.0," in said
