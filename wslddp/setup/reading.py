"""Reach the distro that a command is about, and read it."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from wslddp.findings import Problem
from wslddp.settings import Peer
from wslddp.setup.apply import exclusively
from wslddp.setup.state import State, observe_linux, observe_rest
from wslddp.transport.pc import Pc


def other_owner(state: State) -> str:
    """Name the distro that Windows is set up for, if that is another one. One that has been deleted owns nothing."""
    config, windows = state.config, state.windows
    if config is None or windows is None:
        return ""
    if config.address_file.lower() != windows.paths.address.lower():
        raise Problem("other-distro", owner=f"the distro {config.distro} of another Windows account")
    other = config.distro.lower() != state.linux.distro.lower()
    return config.distro if other and config.distro in windows.distros else ""


@contextmanager
def opened(pc: Pc, peers: Iterable[Peer] | None = None, *, lock: bool = False) -> Iterator[tuple[Pc, State]]:
    """Read a PC, and give it with its state. With `lock`, no other wslddp changes it during the block.

    `peers` are to be looked up; by default, those in the settings.
    """
    with ExitStack() as stack:
        if lock:
            stack.enter_context(exclusively(pc))
        state = observe_rest(pc, observe_linux(pc), peers, settle=lock)
        state.require_supported()
        if owner := other_owner(state):
            if not pc.any_distro:
                raise Problem("other-distro", owner=f"the distro {owner}")
            pc, state = stack.enter_context(opened(pc.with_distro(owner), peers, lock=lock))
        yield pc, state
