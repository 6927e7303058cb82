"""Where wslddp keeps what it knows about this user's jobs, keys and folders, and whom a process works for."""

import os
from pathlib import Path

BORROWER_VARIABLE = "WSLDDP_BORROWER"  # serve sets it for what it starts


def state_folder(name: str) -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "wslddp", name)


def borrower() -> str:
    """Name the paired PC that has started this process through `wslddp serve`. Empty if it is the owner's."""
    return os.environ.get(BORROWER_VARIABLE, "")
