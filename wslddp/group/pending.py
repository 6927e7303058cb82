"""The remote PCs that an undo has not reached yet.

Undo removes the settings, and with them the list of remotes. So that list is kept in a file of its own until every
PC on it has been undone.
"""

from collections.abc import Iterable

import msgspec

from wslddp import stored
from wslddp.findings import Problem
from wslddp.linux import runner
from wslddp.linux.actions import LinuxAction, RemoveFolders, WriteFile
from wslddp.settings import Remote
from wslddp.setup.state import State
from wslddp.transport import Transport

FORMAT = 1


class _Stored(msgspec.Struct, frozen=True):
    format: int = FORMAT
    remotes: tuple[Remote, ...] = ()
    made_folders: tuple[str, ...] = ()  # above ours, and not there before wslddp


def _saved_remotes(state: State) -> tuple[Remote, ...]:
    """Give the remotes of the set-up. Undo works in spite of a broken settings file, since the journal has a copy."""
    try:
        return state.settings.remotes
    except Problem:
        return state.journal.target.settings.remotes if state.journal else ()


class PendingUndo:
    """The list, on the PC where undo is typed."""

    def __init__(self, linux: Transport, state: State) -> None:
        self._linux, self._folder = linux, f"{state.linux.config_home}/wslddp"
        self._path, self._content = f"{self._folder}/pending-undo.json", state.linux.files.get("pending_undo")
        try:
            pending = stored.decode(self._content or b"", _Stored, FORMAT, self._path)
        except ValueError:  # there is none, or it is damaged
            pending = _Stored()
        self._made_folders = {*pending.made_folders, *(state.journal.made_folders if state.journal else ())}
        self._made_folders |= {state.linux.config_home} - state.linux.folders
        by_pc = {remote.identity: remote for remote in (*pending.remotes, *_saved_remotes(state))}
        self.remotes = tuple(by_pc.values())

    def keep(self, remotes: Iterable[Remote]) -> None:
        """Make these the list. With none, remove the file and the folders that were there only for it."""
        pending = _Stored(FORMAT, tuple(remotes), tuple(sorted(self._made_folders, reverse=True)))
        content = msgspec.json.encode(pending) if pending.remotes else None
        if content == self._content:
            return
        actions: list[LinuxAction] = [WriteFile(self._path, content, self._content, root=False)]
        if content is None:
            actions.append(RemoveFolders((self._folder, *pending.made_folders), root=False))
        if reason := runner.run(self._linux, actions)[1]:
            raise Problem("change-failed", reason=reason)
        self._content = content
