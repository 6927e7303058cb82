"""The hidden commands that an agent starts. Each finds its spec and its plan in the folder that it is given."""

import os
from pathlib import Path


def part(folder: Path) -> None:
    """Run this PC's part in an attempt."""
    from wslddp.controller import process
    from wslddp.jobs import signals, variables
    from wslddp.jobs.folder import Job

    job = Job(folder)
    process.become(job, variables.parse(()), signals.controller_is_gone(job))


def verify_part(folder: Path) -> None:
    """Run this PC's part in a verify. It then stays until its agent has ended, which reads its events till then."""
    from wslddp import interrupts
    from wslddp.cli import options, verify_screen
    from wslddp.cli.event_screen import EventScreen
    from wslddp.cli.screen import reporting
    from wslddp.jobs import plan as plans
    from wslddp.jobs import signals
    from wslddp.jobs.folder import Job
    from wslddp.verify import spec as specs

    job = Job(folder)
    try:
        with interrupts.raising_on(interrupts.ending_signals()):
            try:
                with reporting("verify", json=False, kind=EventScreen) as screen:
                    signals.watch_for_requests(job, signals.lifeline_is_cut(0))
                    spec = job.load("spec", specs.VerifySpec, specs.FORMAT)
                    plan = plans.checked(job.load("plan", plans.AttemptPlan, plans.FORMAT))
                    options.show_commands(spec.verbose)
                    os.chdir(plan.folder)
                    verify_screen.on_this_pc(screen, spec, plan)
            finally:
                os.read(0, 1)
    finally:
        job.remove_if_temporary()
        os._exit(0)
