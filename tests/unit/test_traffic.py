"""The traffic options and bench's timing, with real workers on loopback."""

import functools
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.unit.workers import run_workers
from wslddp.inside import report
from wslddp.inside.traffic import TrafficOption

TORCH_2_1 = str(Path(__file__).parents[2] / ".tools/torch21/bin/python")  # on Python 3.9
ONE_MODEL = "plain master_weights zero unused two_optimisers accumulates pickles joins"
WHOLE = 4 * 2 * (256 * 256 + 256) * 4  # bytes of the gradients in the case `traffic`
LIGHT = [("int4", sys.executable), ("average:8", sys.executable)]
heavy = pytest.mark.heavy
pytestmark = pytest.mark.xdist_group("traffic")


@functools.cache
def trained(option, python):
    """Each run ends with a script that the guard has to stop."""
    if option.startswith("average"):
        more = "skips_alone drops_the_wrapper ignored_and_buffers a_late_rank master_weights_by_hand"
    else:
        more = "traffic bucket_sizes long_run a_late_rank last_bits_differ drifts_apart"
    bfloat16 = "" if python == TORCH_2_1 else "bfloat16"  # which its gloo does not know
    return run_workers(option, f"odd_scripts.py {ONE_MODEL} {bfloat16} {more}", python=python)


def each_of(*options):
    """Run a test for some options. All but two of them are heavy, and so is the oldest torch."""
    cases = [
        pytest.param(option, python, marks=[] if (option, python) in LIGHT else [heavy], id=option + name)
        for option in options
        for name, python in (("", sys.executable), ("-torch-2.1", TORCH_2_1))
        if (option, python) != ("int8", TORCH_2_1)
    ]
    return pytest.mark.parametrize(("option", "python"), cases)


COMPRESSIONS = ("int4", "int8", "fp16", "powersgd:4")
every_option, averaging = each_of(*COMPRESSIONS, "average:8"), each_of("average:8")


@every_option
def test_all_ranks_learn_and_end_with_the_same_bits(option, python):
    workers = trained(option, python)
    for case in ONE_MODEL.split():
        assert (len(workers.seen(case, "weights")), max(workers.seen(case, "loss")) < 0.5) == (1, True), case
    assert workers.seen("unused", "spare") == [[1]]
    assert workers.seen("pickles", "names_wslddp") == [False]


@every_option
def test_an_overflow_on_one_rank_reaches_its_optimisers_on_all(option, python):
    [skipped] = trained(option, python).seen("two_optimisers", "skipped")
    assert [each for each in skipped if each != [14, 0]] == [[7, 0], [7, 1], [14, 1]]


@every_option
def test_the_backward_pass_does_not_wait_for_a_late_rank(option, python):
    early, late = trained(option, python).results("a_late_rank")
    assert early["at_the_first_layer"] < late["begins"]


@every_option
def test_the_guard_ends_a_job_whose_ranks_part(option, python):
    workers = trained(option, python)
    evidence = "the script undoes each average" if option == "average:8" else "their weights differ after"
    assert (workers.statuses, [each.models_apart[: len(evidence)] for each in workers.reports]) == (
        [1, 1],
        [evidence] * 2,
    )
    assert workers.lines[0][-1]["case"] == ("a_late_rank" if option == "average:8" else "last_bits_differ")


@heavy
def test_the_guard_compares_the_number_of_steps_also_while_torch_checks_each_collective():
    """On torch 2.1, since in 2.13.0 even plain DDP crashes with this setting and gloo."""
    checking = {"TORCH_DISTRIBUTED_DEBUG": "DETAIL"}
    workers = run_workers("int4", "odd_scripts.py skips_alone", python=TORCH_2_1, variables=checking)
    assert [each.models_apart for each in workers.reports] == ["one has made 6 steps, and another 7"] * 2


@each_of("int4", "int8", "fp16")
def test_the_bytes_and_the_buckets(option, python):
    workers, bits = trained(option, python), TrafficOption(option).bits
    assert bits / 32 < max(workers.seen("traffic", "sent")) / WHOLE < (bits + 0.6) / 32
    assert (workers.seen("bucket_sizes", "chosen"), workers.seen("bucket_sizes", "own")) == ([1 << 20], [7 << 20])


@pytest.mark.parametrize(
    "option", ["int4", "average:8", *(pytest.param(each, marks=heavy) for each in ("fp16", "powersgd:4"))]
)
def test_weights_in_bfloat16(option):
    workers = trained(option, sys.executable)
    assert (len(workers.seen("bfloat16", "weights")), max(workers.seen("bfloat16", "loss")) < 0.5) == (1, True)
    assert ("the model's gradients have only 16 bits already" in workers.reports[0].obstacles) == (option == "fp16")


@each_of("powersgd:4")
def test_the_carried_error_does_not_swamp_a_long_run(option, python):
    [result, _] = trained(option, python).results("long_run")
    assert (result["small"] < 0.05, result["matrix"] < 0.005) == (True, True), result


@averaging
def test_averaging_steps_aside_on_all_ranks_before_they_part(option, python):
    workers = trained(option, python)
    ours, theirs = (each.obstacles for each in workers.reports)
    assert ours == theirs
    assert [word in reason for word, reason in zip(("master", "Zero", "join"), ours, strict=True)] == [True] * 3


@averaging
def test_averaging_survives_skipped_steps_and_a_dropped_wrapper(option, python):
    workers = trained(option, python)
    assert [len(workers.seen(case, "weights")) for case in ("skips_alone", "drops_the_wrapper")] == [1, 1]


@averaging
def test_averaging_leaves_ignored_parameters_and_sends_buffers_only_with_an_average(option, python):
    first, second = trained(option, python).results("ignored_and_buffers")
    assert (first["weights"] == second["weights"], first["own"] == second["own"]) == (True, False)
    assert (first["sent"] < 6 * 400_000, second["table"]) == (True, 1)


@pytest.mark.parametrize(
    ("option", "pcs"),
    [
        pytest.param("int4", (0, 1, 2, 3), marks=heavy),
        ("int4", (0, 1, 1, 2)),
        pytest.param("powersgd:4", (0, 0, 1, 1), marks=heavy),
        pytest.param("average:8", (0, 0, 1, 1), marks=heavy),
    ],
)
def test_more_ranks(option, pcs):
    workers = run_workers(option, "odd_scripts.py plain two_optimisers traffic subgroups", pcs)
    assert (len(workers.seen("plain", "weights")), max(workers.seen("plain", "loss")) < 0.5) == (1, True)
    assert [len(workers.seen("two_optimisers", "skipped")), len(workers.seen("subgroups", "weights"))] == [1, 2]
    if option == "int4":
        plain_ring = 2 * 3 / 4 * WHOLE
        sent = [each["sent"] for each, pc in zip(workers.results("traffic"), pcs, strict=True) if pcs.count(pc) == 1]
        assert max(sent) < plain_ring / 6


@pytest.mark.parametrize(
    ("way", "option", "samples"),
    [
        ("around-ddp", "", 3),
        ("whole-graph", "", 3),
        pytest.param("in-place", "", 0, marks=heavy),
        pytest.param("around-ddp", "int4", 3, marks=heavy),
        pytest.param("around-ddp", "average:4", 3, marks=heavy),
    ],
)
def test_a_compiled_model_is_timed_and_compiled_once(way, option, samples):
    pcs = (0, 1) if option else (0,)
    workers = run_workers(option, f"compiled.py {way}", pcs, variables={report.TIMING_VARIABLE: 8})
    timing = workers.reports[0].timing
    assert (workers.seen(way, "graphs"), timing.steps, timing.samples) == ([1], 8, 8 * samples)
    assert workers.seen(way, "compiled_while_timed") == [0]


def test_a_python_that_cannot_load_the_option_does_not_train_without_it():
    env = os.environ | TrafficOption("int4").variables({}) | {"WSLDDP_REMEDY": "int3"}
    done = subprocess.run(
        [sys.executable, "-c", "print('other tools run'); import torch"], env=env, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (1, "other tools run\n")
    assert "cannot load wslddp's code" in done.stderr and "--compress takes" in done.stderr
