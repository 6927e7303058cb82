"""Several PCs on one screen: a progress line for each, and a table at the end."""

import socket
from collections.abc import Callable, Sequence

from wslddp.cli import plans
from wslddp.cli.screen import FAILED, OK, RESTART_NEEDED, Screen
from wslddp.findings import has_error
from wslddp.group.members import Group, Member
from wslddp.settings import Remote
from wslddp.text import printable
from wslddp.transport.pc import Pc


def new_group(screen: Screen, seat: Pc, remotes: Sequence[Remote], distro: str) -> Group:
    def progress(members: Sequence[Member], working: Callable[[float], bool]) -> None:
        def lines() -> list[str]:
            width = max((len(member.label) for member in members), default=0)
            return [printable(f"{member.label:<{width}}  {member.doing}") for member in members]

        if not screen.live:
            while working(1):
                pass
            for line in lines():
                screen.verbatim(line)
            return
        from rich.console import Console
        from rich.live import Live
        from rich.text import Text

        # It redraws only on a change, which leaves a password prompt alone.
        with Live(console=Console(file=screen.stream), auto_refresh=False, transient=True) as live:
            shown: list[str] = []
            while working(0.1):
                if shown != (shown := lines()):
                    live.update(Text("\n".join(shown)), refresh=True)

    screen.progress("")
    return Group(seat, socket.gethostname(), remotes, distro, progress)


def _status(member: Member) -> int:
    return FAILED if member.failed or has_error(member.findings) else RESTART_NEEDED if member.plan.restart else OK


def conclude(screen: Screen, group: Group, fine: Callable[[Member], str], last_word: str = "") -> int:
    """Gives the exit status. `fine` says how a member with no error has fared; `last_word` is said if none has."""
    rows, reports = [("PC", "Address", "Mode", "Result")], []
    for member in group.members:
        status = _status(member)
        report = plans.fields(member.state, member.plan) if member.state else {}
        errors = [item.code for item in member.findings if item.severity == "error"]
        result = f"FAILED: {errors[0]}" if errors else "needs a WSL restart" if status else fine(member)
        rows.append((member.label, str(report.get("address") or "-"), str(report.get("mode") or "-"), result))
        reports.append(report | {"pc": member.label, "remote": str(member.remote or "") or None, "status": status})
    findings = [item for member in group.members for item in member.findings]
    screen.findings(item for item in findings if item not in screen.shown)
    screen.say()
    widths = [max(len(row[column]) for row in rows) for column in range(3)]
    for *cells, result in rows:
        screen.verbatim("  ".join([*(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)), result]))
    statuses = {_status(member) for member in group.members}
    status = FAILED if FAILED in statuses else max(statuses)
    if status != FAILED and last_word:
        screen.say()
        screen.say(last_word)
    screen.fields["pcs"] = reports
    if "changes" in screen.fields:
        screen.fields["changes"] = [
            row | {"pc": member.label} for member in group.members for row in plans.rows(member.planned, member.done)
        ]
    return screen.conclude(findings, status)
