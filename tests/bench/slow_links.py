"""Benchmarks of training on a slow link: what the remedies give, and how right `wslddp bench` is."""

import json
import os
import re
from itertools import pairwise

import matplotlib.figure

from tests.bench.measure import Row
from tests.lab.api import ROOT, Lab

_MODEL, _PACED = ROOT / "tests/bench/language_model.py", ROOT / "tests/jobs/paced.py"
_PLOT = ROOT / "docs/slow-links.svg"
_STEPS = 320
_PLAIN_SPEEDUP = 0.85  # the link is made this slow
_TRAFFIC_OPTIONS = ("--compress fp16", "--compress powersgd", "--average-every 16")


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


def _curve(output):
    return [json.loads(line) for line in re.findall(r'{"step".*}', output)]


def _step_seconds(curve):
    """Those of the fastest stretch between two evaluations, since other work on the machine only ever adds time."""
    return min((b["seconds"] - a["seconds"]) / (b["step"] - a["step"]) for a, b in pairwise(curve))


def _speedup(curve, alone):
    return 2 * _step_seconds(alone) / _step_seconds(curve)


def _seconds_until(loss, curve):
    """Interpolate between two evaluations. Infinite if the loss is never reached."""
    for before, after in pairwise(curve):
        if after["loss"] <= loss:
            part = (before["loss"] - loss) / (before["loss"] - after["loss"])
            return before["seconds"] + part * (after["seconds"] - before["seconds"])
    return float("inf")


def _plot(curves, title):
    figure = matplotlib.figure.Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for name, curve in curves.items():
        axes.plot([each["seconds"] for each in curve], [each["loss"] for each in curve], marker=".", label=name)
    axes.axhline(curves["One PC"][-1]["loss"], color="grey", linestyle=":")
    axes.set(xlabel="Seconds of training", ylabel="Validation loss", title=title, xlim=0)
    axes.legend()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "wslddp"}):
        figure.savefig(_PLOT, metadata={"Date": None, "Creator": None})


def slow_link():
    """Also draws the manual's plot again."""
    with Lab() as lab:
        _two_pcs(lab)
        alone = _curve(_alone(lab, f"{_MODEL} {_STEPS}"))
        unlimited = _speedup(_curve(_on_both(lab, "run", f"{_MODEL} {_STEPS}")), alone)
        sync_seconds = (2 / _PLAIN_SPEEDUP - 1) * _step_seconds(alone)
        megabits = round(alone[-1]["parameters"] * 32e-6 / sync_seconds, -1)
        lab.fault("LINK", f"slow-link={megabits}")
        curves = {each: _curve(_on_both(lab, "run", f"{each} {_MODEL} {_STEPS}")) for each in ("", *_TRAFFIC_OPTIONS)}
    plain, goal = curves.pop(""), alone[-1]["loss"]
    curves = {"One PC": alone, "Plain DDP": plain, **curves}
    _plot(curves, f"{_STEPS} steps, on a link of {megabits:g} Mbit/s")
    for name, curve in curves.items():
        speedup, loss = _speedup(curve, alone) / (2 if curve is alone else 1), curve[-1]["loss"]
        print(f"  {name:<22}{speedup:.2f} x, loss {loss:.3f}, one PC's loss after {_seconds_until(goal, curve):.0f} s")
    best = curves["--compress powersgd"]
    yield Row("plain DDP / one PC, on the slow link", _speedup(plain, alone), 1, basis=f"{megabits:g} Mbit/s")
    needed = min(1.6, 0.9 * unlimited)
    basis = f"{needed:.2f} / {_speedup(best, alone):.2f}; unlimited link {unlimited:.2f}"
    yield Row("the speed-up needed / PowerSGD's", needed / _speedup(best, alone), 1, basis=basis)
    yield Row("PowerSGD's loss / plain DDP's", best[-1]["loss"] / plain[-1]["loss"], 1.03)
    yield Row("time to one PC's loss, PowerSGD / one PC", _seconds_until(goal, best) / alone[-1]["seconds"], 1)


def second_model():
    with Lab() as lab:
        _two_pcs(lab)
        words = f"{_MODEL} {_STEPS} convolutions"
        losses = {
            each: _curve(_on_both(lab, "run", f"{each} {words}"))[-1]["loss"] for each in ("", *_TRAFFIC_OPTIONS[1:])
        }
    basis = ", ".join(f"{name or 'plain'} {loss:.3f}" for name, loss in losses.items())
    yield Row(
        "convolutions: PowerSGD's loss / plain DDP's", losses[_TRAFFIC_OPTIONS[1]] / losses[""], 1.03, basis=basis
    )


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
                "powersgd": f"--compress powersgd {job.format(160)}",
                "average": f"--average-every 16 {job.format(64)}",
                "accumulate": f"{job.format(12)} --accumulate 4",
            }
            figures = {each["name"]: each["speedup"] for each in said["trials"] if each["name"] in longer}
            real = {name: _rate(_on_both(lab, "run", longer[name])) / alone for name in figures}
            errors = {name: 100 * abs(figures[name] / real[name] - 1) for name in figures}
            basis = ", ".join(f"{name} {figures[name]:.2f} / {real[name]:.2f}" for name in figures)
            yield Row(f"bench's worst error, {case}", max(errors.values()), 15, "%", basis)
