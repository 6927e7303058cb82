"""wslddp explain"""

import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from wslddp.cli import options

if TYPE_CHECKING:
    from wslddp.findings import Finding


def _about_a_job(number: str, this_pc: str) -> list["Finding"]:
    """Explain a job's last attempt. One that has failed has done so itself, with all that its PCs knew."""
    from wslddp.explain.diagnosis import diagnose
    from wslddp.explain.scan import scan_text
    from wslddp.findings import finding, has_error
    from wslddp.jobs import folder, reading

    job = folder.find(number)
    record = job.read()
    if record.state == "failed" and record.status is None:
        return [finding("job-failed", this_pc, how="was cut off, as by a restart of that PC")]
    own = [] if record.is_active else reading.final_findings(job)
    if has_error(own) or (own and record.state == "stopped"):
        return own
    outputs = reading.outputs(job, every_attempt=False) or {this_pc: b""}
    logs = [(pc or this_pc, scan_text(data.decode(errors="replace"))) for pc, data in outputs.items()]
    return diagnose(logs, named=True)


def explain(
    logs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[LOG]...", help="One log for each PC, or a job's number. Default: standard input."),
    ] = None,
    json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Read a failed job's log, and say what happened.

    With the logs of several PCs, it names the first failure.
    """
    from wslddp.cli import handover
    from wslddp.cli.screen import reporting
    from wslddp.explain.diagnosis import diagnose
    from wslddp.explain.reading import NotALog
    from wslddp.explain.scan import scan
    from wslddp.findings import Problem

    with reporting("explain", json) as screen:
        if not logs and (sys.stdin is None or sys.stdin.isatty()):
            raise Problem("bad-usage", reason="name a log file or a job's number, or pipe a log in.")
        screen.ranked = True
        if logs and len(logs) == 1 and logs[0].isdecimal() and not os.path.exists(logs[0]):
            handover.to_distro("")
            findings = _about_a_job(logs[0], screen.pc)
            screen.findings(findings)
            screen.finish(findings)
        scanned = []
        for path in dict.fromkeys(logs or ["-"]):
            try:
                with open(0 if path == "-" else path, "rb", closefd=path != "-") as stream:
                    scanned.append(("the log's PC" if path == "-" else f"the PC of {path}", scan(stream)))
            except (OSError, NotALog) as error:
                reason = error.strerror if isinstance(error, OSError) else error
                raise Problem("unreadable-log", path="Standard input" if path == "-" else path, reason=reason) from None
        findings = diagnose(scanned)
        screen.findings(findings)
        screen.finish(findings)
