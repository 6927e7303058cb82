"""wslddp status"""

from typing import Annotated

import typer

from wslddp.cli import options


def status(
    remote: options.Remotes = None,
    distro: options.Distro = "",
    report: Annotated[bool, typer.Option("--report", help="Print a page to paste into a bug report.")] = False,
    json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Show this PC's set-up, and whether it is intact.

    Changes nothing and needs no administrator rights.
    """
    from wslddp.cli import group, plans
    from wslddp.cli.screen import RESTART_NEEDED, reporting
    from wslddp.findings import has_error
    from wslddp.setup.plan import drift, for_status
    from wslddp.setup.reading import opened
    from wslddp.transport.pc import this_pc

    with reporting("status", json) as screen:
        pc = this_pc(distro)
        if report:
            from wslddp.setup.report import page

            screen.fields["report"] = text = page(pc)
            if not json:
                screen.verbatim(text)
            screen.finish([])
        if several := group.commands(screen, pc, remote, distro):
            several.status()
        screen.progress("Reading this PC...")
        with opened(pc) as (_, state):
            plan = for_status(state)
        findings = plan.findings + drift(state, plan)
        screen.fields |= plans.fields(state, plan)
        plans.show_target(screen, state, plan)
        screen.findings(findings)
        if not has_error(findings) and not plan.restart and plan.lan:
            screen.say()
            caveat = ", as far as it could be read" if any(item.kind.unread for item in findings) else ""
            screen.say(f"The set-up is intact{caveat}. `wslddp verify` tests it with the peers.")
        screen.finish(findings, RESTART_NEEDED if plan.restart and not has_error(findings) else None)
