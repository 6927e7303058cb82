"""Benchmarks of training on a slow link: what the traffic options give, and how right `wslddp bench` is."""

import json
import os
import re
from collections import defaultdict
from itertools import pairwise
from statistics import fmean, median

import matplotlib.figure

from tests.bench.losses import MODEL, SEEDS, STEPS, curve
from tests.bench.measure import Row
from tests.lab.api import ROOT, Lab

_PACED, _PLOT = ROOT / "tests/jobs/paced.py", ROOT / "docs/slow-links.svg"
_TIMED_JOB = f"{MODEL} 48 --speed"
_ROUNDS, _ROUNDS_FOR_THE_GOAL = 3, 9  # a round differs from the next by about a tenth
_PLAIN_SPEEDUP = 0.85  # the link is made this slow
_ALONE, _PLAIN, _INT4 = "One PC", "Plain DDP", "--compress int4"
_LOSSY = {"--compress powersgd": "powersgd", "--average-every 16": "average:16"}


def _two_pcs(lab):
    lab.up(TOWER="linux", LINK="linux")
    for name in ("TOWER", "LINK"):
        lab.fault(name, "hosts-by-hand")


def _on_both(lab, subcommand, words):
    """Give each PC one core, and return what the first has printed."""
    pairs = zip(sorted(os.sched_getaffinity(0)), ("TOWER", "LINK"), ("LINK", "TOWER"), strict=False)
    commands = {pc: f"taskset -c {core} wslddp {subcommand} --peer {other} {words}" for core, pc, other in pairs}
    both = [each.wait(1800) for each in [lab.start(pc, command) for pc, command in commands.items()]]
    assert [done.status for done in both] == [0, 0], both
    return "".join(done.stdout for done in both)


def _alone(lab, words):
    return lab.ok("TOWER", f"taskset -c {min(os.sched_getaffinity(0))} wslddp run --local {words}").stdout


def _timing(output):
    return json.loads(re.search(r'{"step_seconds".*}', output)[0])


def _step_seconds(lab, unlimited):
    """Time every way to train, in turns. Give the link's Mbit/s, and the median by link and way.

    The unlimited link is another lab's, since a cable that has once been slow still costs CPU time.
    """
    first = _timing(_alone(lab, _TIMED_JOB))
    megabits = round(first["parameters"] * 32e-6 / ((2 / _PLAIN_SPEEDUP - 1) * first["step_seconds"]), -1)
    lab.fault("LINK", f"slow-link={megabits}")
    links = {
        "unlimited": (unlimited, [_PLAIN]),
        "slow": (lab, [_PLAIN, _INT4, "--compress int8", "--compress fp16", *_LOSSY]),
        "shared": (lab, [_PLAIN, _INT4]),
    }
    rounds = defaultdict(list)
    for_the_goal = {"unlimited": (unlimited, [_PLAIN]), "slow": (lab, [_INT4])}
    for number in range(_ROUNDS_FOR_THE_GOAL):
        rounds["slow", _ALONE].append(_timing(_alone(lab, _TIMED_JOB))["step_seconds"])
        for link, (its_lab, ways) in (for_the_goal if number % (_ROUNDS_FOR_THE_GOAL // _ROUNDS) else links).items():
            lab.fault("LINK", f"shared-rate={'yes' if link == 'shared' else 'no'}")
            for way in ways:
                output = _on_both(its_lab, "run", f"{'' if way == _PLAIN else way} {_TIMED_JOB}")
                rounds[link, way].append(_timing(output)["step_seconds"])
    for (link, way), seconds in rounds.items():
        print(f"  {link:<11}{way:<22}", *(f"{1000 * each:.0f} ms" for each in seconds), flush=True)
    return megabits, {key: median(seconds) for key, seconds in rounds.items()}


def _mean_curves():
    """Give each way's validation loss by step: the mean of all seeds, and the first seed's for the lossy ways."""
    runs = {_ALONE: [curve("", seed, pcs=1) for seed in SEEDS]}
    runs |= {way: [curve(option, seed) for seed in SEEDS] for way, option in {_PLAIN: "", _INT4: "int4"}.items()}
    runs |= {way: [curve(option, SEEDS[0])] for way, option in _LOSSY.items()}
    for way, curves in runs.items():
        print(f"  {way:<22}final losses", *(f"{each[STEPS]:.3f}" for each in curves), flush=True)
    return {way: {step: fmean(each[step] for each in curves) for step in curves[0]} for way, curves in runs.items()}


def _steps_until(goal, losses):
    """Interpolate between two evaluations. Infinite if the loss is never reached."""
    for (step, loss), (next_step, next_loss) in pairwise(losses.items()):
        if next_loss <= goal:
            return step + (loss - goal) / (loss - next_loss) * (next_step - step)
    return float("inf")


def _plot(curves, seconds, sooner, title):
    figure = matplotlib.figure.Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for way, losses in curves.items():
        label = way if way == _ALONE else f"{way}: {sooner[way]:.2f} x as soon"
        axes.plot([step * seconds["slow", way] for step in losses], list(losses.values()), marker=".", label=label)
    axes.axhline(curves[_ALONE][STEPS], color="grey", linestyle=":", label="One PC's final loss")
    axes.set(xlabel="Seconds of training", ylabel="Validation loss", title=title, xlim=0)
    axes.legend()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "wslddp"}):
        figure.savefig(_PLOT, metadata={"Date": None, "Creator": None})


def slow_link():
    """Also draws the manual's plot again."""
    with Lab() as lab, Lab() as unlimited:
        _two_pcs(lab)
        _two_pcs(unlimited)
        megabits, seconds = _step_seconds(lab, unlimited)
    curves, alone = _mean_curves(), seconds["slow", _ALONE]
    speedups = {key: 2 * alone / each for key, each in seconds.items() if key[1] != _ALONE}
    until = {way: _steps_until(curves[_ALONE][STEPS], each) * seconds["slow", way] for way, each in curves.items()}
    sooner = {way: STEPS * alone / each for way, each in until.items()}
    _plot(curves, seconds, sooner, f"{STEPS} steps, on a link of {megabits:g} Mbit/s")
    for (link, way), speedup in speedups.items():
        loss = f", one PC's loss {sooner[way]:.2f} x as soon" if link == "slow" and way in sooner else ""
        print(f"  {link:<11}{way:<22}{speedup:.2f} x{loss}")
    yield Row("plain DDP / one PC, on the slow link", speedups["slow", _PLAIN], 1, basis=f"{megabits:g} Mbit/s")
    needed, reached = min(1.6, 0.9 * speedups["unlimited", _PLAIN]), speedups["slow", _INT4]
    yield Row("the speed-up needed / int4's", needed / reached, 1, basis=f"{needed:.2f} / {reached:.2f}")
    yield Row("transformer: int4's loss / plain DDP's", curves[_INT4][STEPS] / curves[_PLAIN][STEPS], 1.01)
    yield Row("time to one PC's loss, int4 / one PC", 1 / sooner[_INT4], 1 / 1.2)


def _rate(output):
    return float(re.search(r"rate (\S+)", output)[1])


def bench_error():
    cases = {
        "an unlimited link": ("", ""),
        "one PC at half speed": ("", "--env SLOW_PC=LINK"),
        "200 Mbit/s": ("slow-link=200", ""),
        "50 Mbit/s": ("slow-link=50", ""),
    }
    with Lab() as lab:
        _two_pcs(lab)
        alone = _rate(_alone(lab, f"{_PACED} 64 --width 800"))
        for case, (fault, option) in cases.items():
            lab.fault("LINK", *filter(None, [fault]))
            job = f"{option} {_PACED} {{}} --width 800"
            said, _ = json.JSONDecoder().raw_decode(_on_both(lab, "bench", f"--yes --json {job.format(9999)}"))
            longer = {
                "plain": job.format(32),
                "int4": f"--compress int4 {job.format(64)}",
                "powersgd": f"--compress powersgd {job.format(160)}",
                "average": f"--average-every 16 {job.format(64)}",
                "accumulate": f"{job.format(12)} --accumulate 4",
            }
            figures = {each["name"]: each["speedup"] for each in said["trials"] if each["name"] in longer}
            real = {name: _rate(_on_both(lab, "run", longer[name])) / alone for name in figures}
            errors = {name: 100 * abs(figures[name] / real[name] - 1) for name in figures}
            basis = ", ".join(f"{name} {figures[name]:.2f} / {real[name]:.2f}" for name in figures)
            yield Row(f"bench's worst error, {case}", max(errors.values()), 15, "%", basis)
