"""The last layer: a real torchrun rendezvous and all-reduce and, if that fails, the search for why."""

import asyncio
import re
import signal
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from wslddp.findings import Finding, finding
from wslddp.peers.messages import Amount, Message, Text
from wslddp.torchrun import rendezvous
from wslddp.torchrun.process import COLLECTIVE, Launcher
from wslddp.verify.survey import Result, Survey

_WITHIN = {"gloo": 12, "nccl": 60}
_OUTCOMES = {"crashed": "crashes", "hung": "hangs"}
_VAGUE = ("healthy", "unknown", "python-error", "worker-crashed", "job-stopped", "peer-died", "ranks-diverged")
# torchrun forks its worker, which saves importing torch again.
_WORKER = ["--nproc-per-node", "1", "--start-method", "fork", "--monitor-interval", "0.1", "--run-path", COLLECTIVE]


class Attempt(Message, frozen=True):
    outcome: Literal["ok", "crashed", "hung", "stopped"]
    seconds: Amount = 0
    last_words: Text = ""


@dataclass
class Outcome:
    findings: list[Finding] = field(default_factory=list)
    rendezvous: str = ""
    size: int = 0
    bus_rate: float = 0  # bytes a second


def last_words(output: str) -> str:
    """The line that explain would rely on, which with NCCL is often one of its own debug lines."""
    from wslddp.explain.diagnosis import diagnose
    from wslddp.explain.scan import scan_text

    return diagnose([("", scan_text(output))])[0].evidence


class Trial:
    def __init__(self, survey: Survey, result: Result, launcher: Launcher, backend: str) -> None:
        self._survey, self._result, self._launcher, self._backend = survey, result, launcher, backend
        self._meeting = survey.meeting
        self._env = {"NCCL_DEBUG": "INFO", "OMP_NUM_THREADS": "1"}
        if survey.host.pc is None:  # lets two ranks share a GPU
            self._env["NCCL_HOSTID"] = self._meeting.id
        if survey.host.resolver.silent:  # that is reported already, and torch need not wait for it again
            self._env["RES_OPTIONS"] = "attempts:0"
        rates = [s.transfer.rate for seen in result.sightings.values() for s in seen.values() if s.transfer]
        self._size = int(min(max(0.1 * min(rates, default=0), 1 << 18), 32 << 20)) // 4 * 4

    async def _watch(self, topic: str, status: "asyncio.Task[int]", together: bool) -> Attempt:
        launcher, loop = self._launcher, asyncio.get_running_loop()
        delay = max((link.round_trip for links in self._meeting.board.links.values() for link in links[:1]), default=0)
        deadline = loop.time() + _WITHIN[self._backend] + 100 * min(delay, 1)
        while not (done := re.search(r"^wslddp all-reduce took ([0-9.]+) s$", launcher.output, re.M)):
            board = self._meeting.board
            failed = any(each.outcome != "ok" for each in board.read(topic, Attempt).values())
            if status.done() or loop.time() > deadline:
                return Attempt("crashed" if status.done() else "hung", last_words=last_words(launcher.output))
            if (together and failed) or any(map(board.farewell_of, self._meeting.others)):
                return Attempt("stopped", last_words=last_words(launcher.output))
            await asyncio.wait([status], timeout=0.02)
        return Attempt("ok", float(done[1]))

    async def _attempt(self, topic: str, arguments: list[str], store: rendezvous.Store | None) -> Mapping[str, Attempt]:
        """With no `store`, each PC runs alone."""
        meeting, launcher = self._meeting, self._launcher
        ranks = len(meeting.members) if store else 1
        arguments = [*arguments, *_WORKER, self._backend, str(ranks), str(self._size)]
        if store:
            status = await rendezvous.start(meeting, launcher, store, topic, arguments, self._env)
        else:
            status = launcher.torchrun(arguments, self._env)
        meeting.board.post(topic, await self._watch(topic, status, together=store is not None))
        attempts = await meeting.board.gather(topic, Attempt, meeting.members, 2 * _WITHIN["nccl"])
        launcher.signal(signal.SIGKILL, 0)
        await status
        return attempts

    def _causes(self, attempts: Mapping[str, Attempt]) -> list[Finding]:
        """What the PCs' own words say, where that is more than that something failed."""
        from wslddp.explain.diagnosis import diagnose
        from wslddp.explain.scan import scan_text

        logs = [(self._survey.label(member), scan_text(each.last_words)) for member, each in attempts.items()]
        return [item for item in diagnose(logs, named=True)[:1] if item.code not in _VAGUE]

    def _failures(self, code: str, attempts: Mapping[str, Attempt]) -> list[Finding]:
        return [
            finding(code, self._survey.label(member), outcome=_OUTCOMES[each.outcome], evidence=each.last_words)
            for member, each in attempts.items()
            if each.outcome in _OUTCOMES
        ]

    async def run(self, store: rendezvous.Store, endpoint: str) -> Outcome:
        """c10d rendezvous is tried first where there is an `endpoint` for it, since it needs all that static does."""
        ranks, own_port = len(self._meeting.members), self._result.profiles[self._meeting.id].ports[0]
        ways = {"static": store.arguments(self._meeting.id)}
        if endpoint:
            c10d = ["--rdzv-backend", "c10d", "--rdzv-endpoint", f"{endpoint}:{store.port}", "--rdzv-id", store.host]
            ways = {"c10d": ["--nnodes", str(ranks), *c10d], **ways}
        self._meeting.door.close()
        failures: list[Finding] = []
        for way, arguments in ways.items():
            attempts = await self._attempt(way, arguments, store)
            if all(each.outcome == "ok" for each in attempts.values()):
                seconds = max(max(each.seconds for each in attempts.values()), 1e-9)
                return Outcome(failures[:1], way, self._size, self._size / seconds * 2 * (ranks - 1) / ranks)
            if not failures:
                alone = await self._attempt(
                    "alone", ["--master-addr", "127.0.0.1", "--master-port", str(own_port)], None
                )
                if failures := self._failures("collective-fails-alone", alone):
                    return Outcome(self._causes(alone) + failures)
            failures = self._failures("c10d-failed" if way == "c10d" else "collective-failed", attempts)
        failures = failures or [finding("collective-failed", self._survey.host.name, outcome="was stopped")]
        return Outcome(self._causes(attempts) + failures)
