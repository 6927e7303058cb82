"""One line of a plan: what it does in words, and as data for whatever carries it out."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class WindowsOp:
    """An operation of the PowerShell module's Invoke-WslDdpChange."""

    op: str
    fields: Mapping[str, object]

    @property
    def elevated(self) -> bool:
        return self.op != "write-file"


@dataclass(frozen=True)
class WriteFile:
    """Replace a Linux file, or delete it where `content` is None, provided that it still is `expected`."""

    path: str
    content: bytes | None
    expected: bytes | None
    root: bool = True


@dataclass(frozen=True)
class RemoveFolders:
    """As root they are ours and go whole. The user's go only if they are empty."""

    paths: tuple[str, ...]
    root: bool = True


@dataclass(frozen=True)
class RunHook:
    arguments: tuple[str, ...]
    root: bool = True


LinuxAction = WriteFile | RemoveFolders | RunHook


@dataclass(frozen=True)
class Change:
    """`kind` says how a difference is mended: 'drift' by refresh, 'setup' only by setup; 'record' is bookkeeping."""

    what: str
    summary: str
    action: WindowsOp | LinuxAction
    kind: Literal["setup", "drift", "record"] = "setup"

    @property
    def side(self) -> str:
        return "windows" if isinstance(self.action, WindowsOp) else "linux"

    @property
    def elevated(self) -> bool:
        return isinstance(self.action, WindowsOp) and self.action.elevated
