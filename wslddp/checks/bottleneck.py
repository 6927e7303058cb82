"""Say in one line what holds a running job back, and which option would help."""

from collections.abc import Mapping

from wslddp.inside.traffic import TrafficOption
from wslddp.jobs.live import Sample
from wslddp.text import first_few, time_span

_MATTERS = 0.15  # of a step
_IDLE_GPU = 0.5  # of the time in which its PC does not wait


def _about_the_link(share: float, traffic: TrafficOption | None) -> str:
    if traffic is None or traffic.bits > 4:
        remedy = "`--compress int4` would help."
    elif traffic.kind == "average":
        remedy = "A larger `--average-every` would help."
    else:
        remedy = "`--average-every 16` may help."
    return f"The link: all wait for it {share:.0%} of a step. {remedy}"


def _about_the_slowest(computes: Mapping[str, float], step: float, *, is_balanced: bool) -> str:
    slowest, *rest = sorted(computes, key=computes.__getitem__, reverse=True)
    gain, share = computes[slowest] - computes[rest[0]], (computes[slowest] - computes[rest[-1]]) / step
    is_better_off = len(rest) / (step - gain) > len(computes) / step
    remedy = "`--balance auto` would help."
    if is_balanced:
        remedy = f"`--without {slowest}` would be faster." if is_better_off else "--balance has not evened that out."
    return f"{slowest}: others wait for it {share:.0%} of a step. {remedy}"


def _by_the_times(samples: Mapping[str, Sample], traffic: TrafficOption | None, *, is_balanced: bool) -> str:
    step = max(sample.step_seconds or 0 for sample in samples.values())
    computes = {pc: step - (sample.waiting_seconds or 0) for pc, sample in samples.items()}
    for_the_link, for_the_slowest = step - max(computes.values()), max(computes.values()) - min(computes.values())
    if len(samples) > 1 and max(for_the_link, for_the_slowest) > _MATTERS * step:
        if for_the_link > for_the_slowest:
            return _about_the_link(for_the_link / step, traffic)
        return _about_the_slowest(computes, step, is_balanced=is_balanced)
    loads = {pc: load for pc, sample in samples.items() if (load := sample.gauges.gpu_load) is not None}
    if idle := [pc for pc, load in loads.items() if load < _IDLE_GPU * computes[pc] / step]:
        return f"The GPU of {first_few(idle)} is mostly idle. More loader workers or a larger batch may help."
    return "Only its own work." + " The PCs hardly wait for each other." * (len(samples) > 1)


def what_holds_it_back(
    samples: Mapping[str, Sample | None], traffic: TrafficOption | None, *, is_balanced: bool = False
) -> str:
    """`samples` are those of the attempt's PCs."""
    known = {pc: sample for pc, sample in samples.items() if sample}
    idle = min((sample.idle_seconds or 0 for sample in known.values()), default=0)
    if stall := next((sample.stall for sample in known.values() if sample.stall), ""):
        return f"No step for {time_span(idle)}. {stall}"
    if unheard := [pc for pc in samples if pc not in known]:
        return f"Not known, with no figures from {first_few(unheard)}."
    if not (known and all(sample.step_seconds for sample in known.values())):
        return "Not known, until steps have been counted."
    if not any(sample.steps_per_second for sample in known.values()):
        return f"No step for {time_span(idle)}. The script may be evaluating or saving."
    if len(known) > 1 and any(sample.waiting_seconds is None for sample in known.values()):
        return "Not known. Waiting is measured only with DistributedDataParallel."
    return _by_the_times(known, traffic, is_balanced=is_balanced)
