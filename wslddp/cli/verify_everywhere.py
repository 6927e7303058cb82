"""verify on every PC from this one: one screen for what they all report, and one exit status."""

from typing import NoReturn

from wslddp.cli import group_screen
from wslddp.cli.screen import Screen
from wslddp.cli.viewer import Viewer
from wslddp.controller import verify
from wslddp.controller.roster import Invited
from wslddp.jobs.spec import Choice
from wslddp.settings import Peer, Python, Remote
from wslddp.verify.spec import VerifySpec


def start(
    screen: Screen,
    spec: VerifySpec,
    remotes: tuple[Remote, ...],
    peers: tuple[Peer, ...],
    pythons: tuple[Python, ...],
    timeout: float,
) -> NoReturn:
    viewer, invited = Viewer(screen), Invited(remotes, Choice(), peers, pythons)
    result = verify.everywhere(spec, invited, timeout, viewer.show, viewer.refresh, group_screen.progress_on(screen))
    viewer.finish()
    screen.findings(result.findings)
    screen.fields |= result.fields
    screen.finish(result.all_findings, result.status)
