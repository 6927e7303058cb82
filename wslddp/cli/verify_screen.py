"""verify's checklist, tables and last word."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from typing import NoReturn

import msgspec

from wslddp import tasks
from wslddp.checks import conclusion, speedup
from wslddp.checks.checklist import LAYERS, Check
from wslddp.cli import speedup_screen
from wslddp.cli.screen import Screen
from wslddp.findings import has_error
from wslddp.jobs.plan import AttemptPlan
from wslddp.survey.messages import Reachability
from wslddp.survey.this_pc import ThisPc
from wslddp.text import bit_rate, duration, listed, memory_size
from wslddp.torchrun.process import Software
from wslddp.verify import speeds
from wslddp.verify.command import VerifyOptions, VerifyReport, on_one_pc, with_other_pcs
from wslddp.verify.spec import VerifySpec

_MARKS = {
    "passed": ("[ ok ]", "green"),
    "warning": ("[warn]", "bold yellow"),
    "failed": ("[FAIL]", "bold red"),
    "not checked": ("[ -- ]", "dim"),
}
_WIDTH = max(len(layer.title) for layer in LAYERS.values()) + 2


def _works(calls: Reachability) -> bool:
    return bool(calls.transfer and calls.transfer.outcome == "ok" and not calls.failures)


def _hardware(software: Software) -> str:
    """Describe a PC, as in '2 x NVIDIA GeForce RTX 3060 (12 GiB); driver 580.97; 15.6 GiB of RAM in WSL'."""
    models = Counter(f"{gpu.name} ({memory_size(gpu.memory_bytes)})" for gpu in software.devices)
    gpus = listed(model if count == 1 else f"{count} x {model}" for model, count in models.items())
    parts = [gpus or (f"GPUs: {software.gpus}" if software.gpus else "torch sees no GPU")]
    if software.driver:
        parts.append(f"driver {software.driver}")
    if software.memory_bytes:
        parts.append(f"{memory_size(software.memory_bytes)} of RAM{' in WSL' if software.wsl else ''}")
    return "; ".join(parts)


def _software_fields(software: Software) -> dict[str, object]:
    """Give what the JSON says about a PC's torch and hardware."""
    return {
        "torch": software.torch,
        "gpus": software.gpus,
        "nccl": software.nccl_version or None,
        "devices": msgspec.to_builtins(software.devices),
        "driver": software.driver or None,
        "memory_bytes": software.memory_bytes or None,
    }


class VerifyScreen:
    """Shows each check as it ends, and then the report."""

    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self.progress, self.say, self.verbatim = screen.progress, screen.say, screen.verbatim
        self.job_output = screen.job_output

    def check(self, check: Check) -> None:
        mark, style = _MARKS[check.status]
        detail = f"not checked: {check.detail}" if check.status == "not checked" else check.detail
        line = f" {LAYERS[check.layer].title:<{_WIDTH}}{detail}".rstrip()
        self.say(line, lead=mark, style=style, hang=len(mark) + 1 + _WIDTH)

    def _show_links(self, report: VerifyReport) -> None:
        members, calls = list(report.network.endpoints), report.network.calls
        width = max(len(label) for label in report.labels.values()) + 3
        self.say()
        if len(members) == 2:
            for sender, receiver in (members, members[::-1]):
                transfer = calls[receiver].get(sender, Reachability(None, {})).transfer
                speed = bit_rate(transfer.rate) if transfer and transfer.rate else "not measured"
                self.say(f"{report.labels[sender]} to {report.labels[receiver]}: {speed}")
            return
        self.say("Mbit/s that each row's PC gets when it calls each column's PC; X is a fault:")
        self.verbatim(" " * (width + 2) + "".join(f"{number:>7}" for number in range(1, len(members) + 1)))
        for number, caller in enumerate(members, 1):
            cells = [
                "-" if seen is None else f"{8e-6 * seen.transfer.rate:.0f}" if seen.transfer and _works(seen) else "X"
                for seen in map(calls[caller].get, members)
            ]
            self.verbatim(f"{number} {report.labels[caller]:<{width}}" + "".join(f"{cell:>7}" for cell in cells))

    def _show_steps(self, steps: list[speeds.SyncTime], pcs: list[str], step_time: float | None, rate: float) -> None:
        """Show what the link costs each model. With `step_time`, the first model gets a whole verdict."""
        jobs = [speedup.equal_pcs(pcs, step_time or 1, each.seconds, rate, each.parameters) for each in steps]
        self.say()
        self.say("Time to synchronise the gradients, at each training step:")
        for step, job in zip(steps, jobs, strict=True):
            gain = f"{speedup.by_arithmetic(job)[0].speedup:.2f} x one PC" if step_time else ""
            width = max(len(each.model) for each in steps)
            self.verbatim(f"{step.model:<{width}}  {duration(step.seconds):<9}{gain}".rstrip(), 2)
        if not step_time:
            self.say("`wslddp bench train.py` shows whether your own job gains from the other PCs.")
            return
        trials = speedup.by_arithmetic(jobs[0])
        self.say()
        self.say(f"For {steps[0].model}, on equal PCs. `--model-size` names another model.")
        speedup_screen.show(self._screen, jobs[0], trials, ["wslddp run", "train.py"])
        self._screen.fields["trials"] = speedup_screen.fields(jobs[0], trials)["trials"]

    def finish(
        self, report: VerifyReport, models: Mapping[str, float], step_time: float | None, one_pc: bool
    ) -> NoReturn:
        network, labels = report.network, report.labels
        pairs = [(a, b, seen) for a in network.endpoints for b, seen in network.calls[a].items() if b in labels]
        transfers = [seen.transfer for _, _, seen in pairs if seen.transfer and seen.transfer.rate]
        steps, rate = [], 0.0
        if report.software:
            self.say()
            for line in dict.fromkeys(f"{labels[pc]}: {_hardware(each)}" for pc, each in report.software.items()):
                self.say(line, hang=2)
        if transfers and not has_error(report.findings):
            rate, delay = min(each.rate for each in transfers), max(each.round_trip for each in transfers)
            # Over a long path the timed all-reduce is mostly waiting, so it shows only the least that the path can do.
            rate = report.bus_rate if report.bus_rate and delay < 0.01 else max(rate, report.bus_rate)
            steps = [speeds.step(name, size, len(labels), rate, delay) for name, size in models.items()]
        if transfers and not one_pc and (steps or len(labels) > 2):
            self._show_links(report)
        if steps and not one_pc:
            self._show_steps(steps, list(labels.values()), step_time, rate)
        self._screen.fields |= {
            "checks": [asdict(each) for each in report.checks],
            "pcs": [
                {"name": labels[member], "address": endpoints.address}
                | (_software_fields(each) if (each := report.software.get(member)) else {})
                for member, endpoints in network.endpoints.items()
            ],
            "links": [
                {"caller": labels[a], "called": labels[b], "ok": _works(seen)}
                | {"bytes_per_second": seen.transfer and seen.transfer.rate}
                | {"round_trip_seconds": seen.transfer and seen.transfer.round_trip}
                for a, b, seen in pairs
            ],
            "rendezvous": report.proof and ("c10d" if report.proof.c10d_endpoint else "static"),
            "backend": report.backend or None,
            "bus_bytes_per_second": report.bus_rate or None,
            "steps": [asdict(step) for step in steps],
            "network_seconds": network.seconds,
        }
        self._screen.findings(report.findings)
        self.say()
        if has_error(report.findings):
            self.say(
                " A job would not start. Mend the first error, then verify again.", lead="Failed.", style="bold red"
            )
        else:
            words = conclusion.without_errors(report.checks, report.findings, report.proof, one_pc=one_pc)
            self.say(f" {words}", lead="Passed.", style="bold green")
        self._screen.finish(report.findings)


def on_this_pc(screen: Screen, spec: VerifySpec, plan: AttemptPlan) -> NoReturn:
    """Verify here, and show it. The peers run their own verify."""
    is_local = plan.choice.local
    host, display = ThisPc.read(plan.peers, allow_none=is_local), VerifyScreen(screen)
    chosen = VerifyOptions(
        ports=spec.ports,
        timeout=plan.timeout,
        python=None if spec.quick else host.python(plan.pythons),
        launcher=spec.launcher,
        needs_speed=bool(spec.step_time),
        started_for_us=plan.started_for_us,
    )
    report = tasks.run(on_one_pc(chosen, display) if is_local else with_other_pcs(host, chosen, display))
    display.finish(report, spec.models or speeds.COMMON_MODELS, spec.step_time, one_pc=is_local)
