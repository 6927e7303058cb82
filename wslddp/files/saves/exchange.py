"""The controller's part in sharing a folder: have the last attempt judged, and bring the PCs what they lack."""

import os
import secrets
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import wait
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol, TypeVar

from msgspec.structs import replace

from wslddp.files import room
from wslddp.files.carry import Ask, Giver, Shortfall, carry
from wslddp.files.info import FileInfo
from wslddp.files.messages import Given
from wslddp.files.own_folder import new_batch
from wslddp.files.root import LeadsOut, require_plain, require_plain_files
from wslddp.files.saves.installing import new_content
from wslddp.files.saves.judge import back_to, is_restorable, judge
from wslddp.files.saves.layout import Layout, has_a_file_for_each_rank
from wslddp.files.saves.ledger import Attempt, Ledger, Notice, Verdict
from wslddp.files.saves.merge import Merged, merge
from wslddp.files.saves.messages import Close, Holdings, Install, Installed, Settle, Survey, Surveyed, Swap
from wslddp.files.saves.newest import NewestSave, SaveCopy
from wslddp.files.saves.snapshot import older_files
from wslddp.files.store import sizes_of
from wslddp.findings import Finding, finding
from wslddp.tasks import in_background
from wslddp.text import byte_size, first_few, listed, shell_path

_Answer = TypeVar("_Answer")


class ExchangeDisplay(Protocol):
    def say(self, text: str = "") -> None: ...
    def progress(self, text: str) -> None: ...


class ShareFailed(Exception):
    """Sharing has failed on one PC."""

    def __init__(self, cause: Finding) -> None:
        self.cause = cause


@dataclass(frozen=True)
class Participant:
    """One PC with its folder. `ask` raises ShareFailed."""

    name: str
    directory: str  # of the job there
    ask: Ask


@dataclass(frozen=True)
class Outcome:
    """What the PCs have once they are done."""

    has_a_save_of_this_job: bool = False
    has_a_save_before: bool = False  # which could be tried instead
    has_a_newer_save: bool = False  # which is set aside while the one before is tried
    layout: Layout = field(default_factory=Layout)  # of the newest save
    missed_pc: str = ""  # that has saved in the last attempt, and for which the controller's copy has stood in


def _names(paths: Iterable[bytes]) -> str:
    return first_few(sorted(map(os.fsdecode, paths)))


def _side_by_side(works: Iterable[Callable[[], _Answer]]) -> list[_Answer]:
    futures = list(map(in_background, works))
    wait(futures)
    return [future.result() for future in futures]


def _layout_of(merged: Merged) -> Layout:
    """Describe the training that the folder's newest save is from. It is not known once that save has been deleted."""
    files, layout = merged.wanted[0], merged.history.layout
    saved = {path: file for path, file in files.items() if file.saved_by}
    last = max((file.generation for file in saved.values()), default=None)
    newest = {path for path, file in saved.items() if file.generation == last} - older_files(Ledger(files=files))
    is_fixed = layout.needs_every_rank or has_a_file_for_each_rank(newest, layout.ranks)
    return replace(layout, needs_every_rank=is_fixed) if newest else Layout()


class Exchange:
    """One comparison of all PCs' folders. `findings` grows as it goes, and holds even if it fails."""

    def __init__(
        self, folder: str, pcs: Sequence[Participant], home: int, job: str, display: ExchangeDisplay, copy: SaveCopy
    ) -> None:
        """`pcs` are in the order of their ranks, and `home` is the controller among them."""
        self._folder, self._pcs, self._home, self._job, self._display = folder, pcs, home, job, display
        self._copy, self._missed_pc = copy, ""
        self._stand_in: NewestSave | None = None  # for the PCs that are away
        self.findings: list[Finding] = []

    def _ask_each(self, requests: Iterable[object], expected: type[_Answer]) -> list[_Answer]:
        return _side_by_side(partial(pc.ask, each, expected) for pc, each in zip(self._pcs, requests, strict=True))

    def _failure(self, pc: int, reason: object) -> ShareFailed:
        return ShareFailed(finding("share-failed", self._pcs[pc].name, folder=self._folder, reason=reason))

    def _go_back_to_the_copy(self, surveyed: Sequence[Surveyed]) -> dict[str, Verdict]:
        """Let the controller's copy stand in if a PC that saves is away, and give the verdict that goes with that."""
        save = self._copy.read()
        if save is None or any(each.generation > save.cut.generation for each in surveyed):
            return {}
        reports = [each.report for each in surveyed if each.report and each.report.attempt.name == save.attempt.name]
        self._missed_pc = save.missed_pc([pc.name for pc in self._pcs], reports)
        if not self._missed_pc:
            return {}
        save = self._stand_in = self._copy.offer(save)
        if not (save.has_content or is_restorable(reports, save.step)):
            raise ShareFailed(finding("save-elsewhere", self._missed_pc))
        return {save.attempt.name: back_to(save.step, save.saves, reports)} if reports else {}

    def _settle(self, swap: Swap, *, may_use_the_copy: bool) -> list[Holdings]:
        folder, batch = os.fsencode(self._folder), new_batch().decode()
        surveyed = self._ask_each((Survey(os.fsencode(pc.directory), folder, batch) for pc in self._pcs), Surveyed)
        reports = [each.report for each in surveyed if each.report]
        earlier = {name: verdict for each in surveyed for name, verdict in each.verdicts.items()}
        verdicts = {
            name: judge([each for each in reports if each.attempt.name == name], earlier.get(name))
            for name in {each.attempt.name for each in reports}
        }
        verdicts |= self._go_back_to_the_copy(surveyed) if may_use_the_copy else {}
        orders = (Settle(verdicts[each.report.attempt.name] if each.report else None, swap) for each in surveyed)
        holdings = self._ask_each(orders, Holdings)
        for pc, ledger in enumerate(each.ledger for each in holdings):
            try:
                require_plain_files({path: file.info for path, file in ledger.files.items()})
                require_plain_files(ledger.to_bring_home)
                require_plain(ledger.pruned)
            except LeadsOut as error:
                raise self._failure(pc, error) from None
        return holdings

    def _need(self, pc: int, holdings: Holdings, request: Install) -> Shortfall:
        """Find out what has to travel to a PC, and tell the user. Unfinished saves come only if there is room."""
        new = new_content(holdings.ledger.files, request.put)
        size = sum(info.size for info in new.values() if info.kind == "file")
        if not room.fits(size, holdings.free_bytes):
            raise self._failure(pc, f"it needs {byte_size(size)} more, and {byte_size(holdings.free_bytes)} are free")
        if not room.fits(size + sum(info.size for info in request.home.values()), holdings.free_bytes):
            request.home = {}
        need = Shortfall.of(self._pcs[pc].ask, sizes_of([*new.values(), *request.home.values()]))
        if names := {path.partition(b"/")[0] for path, info in new.items() if info.digest in need.sizes}:
            self._display.say(f"{self._pcs[pc].name}, {self._folder}: getting {_names(names)}, {byte_size(need.size)}")
        return need

    def _carry(self, ledgers: Sequence[Ledger], needs: Sequence[Shortfall]) -> None:
        copied = [file.info for file in self._stand_in.as_a_ledger().files.values()] if self._stand_in else []
        giver_of: dict[bytes, Giver] = {}
        for pc in sorted(range(len(ledgers)), key=lambda each: each == self._home):  # the last one counts
            held: list[FileInfo] = [
                *(file.info for file in ledgers[pc].files.values()),
                *ledgers[pc].to_bring_home.values(),
            ]
            giver_of |= dict.fromkeys(sizes_of(held), partial(self._pcs[pc].ask, expected=Given))

        giver_of |= dict.fromkeys(sizes_of(copied), self._copy.store.give)

        def show_progress(carried: int, total: int) -> None:
            self._display.progress(f"Sharing {self._folder}: {byte_size(carried)} of {byte_size(total)}")

        carry(needs, giver_of.__getitem__, show_progress)

    def _tell_of(self, pc: Participant, notice: Notice) -> None:
        shared = self._folder if self._folder.startswith(("/", "~")) else os.path.join(pc.directory, self._folder)
        self.findings.append(
            finding(
                "checkpoint-set-aside",
                pc.name,
                severity="info" if notice.reason in ("longest", "home") else "warning",
                variant="" if notice.reason == "unfinished" else notice.reason,
                names=_names(notice.paths),
                folder=notice.folder,
                command=f"cp -a --backup {shell_path(notice.folder + '/.')} {shell_path(shared)}",
            )
        )

    def _request(self, pc: int, ledger: Ledger, merged: Merged, *, is_receiver: bool) -> Install:
        """Write a PC's changes. One that receives nothing only loses what was pruned."""
        wanted, present, void = merged.wanted[pc], ledger.files, set(merged.overtaken[pc])
        return Install(
            job=self._job,
            generation=merged.generation,
            history=merged.history,
            pruned=merged.pruned,
            put={
                path: file
                for path, file in wanted.items()
                if is_receiver and (path not in present or present[path].label != file.label)
            },
            remove=[path for path in present if path not in wanted or (path in void and not is_receiver)],
            cuts=merged.cuts,
            overtaken=merged.overtaken[pc],
        )

    def _merge(self, ledgers: Sequence[Ledger]) -> Merged:
        stand_in = self._stand_in
        merged = merge([*ledgers, stand_in.as_a_ledger()] if stand_in else ledgers)
        if stand_in and not stand_in.is_all_in(merged.wanted[0]):
            raise ShareFailed(finding("save-elsewhere", self._missed_pc))
        if merged.differing:
            pcs = listed(self._pcs[pc].name for pc in sorted({pc for pcs in merged.differing.values() for pc in pcs}))
            self.findings.append(finding("checkpoints-differ", "", names=_names(merged.differing), pcs=pcs))
        return merged

    def _renew_the_copy(self, attempt: Attempt, merged: Merged, *, is_kept: bool) -> None:
        """Begin the copy for the next attempt; or remove the last one's, unless it stands in for an absent PC."""
        names = [pc.name for pc in self._pcs]
        try:
            if is_kept:
                self._copy.write(
                    NewestSave.of(attempt, names[: attempt.pcs], merged.generation + 1, merged.wanted, merged)
                )
            elif (save := self._copy.read()) and (attempt.pcs or not save.missed_pc(names, ())):
                self._copy.remove()
        except OSError as error:
            raise self._failure(self._home, error.strerror or error) from None

    def _install(self, pcs: Iterable[int], requests: Sequence[Install]) -> None:
        chosen = [(self._pcs[pc], requests[pc]) for pc in pcs]
        answers = _side_by_side(partial(pc.ask, request, Installed) for pc, request in chosen)
        for (pc, _), installed in zip(chosen, answers, strict=True):
            for notice in installed.notices:
                self._tell_of(pc, notice)

    def _run(self, ranks: int, swap: Swap, *, keeps_a_copy: bool = False) -> Outcome:
        self._display.progress(f"Comparing {self._folder}...")
        holdings = self._settle(swap, may_use_the_copy=bool(ranks))
        ledgers = [each.ledger for each in holdings]
        merged = self._merge(ledgers)
        receivers = {*range(ranks), *([self._home] if keeps_a_copy or self._stand_in or not ranks else [])}
        attempt = Attempt(secrets.token_hex(8), self._job, 0, ranks)
        requests = [self._request(pc, each, merged, is_receiver=pc in receivers) for pc, each in enumerate(ledgers)]
        for rank in range(ranks):
            requests[rank].next_attempt = replace(attempt, rank=rank)
        away = [] if ranks else [each for pc, each in enumerate(ledgers) if pc != self._home]
        unfinished = {place: info for each in away for place, info in each.to_bring_home.items()}
        requests[self._home].home = unfinished
        self._carry(ledgers, [self._need(pc, holdings[pc], requests[pc]) for pc in sorted(receivers)])
        self._install([self._home], requests)  # first, so that its folder has all that its copy is about to lose
        self._renew_the_copy(attempt, merged, is_kept=keeps_a_copy)
        self._install((pc for pc in range(len(self._pcs)) if pc != self._home), requests)
        close = Close(are_results_home=not ranks and requests[self._home].home == unfinished)
        self._ask_each([close] * len(self._pcs), Close)
        self._display.progress("")
        return Outcome(
            has_a_save_of_this_job=any(file.saved_by == self._job != "" for file in merged.wanted[0].values()),
            has_a_save_before=any(each.alternative.files and not each.alternative.is_newer for each in ledgers),
            has_a_newer_save=any(each.alternative.is_newer for each in ledgers),
            layout=_layout_of(merged),
            missed_pc=self._missed_pc,
        )

    def before_an_attempt(self, ranks: int, swap: Swap = "", *, keeps_a_copy: bool = False) -> Outcome:
        """Give the first `ranks` PCs the newest of everything. Raises ShareFailed.

        A controller that `keeps_a_copy` gets that too, even if it takes no part.
        """
        return self._run(ranks, swap, keeps_a_copy=keeps_a_copy)

    def bring_home(self) -> Outcome:
        """Give the controller the newest of everything, and the unfinished saves too. Raises ShareFailed."""
        return self._run(0, "to-the-newer-save")
