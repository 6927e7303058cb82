"""--share from the seat: before each attempt for every PC, and at the end for this one."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

from wslddp.agent.client import Agent, AgentFailed, NoAgent
from wslddp.agent.messages import Ping
from wslddp.controller.reach import Connections
from wslddp.files.saves.exchange import Exchange, Outcome, Participant, ShareFailed
from wslddp.files.saves.messages import Swap
from wslddp.files.saves.newest import SaveCopy
from wslddp.findings import Finding, Problem, finding
from wslddp.group.members import Member
from wslddp.jobs import resuming
from wslddp.jobs.reporter import Reporter
from wslddp.settings import Remote

_Expected = TypeVar("_Expected")
_SWAPS: dict[Swap, str] = {
    "to-the-save-before": "The script has failed before its first step, so the save before is tried once.",
    "to-the-newer-save": "The script has failed with the save before too, so the newer one is put back.",
}


class Sharing:
    """One job's shared folder."""

    def __init__(
        self, folder: str, job: str, connections: Connections, display: Reporter, *, keeps_a_copy: bool = False
    ) -> None:
        """`job` is the token by which all PCs know it; empty if the results are only fetched."""
        self.folder, self._job, self._connections, self._display = folder, job, connections, display
        self._members: Sequence[tuple[Member, str]] = ()
        self._remotes: list[Remote] = []  # that may have results
        self._swap: Swap = "to-the-newer-save"  # an earlier job may have been cut off while it tried the one before
        self._keeps_a_copy, self._ranks = keeps_a_copy, 0
        self.copy = SaveCopy(os.getcwd(), folder)
        self.outcome = Outcome()

    def _ask(
        self, pc: str, agent: Agent, request: Any, expected: type[_Expected], following: Iterable[bytes] = ()
    ) -> _Expected:
        try:
            return agent.ask(request, expected, following)
        except NoAgent:
            raise ShareFailed(finding("remote-lost", pc, host=pc, reason="it ended while files were shared")) from None
        except AgentFailed as error:
            raise ShareFailed(finding("share-failed", pc, folder=self.folder, reason=error)) from None
        except Problem as problem:
            raise ShareFailed(problem.on(pc)) from None

    def _participant(self, member: Member, directory: str, connections: Connections) -> Participant:
        try:
            return Participant(member.label, directory, partial(self._ask, member.label, connections.agent(member)))
        except Problem as problem:
            raise ShareFailed(problem.on(member.label)) from None

    def ranks_through(self, connections: Connections) -> list[Participant]:
        """Give the PCs of the present attempt, once they answer over other connections. Raises ShareFailed."""
        pcs = [self._participant(member, directory, connections) for member, directory in self._members[: self._ranks]]
        for pc in pcs:
            pc.ask(Ping(), Ping)
        return pcs

    def _exchange(self, run: Callable[[Exchange], Outcome]) -> Sequence[Finding]:
        """Compare all PCs' folders. Gives the error that has stood in the way, if any."""
        home = next(index for index, (member, _) in enumerate(self._members) if member.remote is None)
        try:
            pcs = [self._participant(member, directory, self._connections) for member, directory in self._members]
        except ShareFailed as failure:
            return [failure.cause]
        this = Exchange(self.folder, pcs, home, self._job, self._display, self.copy)
        try:
            self.outcome, self._swap = run(this), ""
        except ShareFailed as failure:
            return [failure.cause]
        finally:
            self._display.warn(this.findings)
        return []

    def use(self, members: Sequence[tuple[Member, str]]) -> None:
        """Work with these PCs from now on, each in its directory. An attempt's come first, by rank. This PC is one."""
        self._members = members
        earlier = self._remotes if self._keeps_a_copy else []
        self._remotes = list(dict.fromkeys([*(member.remote for member, _ in members if member.remote), *earlier]))

    def before_an_attempt(self, ranks: int) -> Sequence[Finding]:
        """Bring every PC of an attempt the newest save. Gives the error that has stood in the way, if any."""
        self._ranks = ranks
        return self._exchange(lambda this: this.before_an_attempt(ranks, self._swap, keeps_a_copy=self._keeps_a_copy))

    def bring_home(self) -> Sequence[Finding]:
        """Bring the results here. Gives the error that has stood in the way, if any."""
        return self._exchange(Exchange.bring_home)

    def after_a_failed_start(self, *, may_try_again: bool) -> bool:
        """Choose another save for a script that could not go on from this one. True if that is worth an attempt."""
        if self.outcome.has_a_newer_save:
            self._swap = "to-the-newer-save"
        elif self.outcome.has_a_save_before and may_try_again:
            self._swap = "to-the-save-before"
        if self._swap:
            self._display.say(_SWAPS[self._swap])
        return self._swap == "to-the-save-before"

    @property
    def command_to_fetch(self) -> str:
        remotes = [f"--remote={each}" for each in self._remotes] or ["--remote=none"]
        return resuming.command_line([*remotes, *["--"] * self.folder.startswith("-"), self.folder], "fetch")

    def left_behind(self, pc: str, reason: str, *, is_error: bool) -> Finding:
        """Say why the results have not come, and how to get them."""
        return finding(
            "share-failed",
            pc,
            severity="error" if is_error else "warning",
            variant="at-the-end",
            folder=self.folder,
            reason=reason,
            command=self.command_to_fetch,
        )

    def left_behind_by(self, cause: Finding, *, is_error: bool) -> Finding:
        reason = cause.values["reason"] if cause.code == "share-failed" else f"{cause.pc} does not answer"
        return self.left_behind(cause.pc, reason, is_error=is_error)
