"""The lender's log of what its borrowers have asked for: one line of JSON for each request, in at most two files."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path

from wslddp import pairs
from wslddp.text import one_line

FORMAT = 1
LARGEST_FILE = 1_000_000  # bytes
_LONGEST_REQUEST = 2000  # characters


def path() -> Path:
    return pairs.folder() / "requests.log"


def note(borrower: str, request: str) -> None:
    """Add a request. A full disk does not keep it from being carried out."""
    entry = {
        "format": FORMAT,
        "time": time.strftime("%Y-%m-%d %H:%M:%S %z"),
        "borrower": borrower,
        "request": one_line(request, _LONGEST_REQUEST),
    }
    line = f"{json.dumps(entry)}\n".encode()
    with suppress(OSError):
        if path().exists() and path().stat().st_size + len(line) > LARGEST_FILE:
            path().replace(path().with_suffix(".log.1"))
        with open(os.open(path(), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "wb") as file:
            file.write(line)
