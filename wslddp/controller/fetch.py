"""Bring a shared folder's results here, without training."""

from collections.abc import Sequence
from contextlib import closing

from wslddp.controller import reach
from wslddp.controller.reach import Connections
from wslddp.controller.roster import Invited, Roster
from wslddp.controller.share import Sharing
from wslddp.findings import Finding
from wslddp.group.members import Group, Member, ProgressDisplay
from wslddp.jobs.reporter import Reporter
from wslddp.survey.this_pc import ThisPc
from wslddp.transport.pc import this_pc


def fetch(folder: str, invited: Invited, reporter: Reporter, progress: ProgressDisplay) -> Sequence[Finding]:
    """Give the errors that have stood in the way."""
    host = ThisPc.read((), allow_none=True)
    roster = Roster(
        Group(Member(host.name, None, this_pc()), invited.remotes_to_reach(host), "", progress), host, invited
    )
    with closing(Connections()) as connections:
        roster.reach(connections)
        if roster.errors:
            return roster.errors
        reporter.warn(reach.outdated_serves(roster.members))
        sharing, pcs = (
            Sharing(folder, "", connections, reporter),
            dict.fromkeys([*roster.by_preference(), roster.group.seat]),
        )
        sharing.use([(member, roster.folder_of(member)) for member in pcs])
        return sharing.bring_home()
