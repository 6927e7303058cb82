"""Several PCs on one screen: a progress line for each, and a table at the end."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from wslddp.cli import plans
from wslddp.cli.pc_screen import OnePcResults
from wslddp.cli.results import Results, caveat, exit_status
from wslddp.cli.screen import FAILED, Screen
from wslddp.group.members import Group, Member, ProgressDisplay
from wslddp.settings import Remote
from wslddp.text import printable
from wslddp.transport.pc import Pc


def _show_progress(screen: Screen, members: Sequence[Member], finished: Callable[[float], bool], quietly: bool) -> None:
    def lines() -> list[str]:
        width = max(len(member.label) for member in members)
        return [printable(f"{member.label:<{width}}  {member.doing}") for member in members]

    screen.progress("")
    if not screen.live:
        while not finished(1):
            pass
        for line in () if quietly else lines():
            screen.verbatim(line)
        return
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    # It redraws only on a change, which leaves a password prompt alone.
    with Live(console=Console(file=screen.stream), auto_refresh=False, transient=True) as live:
        shown: list[str] = []
        while not finished(0.1):
            if (current := lines()) != shown:
                shown = current
                live.update(Text("\n".join(shown)), refresh=True)


def progress_on(screen: Screen) -> ProgressDisplay:
    """Make the display with which a group shows its progress on this screen."""
    return partial(_show_progress, screen)


def _changes_made(member: Member) -> str:
    return f"{len(member.done)} changes made" if member.done else "nothing to change"


class GroupResults(Results):
    """Shows each PC's plan under its name, and ends with a table."""

    _dry_run = False

    def _report(self, member: Member) -> dict[str, object]:
        """Give a member's entry in the JSON."""
        return (plans.fields(member.state, member.plan) if member.last_state else {}) | {
            "pc": member.label,
            "remote": str(member.remote) if member.remote else None,
            "status": exit_status(member, dry_run=self._dry_run),
        }

    def record(self) -> None:
        members, fields = self.group.members, self.screen.fields
        fields["pcs"] = [self._report(member) for member in members]
        if "changes" in fields:
            fields["changes"] = [
                row | {"pc": member.label} for member in members for row in plans.rows(member.planned, member.done)
            ]

    def _show_new_findings(self) -> None:
        findings = [item for member in self.group.members for item in member.all_findings]
        self.screen.findings([item for item in findings if item not in self.screen.shown])

    def show_plans(self, members: Sequence[Member]) -> None:
        screen = self.screen
        for member in members:
            if member.plan.changes:
                screen.say()
                screen.say(lead=f"=== {member.label} ===", style="bold")
                plans.show_target(screen, member.state, member.plan, remote=member.pc.remote)
                plans.show_changes(screen, member.state, member.plan.changes, remote=member.pc.remote)
        self._show_new_findings()

    def before_restart(self) -> None:
        self._show_new_findings()

    def _show_table(self, describe_success: Callable[[Member], str]) -> None:
        rows = [("PC", "Address", "Mode", "Result")]
        for member in self.group.members:
            report = self._report(member)
            errors = [item.code for item in member.all_findings if item.severity == "error"]
            if errors:
                result = f"FAILED: {errors[0]}"
            else:
                result = "needs a WSL restart" if report["status"] else describe_success(member)
            rows.append((member.label, str(report.get("address") or "-"), str(report.get("mode") or "-"), result))
        widths = [max(len(row[column]) for row in rows) for column in range(3)]
        self.screen.say()
        for *cells, result in rows:
            self.screen.verbatim("  ".join([*map(str.ljust, cells, widths), result]))

    def _end(self, describe_success: Callable[[Member], str], *, on_success: str = "", on_failure: str = "") -> int:
        """Show the table, and then the last word that fits."""
        self._show_new_findings()
        self._show_table(describe_success)
        statuses = {exit_status(member, dry_run=self._dry_run) for member in self.group.members}
        status = FAILED if FAILED in statuses else max(statuses)
        if last_word := on_failure if status == FAILED else on_success:
            self.screen.say()
            self.screen.say(last_word)
        self.record()
        findings = [item for member in self.group.members for item in member.all_findings]
        return self.screen.conclude(findings, status)

    def _end_dry_run(self) -> int:
        self._dry_run = True
        return self._end(
            lambda member: f"{len(member.planned)} changes planned", on_success="Nothing was changed (--dry-run)."
        )

    def end_setup(self, *, dry_run: bool, stopping_wsl: bool) -> int:
        if not any(member.remote for member in self.group.known):
            return self._end(lambda _: "left as it was")
        if dry_run:
            return self._end_dry_run()
        waiting = any(member.plan.restart for member in self.group.active)
        step = "`wslddp setup --restart`, which restarts WSL where needed" if waiting else "`wslddp verify`"
        return self._end(_changes_made, on_success="" if stopping_wsl else f"Next, on this PC: {step}")

    def end_status(self) -> int:
        return self._end(lambda member: f"intact{caveat(member)}")

    def end_refresh(self) -> int:
        return self._end(_changes_made)

    def end_undo(self, *, dry_run: bool) -> int:
        if dry_run:
            return self._end_dry_run()
        return self._end(_changes_made, on_failure="When that is mended, run the same command again for what is left.")


@contextmanager
def working_on(screen: Screen, seat: Pc, remotes: Sequence[Remote], distro: str) -> Iterator[tuple[Group, Results]]:
    """Give a command its group, and the way to show the results. However it ends, the PCs are unlocked."""
    group = Group(Member(screen.pc, None, seat), remotes, distro, progress_on(screen))
    results = GroupResults(screen, group) if remotes else OnePcResults(screen, group)
    screen.progress("Reading this PC...")
    try:
        yield group, results
    finally:
        results.record()
        group.release()
