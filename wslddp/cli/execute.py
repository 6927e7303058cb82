"""wslddp exec"""

import sys
from typing import Annotated

import typer

from wslddp.cli import options

ONLY_OPTIONS_BEFORE_THE_COMMAND = {"allow_interspersed_args": False}


def execute(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND [ARGUMENTS]...")],
    without: Annotated[list[str] | None, typer.Option("--without", metavar="PC", help="Leave this PC out.")] = None,
    env: options.Variables = None,
    python: options.PythonsOption = None,
    remote: options.Remotes = None,
    distro: options.Distro = "",
    json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Run a command on every PC, such as nvidia-smi.

    It runs in this project's folder and in the environment that you train with, and has no input. For a pipe or a *
    that is meant for each PC, use `wslddp exec -- sh -c '...'`.
    """
    from wslddp.cli import handover, saved
    from wslddp.cli.screen import reporting, usage
    from wslddp.jobs import variables
    from wslddp.jobs.spec import Choice
    from wslddp.settings import parse_pythons
    from wslddp.transport.pc import this_pc

    with reporting("exec", json, stderr=True) as screen:
        with usage():
            pythons, values = parse_pythons(python or ()), variables.parse(env or ())
            choice = Choice.parse((), without or (), available=False, local=False)
        handover.to_distro(distro, variables.without_values(sys.argv[1:], env or ()), variables.packed(values))
        variables.leave_the_process_list(env or (), values)
        from wslddp import interrupts
        from wslddp.cli import group_screen
        from wslddp.cli.viewer import Viewer
        from wslddp.controller import execute as executing
        from wslddp.controller.roster import Invited
        from wslddp.jobs.reporter import Reporter

        invited, viewer = Invited(saved.remotes(remote, this_pc()), choice, pythons=pythons), Viewer(screen)
        reporter, progress = Reporter(screen.pc, viewer.show), group_screen.progress_on(screen)
        executed = executing.everywhere(command, values, invited, reporter, viewer.refresh, progress)
        viewer.finish()
        screen.findings(executed.errors)
        screen.fields["pcs"] = [{"name": pc, "status": status} for pc, status in executed.statuses.items()]
        status = interrupts.exit_status(executed.signal) if executed.signal else None
        screen.finish([*executed.errors, *reporter.warnings], status)
