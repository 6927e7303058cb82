"""The last layer: a real torchrun rendezvous and all-reduce and, if that fails, the search for why."""

import asyncio
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import replace

from wslddp.findings import Finding, finding
from wslddp.peers.messages import Amount, Message, Text
from wslddp.survey.network import NetworkSurvey
from wslddp.survey.result import SurveyResult
from wslddp.text import counted
from wslddp.torchrun import rendezvous
from wslddp.torchrun.process import COLLECTIVE, Launcher

_WITHIN = {"gloo": 12, "nccl": 120}  # seconds; a worker for NCCL first imports torch and starts CUDA
_OUTCOMES = {"crashed": "crashes", "hung": "hangs"}
_VAGUE = (
    "healthy",
    "unknown",
    "python-error",
    "worker-crashed",
    "job-stopped",
    "peer-died",
    "ranks-diverged",
    "cuda-failed",
)
# A fork saves importing torch again. But torchrun has started CUDA by then, and a fork cannot start it anew, so workers
# for GPUs are new processes, as they are in the user's own job.
_HOW_TO_START = {"gloo": ["--start-method", "fork", "--run-path"], "nccl": []}

GpuIds = Annotated[tuple[Annotated[str, Meta(pattern=r"\A[A-Za-z0-9-]{1,48}\Z")], ...], Meta(max_length=255)]


class TorchrunTry(Message, frozen=True):
    """How one start of torchrun went on one PC."""

    outcome: Literal["ok", "crashed", "hung", "stopped"]
    seconds: Amount = 0
    last_words: Text = ""
    # After a PC with several GPUs has failed alone: how each fared singly, as CUDA_VISIBLE_DEVICES names them.
    working_gpus: GpuIds = ()
    failing_gpus: GpuIds = ()


@dataclass
class AllReduceResult:
    """What the all-reduce test has shown."""

    findings: list[Finding] = field(default_factory=list)
    rendezvous: str = ""
    bus_rate: float = 0  # bytes a second


def last_words(output: str) -> str:
    """Pick the line that explain would rely on, which with NCCL is often one of its own debug lines."""
    from wslddp.explain.diagnosis import diagnose
    from wslddp.explain.scan import scan_text

    return diagnose([("", scan_text(output))])[0].evidence


def _failure(code: str, pc: str, attempt: TorchrunTry) -> Finding:
    """Make a finding with this code, or with a more exact one if some of the PC's GPUs have worked singly."""
    if attempt.working_gpus:
        code = "gpu-failed" if attempt.failing_gpus else "gpus-cannot-talk"
    gpus, working = counted("GPU", attempt.failing_gpus), ",".join(attempt.working_gpus)
    return finding(
        code, pc, outcome=_OUTCOMES[attempt.outcome], gpus=gpus, working=working, evidence=attempt.last_words
    )


class AllReduceTest:
    """Runs a real torchrun job across the PCs. If it fails, each PC tries alone, to show whose fault it is."""

    def __init__(
        self, survey: NetworkSurvey, result: SurveyResult, launcher: Launcher, backend: str, workers: Mapping[str, int]
    ) -> None:
        """`workers` says how many each PC starts."""
        self._survey, self._result, self._launcher, self._backend = survey, result, launcher, backend
        self._meeting, self._workers = survey.meeting, workers
        self._env = {"NCCL_DEBUG": "INFO", "OMP_NUM_THREADS": "1"}
        if survey.host.pc is None:  # lets two ranks share a GPU
            self._env["NCCL_HOSTID"] = self._meeting.id
        if survey.host.resolver.silent:  # that is reported already, and torch need not wait for it again
            self._env["RES_OPTIONS"] = "attempts:0"
        # It takes a third as long as the timed downloads have.
        sizes = [each.transfer.size for each in result.all_calls if each.transfer]
        self._size = int(min(max(min(sizes, default=0) / 3, 1 << 18), 32 << 20)) // 4 * 4

    async def _watch(self, topic: str, status: "asyncio.Task[int]", workers: int, together: bool) -> TorchrunTry:
        """Wait until each of this PC's workers has reported, or there is no more hope of that."""
        launcher, loop = self._launcher, asyncio.get_running_loop()
        delay = max((link.round_trip for links in self._meeting.posts.links.values() for link in links[:1]), default=0)
        deadline = loop.time() + _WITHIN[self._backend] + 100 * min(delay, 1)
        while len(times := re.findall(r"^wslddp all-reduce took ([0-9.]+) s$", launcher.output, re.M)) < workers:
            posts = self._meeting.posts
            failed = any(each.outcome != "ok" for each in posts.read(topic, TorchrunTry).values())
            if status.done() or loop.time() > deadline:
                return TorchrunTry("crashed" if status.done() else "hung", last_words=last_words(launcher.output))
            if (together and failed) or any(map(posts.farewell_of, self._meeting.others)):
                return TorchrunTry("stopped", last_words=last_words(launcher.output))
            await asyncio.wait([status], timeout=0.02)
        return TorchrunTry("ok", max(map(float, times)))

    def _worker_arguments(self, workers: int, ranks: int) -> list[str]:
        options = ["--nproc-per-node", str(workers), "--monitor-interval", "0.1", *_HOW_TO_START[self._backend]]
        return [*options, COLLECTIVE, self._backend, str(ranks), str(self._size)]

    async def _together(self, topic: str, arguments: list[str], store: rendezvous.Store) -> Mapping[str, TorchrunTry]:
        """Run the all-reduce across all PCs, with these rendezvous options."""
        meeting, workers = self._meeting, self._workers[self._meeting.id]
        arguments = [*arguments, *self._worker_arguments(workers, sum(self._workers.values()))]
        status = await rendezvous.start(meeting, self._launcher, store, topic, arguments, self._env)
        meeting.posts.post(topic, await self._watch(topic, status, workers, together=True))
        attempts = await meeting.posts.gather(topic, TorchrunTry, meeting.members, 2 * _WITHIN["nccl"])
        await self._launcher.end_torchrun()
        return attempts

    async def _on_this_pc(self, workers: int, env: Mapping[str, str]) -> TorchrunTry:
        """Run the all-reduce with no peer."""
        port = self._result.endpoints[self._meeting.id].ports[0]
        arguments = [
            "--master-addr",
            "127.0.0.1",
            "--master-port",
            str(port),
            *self._worker_arguments(workers, workers),
        ]
        status = self._launcher.torchrun(arguments, {**self._env, **env})
        attempt = await self._watch("alone", status, workers, together=False)
        await self._launcher.end_torchrun()
        return attempt

    async def _alone(self) -> Mapping[str, TorchrunTry]:
        """Let each PC run with no peer. One that fails with several GPUs then tries them one by one."""
        meeting, workers = self._meeting, self._workers[self._meeting.id]
        attempt = await self._on_this_pc(workers, {})
        if attempt.outcome in _OUTCOMES and workers > 1:
            chosen = os.environ.get("CUDA_VISIBLE_DEVICES", "").replace(" ", "")
            gpus = chosen.split(",")[:workers] if chosen else [str(number) for number in range(workers)]
            singly = {gpu: await self._on_this_pc(1, {"CUDA_VISIBLE_DEVICES": gpu}) for gpu in gpus}
            working = tuple(gpu for gpu in gpus if singly[gpu].outcome == "ok")
            failing = tuple(gpu for gpu in gpus if gpu not in working)
            attempt = replace(singly[failing[0]] if failing else attempt, working_gpus=working, failing_gpus=failing)
        meeting.posts.post("alone", attempt)
        patience = (max(self._workers.values()) + 2) * _WITHIN["nccl"]
        return await meeting.posts.gather("alone", TorchrunTry, meeting.members, patience)

    def _causes(self, attempts: Mapping[str, TorchrunTry]) -> list[Finding]:
        """List the causes that the PCs' own output shows, where that is more than that something failed."""
        from wslddp.explain.diagnosis import diagnose
        from wslddp.explain.scan import scan_text

        logs = [(self._survey.label(member), scan_text(each.last_words)) for member, each in attempts.items()]
        for _, log in logs:
            log.ends_with.clear()  # where a job hangs only lets explain guess at what verify has just measured
        return [item for item in diagnose(logs, named=True)[:1] if item.code not in _VAGUE]

    def _failures(self, code: str, attempts: Mapping[str, TorchrunTry]) -> list[Finding]:
        return [
            _failure(code, self._survey.label(member), each)
            for member, each in attempts.items()
            if each.outcome in _OUTCOMES
        ]

    async def run(self, store: rendezvous.Store, endpoint: str) -> AllReduceResult:
        """Run the test.

        c10d rendezvous is tried first where there is an `endpoint` for it, since it needs all that static does.
        """
        pcs, ranks = len(self._meeting.members), sum(self._workers.values())
        ways = {"static": store.arguments(self._meeting.id)}
        if endpoint:
            c10d = ["--rdzv-backend", "c10d", "--rdzv-endpoint", f"{endpoint}:{store.port}", "--rdzv-id", store.host]
            ways = {"c10d": ["--nnodes", str(pcs), *c10d], **ways}
        self._survey.hand_ports_over()
        failures: list[Finding] = []
        for way, arguments in ways.items():
            attempts = await self._together(way, arguments, store)
            if all(each.outcome == "ok" for each in attempts.values()):
                seconds = max(max(each.seconds for each in attempts.values()), 1e-9)
                return AllReduceResult(failures[:1], way, self._size / seconds * 2 * (ranks - 1) / ranks)
            if not failures:
                alone = await self._alone()
                if failures := self._failures("collective-fails-alone", alone):
                    return AllReduceResult(self._causes(alone) + failures)
            failures = self._failures("c10d-failed" if way == "c10d" else "collective-failed", attempts)
        failures = failures or [finding("collective-failed", self._survey.host.name, outcome="was stopped")]
        return AllReduceResult(self._causes(attempts) + failures)
