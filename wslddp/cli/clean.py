"""wslddp clean"""

from wslddp.cli import options


def clean(
    remote: options.Remotes = None,
    distro: options.Distro = "",
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Delete what wslddp has set aside, cached or installed, on every PC.

    It shows all of it, and asks first. On a paired PC, that is only what this one has brought there.
    """
    from wslddp.cli import handover, saved
    from wslddp.cli.screen import reporting
    from wslddp.transport.pc import this_pc

    with reporting("clean", json) as screen:
        handover.to_distro(distro)
        from wslddp.cli import clean_screen

        clean_screen.clean(screen, saved.remotes(remote, this_pc()), yes=yes, dry_run=dry_run)
