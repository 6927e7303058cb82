"""wslddp refresh"""

from wslddp.cli import options


def refresh(
    remote: options.Remotes = None,
    distro: options.Distro = "",
    yes: options.Yes = False,
    json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Mend drift, such as a new address from DHCP.

    Goes back to what setup chose. It admits no one new, so it asks nothing and raises no UAC prompt.
    """
    from wslddp.cli import group, plans
    from wslddp.cli.screen import RESTART_NEEDED, reporting
    from wslddp.findings import has_error
    from wslddp.setup import apply
    from wslddp.setup.plan import after_refresh
    from wslddp.setup.reading import opened
    from wslddp.transport.pc import this_pc

    with reporting("refresh", json) as screen:
        pc = this_pc(distro)
        if several := group.commands(screen, pc, remote, distro):
            several.refresh()
        screen.progress("Reading this PC...")
        with opened(pc, lock=True) as (pc, state):
            applied, left = apply.refresh(pc, state)
        findings = after_refresh(applied.state, left, applied.failure)
        screen.fields |= plans.fields(applied.state, left)
        screen.fields["changes"] = plans.rows(applied.done, applied.done)
        screen.say("Refreshed:" if applied.done else "Nothing to refresh.")
        for change in applied.done:
            screen.say(f"- {change.summary}", indent=2, hang=2)
        screen.findings(findings)
        screen.finish(findings, RESTART_NEEDED if left.restart and not has_error(findings) else None)
