"""Whether the PCs are faster together, and what would make them so: for bench and for verify --step-time."""

from collections.abc import Sequence
from dataclasses import asdict

from wslddp.checks.speedup import BALANCE, TRAFFIC_OPTIONS, WORTH_IT, StepProfile, Trial
from wslddp.cli.screen import Screen
from wslddp.text import duration

_COUNTS = ["Two", "Three", "Four", "Five", "Six", "Seven", "Eight"]
_BAR = 30  # columns


def _all_pcs(now: StepProfile) -> str:
    return f"{_COUNTS[len(now.shares) - 2]} PCs"


def _parts(now: StepProfile) -> list[dict[str, float]]:
    """Take each PC's step apart, in seconds."""
    computes = map(now.compute_of, now.shares)
    return [{"compute": compute, "sync": now.sync, "waiting": now.compute - compute} for compute in computes]


def fields(now: StepProfile, trials: Sequence[Trial]) -> dict[str, object]:
    """Give what the JSON says."""
    pcs = [
        {"name": share.pc, "samples_per_second": share.rate or None}
        | {f"{name}_seconds": seconds if now.is_known else None for name, seconds in parts.items()}
        for share, parts in zip(now.shares, _parts(now), strict=True)
    ]
    return {"trials": [asdict(each) for each in trials], "pcs": pcs, "step_seconds": now.seconds}


def _show_bars(screen: Screen, now: StepProfile) -> None:
    width = max(len(share.pc) for share in now.shares)
    screen.say()
    screen.say(f"One step takes {duration(now.seconds)}:  # compute   . waiting for the slowest   = sync")
    for share, parts in zip(now.shares, _parts(now), strict=True):
        computing, until_sync = (round(_BAR * seconds / now.seconds) for seconds in (parts["compute"], now.compute))
        bar = ("#" * computing).ljust(until_sync, ".").ljust(_BAR, "=")
        words = ", ".join(f"{parts[name] / now.seconds:.0%} {name}" for name in ("compute", "waiting", "sync"))
        screen.verbatim(f"{share.pc:<{width}}  {bar}  {words}", 2)


def _show_table(screen: Screen, now: StepProfile, trials: Sequence[Trial]) -> None:
    screen.say()
    screen.say(f"Samples a second, against {now.fastest.pc} alone:" if now.fastest.rate else "Samples a second:")
    for each in sorted((each for each in trials if each.samples_per_second), key=lambda each: not each.measured):
        figure = f"{each.speedup:.2f} x" if each.speedup else f"{each.samples_per_second:,.1f}"
        lead = f"{figure}  {'measured ' if each.measured else 'predicted'}  "
        screen.say(each.how, lead=lead, indent=2, hang=len(lead))


def _fastest(trials: Sequence[Trial], kinds: Sequence[str], to_beat: float) -> Trial | None:
    """Pick the fastest trial of some kinds, if it is clearly faster than a speed-up that can be had."""
    better = [each for each in trials if each.name in kinds and (each.speedup or 0) >= WORTH_IT * to_beat]
    return max(better, key=lambda each: each.speedup or 0, default=None)


def _why_it_keeps_the_loss(trial: Trial) -> str:
    if trial.name == BALANCE:
        return "This only shares each step's samples out by speed, so the model learns the same:"
    sharing_out = " and shares the samples out by speed" * trial.name.endswith(BALANCE)
    return f"This only rounds the gradients{sharing_out}, which usually keeps the loss:"


def _advise(screen: Screen, now: StepProfile, trials: Sequence[Trial], command: Sequence[str]) -> None:
    plain = trials[0].speedup or 0
    roundings = [each.kind for each in TRAFFIC_OPTIONS if each.bits]
    harmless = _fastest(trials, [*roundings, BALANCE], max(plain, 1))
    both = [f"{kind}+{BALANCE}" for kind in roundings]
    harmless = _fastest(trials, both, max(plain, 1, (harmless and harmless.speedup) or 0)) or harmless
    so_far = max(plain, 1, (harmless and harmless.speedup) or 0)
    lossy = _fastest(trials, [each.kind for each in TRAFFIC_OPTIONS if not each.bits], so_far)
    screen.say()
    if harmless:
        screen.say(_why_it_keeps_the_loss(harmless))
        screen.verbatim(" ".join([command[0], harmless.how, *command[1:]]), 4)
    if lossy:
        screen.say("This is faster, but each step teaches the model less, so compare the loss:")
        screen.verbatim(" ".join([command[0], lossy.how, *command[1:]]), 4)
    if harmless or lossy:
        return
    if plain >= WORTH_IT:
        screen.say("Run the job as it is. No option makes it much faster.")
    else:
        screen.say(f"Unless you change the script or the link, train on {now.fastest.pc} alone, with `--local` there.")


def show(screen: Screen, now: StepProfile, trials: Sequence[Trial], command: Sequence[str]) -> None:
    """Show the verdict. The first trial is the job as it is. `command` is what stands before and after an option."""
    plain, verb = trials[0], "are" if trials[0].measured else "would be"
    screen.say()
    if len(now.shares) == 1:
        pace = f"{plain.samples_per_second:,.1f} samples a second, at {duration(now.seconds)} a step"
        screen.say(f"{now.fastest.pc} alone trains {pace}.")
        return
    if plain.speedup:
        verdict = f"{_all_pcs(now)} {verb} {plain.speedup:.2f} times as fast as {now.fastest.pc} alone."
    else:
        verdict = (
            f"{_all_pcs(now)} take {duration(now.seconds)} a step. None has run the script alone, to compare with."
        )
    screen.say(lead=verdict, style="bold")
    if now.is_known:
        _show_bars(screen, now)
    _show_table(screen, now, trials)
    if plain.speedup:
        _advise(screen, now, trials, command)
