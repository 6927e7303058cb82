"""wslddp top"""

from typing import Annotated

import typer

from wslddp.cli import options

_Job = Annotated[str | None, typer.Argument(metavar="[JOB]", help="Its number. Default: the newest that runs.")]


def top(
    job: _Job = None, distro: options.Distro = "", json: options.Json = False, verbose: options.Verbose = False
) -> None:
    """Show how fast a job runs, and what holds it back.

    With no job, it shows the idle PCs. q or Ctrl-C ends only this command. With no terminal, it prints once.
    """
    from wslddp.cli import handover
    from wslddp.cli.screen import reporting

    with reporting("top", json) as screen:
        handover.to_distro(distro)
        from wslddp.cli import top_terminal
        from wslddp.jobs import folder

        top_terminal.show(screen, None if job is None else folder.find(job))
