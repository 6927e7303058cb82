"""wslddp verify on one PC, layer by layer."""

import asyncio
import logging
import os
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from wslddp.findings import Finding, finding, has_error
from wslddp.settings import Peer
from wslddp.text import bit_rate, listed
from wslddp.torchrun.process import Launcher, Software
from wslddp.torchrun.rendezvous import Store
from wslddp.verify import checklist, judge_software
from wslddp.verify.checklist import AVOIDED_BY_RUN, TITLES, Check, check
from wslddp.verify.gathering import Broken, Display, Gathering
from wslddp.verify.host import ThisPc
from wslddp.verify.survey import Result, Survey
from wslddp.verify.trial import Trial

IMPORT_WITHIN = 180
RENDEZVOUS_PORT_CODES = ("port-in-use", "port-ignored", "rendezvous-port-blocked", "other-service")
_STOPS_C10D = AVOIDED_BY_RUN - {"dns-silent"}


class Checklist(Display, Protocol):
    def check(self, check: Check) -> None: ...


@dataclass(frozen=True)
class Wishes:
    ports: tuple[int, ...]
    timeout: float
    python: str | None  # None is --quick
    launcher: str = ""


@dataclass
class Report:
    findings: list[Finding] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    network: Result = field(default_factory=Result)
    software: dict[str, Software] = field(default_factory=dict)
    backend: str = ""
    bus_rate: float = 0


def store_for(survey: Survey, result: Result) -> Store | None:
    """On the PC with the lowest address, if one of its ports is open to all."""
    first, own = next(iter(result.profiles)), survey.meeting.id
    ports = result.open_ports(first)
    address = result.profiles[first].address if first == own else result.sightings[own][first].address
    return Store(tuple(result.profiles), address, ports[0]) if ports and address else None


def stops_run(survey: Survey, result: Result) -> list[Finding]:
    """The errors that `wslddp run` cannot get around. It needs one rendezvous port, on one PC."""
    store, port_codes = store_for(survey, result), RENDEZVOUS_PORT_CODES
    return [
        item
        for member, found in result.findings.items()
        for item in found
        if item.severity == "error" and not (item.code in AVOIDED_BY_RUN and item.way != "NAT, not set up")
        if not (item.code in port_codes and store and _reachable(result, member))
    ]


def _reachable(result: Result, member: str) -> bool:
    views = [seen[member] for seen in result.sightings.values() if member in seen]
    return all(view.samples and view.failures.keys().isdisjoint(view.samples) for view in views)


def _workers(software: Mapping[str, Software]) -> dict[str, int]:
    """How many workers each PC starts: one for each GPU, as in `wslddp run`.

    An older wslddp, which reports no NCCL version, starts one and expects that of the others.
    """
    every_gpu = all(each.gpus and each.nccl_version for each in software.values())
    return {member: each.gpus if every_gpu else 1 for member, each in software.items()}


class Session:
    def __init__(self, host: ThisPc, wishes: Wishes, display: Checklist) -> None:
        self._host, self._wishes, self._display = host, wishes, display
        self.survey = Survey(host, "verify", wishes.ports, wishes.launcher)
        self.report = Report()

    def _add(self, *checks: Check) -> None:
        for each in checks:
            self.report.checks.append(each)
            self._display.check(each)

    def _skip_the_rest(self, reason: str) -> None:
        done = {each.layer for each in self.report.checks}
        self._add(*(Check(layer, "not checked", reason) for layer in TITLES if layer not in done))

    async def run(self, peer_ports: tuple[int, ...] = ()) -> Report:
        wishes, report = self._wishes, self.report
        launcher = None
        try:
            if wishes.python:
                env = {name: value for name, value in os.environ.items() if not name.startswith("PET_")}
                launcher = Launcher(wishes.python, env, hurry=True)
                await launcher.start(_verbose())
                self._host.examine()  # torch takes as long to import
            gathering = Gathering(
                self.survey, self._display, ["wslddp verify", *([] if launcher else ["--quick"])], wishes.ports
            )
            async with gathering.met(wishes.timeout, launcher is None, peer_ports):
                await self._check_layers(launcher)
        except Broken as broken:
            report.findings += [*broken.findings, *broken.own]
            if not report.checks:
                self._add(check("peers", broken.findings), checklist.local_check(broken.own))
            self._skip_the_rest("needs every PC")
        finally:
            if launcher:
                await launcher.close()
        return report

    async def _check_layers(self, launcher: Launcher | None) -> None:
        survey, report, meeting = self.survey, self.report, self.survey.meeting
        report.labels = {member: survey.label(member) for member in meeting.members}
        met = listed(report.labels[member] for member in meeting.others)
        self._add(Check("peers", "passed", met if self._host.pc else "two processes on this PC"))
        self._display.progress("Testing the network...")
        result = report.network = await survey.run()
        report.findings += [item for found in result.findings.values() for item in found]
        self._add(*checklist.network_checks(result, one_pc=self._host.pc is None))
        if launcher is None or any(member.quick for member in meeting.members.values()):
            self._skip_the_rest("--quick")
        else:
            await self._check_torch(launcher)
        felt = [item for item in report.findings if item.code in _STOPS_C10D or item.severity == "error"]
        network = [item for found in result.findings.values() for item in found]
        if felt and all(item in network for item in felt) and not stops_run(survey, result) and self._host.pc:
            report.findings.append(finding("run-would-work", felt[0].pc))

    async def _check_torch(self, launcher: Launcher) -> None:
        survey, report, board = self.survey, self.report, self.survey.meeting.board
        self._display.progress("Importing torch...")
        board.post("software", await launcher.software(wsl=self._host.in_wsl))
        report.software = await board.gather("software", Software, report.network.profiles, IMPORT_WITHIN)
        named = [(report.labels[member], each) for member, each in report.software.items()]
        found = list(judge_software.judge(named, one_pc=self._host.pc is None))
        report.findings += found
        backend = judge_software.backend(named)
        versions = f"torch {listed(dict.fromkeys(each.torch for _, each in named))}"
        if backend == "nccl":
            versions += f", NCCL {listed(dict.fromkeys(each.nccl_version or 'unknown' for _, each in named))}"
        self._add(check("versions", found, versions))
        store = store_for(survey, report.network)
        if has_error(report.findings) or store is None or not all(p.ports for p in report.network.profiles.values()):
            self._skip_the_rest("needs the layers above")
            return
        self._display.progress("Running torchrun...")
        report.backend, workers = backend, _workers(report.software)
        outcome = await Trial(survey, report.network, launcher, backend, workers).run(store, self._endpoint(store))
        report.findings += outcome.findings
        report.bus_rate = outcome.bus_rate
        detail = f"{report.backend}, {outcome.rendezvous} rendezvous, {bit_rate(outcome.bus_rate)} bus"
        self._add(check("collective", outcome.findings, detail))
        errors = [item for item in outcome.findings if item.severity == "error"]
        gpus = sum(workers.values()) if self._host.pc else workers[survey.meeting.id]
        detail = f"it ran the all-reduce on {gpus} GPU{'s' if gpus > 1 else ''}"
        self._add(check("nccl", errors, detail, "" if backend == "nccl" else "no GPU"))

    def _endpoint(self, store: Store) -> str:
        """The store's PC as the user would name it for c10d rendezvous. Empty where that is known to fail."""
        meeting = self.survey.meeting
        if self._host.pc is None or any(item.code in AVOIDED_BY_RUN for item in self.report.findings):
            return ""
        if store.host == meeting.id:
            return self._host.state.name
        typed = meeting.search_for(store.host).peer
        return typed.address or typed.name


def _verbose() -> Callable[[bytes], object] | None:
    if not logging.getLogger("wslddp").isEnabledFor(logging.INFO):
        return None
    return lambda data: (sys.stderr.buffer.write(data), sys.stderr.flush())


class _Silence:
    def progress(self, text: str) -> None: ...
    def say(self, text: str = "") -> None: ...
    def verbatim(self, text: str, indent: int = 0) -> None: ...
    def check(self, check: Check) -> None: ...


async def on_one_pc(wishes: Wishes, display: Checklist) -> Report:
    """Two sessions that meet on loopback, each with a torchrun of its own."""
    sessions = [Session(ThisPc.alone([Peer(address="127.0.0.1")]), wishes, each) for each in (display, _Silence())]
    ports = [await session.survey.listen_on_loopback() for session in sessions]
    reports = await asyncio.gather(sessions[0].run((ports[1],)), sessions[1].run((ports[0],)))
    return reports[0]
