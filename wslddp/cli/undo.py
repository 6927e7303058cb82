"""wslddp undo"""

from wslddp.cli import options


def undo(
    remote: options.Remotes = None,
    distro: options.Distro = "",
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Take back everything that setup changed.

    Edits that you have made to the same files since then are kept.
    """
    from wslddp.cli import group, plans
    from wslddp.cli.screen import reporting
    from wslddp.setup.plan import for_undo, require_done
    from wslddp.setup.reading import opened
    from wslddp.transport.pc import this_pc

    with reporting("undo", json) as screen:
        pc = this_pc(distro)
        if several := group.commands(screen, pc, remote, distro):
            several.undo(yes, dry_run)
        screen.progress("Reading this PC...")
        with opened(pc, (), lock=not dry_run) as (pc, state):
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
            require_done(for_undo(plans.carry_out(screen, pc, state, plan)))
        screen.say(f"Done. {state.name} is as it was before setup.")
        screen.finish(plan.findings)
