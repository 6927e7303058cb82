"""The way from a command to its form for several PCs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from wslddp.cli.screen import Screen, usage
from wslddp.group import choice
from wslddp.settings import Peer
from wslddp.transport.pc import Pc, this_pc

if TYPE_CHECKING:
    from wslddp.cli.group_commands import GroupCommands


def commands(screen: Screen, pc: Pc, typed: Sequence[str] | None, distro: str) -> "GroupCommands | None":
    """None if there is no remote PC."""
    with usage():
        remotes = choice.remotes(typed, pc)
    if not remotes:
        return None
    from wslddp.cli.group_commands import GroupCommands

    return GroupCommands(screen, pc, remotes, distro)


def start_everywhere(
    screen: Screen, typed: Sequence[str] | None, peers: Sequence[Peer], options: Sequence[str], rest: Sequence[str] = ()
) -> None:
    """Returns only if there is no remote PC."""
    pc = this_pc()
    with usage():
        remotes = choice.remotes(typed, pc)
    if remotes:
        from wslddp.cli.group_sides import everywhere

        everywhere(screen, pc, remotes, peers, options, rest)
