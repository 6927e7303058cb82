"""Ask this PC and its remotes how busy they are, for `wslddp top` while no job runs."""

import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress

from wslddp.agent.client import AgentFailed, NoAgent
from wslddp.agent.messages import Look, Occupants, ReadGauges
from wslddp.controller import members, reach
from wslddp.controller.reach import ANSWERS_WITHIN, Connections
from wslddp.findings import Problem
from wslddp.group.members import Group, Member, no_progress
from wslddp.jobs.live import PcNow, Sample
from wslddp.settings import Remote
from wslddp.tasks import in_background, side_by_side
from wslddp.transport.pc import this_pc

_TO_CONNECT = 4  # seconds
_BETWEEN_CALLS = 15  # to the PCs that do not answer
_FOR_A_RATE = 0.5
_NO_JOB = "0"  # a token


class IdlePcs:
    """The PCs that do not answer are called again in the background."""

    def __init__(self, name: str, remotes: Sequence[Remote]) -> None:
        self._name, self._remotes, self._connections = name, remotes, Connections()
        self._pcs = self._call()
        self._calling: Future[list[Member]] | None = None
        self._read()
        time.sleep(_FOR_A_RATE)

    def _call(self) -> list[Member]:
        group = Group(Member(self._name, None, this_pc()), self._remotes, "", no_progress, _TO_CONNECT)
        self._connections.agent(group.seat).version()
        self._connections.reach(group, reach.hello_for("/"))
        self._called_at = time.monotonic()
        return group.members

    def _ask(self, pc: Member) -> PcNow:
        with suppress(NoAgent, AgentFailed, Problem):
            if not pc.failures and (agent := self._connections.open_agent(pc)):
                gauges = agent.ask(ReadGauges(), ReadGauges, within=ANSWERS_WITHIN).gauges
                jobs = agent.ask(Look(_NO_JOB), Occupants, within=ANSWERS_WITHIN).others
                remark = f"runs {members.with_their_commands(jobs, self._name)}" if jobs else ""
                return PcNow(pc.label, Sample(gauges=gauges), remark)
        return PcNow(pc.label, remark=reach.why_away(pc))

    def _read(self) -> list[PcNow]:
        return [each.result() for each in side_by_side(self._ask, self._pcs)]

    def read(self) -> list[PcNow]:
        if self._calling and self._calling.done():
            self._pcs, self._calling = self._calling.result(), None
        pcs = self._read()
        is_time_to_call = not self._calling and time.monotonic() > self._called_at + _BETWEEN_CALLS
        if is_time_to_call and not all(pc.sample for pc in pcs):
            self._calling = in_background(self._call)
        return pcs

    def close(self) -> None:
        self._connections.close()
