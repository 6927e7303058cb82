"""With --min-pcs: what goes on beside an attempt, and what the next one learns from it."""

import time
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from wslddp.controller import observations as obs
from wslddp.controller.copier import Copier
from wslddp.controller.gathering import Gathering
from wslddp.controller.parts import Part
from wslddp.controller.returning import Returning
from wslddp.controller.share import Sharing
from wslddp.controller.sizing import PcKey, Sizing
from wslddp.controller.supplies import Supplies
from wslddp.files.saves.agreed import Agreed
from wslddp.findings import Finding
from wslddp.jobs.live import LastSave
from wslddp.jobs.reporter import Reporter
from wslddp.jobs.reservation import Occupant
from wslddp.jobs.result import AttemptResult


def _named_in(findings: Iterable[Finding]) -> set[str]:
    return {item.values.get("peer") or item.pc for item in findings if item.severity == "error"}


class Resizing:
    """One job's."""

    def __init__(
        self,
        sizing: Sizing,
        gathering: Gathering,
        supplies: Supplies,
        sharing: Sharing,
        occupant: Occupant,
        reporter: Reporter,
    ) -> None:
        self.sizing, self._gathering, self._supplies, self._sharing = sizing, gathering, supplies, sharing
        self._occupant, self._reporter = occupant, reporter
        self._copier: Copier | None = None
        self._returning: Returning | None = None
        self._proven: set[PcKey] = set()  # the PCs of the last attempt that has started
        self._began = 0.0
        self._last_save: LastSave | None = None

    @property
    def remarks(self) -> Mapping[str, str]:
        """Why each PC takes no part in the present attempt."""
        return dict(self._returning.remarks) if self._returning else {}

    @property
    def copied_save(self) -> LastSave | None:
        return self._copier.copied if self._copier else None

    def has_to_choose_again(self) -> bool:
        """Learn of an earlier job's training from its save, and say whether the PCs that are gathered do not fit it."""
        if not self.sizing.layout.ranks:
            self.sizing.layout = self._sharing.outcome.layout
        return not self.sizing.layout.fits(self.sizing.ranks_of(self._gathering.last_used))

    def begin(self) -> None:
        self._began, self._last_save = time.monotonic(), None
        self._copier = Copier(self._sharing, self._reporter, has_spoken=bool(self._copier and self._copier.has_spoken))
        self._returning = Returning(self._gathering, self.sizing, self._supplies, self._occupant, self._reporter)

    def _learn_the_layout(self, parts: Sequence[Part]) -> None:
        for part in parts:
            if part.sample and part.sample.step:
                newest, layout = self._copier.newest if self._copier else None, part.sample.layout
                is_sharded = bool(newest and newest.step and newest.has_a_file_for_each_rank(layout.ranks))
                is_fixed = layout.needs_every_rank or is_sharded or self.sizing.layout.needs_every_rank
                self.sizing.layout = replace(layout, needs_every_rank=is_fixed)
                self.sizing.workers[part.member.remote] = part.sample.workers

    def hear(self, parts: Sequence[Part], agreed: Agreed, save: LastSave | None) -> obs.TimeToGrow | None:
        """Take the news of a running attempt, and say if it is to end for a larger one."""
        assert self._copier and self._returning
        self._learn_the_layout(parts)
        self._returning.has_seen_a_step |= any(part.sample and part.sample.step for part in parts)
        if save:
            self._copier.hear(agreed, save)
        is_new, self._last_save = save != self._last_save, save
        joining = self._returning.joining
        fits = self.sizing.layout.fits(self.sizing.ranks_of([*self._gathering.last_used, *joining]))
        return obs.TimeToGrow(tuple(joining.values())) if is_new and joining and fits else None

    def close(self) -> None:
        if self._returning and self._copier:
            self._returning.close()
            self._copier.close()

    def blame(self, errors: Sequence[Finding]) -> None:
        """Hold the PCs back that have kept an attempt from starting: those that are named, or else the new ones."""
        absences, pcs = self.sizing.absences, [pc for pc in self._gathering.everyone if pc]
        named = [pc for pc in pcs if self._gathering.name_of(pc) in _named_in(errors)]
        if any(item.code == "save-elsewhere" for item in errors):
            for pc in named:
                absences.forgive(pc)
            return
        newcomers = [pc.remote for pc in self._gathering.roster.members if pc.remote and pc.remote not in self._proven]
        for culprit in [pc for pc in newcomers if pc in named] or newcomers or named:
            absences.note_trouble(culprit, time.monotonic())

    def end(self, parts: Sequence[Part], result: AttemptResult) -> None:
        """Note who has left an attempt, and who is expected at the next."""
        assert self._returning
        self.close()
        self._learn_the_layout(parts)
        if result.reason == "not-started":
            self.blame(result.findings)
            return
        now, named = time.monotonic(), _named_in(result.findings) if result.reason in ("pc-lost", "resize") else set()
        self._proven = {part.member.remote for part in parts}
        gone = {part.member.remote for part in parts if part.is_silent or part.member.label in named} - {None}
        for pc in gone:
            self.sizing.absences.note_departure(pc, now, after_seconds=now - self._began)
        self.sizing.expected = (self._proven | set(self._returning.joining)) - gone

    def refuse_this_size(self, parts: Sequence[Part]) -> list[Finding]:
        """Take a script's failure at its start as a sign that its save loads only on as many ranks as wrote it."""
        sizing, pcs = self.sizing, [part.member.remote for part in parts]
        if sizing.layout.ranks in (0, sizing.ranks_of(pcs)) or sizing.layout.needs_every_rank:
            return []
        sizing.layout = replace(sizing.layout, needs_every_rank=True)
        return sizing.unfit(pcs, is_error=False)
