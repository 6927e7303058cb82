"""wslddp fetch"""

import os
from typing import Annotated

import typer

from wslddp.cli import options


def fetch(
    folder: Annotated[str, typer.Argument(metavar="FOLDER", help="The folder that was given to --share.")],
    without: Annotated[list[str] | None, typer.Option("--without", metavar="PC", help="Leave this PC out.")] = None,
    remote: options.Remotes = None,
    distro: options.Distro = "",
    json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Bring a job's results here, without training.

    `run --share` does that by itself at its end. This is for results that have stayed on another PC.
    """
    from wslddp.cli import handover, saved
    from wslddp.cli.screen import reporting, usage
    from wslddp.jobs.spec import Choice, parse_share
    from wslddp.transport.pc import this_pc

    with reporting("fetch", json) as screen:
        with usage():
            shared, choice = (
                parse_share(folder, "wslddp fetch"),
                Choice.parse((), without or (), available=False, local=False),
            )
        handover.to_distro(distro)
        from wslddp.cli import group_screen
        from wslddp.cli.viewer import Viewer
        from wslddp.controller import fetch as fetching
        from wslddp.controller.roster import Invited
        from wslddp.jobs.reporter import Reporter

        invited, reporter = Invited(saved.remotes(remote, this_pc()), choice), Reporter(screen.pc, Viewer(screen).show)
        errors = fetching.fetch(shared, invited, reporter, group_screen.progress_on(screen))
        screen.findings(errors)
        if not errors:
            screen.say(
                f"{shared} has the newest of all that the PCs have."
                if os.path.isdir(os.path.expanduser(shared))
                else f"No PC has anything in {shared}."
            )
        screen.finish([*errors, *reporter.warnings])
