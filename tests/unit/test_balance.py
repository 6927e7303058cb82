"""--balance, with real workers on loopback; and its arithmetic."""

import math
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.unit.workers import run_workers
from wslddp.findings import finding, from_log
from wslddp.inside.balancing import obstacles, shares
from wslddp.inside.report import Report
from wslddp.inside.traffic import TrafficOption
from wslddp.jobs.balance import Balance
from wslddp.jobs.result import AttemptResult
from wslddp.node import balancing
from wslddp.setup.order import Known

TOOLS = Path(__file__).parents[2] / ".tools"
LIBRARIES, TORCH_2_1 = str(TOOLS / "launchers/bin/python"), str(TOOLS / "torch21/bin/python")
heavy = pytest.mark.heavy


def with_and_without(case, weights=(3, 1), pcs=(0, 1), python=sys.executable):
    """Check that both runs end with the same weights. Gives the workers of the balanced one, and of the other."""
    balanced, plain = (
        run_workers("", f"balanced.py {case}", pcs, python, {shares.VARIABLE: each}) for each in (list(weights), "")
    )
    for name in case.split():
        [ours], [theirs] = balanced.seen(name, "weights"), plain.seen(name, "weights")
        assert ours == pytest.approx(theirs, rel=0, abs=1e-9), (name, balanced.stderr)
        in_all = [
            list(map(sum, zip(*(row["sizes"] for row in each.results(name)), strict=True)))
            for each in (balanced, plain)
        ]
        assert in_all[0] == in_all[1]
        assert [row.get("evaluated") for row in balanced.results(name)] == [
            row.get("evaluated") for row in plain.results(name)
        ]
    return balanced, plain


@heavy
@pytest.mark.parametrize(
    ("case", "python", "largest"),
    [
        *(
            pytest.param(case, sys.executable, 12, marks=pytest.mark.promise, id=case)
            for case in ("workers", "new_loaders_and_a_resume", "prefetcher", "evaluates")
        ),
        pytest.param("workers", TORCH_2_1, 12, id="torch-2.1"),
        *(
            pytest.param(case, LIBRARIES, size, id=case)
            for case, size in {
                "accelerate": 18,
                "accelerate_splitting": 9,
                "trainer": 9,
                "trainer_with_a_mean_over_samples": 9,
                "lightning": 12,
            }.items()
        ),
    ],
)
def test_unequal_batches_train_the_very_same_model(case, python, largest):
    balanced, _ = with_and_without(case, python=python)
    sizes = balanced.results(case)[0]["sizes"]
    assert sizes.count(largest) > len(sizes) / 2 and balanced.reports[0].not_balanced == [], (sizes, balanced.stderr)


@heavy
@pytest.mark.promise
def test_a_pc_with_two_gpus_and_a_script_that_goes_on_with_other_data():
    balanced, _ = with_and_without("plain evaluates", (5, 5, 2), (0, 0, 1))
    assert [max(row["sizes"]) for row in balanced.results("evaluates")] == [10, 10, 8]
    assert balanced.reports[0].not_balanced == []
    assert (balanced.reports[0].batch_sizes, balanced.reports[0].pc_of_rank) == ([[10, 10, 4]], [0, 0, 1])


@heavy
@pytest.mark.parametrize(
    ("case", "reason"),
    [
        pytest.param("gathers", obstacles.GATHERS, marks=pytest.mark.promise),
        ("own_batches", obstacles.OWN_BATCHES),
        ("iterable", obstacles.ITERABLE),
        ("batch_of_one", obstacles.BATCH_OF_ONE),
        ("two_loaders", obstacles.SEVERAL_LOADERS),
        ("other_seeds", obstacles.OTHER_ORDER),
        ("fsdp", obstacles.NO_DDP),
    ],
)
def test_it_steps_aside_on_all_ranks_and_says_why(case, reason):
    workers = run_workers("", f"balanced.py {case}", variables={shares.VARIABLE: [3, 1]})
    assert len(workers.seen(case, "sizes")) == 1 and workers.statuses == [0, 0], workers.stderr
    assert [each.not_balanced for each in workers.reports] == [[reason]] * 2
    assert workers.stderr.count(f"--balance steps aside, since {reason}") == 2


@heavy
@pytest.mark.promise
def test_a_late_gather_gets_every_sample_and_ends_the_balancing():
    balanced, plain = with_and_without("gathers_late")
    assert balanced.seen("gathers_late", "gathered") == plain.seen("gathers_late", "gathered")
    sizes = balanced.results("gathers_late")[0]["sizes"]
    assert (12 in sizes, sizes[-2], balanced.reports[1].not_balanced) == (True, 8, [obstacles.GATHERS])


@heavy
def test_batch_norm_is_named_and_it_goes_with_compression():
    workers = run_workers("int4", "balanced.py batch_norm", variables={shares.VARIABLE: [3, 1]})
    assert "the model has BatchNorm1d" in workers.stderr and len(workers.seen("batch_norm", "weights")) == 1
    assert workers.reports[0].batch_sizes == [[12, 4]] and workers.reports[0].models == 1


@heavy
def test_auto_settles_follows_a_pc_that_gets_hot_and_a_later_attempt_starts_from_that(tmp_path):
    def slower_ranks_sizes(epochs):
        memory = [tmp_path, tmp_path / "other"]
        variables = {shares.VARIABLE: "auto", shares.MEMORY_VARIABLE: memory, "EPOCHS": epochs}
        return run_workers("", "balanced.py gets_hot", variables=variables).results("gets_hot")[1]["sizes"]

    (tmp_path / "other").mkdir()
    sizes = slower_ranks_sizes(12)
    assert 9 <= sizes[30] <= 12 and 5 <= sizes[-1] <= 8 and len(set(sizes)) <= 6, sizes
    assert 5 <= slower_ranks_sizes(1)[shares.FIRST_MEETING] <= 8


@given(st.lists(st.floats(0.01, 100), min_size=1, max_size=8), st.integers(1, 40))
def test_no_other_cut_would_end_sooner(speeds, usual):
    sizes = shares.apportion(usual * len(speeds), speeds)
    assert (sum(sizes), min(sizes) >= 1) == (usual * len(speeds), True)
    latest = max((size / speed for size, speed in zip(sizes, speeds, strict=True) if size > 1), default=0)
    assert all((size + 1) / speed >= latest for size, speed in zip(sizes, speeds, strict=True))


def test_a_gpu_gets_no_more_than_it_has_room_for():
    limit = shares.most_that_fit(16, resting_bytes=2000, peak_bytes=5200, available_bytes=7000)
    assert (limit, shares.apportion(48, [9, 1, 1], [limit, math.inf, math.inf])) == (19, (19, 15, 14))
    assert shares.most_that_fit(16, 2000, 6900, 7000) == 16


@pytest.mark.parametrize(
    ("steps_and_speeds", "sizes"),
    [
        ([(12, 1.03)], (16, 16)),
        ([(12, 2)], (22, 10)),
        ([(44, 2)], (16, 16)),
        ([(44, 2), (60, 1), (76, 2)], (16, 16)),
        ([(44, 2), (60, 2)], (22, 10)),
    ],
)
def test_auto_changes_seldom(steps_and_speeds, sizes):
    follower, now = shares.SpeedFollower(), (16, 16)
    for step, speed in steps_and_speeds:
        now = follower.next_sizes(step, now, [speed, 1], ())
    assert now == sizes


@pytest.mark.parametrize(
    ("history", "full", "advice"),
    [
        ([[16, 16], [24, 8]], "A", "--balance A=16 --balance B=16"),
        ([[16, 16], [20, 12], [24, 8]], "A", "--balance A=20 --balance B=12"),
        ([[24, 8]], "A", "--balance A=16 --balance B=16"),
        ([[24, 8]], "B", None),
    ],
)
def test_a_gpu_that_balancing_has_filled_gets_weights_that_fit(history, full, advice):
    found = [
        from_log("out-of-memory", full, {"seen": ""}, "CUDA out of memory", "gpu"),
        finding("job-failed", full, how="x"),
    ]
    result = balancing.with_reports(
        AttemptResult(1, found), [Report(batch_sizes=history, pc_of_rank=[0, 1])], ["A", "B"]
    )
    cause = result.findings[0]
    assert (cause.code, cause.values.get("weights")) == ("balance-too-large" if advice else "out-of-memory", advice)


def test_each_pc_finds_its_own_weight():
    balance = Balance.parse([" laptop = .5", "192.168.1.7=2"], None)
    pcs = [Known(("LAPTOP",), ()), Known(("BOX",), ("192.168.1.7",)), Known(("TOWER",), ())]
    assert list(map(balance.for_the_workers_on, pcs)) == ["0.5", "2", "1"]
    assert (Balance.parse(["Auto"], None), Balance.parse([], None)) == (Balance(), None)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        *(([word], "PC=WEIGHT") for word in ("", "A", "A=0", "A=-1", "A=nan", "A=inf", "=1", "A=1,B=2", "A=1e9")),
        (["auto", "A=1"], "either"),
        (["A=1", "a=2"], "twice"),
        (["A;x=1"], "A;x"),
    ],
)
def test_what_is_refused(words, said):
    with pytest.raises(ValueError, match=said):
        Balance.parse(words, None)


def test_it_is_refused_with_averaging():
    with pytest.raises(ValueError, match="--average-every"):
        Balance.parse(["auto"], TrafficOption("average", 8))
