"""wslddp jobs, logs and stop"""

from typing import Annotated

import typer

from wslddp.cli import options

_Job = Annotated[str | None, typer.Argument(metavar="[JOB]", help="Its number. Default: the newest job.")]


def jobs(distro: options.Distro = "", json: options.Json = False, verbose: options.Verbose = False) -> None:
    """List this PC's jobs, the newest first."""
    from wslddp.cli import handover
    from wslddp.cli.screen import reporting

    with reporting("jobs", json) as screen:
        handover.to_distro(distro)
        from wslddp.cli import jobs_screen

        jobs_screen.show_list(screen)


def logs(
    job: _Job = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the job ends.")] = False,
    distro: options.Distro = "",
    json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Show a job's output, from all of its PCs.

    Ctrl-C ends only this command. The job goes on.
    """
    from wslddp.cli import handover
    from wslddp.cli.screen import reporting

    with reporting("logs", json) as screen:
        handover.to_distro(distro)
        from wslddp.cli import jobs_screen
        from wslddp.jobs import folder

        jobs_screen.show_log(screen, folder.find(job), follow=follow)


def stop(
    job: _Job = None,
    every_job: Annotated[bool, typer.Option("--all", help="Empty the queue, and end the jobs that run.")] = False,
    distro: options.Distro = "",
    json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """End a job on every PC, or take it out of the queue."""
    from wslddp.cli import handover
    from wslddp.cli.screen import reporting
    from wslddp.findings import Problem

    with reporting("stop", json) as screen:
        if every_job and job is not None:
            raise Problem("bad-usage", reason="give either a job's number or --all.")
        handover.to_distro(distro)
        from wslddp.cli import jobs_screen
        from wslddp.jobs import folder

        if every_job:
            jobs_screen.stop_all(screen)
        jobs_screen.stop(screen, folder.find(job))
