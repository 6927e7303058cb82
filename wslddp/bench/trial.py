"""Run one trial on every PC: start torchrun in the copy, wait until some steps are timed, and end it."""

import asyncio
import tempfile
import time
from dataclasses import replace

from wslddp.bench.copy import ProjectCopy
from wslddp.bench.outcome import Pace, TrialOutcome
from wslddp.inside import report
from wslddp.inside.balancing import shares
from wslddp.inside.traffic import TrafficOption, python_path
from wslddp.node import failure, job_network
from wslddp.node.activity import Ready
from wslddp.node.failure import TorchrunExit
from wslddp.peers.messages import Message
from wslddp.tasks import in_thread
from wslddp.torchrun import rendezvous

_LOOK_EVERY = 0.1  # seconds
_FOR_EVER = 7 * 24 * 3600  # a PC that is lost ends the wait sooner


class TrialRunner:
    """Runs trials one after another. Every PC asks it for the same ones."""

    def __init__(self, ready: Ready, copy: ProjectCopy, steps: int) -> None:
        """`steps` are timed; 0 leaves the number to the workers."""
        self._ready, self._copy, self._steps, self._meeting = ready, copy, steps, ready.place.meeting
        self._count = 0
        self.output = ""  # of the last trial that has failed here

    def _variables(self, traffic: TrafficOption | None, balance: str, reports: str) -> dict[str, str]:
        moved = {name: self._copy.moved(value) for name, value in self._ready.variables.items()}
        present = {**self._ready.env, **moved}
        ours = traffic.variables(present, self._ready.place.link_rate) if traffic else python_path(present)
        timing = {report.VARIABLE: reports, report.TIMING_VARIABLE: str(self._steps)}
        return {"HOME": str(self._copy.home), **moved, **ours, **timing, shares.VARIABLE: balance}

    async def _start(self, topic: str, variables: dict[str, str], *, alone: bool) -> "asyncio.Task[int]":
        ready, command = self._ready, self._ready.command
        place = job_network.on_this_pc(ready.place.meeting, ready.host) if alone else ready.place
        command = replace(
            command,
            options=(*command.options, "--max-restarts", "0"),
            script=self._copy.moved(command.script),
            arguments=tuple(map(self._copy.moved, command.arguments)),
        )
        arguments = command.for_torchrun(
            [*place.store.arguments(self._meeting.id), "--monitor-interval", "0.2"], ready.processes
        )
        env = {**ready.backend_variables(place), **variables}
        return await rendezvous.start(self._meeting, ready.launcher, place.store, topic, arguments, env)

    def _is_hopeless(self, topic: str, *, alone: bool) -> bool:
        posts = self._meeting.posts
        has_failed = not alone and any(each.pace is None for each in posts.read(topic, TrialOutcome).values())
        return has_failed or any(map(posts.farewell_of, self._meeting.others))

    async def _watch(self, topic: str, status: "asyncio.Task[int]", folder: str, *, alone: bool) -> TrialOutcome:
        seen, deadline = None, 0.0
        while True:
            has_ended, reports = status.done(), report.read_all(folder)
            if reports != seen:
                longest = max((each.timing.seconds for each in reports), default=0)
                seen, deadline = reports, time.monotonic() + self._ready.spec.timeout + 2 * longest
            pace, steps = Pace.of(reports), max((each.untimed_steps for each in reports), default=0)
            obstacle = next((reason for each in reports for reason in (*each.obstacles, *each.not_balanced)), "")
            if obstacle or (pace and (has_ended or all(each.timing.is_enough for each in reports))):
                return TrialOutcome("timed", None if obstacle else pace, obstacle=obstacle)
            if has_ended and status.result():
                self.output = self._ready.launcher.output
                return TrialOutcome(
                    "failed", end=TorchrunExit(status.result(), output=failure.last_output(self.output))
                )
            if has_ended or time.monotonic() > deadline:
                return TrialOutcome("ended" if has_ended else "hung", pace, untimed_steps=steps)
            if self._is_hopeless(topic, alone=alone):
                return TrialOutcome("stopped")
            await asyncio.wait([status], timeout=_LOOK_EVERY)

    async def _wait_for_all(self, topic: str) -> None:
        self._meeting.posts.post(topic, Message())
        await self._meeting.posts.gather(topic, Message, self._meeting.members, _FOR_EVER)

    async def run(
        self, traffic: TrafficOption | None = None, balance: str = "", *, alone: bool = False
    ) -> dict[str, TrialOutcome]:
        """Run a trial, and give its outcome by the PCs' labels, in the order of ranks.

        `balance` is the value of that variable on this PC.
        """
        self._count += 1
        topic, posts, place = f"trial-{self._count}", self._meeting.posts, self._ready.place
        await in_thread(self._copy.renew)
        await self._wait_for_all(f"{topic}-ready")  # no worker of the last trial is left to call the new store
        with tempfile.TemporaryDirectory(prefix="wslddp-reports-") as folder:
            status = await self._start(topic, self._variables(traffic, balance, folder), alone=alone)
            posts.post(topic, await self._watch(topic, status, folder, alone=alone))
            if alone:
                await self._ready.launcher.end_torchrun()
            outcomes = await posts.gather(topic, TrialOutcome, place.store.members, _FOR_EVER)
            await self._ready.launcher.end_torchrun()
        return {place.label(member): each for member, each in outcomes.items()}
