"""wslddp explain"""

import sys
from typing import Annotated

import typer

from wslddp.cli import options


def explain(
    logs: Annotated[
        list[str] | None, typer.Argument(metavar="[LOG]...", help="One log for each PC. Default: standard input.")
    ] = None,
    json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Read a failed job's log, and say what happened.

    With the logs of several PCs, it names the first failure.
    """
    from wslddp.cli.screen import reporting
    from wslddp.explain.diagnosis import diagnose
    from wslddp.explain.reading import NotALog
    from wslddp.explain.scan import scan
    from wslddp.findings import Problem

    with reporting("explain", json) as screen:
        if not logs and (sys.stdin is None or sys.stdin.isatty()):
            raise Problem("bad-usage", reason="name a log file, or pipe one in.")
        scanned = []
        for path in dict.fromkeys(logs or ["-"]):
            try:
                with open(0 if path == "-" else path, "rb", closefd=path != "-") as stream:
                    scanned.append(("the log's PC" if path == "-" else f"the PC of {path}", scan(stream)))
            except (OSError, NotALog) as error:
                reason = error.strerror if isinstance(error, OSError) else error
                raise Problem("unreadable-log", path="Standard input" if path == "-" else path, reason=reason) from None
        screen.ranked = True
        findings = diagnose(scanned)
        screen.findings(findings)
        screen.finish(findings)
