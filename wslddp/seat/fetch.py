"""Bring a shared folder's results here, without training."""

from collections.abc import Sequence
from contextlib import closing

from wslddp.findings import Finding
from wslddp.group.members import Group, Member, ProgressDisplay
from wslddp.launch.options import Choice
from wslddp.seat.prepare import Seat, remotes_to_reach
from wslddp.seat.reach import Connections
from wslddp.seat.request import Request
from wslddp.seat.share import Display, Sharing
from wslddp.settings import Remote
from wslddp.survey.this_pc import ThisPc
from wslddp.transport.pc import this_pc


def fetch(
    folder: str, remotes: Sequence[Remote], choice: Choice, display: Display, progress: ProgressDisplay
) -> tuple[Sequence[Finding], Sequence[Finding]]:
    """Give the errors that have stood in the way, and the findings that have been shown."""
    host = ThisPc.read((), allow_none=True)
    request = Request(name="fetch", options=(), needs_torch=False, choice=choice, share=folder)
    group = Group(Member(host.name, None, this_pc()), remotes_to_reach(remotes, host, request), "", progress)
    with closing(Connections()) as connections:
        prepared = Seat(group, remotes, host, request, display).prepare(connections)
        if prepared.errors:
            return prepared.errors, prepared.shown
        sharing = Sharing(folder, "", connections, display)
        sharing.use(prepared, group.seat)
        return sharing.bring_home(), [*prepared.shown, *sharing.shown]
