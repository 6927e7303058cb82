"""What `wslddp top` prints. These are pure functions."""

import math
import textwrap
from collections.abc import Callable, Iterator, Sequence

import msgspec

from wslddp.controller.overview import Overview
from wslddp.jobs.live import LastSave, PcNow, Sample, Timeline
from wslddp.text import bit_rate, duration, first_few, one_line, time_span

_UNKNOWN = "?"
_NAME = 15  # columns, which is the longest that Windows allows
_BARS, _PLOT_ROWS = " ▁▂▃▄▅▆▇█", 3
_SAVE, _ATTEMPT = "s", "^"


def _shown(value: float | None, write: Callable[[float], str]) -> str:
    return _UNKNOWN if value is None else write(value)


def _gibibytes(used: float | None, total: float | None) -> str:
    return (
        _UNKNOWN if used is None or total is None else f"{used / 2**30:.{used < 9.95 * 2**30:d}f}/{total / 2**30:.0f}"
    )


def _waiting(sample: Sample) -> str:
    if sample.waiting_seconds is None or not sample.step_seconds:
        return _UNKNOWN
    return f"{sample.waiting_seconds / sample.step_seconds:.0%}"


_Column = tuple[str, int, Callable[[Sample], str]]  # with its heading and its width
_OF_THE_JOB: Sequence[_Column] = (
    ("Step", 7, lambda it: _shown(it.step, str)),
    ("Takes", 8, lambda it: _shown(it.step_seconds, duration)),
    ("Waits", 6, _waiting),
)
_SHARE: _Column = ("Share", 6, lambda it: _shown(it.share, "{:.0%}".format))
_OF_THE_PC: Sequence[_Column] = (
    ("GPU", 5, lambda it: _shown(it.gauges.gpu_load, "{:.0%}".format)),
    ("GPU GiB", 8, lambda it: _gibibytes(it.gauges.gpu_used_bytes, it.gauges.gpu_total_bytes)),
    ("°C", 4, lambda it: _shown(it.gauges.gpu_celsius, "{:.0f}".format)),
    ("RAM GiB", 8, lambda it: _gibibytes(it.gauges.ram_used_bytes, it.gauges.ram_total_bytes)),
    ("Sends", 12, lambda it: _shown(it.gauges.sent_bytes_per_second, lambda rate: bit_rate(round(rate)))),
)


def _cells(sample: Sample, columns: Sequence[_Column]) -> str:
    """Write a row's figures. One that is too wide for its column still has a blank before it."""
    return "".join(f" {cell(sample)}".rjust(size) for _, size, cell in columns)


def _table(pcs: Sequence[PcNow], columns: Sequence[_Column]) -> Iterator[str]:
    names = [one_line(pc.name, _NAME) for pc in pcs]
    width = max(map(len, ["PC", *names]))
    yield "PC".ljust(width) + "".join(heading.rjust(size) for heading, size, _ in columns)
    for name, pc in zip(names, pcs, strict=True):
        has_only_a_remark = pc.remark and not pc.sample
        cells = "" if has_only_a_remark else _cells(pc.sample or Sample(), columns)
        yield f"{name:<{width}}{cells}  {one_line(pc.remark)}".rstrip()


def _plot(timeline: Timeline, width: int) -> Iterator[str]:
    """Draw the step rate, with each column for a whole number of bins."""
    bins = max(math.ceil(len(timeline.steps) / width), 1)
    starts = range(0, len(timeline.steps), bins)
    seconds = [min(bins * timeline.width, timeline.until - start * timeline.width) for start in starts]
    rates = [
        sum(timeline.steps[start:][:bins]) / max(length, 0.001) for start, length in zip(starts, seconds, strict=True)
    ]
    if not (highest := max(rates, default=0)):
        return
    levels = len(_BARS) - 1
    heights = [math.ceil(rate / highest * _PLOT_ROWS * levels - 0.01) for rate in rates]
    marks = {each // bins: _SAVE for each in timeline.saves} | {each // bins: _ATTEMPT for each in timeline.attempts}
    yield ""
    legend = f"{_ATTEMPT} an attempt" + f", {_SAVE} a save" * bool(timeline.saves)
    yield f"Steps a second over {time_span(timeline.until)}, from 0 to {highest:.3g}  ({legend})"
    for row in reversed(range(_PLOT_ROWS)):
        yield "".join(_BARS[min(max(height - row * levels, 0), levels)] for height in heights).rstrip()
    yield "".join(marks.get(column, "─") for column in range(len(rates)))


def _at_its_step(save: LastSave, attempt: int) -> str:
    return f"step {save.step}" + f" of attempt {save.attempt}" * (save.attempt != attempt)


def _about_the_save(now: Overview, attempt: int, moment: float) -> str:
    save, copy = now.last_save, now.copied_save
    if save is None:
        return "none yet." if now.shares else "not known; `--share` watches them, at the PC where it is typed."
    words = f"{_at_its_step(save, attempt)}, {time_span(max(moment - save.time, 0))} ago, on {first_few(save.pcs, 3)}."
    if not now.keeps_a_copy:
        return words
    if copy is None:
        return f"{words} It is not copied here yet."
    if (copy.attempt, copy.step) == (save.attempt, save.step):
        return f"{words} This PC has all of it."
    behind = time_span(max(save.time - copy.time, 0))
    return f"{words} The copy here is {behind} behind, at {_at_its_step(copy, attempt)}."


def _about_the_job(now: Overview, width: int, moment: float) -> Iterator[str]:
    assert now.record
    record = now.record
    state = f"{record.state}, attempt {record.attempt}"
    state += f", {time_span(max(moment - record.created, 0))}" * record.is_active
    title = one_line(f"Job {now.job}: {record.command}", max(width - len(state) - 2, 12))
    yield title.ljust(width - len(state)) + state
    if now.pcs and record.is_active:
        yield ""
        is_balanced = any(pc.sample and pc.sample.share for pc in now.pcs)
        yield from _table(now.pcs, [*_OF_THE_JOB, *[_SHARE] * is_balanced, *_OF_THE_PC])
    if now.timeline:
        yield from _plot(now.timeline, width)
    yield ""
    queue = first_few([f"job {number}" for number in now.queue], 6)
    for lead, text in (
        ("Last save: ", _about_the_save(now, record.attempt, moment)),
        ("Queue: ", f"{queue or 'empty'}."),
        ("Held back by: ", now.held_back_by),
    ):
        yield from textwrap.wrap(
            one_line(text), width, initial_indent=lead, subsequent_indent="  ", break_on_hyphens=False
        )


def lines(now: Overview, width: int, moment: float) -> list[str]:
    """Lay an overview out. The first line is its title. `moment` is the time, in seconds since 1970."""
    idle = ["No job runs or waits on this PC.", "", *_table(now.pcs, _OF_THE_PC)]
    return [line[:width] for line in (_about_the_job(now, width, moment) if now.record else idle)]


def as_json(now: Overview) -> dict[str, object]:
    def of_a_pc(pc: PcNow) -> dict[str, object]:
        sample = pc.sample or Sample()
        of_steps = {name: getattr(sample, name) for name in ("step", "step_seconds", "waiting_seconds", "share")}
        return {"name": pc.name, **of_steps, **msgspec.structs.asdict(sample.gauges), "remark": pc.remark or None}

    return {
        "job": now.job or None,
        "state": now.record.state if now.record else None,
        "attempt": now.record.attempt if now.record else None,
        "pcs": list(map(of_a_pc, now.pcs)),
        "last_save": msgspec.to_builtins(now.last_save),
        "copied_save": msgspec.to_builtins(now.copied_save),
        "held_back_by": now.held_back_by or None,
        "queue": now.queue,
    }
