"""--share from the seat: before each attempt for every PC, and at the end for this one."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

from wslddp.agent.client import Agent, AgentFailed, NoAgent
from wslddp.controller.reach import Connections
from wslddp.files.saves.exchange import Exchange, Outcome, Participant, ShareFailed
from wslddp.files.saves.messages import Swap
from wslddp.findings import Finding, Problem, finding
from wslddp.group.members import Member
from wslddp.jobs import resuming
from wslddp.jobs.reporter import Reporter

_Expected = TypeVar("_Expected")
_SWAPS: dict[Swap, str] = {
    "to-the-save-before": "The script has failed before its first step, so the save before is tried once.",
    "to-the-newer-save": "The script has failed with the save before too, so the newer one is put back.",
}


class Sharing:
    """One job's shared folder."""

    def __init__(self, folder: str, job: str, connections: Connections, display: Reporter) -> None:
        """`job` is the token by which all PCs know it; empty if the results are only fetched."""
        self._folder, self._job, self._connections, self._display = folder, job, connections, display
        self._members: Sequence[tuple[Member, str]] = ()
        self._swap: Swap = "to-the-newer-save"  # an earlier job may have been cut off while it tried the one before
        self.outcome = Outcome()

    def _ask(
        self, pc: str, agent: Agent, request: Any, expected: type[_Expected], following: Iterable[bytes] = ()
    ) -> _Expected:
        try:
            return agent.ask(request, expected, following)
        except NoAgent:
            raise ShareFailed(finding("remote-lost", pc, host=pc, reason="it ended while files were shared")) from None
        except AgentFailed as error:
            raise ShareFailed(finding("share-failed", pc, folder=self._folder, reason=error)) from None
        except Problem as problem:
            raise ShareFailed(problem.on(pc)) from None

    def _participant(self, member: Member, directory: str) -> Participant:
        try:
            return Participant(
                member.label, directory, partial(self._ask, member.label, self._connections.agent(member))
            )
        except Problem as problem:
            raise ShareFailed(problem.on(member.label)) from None

    def _exchange(self, run: Callable[[Exchange], Outcome]) -> Sequence[Finding]:
        """Compare all PCs' folders. Gives the error that has stood in the way, if any."""
        home = next(index for index, (member, _) in enumerate(self._members) if member.remote is None)
        try:
            pcs = [self._participant(member, directory) for member, directory in self._members]
        except ShareFailed as failure:
            return [failure.cause]
        this = Exchange(self._folder, pcs, home, self._job, self._display)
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

    def before_an_attempt(self, ranks: int) -> Sequence[Finding]:
        """Bring every PC of an attempt the newest save. Gives the error that has stood in the way, if any."""
        return self._exchange(lambda this: this.before_an_attempt(ranks, self._swap))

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
        remotes = [f"--remote={member.remote}" for member, _ in self._members if member.remote] or ["--remote=none"]
        return resuming.command_line([*remotes, *["--"] * self._folder.startswith("-"), self._folder], "fetch")

    def left_behind(self, pc: str, reason: str, *, is_error: bool) -> Finding:
        """Say why the results have not come, and how to get them."""
        return finding(
            "share-failed",
            pc,
            severity="error" if is_error else "warning",
            variant="at-the-end",
            folder=self._folder,
            reason=reason,
            command=self.command_to_fetch,
        )

    def left_behind_by(self, cause: Finding, *, is_error: bool) -> Finding:
        reason = cause.values["reason"] if cause.code == "share-failed" else f"{cause.pc} does not answer"
        return self.left_behind(cause.pc, reason, is_error=is_error)
