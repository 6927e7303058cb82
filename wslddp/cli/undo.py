"""wslddp undo"""

from wslddp.cli import options


def undo(
    distro: options.Distro = "", dry_run: options.DryRun = False, yes: options.Yes = False, json: options.Json = False
) -> None:
    """Take back everything that setup changed.

    Edits that you have made to the same files since then are kept.
    """
    from wslddp.cli import plans
    from wslddp.cli.screen import reporting
    from wslddp.findings import Problem
    from wslddp.setup.opening import opened
    from wslddp.setup.plan import for_undo
    from wslddp.transport.pc import this_pc

    with reporting("undo", json) as screen:
        screen.progress("Reading this PC...")
        with opened(this_pc(distro), (), lock=not dry_run) as (pc, state):
            plan = for_undo(state)
            screen.fields |= {"pc": state.name, "changes": plans.rows(plan.changes)}
            if not plan.changes:
                screen.say(f"{state.name} has nothing of wslddp's to take back.")
                screen.finish([])
            screen.say(f"To take back on {state.name}:")
            plans.show_changes(screen, state, plan.changes)
            screen.findings(plan.findings)
            if dry_run:
                screen.say()
                screen.say("Nothing was changed (--dry-run).")
                screen.finish(plan.findings)
            plans.require_consent(screen, yes)
            if left := for_undo(plans.carry_out(screen, pc, state, plan)).changes:
                raise Problem("change-failed", reason=f"this did not take effect: {left[0].summary}")
        screen.say(f"Done. {state.name} is as it was before setup.")
        screen.finish(plan.findings)
