"""How fast some PCs are together, against the fastest of them alone, and what would make them faster."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from wslddp.findings import Finding, finding
from wslddp.inside.traffic import DEFAULT_RANK, USUAL_STEPS, TrafficOption
from wslddp.text import bit_rate

TRAFFIC_OPTIONS = (
    TrafficOption("int4"),
    TrafficOption("int8"),
    TrafficOption("fp16"),
    TrafficOption("powersgd", DEFAULT_RANK),
    TrafficOption("average", USUAL_STEPS),
)
BALANCE = "balance"  # the name of its trial. With a traffic option, that is KIND+balance.
WORTH_IT = 1.1  # a way has to be this much faster than another to be advised
_ETHERNETS = {"gigabit": 1e9 / 8, "2.5-gigabit": 2.5e9 / 8, "10-gigabit": 10e9 / 8}  # bytes a second
_PAYLOAD = 0.94  # of an Ethernet's rate
_ACCUMULATION = 4
_LORA = 0.01  # of the parameters are trained
_POWERSGD_BYTES, _POWERSGD_COMPUTE = 0.05, 1.05  # against plain DDP, for matrices about 600 wide
_BITS_OF_A_SCALE = 16 / 64  # for each number, with int4 and int8
_MATTERS = 0.05  # of a step
_CLEARLY_SLOWER = 1.2


def what_it_changes(traffic: TrafficOption) -> Finding:
    return finding("arithmetic-changes", "", variant="rounds" if traffic.bits else "", option=traffic)


@dataclass(frozen=True)
class Share:
    """One PC's part in a step that all take together."""

    pc: str
    samples: float
    compute: float | None  # seconds that it needs for those alone; None if it has not run alone

    @property
    def rate(self) -> float:
        return self.samples / self.compute if self.compute else 0


@dataclass(frozen=True)
class Trial:
    """One way to train. `speedup` is in samples a second against the fastest PC alone; None if that is not known."""

    name: str
    how: str
    speedup: float | None
    measured: bool
    samples_per_second: float | None


@dataclass(frozen=True)
class StepProfile:
    """One step of a job as it is, on all PCs."""

    shares: tuple[Share, ...]
    seconds: float
    link_rate: float = 0  # bytes a second; 0 if it is not known
    gradient_bytes: float = 0
    passes: int = 1  # that the script accumulates
    syncs: int = 1  # times that DistributedDataParallel shares the gradients; 0 if the script does not use it

    @property
    def samples(self) -> float:
        return sum(each.samples for each in self.shares)

    @property
    def fastest(self) -> Share:
        return max(self.shares, key=lambda each: each.rate)

    @property
    def is_known(self) -> bool:
        """Whether every PC has run alone, without which a step cannot be taken apart."""
        return all(each.compute for each in self.shares)

    @property
    def has_unequal_pcs(self) -> bool:
        return self.is_known and self.compute >= _CLEARLY_SLOWER * min(map(self.compute_of, self.shares))

    def compute_of(self, share: Share) -> float:
        return min(share.compute or 0, self.seconds)

    @property
    def compute(self) -> float:
        """That of the slowest PC, which the others wait for."""
        return max(map(self.compute_of, self.shares))

    @property
    def sync(self) -> float:
        """The time that sharing the gradients adds to a step, beyond what the backward pass hides."""
        return self.seconds - self.compute

    def trial(self, name: str, how: str, rate: float | None, *, measured: bool = False) -> Trial:
        """Describe a way that trains this many samples a second."""
        return Trial(name, how, rate / self.fastest.rate if rate and self.fastest.rate else None, measured, rate)

    def with_sync(self, name: str, how: str, sync: float) -> Trial:
        return self.trial(name, how, self.samples / (self.compute + sync))


def _accumulating(now: StepProfile) -> Iterator[Trial]:
    if now.passes > 1 and now.syncs >= now.passes:
        how = f"Run all but the last of a step's {now.passes} passes under model.no_sync()"
        yield now.with_sync("no-sync", how, now.sync / now.syncs)
    elif now.syncs:
        before = f", not {now.passes}," if now.passes > 1 else ""
        how = f"Accumulate {_ACCUMULATION * now.passes} batches{before} for each step, under no_sync()"
        yield now.with_sync("accumulate", how, now.sync / _ACCUMULATION)


def _faster_link(now: StepProfile) -> Iterator[Trial]:
    pcs = len(now.shares)
    better = [(name, rate * _PAYLOAD) for name, rate in _ETHERNETS.items() if rate >= 2 * now.link_rate > 0]
    for name, rate in better[:1]:
        sent = 2 * (pcs - 1) / pcs * now.gradient_bytes * now.syncs
        saved = sent / now.link_rate - sent / rate if sent else now.sync * (1 - now.link_rate / rate)
        how = f"Connect the PCs by {name} Ethernet; they now have {bit_rate(now.link_rate)}"
        yield now.with_sync("faster-link", how, max(now.sync - saved, now.sync * now.link_rate / rate))


def _for_unequal_pcs(now: StepProfile) -> Iterator[Trial]:
    slowest = max(now.shares, key=now.compute_of)
    rest = replace(now, shares=tuple(each for each in now.shares if each is not slowest))
    if now.compute < _CLEARLY_SLOWER * rest.compute:
        return
    pcs = len(now.shares)
    sync = now.sync * ((pcs - 2) / (pcs - 1)) / ((pcs - 1) / pcs)  # a ring of n PCs sends in proportion to (n-1)/n
    yield now.trial("without-slowest", f"--without {slowest.pc}", rest.samples / (rest.compute + sync))


def changes(now: StepProfile) -> Iterator[Trial]:
    """Predict what changes to the script, the link and the choice of PCs would give."""
    if len(now.shares) < 2 or not now.is_known:
        return
    if now.sync > _MATTERS * now.seconds:
        yield from _accumulating(now)
        yield from _faster_link(now)
        yield now.with_sync("fewer-parameters", f"Train {_LORA:.0%} of the parameters, as with LoRA", _LORA * now.sync)
    yield from _for_unequal_pcs(now)


def by_arithmetic(now: StepProfile) -> list[Trial]:
    """Predict every way to train, for a job that has not run."""
    int4, int8, fp16, powersgd, average = TRAFFIC_OPTIONS
    compressing = (_POWERSGD_COMPUTE - 1) * now.compute
    return [
        now.with_sync("plain", "As it is", now.sync),
        *(now.with_sync(each.kind, str(each), now.sync * (each.bits + _BITS_OF_A_SCALE) / 32) for each in (int4, int8)),
        now.with_sync(fp16.kind, str(fp16), now.sync / 2),
        now.with_sync(powersgd.kind, str(powersgd), _POWERSGD_BYTES * now.sync + compressing),
        now.with_sync(average.kind, str(average), now.sync / average.number),
        *changes(now),
    ]


def equal_pcs(names: Sequence[str], compute: float, sync: float, link_rate: float, parameters: float) -> StepProfile:
    """Describe a job whose step takes `compute` seconds on each PC alone."""
    return StepProfile(tuple(Share(name, 1, compute) for name in names), compute + sync, link_rate, 4 * parameters)
