"""With --min-pcs: what is known of the job's PCs and its training, from which each attempt's PCs follow."""

import json
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from wslddp.agent.client import AgentFailed, NoAgent
from wslddp.agent.messages import CountGpus, GpuCount
from wslddp.controller import members
from wslddp.controller.absences import Absences
from wslddp.controller.members import Candidate
from wslddp.controller.reach import Connections
from wslddp.files.saves.layout import Layout
from wslddp.findings import Finding, Problem
from wslddp.group.members import Member
from wslddp.jobs.spec import JobSpec
from wslddp.node import rank_count
from wslddp.settings import Remote

PcKey = Remote | None  # None is this PC
_TO_COUNT = 90  # seconds, in which an agent may still be starting


class Sizing:
    """One job's."""

    def __init__(self, spec: JobSpec, variables: Mapping[str, str]) -> None:
        self._spec, self._variables = spec, json.dumps(variables).encode()
        self.least, self.layout = spec.min_pcs, Layout()
        self.absences = Absences()
        self.workers: dict[PcKey, int] = {}  # that each PC starts
        self.expected: set[PcKey] = set()  # at the next attempt. The others are not called unless they are needed.

    def count_workers(self, pcs: Iterable[Member], connections: Connections) -> None:
        """Work out how many workers those PCs would start that have not run the job yet."""
        for pc in (pc for pc in pcs if pc.remote not in self.workers and not pc.failures):
            with suppress(NoAgent, AgentFailed, Problem):  # reserving it finds that out too
                gpus = connections.agent(pc).ask(CountGpus(self._variables), GpuCount, within=_TO_COUNT).count
                self.workers[pc.remote] = self._spec.command.processes(gpus) or 1

    def ranks_of(self, pcs: Iterable[PcKey]) -> int:
        """A PC that has never answered is taken to be like the smallest."""
        return sum(self.workers.get(pc) or min(self.workers.values(), default=1) for pc in pcs)

    def meant_for(self, everyone: Sequence[PcKey]) -> int:
        """Give the ranks whose global batch is to be kept: that of the training so far, or else of all of its PCs."""
        return self.layout.meant_for or self.ranks_of(everyone[: self._spec.choice.count or None])

    def choose(self, pcs: Sequence[PcKey], candidates: Sequence[Candidate], *, only_if_free: bool) -> list[int]:
        """Give the places of as many PCs as the training can go on with. One that is held back only if it is needed."""
        now = time.monotonic()
        usable = [place for place, pc in enumerate(candidates) if pc.is_usable(only_if_free=only_if_free)]
        usable.sort(key=lambda place: candidates[place].merit, reverse=True)
        trusted = [place for place in usable if not self.absences.is_held_back(pcs[place], now)]
        sizes = range(self.least, (self._spec.choice.count or len(pcs)) + 1)

        def fits(places: Sequence[int]) -> bool:
            return self.layout.fits(self.ranks_of(pcs[place] for place in places))

        return members.most_that_fit(trusted, sizes, fits) or members.most_that_fit(usable, sizes, fits)

    def unfit(self, pcs: Sequence[PcKey], *, is_error: bool) -> list[Finding]:
        """Say so if these PCs are enough, and the training cannot go on with them all the same."""
        if len(pcs) < self.least or self.layout.fits(ranks := self.ranks_of(pcs)):
            return []
        return [rank_count.unfit(self.layout, ranks, is_error=is_error)]
