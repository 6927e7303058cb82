"""What setup, status, refresh and undo show of their work. One PC gets sentences, and several get a table."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from wslddp.cli.screen import FAILED, OK, RESTART_NEEDED, Screen
from wslddp.findings import has_error
from wslddp.group.members import Group, Member


def exit_status(member: Member, *, dry_run: bool = False) -> int:
    """Give the status that the command would have on this PC alone."""
    if member.failures or has_error(member.findings):
        return FAILED
    return RESTART_NEEDED if member.plan.restart and not dry_run else OK


def caveat(member: Member) -> str:
    """Give the words that qualify 'intact' on a PC that could not be read whole."""
    return ", as far as it could be read" if any(item.kind.unread for item in member.findings) else ""


class Results(ABC):
    """The methods that end a command print its JSON too, and give its exit status."""

    def __init__(self, screen: Screen, group: Group) -> None:
        self.screen, self.group = screen, group

    @abstractmethod
    def record(self) -> None:
        """Note in the screen's JSON fields what has happened so far."""

    @abstractmethod
    def show_plans(self, members: Sequence[Member]) -> None: ...

    @abstractmethod
    def before_restart(self) -> None:
        """Say how far setup has come, before the user is asked about restarting WSL."""

    @abstractmethod
    def end_setup(self, *, dry_run: bool, stopping_wsl: bool) -> int: ...

    @abstractmethod
    def end_status(self) -> int: ...

    @abstractmethod
    def end_refresh(self) -> int: ...

    @abstractmethod
    def end_undo(self, *, dry_run: bool) -> int: ...
