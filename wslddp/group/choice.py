"""Which PCs a command is about. This is asked at every start, so it is kept light."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from wslddp import settings
from wslddp.findings import Problem
from wslddp.settings import Remote
from wslddp.transport.pc import Pc

_FILE = "wslddp/settings.toml"


def remotes(typed: Sequence[str] | None, pc: Pc) -> tuple[Remote, ...]:
    """Those typed, or else those that setup has remembered. Raises ValueError for one that is typed wrongly."""
    if typed:
        return settings.parse_remotes(typed)
    data = b""
    if pc.distro is None:
        with suppress(OSError):
            data = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", _FILE).read_bytes()
    else:
        data = pc.linux.script(f'cat "${{XDG_CONFIG_HOME:-$HOME/.config}}/{_FILE}"').stdout
    with suppress(Problem):  # a broken file is for the command itself to report, and undo works in spite of one
        if b"remotes" in data.replace(b"\0", b""):
            return settings.load(data, _FILE).remotes
    return ()
