"""The file or checkpoint that a script has not found."""

import re

LONGEST_PATH = 500
_MESSAGES = re.compile(
    r"FileNotFoundError: (?:\[Errno 2\] )?No such file or directory: (['\"]?)(?P<file>.+?)\1[ \t]*$"
    r"|Can't find a valid checkpoint at (?P<checkpoint>.+?)[ \t]*$"  # the transformers Trainer
    r"|No valid checkpoint found in output directory \((?P<folder>.+)\)"
    r"|Checkpoint file not found: (?P<lightning>.+?)[ \t]*$",
    re.MULTILINE,
)
# A rename, and the Trainer's folder for a save under way. The script writes these, so no other PC's copy would help.
_BEING_SAVED = re.compile(r"['\"] -> ['\"]|tmp-checkpoint-\d")


def missing_file(output: str) -> str:
    """Give the last path that a job's output calls missing; empty if there is none."""
    paths = [next(filter(None, found.groupdict().values())) for found in _MESSAGES.finditer(output)]
    path = paths[-1] if paths else ""
    return "" if len(path) > LONGEST_PATH or _BEING_SAVED.search(path) else path
