"""wslddp verify on one PC, layer by layer."""

import asyncio
import logging
import os
from dataclasses import dataclass, field, replace
from typing import Protocol

from wslddp.checks import checklist, for_run, network, software
from wslddp.checks.checklist import LAYERS, Check, check
from wslddp.checks.conclusion import Proof
from wslddp.environment.activation import activated
from wslddp.findings import Finding, finding
from wslddp.settings import Peer
from wslddp.survey.network import NetworkSurvey
from wslddp.survey.result import SurveyResult
from wslddp.survey.this_pc import ThisPc
from wslddp.survey.waiting import Invitation, MeetingDisplay, PeersLost, with_peers
from wslddp.text import bit_rate, listed
from wslddp.torchrun.process import REPORTS_WITHIN, Launcher, Software, Streams
from wslddp.torchrun.rendezvous import Store
from wslddp.verify.all_reduce import AllReduceTest

_NEEDS_OF_C10D = ("names", "default interface")  # what a user's own c10d command relies on, and run does not


class ChecklistDisplay(MeetingDisplay, Protocol):
    """Where verify shows its progress, and each check as it ends."""

    def check(self, check: Check) -> None: ...


@dataclass(frozen=True, kw_only=True)
class VerifyOptions:
    """What the user has given `wslddp verify`."""

    ports: tuple[int, ...]
    timeout: float
    python: str | None  # None is --quick
    launcher: str = ""
    needs_speed: bool = False  # for a prediction
    started_for_us: tuple[str, ...] = ()  # peers where another PC starts verify
    peer_ports: tuple[int, ...] = ()  # where the peers listen, if not on the same ports as we do


@dataclass
class VerifyReport:
    """All that verify has found out."""

    findings: list[Finding] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)  # this and the rest are by the PCs' ids
    network: SurveyResult = field(default_factory=SurveyResult)
    software: dict[str, Software] = field(default_factory=dict)
    backend: str = ""
    bus_rate: float = 0  # bytes a second
    proof: Proof | None = None


class _Verification:
    """One run of verify on one PC. It surveys the network, and then tests torch on it."""

    def __init__(self, survey: NetworkSurvey, options: VerifyOptions, display: ChecklistDisplay) -> None:
        self._survey, self._host, self._options, self._display = survey, survey.host, options, display
        self._report = VerifyReport()

    def _add(self, *checks: Check) -> None:
        for each in checks:
            self._report.checks.append(each)
            self._display.check(each)

    def _skip_the_rest(self, reason: str) -> None:
        done = {each.layer for each in self._report.checks}
        self._add(*(Check(layer, "not checked", reason) for layer in LAYERS if layer not in done))

    async def run(self) -> VerifyReport:
        options, report = self._options, self._report
        invitation = Invitation(
            command="wslddp verify",
            rest="" if options.python else "--quick",
            seconds=options.timeout,
            quick=not options.python,
            started_for_us=options.started_for_us,
            ports=options.peer_ports,
        )
        env = {name: value for name, value in os.environ.items() if not name.startswith("PET_")}
        env = activated(options.python, env) if options.python else env
        launcher = Launcher(options.python, env) if options.python else None
        try:
            if launcher:
                verbose = logging.getLogger("wslddp").isEnabledFor(logging.INFO)
                await launcher.start(self._display.job_output if verbose else None, Streams())
                self._host.examine()  # torch takes as long to import
            async with with_peers(self._survey, self._display, invitation):
                await self._check_layers(launcher)
        except PeersLost as lost:
            report.findings += [*lost.about_peers, *lost.about_this_pc]
            if not report.checks:
                self._add(check("peers", lost.about_peers), checklist.check_among("local", lost.about_this_pc))
            self._skip_the_rest("needs every PC")
        finally:
            if launcher:
                await launcher.close()
        return report

    async def _check_layers(self, launcher: Launcher | None) -> None:
        survey, report, meeting = self._survey, self._report, self._survey.meeting
        report.labels = {member: survey.label(member) for member in meeting.members}
        met = listed(report.labels[member] for member in meeting.others)
        self._add(Check("peers", "passed", met if self._host.pc else "two processes on this PC"))
        self._display.progress("Testing the network...")
        report.network = await survey.run()
        report.findings += [*report.network.all_findings, *survey.order_differences(report.network, "warning")]
        self._add(*checklist.network_checks(report.network, report.labels, one_pc=self._host.pc is None))
        if launcher is None or any(member.quick for member in meeting.members.values()):
            self._skip_the_rest("--quick")
        else:
            await self._check_all_reduce(launcher, await self._check_versions(launcher))
        self._suggest_run()

    async def _check_versions(self, launcher: Launcher) -> str:
        """Compare the PCs' software, and give the backend that they have in common."""
        report, posts = self._report, self._survey.meeting.posts
        self._display.progress("Importing torch...")
        posts.post("software", await launcher.software(wsl=self._host.in_wsl))
        report.software = await posts.gather("software", Software, report.network.endpoints, REPORTS_WITHIN)
        named = [(report.labels[member], each) for member, each in report.software.items()]
        found, backend = list(software.judge(named, one_pc=self._host.pc is None)), software.backend(named)
        report.findings += found
        versions = f"torch {listed(dict.fromkeys(each.torch for _, each in named))}"
        if backend == "nccl":
            versions += f", NCCL {listed(dict.fromkeys(each.nccl_version or 'unknown' for _, each in named))}"
        self._add(check("versions", found, versions))
        return backend

    async def _check_all_reduce(self, launcher: Launcher, backend: str) -> None:
        survey, report, store = self._survey, self._report, self._report.network.store
        every_pc_has_a_port = all(each.ports for each in report.network.endpoints.values())
        if not (checklist.can_test("collective", report.checks) and store and every_pc_has_a_port):
            self._skip_the_rest("needs the layers above")
            return
        self._display.progress("Running torchrun...")
        workers = {member: each.gpus if backend == "nccl" else 1 for member, each in report.software.items()}
        test = AllReduceTest(survey, report.network, launcher, backend, workers)
        endpoint = self._c10d_endpoint(store)
        result = await test.run(store, endpoint)
        if result.rendezvous:
            report.proof = Proof(store.address, store.port, endpoint if result.rendezvous == "c10d" else "")
        report.findings += result.findings
        report.backend, report.bus_rate = backend, result.bus_rate
        detail = f"{backend}, {result.rendezvous} rendezvous, {bit_rate(result.bus_rate)} bus"
        self._add(check("collective", result.findings, detail))
        errors = [item for item in result.findings if item.severity == "error"]
        gpus = sum(workers.values()) if self._host.pc else workers[survey.meeting.id]
        detail = f"it ran the all-reduce on {gpus} GPU{'s' if gpus > 1 else ''}"
        self._add(check("nccl", errors, detail, "" if backend == "nccl" else "no GPU"))

    def _c10d_endpoint(self, store: Store) -> str:
        """Name the store's PC as the user would for c10d rendezvous. Empty where that is known to fail, or to crawl."""
        meeting = self._survey.meeting
        needs = {item.kind.needs for item in self._report.findings}
        if self._host.pc is None or not needs.isdisjoint([*_NEEDS_OF_C10D, "name server"]):
            return ""
        if store.host == meeting.id:
            return self._host.state.linux.hostname
        typed = meeting.search_for(store.host).peer
        return typed.address or typed.host_name

    def _suggest_run(self) -> None:
        """Point to `wslddp run` if it would get around all that stops the user's own torchrun command."""
        report = self._report
        felt = [item for item in report.findings if item.severity == "error" or item.kind.needs in _NEEDS_OF_C10D]
        only_the_network = all(item in report.network.all_findings for item in felt)
        if felt and only_the_network and not for_run.obstacles(report.network) and self._host.pc:
            report.findings.append(finding("run-would-work", felt[0].pc))


class _NoDisplay:
    def progress(self, text: str) -> None: ...
    def say(self, text: str = "") -> None: ...
    def verbatim(self, text: str, indent: int = 0) -> None: ...
    def job_output(self, data: bytes, is_error: bool) -> None: ...
    def check(self, check: Check) -> None: ...


async def with_other_pcs(host: ThisPc, options: VerifyOptions, display: ChecklistDisplay) -> VerifyReport:
    """Verify between this PC and its peers, which run the same command."""
    survey = NetworkSurvey(host, "verify", network, options.ports, options.launcher, needs_speed=options.needs_speed)
    return await _Verification(survey, options, display).run()


async def on_one_pc(options: VerifyOptions, display: ChecklistDisplay) -> VerifyReport:
    """Verify between two parts of this process that meet on loopback, each with a torchrun of its own."""
    hosts = [ThisPc.alone([Peer(address="127.0.0.1")]) for _ in range(2)]
    shown, hidden = (NetworkSurvey(host, "verify", network, (), options.launcher) for host in hosts)
    shown_port, hidden_port = await shown.own_ports.open_only_one(), await hidden.own_ports.open_only_one()
    report, _ = await asyncio.gather(
        _Verification(shown, replace(options, peer_ports=(hidden_port,)), display).run(),
        _Verification(hidden, replace(options, peer_ports=(shown_port,)), _NoDisplay()).run(),
    )
    return report
