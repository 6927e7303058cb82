"""From how torchrun has ended on each PC: which failed first, why, and whether that would only repeat."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated

from msgspec import Meta

from wslddp import interrupts
from wslddp.explain.missing_file import LONGEST_PATH
from wslddp.files.data.glance import is_for_results
from wslddp.files.data.paths import HUB
from wslddp.files.saves.formats import has_checkpoint_name
from wslddp.findings import Finding, filled, finding
from wslddp.jobs.result import AttemptResult
from wslddp.node.missing import LONGEST_SUSPECT, MOST_SUSPECTS
from wslddp.peers.messages import Message
from wslddp.text import listed, printable, shell_path

_AT_THE_START = 120  # seconds. A script that fails later has got somewhere, and may get further from a checkpoint.
_CLUTTER = re.compile(r'^.*(frame #\d|\^\^\^|~~~).*\n|^.*File ".*/site-packages/.*\n(.{0,12}    .*\n)?', re.MULTILINE)


class TorchrunExit(Message, frozen=True):
    """How torchrun has ended on one PC, as that PC tells the others."""

    status: Annotated[int, Meta(ge=-64, le=255)]
    stopped: bool = False  # by us, because another PC had failed
    seconds: int = 0  # that it has run
    output: Annotated[str, Meta(max_length=12000)] = ""
    missing_file: Annotated[str, Meta(max_length=LONGEST_PATH)] = ""  # that the script has not found
    suspects: Annotated[  # other files, and models, that it may have failed for
        tuple[Annotated[str, Meta(max_length=LONGEST_SUSPECT)], ...], Meta(max_length=MOST_SUSPECTS)
    ] = ()

    @property
    def missed(self) -> list[str]:
        return list(filter(None, (self.missing_file, *self.suspects)))


def last_output(output: str) -> str:
    """Cut a job's output down to what explain needs, small enough for one message."""
    kept = "\n".join(dict.fromkeys(_CLUTTER.sub("", output.replace("\r", "\n")).splitlines()))
    return printable(re.sub(r"\x1b\[[0-9;]*m", "", kept[-12000:])).encode()[-12000:].decode(errors="ignore")


def interruption(pc: str, signal_number: int) -> Finding:
    """Report that a signal has ended the job on a PC."""
    if interrupts.is_for_a_resize(signal_number):
        is_leaving = signal_number == interrupts.LEAVE
        return finding(
            "job-failed", pc, severity=None if is_leaving else "info", variant="taken-back" if is_leaving else "resized"
        )
    ways = {interrupts.STOP: "was stopped", interrupts.ABANDON: "was lost (the wslddp that has started it is gone)"}
    how = ways.get(signal_number, "was interrupted")
    if interrupts.is_on_purpose(signal_number):
        return finding("job-failed", pc, severity="info", variant="on-purpose", how=how)
    return finding("job-failed", pc, how=how)


def _folder_to_share(path: str) -> str:
    """Guess the folder of checkpoints that a path is in."""
    top, _, rest = os.path.normpath(path).partition("/")
    if top not in ("", ".."):
        return shell_path(top) if rest or "." not in top else "FOLDER"
    return shell_path(os.path.dirname(path))


def _on_other_pcs(pc: str, ends: Mapping[str, TorchrunExit], holders: Mapping[str, Sequence[str]]) -> Iterator[Finding]:
    """Report what a PC's script has missed, if PCs that have not failed for it have it."""
    for name in ends[pc].missed:
        others = [each for each in holders.get(name, ()) if each not in ends or name not in ends[each].missed]
        folder = _folder_to_share(name)
        if others and name.startswith(HUB):
            yield finding("file-on-some-pcs", pc, variant="hub", path=name.removeprefix(HUB), others=listed(others))
        elif others:
            is_saved = is_for_results(name) or has_checkpoint_name(os.fsencode(name))
            data = shell_path(name) if folder == "FOLDER" or name.startswith(("/", "..")) else folder
            values = {"path": name, "others": listed(others), "folder": folder, "data": data}
            yield filled("file-on-some-pcs", pc, values, variant="" if is_saved else "input")


def explain(ends: Mapping[str, TorchrunExit], holders: Mapping[str, Sequence[str]]) -> AttemptResult:
    """Explain a failure. `ends` are by PC, and `holders` names the PCs that have each file that a script has missed."""
    from wslddp.explain.diagnosis import diagnose, first_failure, is_its_own_error
    from wslddp.explain.scan import scan_text

    failed = {pc: end for pc, end in ends.items() if end.status}
    failed = {pc: end for pc, end in failed.items() if not end.stopped} or failed
    logs = {pc: scan_text(end.output) for pc, end in failed.items()}
    killed = [pc for pc, end in failed.items() if end.status < 0]  # such a torchrun has said nothing
    first = killed[0] if killed else first_failure(list(logs.items()))
    end = failed[first]
    causes = [item for item in diagnose(list(logs.items()), named=True) if item.code != "healthy"]
    if elsewhere := next(_on_other_pcs(first, ends, holders), None):
        causes = [elsewhere]
    is_scripts_error = not (killed or end.stopped) and is_its_own_error(logs[first])
    how = f"failed first (torchrun's status: {end.status})"
    return AttemptResult(
        1,
        [*causes, finding("job-failed", first, how=how)],
        reason="script-failed",
        would_repeat=is_scripts_error and end.seconds < _AT_THE_START,
        is_scripts_error=is_scripts_error,
    )
