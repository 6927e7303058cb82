"""wslddp refresh"""

from wslddp.cli import options


def refresh(distro: options.Distro = "", yes: options.Yes = False, json: options.Json = False) -> None:
    """Mend drift, such as a new address from DHCP.

    Goes back to what setup chose. It admits no one new, so it asks nothing and raises no UAC prompt.
    """
    from wslddp.cli import plans
    from wslddp.cli.screen import RESTART_NEEDED, reporting
    from wslddp.findings import has_error
    from wslddp.setup import apply
    from wslddp.setup.opening import opened
    from wslddp.setup.plan import drift
    from wslddp.transport.pc import this_pc

    with reporting("refresh", json) as screen:
        screen.progress("Reading this PC...")
        with opened(this_pc(distro), lock=True) as (pc, state):
            applied, left = apply.refresh(pc, state)
        findings = left.findings + ([applied.failure] if applied.failure else drift(applied.state, left, mended=True))
        screen.fields |= plans.fields(applied.state, left)
        screen.fields["changes"] = plans.rows(applied.done, applied.done)
        screen.say("Refreshed:" if applied.done else "Nothing to refresh.")
        for change in applied.done:
            screen.say(f"- {change.summary}", indent=2, hang=2)
        screen.findings(findings)
        screen.finish(findings, RESTART_NEEDED if left.restart and not has_error(findings) else None)
