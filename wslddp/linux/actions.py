"""What can be done to a Linux system, as data. `runner` carries it out."""

from dataclasses import dataclass


@dataclass(frozen=True)
class WriteFile:
    """Replace a Linux file, or delete it where `content` is None, provided that it still is `expected`."""

    path: str
    content: bytes | None
    expected: bytes | None
    root: bool = True


@dataclass(frozen=True)
class RemoveFolders:
    """Remove folders. Those removed as root are ours and go whole; the user's go only if they are empty."""

    paths: tuple[str, ...]
    root: bool = True


@dataclass(frozen=True)
class RemoveUsersState:
    """Remove folders of jobs or keys, and then those above them that are left empty, below the home folder."""

    paths: tuple[str, ...]
    root: bool = False


@dataclass(frozen=True)
class EndPairings(RemoveUsersState):
    """Remove the folder of keys, and end what runs for the borrowers."""


@dataclass(frozen=True)
class RunHook:
    """Run our own copy of boot.sh with these arguments."""

    arguments: tuple[str, ...]
    root: bool = True


LinuxAction = WriteFile | RemoveFolders | RemoveUsersState | RunHook
