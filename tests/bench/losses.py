"""Benchmarks of what models learn with --compress int4. A loss does not depend on the link, so they use loopback."""

import sys
from statistics import fmean

from tests.bench.measure import Row
from tests.lab.api import ROOT
from tests.unit.workers import run_workers

MODEL = ROOT / "tests/bench/language_model.py"
STEPS, SEEDS = 320, (0, 1, 2)


def curve(option, seed, pcs=2, words=STEPS, python=sys.executable):
    """Train, and give the validation loss by step. `option` is as WSLDDP_REMEDY has it."""
    workers = run_workers(option, f"{MODEL} {words} --seed {seed}", tuple(range(pcs)), python, timeout=3600)
    assert workers.statuses == [0] * pcs, workers.stderr
    assert not option or [(each.models, each.obstacles) for each in workers.reports] == [(1, [])] * pcs
    return {point["step"]: point["loss"] for point in workers.lines[0]}


def _against_plain_ddp(what, **job):
    int4, plain = ([curve(option, seed, **job).popitem()[1] for seed in SEEDS] for option in ("int4", ""))
    basis = " / ".join(" ".join(f"{loss:.3f}" for loss in losses) for losses in (int4, plain))
    return Row(f"{what}: int4's loss / plain DDP's", fmean(int4) / fmean(plain), 1.01, basis=basis)


def convolutions():
    yield _against_plain_ddp("convolutions", words=f"{STEPS} --model convolutions")


def distilgpt2():
    """Downloads the model from Hugging Face."""
    yield _against_plain_ddp("distilgpt2", words="40 --model distilgpt2", python=ROOT / ".tools/launchers/bin/python")


def four_pcs():
    yield _against_plain_ddp("four PCs", pcs=4)
    int4, plain = (run_workers(option, "odd_scripts.py traffic", (0, 1, 2, 3)) for option in ("int4", ""))
    yield Row(
        "four PCs: int4's bytes / plain DDP's",
        max(int4.seen("traffic", "sent")) / min(plain.seen("traffic", "sent")),
        1 / 6,
    )
