"""Watch a shared folder while an attempt runs, and note each state that is whole.

A state is proven if two looks see it, and every worker on this PC has ended a step between them.
"""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

import msgspec

from wslddp.files import disk, frames
from wslddp.files.info import FileInfo
from wslddp.files.own_folder import JOURNAL
from wslddp.files.saves import formats, logs, open_files
from wslddp.files.saves import journal as notes
from wslddp.files.saves.agreed import Agreed
from wslddp.files.saves.clock import Reading
from wslddp.files.saves.folder import SharedFolder
from wslddp.files.saves.journal import Changes, Journal, Pulse, changes_from, is_same
from wslddp.files.saves.keeping import Keeping
from wslddp.files.saves.spares import Spares
from wslddp.state_folder import borrower
from wslddp.tasks import unattended

_BETWEEN_LOOKS, _AFTER_A_CHANGE = 0.05, 0.01  # seconds at the least
_SHARE_OF_A_CORE, _BURST = 0.03, 1  # that looking may take on average, and its seconds at a stretch
_IN_PLACE_OF_A_STEP = 1  # second, for a script whose steps we cannot count
_QUIET = 2  # seconds without a change, after which such a script's save counts if its formats show nothing
_HOPELESS = 10  # steps in a row at which the folder has not rested


class SaveListener(Protocol):
    """The rest of the job."""

    def agreed(self) -> Agreed: ...
    def proven(self, ranges: list[tuple[int, int]]) -> None: ...
    def lacks_room(self) -> None: ...


@dataclass
class _Candidate:
    """A state that the folder is in."""

    changes: Changes  # from the last save
    first_step: int  # that it could be proven for
    background_saves: int
    since: float
    is_noted: bool = False
    soundness: set[formats.Soundness] = field(default_factory=set)  # of its files, once they have been checked

    def has(self, changes: Changes) -> bool:
        return changes.keys() == self.changes.keys() and all(is_same(changes[x], self.changes[x]) for x in changes)


class Watcher:
    """Notes one attempt's saves on this PC. `look` does the work, and `start` calls it until `finish`."""

    def __init__(self, folder: SharedFolder, read_steps: Callable[[], Reading], listener: SaveListener) -> None:
        """Begin before the script does. Raises Problem or OSError."""
        if notes.format_of(folder.own):
            raise folder.failure("another job has just used it")
        self._folder, self._read_steps, self._listener = folder, read_steps, listener
        ledger, self._found = folder.ledger, folder.scan()
        as_known = {path: file.info for path, file in ledger.files.items()}
        begun = notes.Begun(ledger.generation + 1, ledger.next_attempt, borrower(), changes_from(as_known, self._found))
        self._journal, self._spares = Journal(folder.own, ledger, begun), Spares(folder.root, folder.own)
        self._finishing = threading.Event()
        self._keeping = Keeping(folder, self._journal, self._spares, self._finishing.is_set)
        self._log_finder = logs.LogFinder(self._spares, self._found)
        self._candidate: _Candidate | None = None
        self._open: set[bytes] = set()
        self._steps_at_last_tick, self._last_tick, self._ticks_without_proof = 0, time.monotonic(), 0
        self._lasted = self._background_saves_proven = 0
        self._ranges: dict[int, tuple[int, int]] = {}  # of the last few saves that have written something, and since
        self._progress_flushed = 0.0
        self._watching: Future[None] | None = None
        self.pulse_path = folder.own.full(notes.PULSE)
        disk.remove(folder.own.full(JOURNAL))
        self._spares.drop_all()
        self._pulse = os.open(self.pulse_path, os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o600)
        self._journal.add(begun)
        self._note_progress(Reading(), at_once=True)
        self._keeping.link_what_was_found()

    @property
    def has_trained(self) -> bool:
        """Whether the script has made a step; or, where those cannot be counted, a save."""
        has_saved = any(map(self._journal.written_by, range(len(self._journal.saves))))
        return bool(self._read_steps().most) or has_saved

    def _note_removals(self, found: dict[bytes, FileInfo]) -> None:
        gone = self._found.keys() - found.keys()
        folders = [path for path in gone if self._found[path].kind == "folder"]
        files = [path for path in gone.difference(folders) if path in self._journal.state]
        if files or folders:
            self._journal.add(notes.Removed(files, folders))

    def _without_logs(self, changes: Changes) -> Changes:
        return {path: info for path, info in changes.items() if path not in self._journal.logs}

    def _note_open_files(self, changes: Changes) -> None:
        """Once a worker has died, its files are closed whether it has finished them or not. So that is not noted."""
        self._open = open_files.being_written(self._folder.root.path) & changes.keys() if changes else set()
        if self._open != self._journal.being_written and self._read_steps().are_workers_alive():
            self._journal.add(notes.Writing(sorted(self._open)))

    def _is_time_for_a_tick(self, now: Reading) -> bool:
        """A tick is the first look after a step. Logs are told by what happens from one tick to the next."""
        if now.most:
            return now.fewest > self._steps_at_last_tick
        return time.monotonic() - self._last_tick >= _IN_PLACE_OF_A_STEP

    def _tick(self, found: dict[bytes, FileInfo], after: Reading) -> None:
        self._steps_at_last_tick, self._last_tick = after.most, time.monotonic()
        self._ticks_without_proof += bool(after.most) and not after.is_saving
        if news := self._log_finder.after_a_step(found, () if after.is_saving else self._open):
            self._journal.add(notes.Logs(news))

    def _flush(self, changes: Changes) -> bool:
        """Make changes outlast a loss of power. False if they have not stayed as they were."""
        root = self._folder.root
        with suppress(FileNotFoundError):
            for path in (path for path, info in changes.items() if info and info.kind == "file"):
                with self._spares.to_read(path) as full:
                    disk.flush(full)
            if not self._spares.is_on_windows_drive:
                for folder in {os.path.dirname(root.full(path)) for path, info in changes.items() if info}:
                    disk.flush(folder)
            return all(is_same(root.info(path), info) for path, info in changes.items() if info)
        return False

    def _note_save(self, candidate: _Candidate, steps: tuple[int, int] | None, now: Reading) -> None:
        journal, changes = self._journal, candidate.changes
        if not self._flush(changes):
            return
        files = {path: info for path, info in changes.items() if info}
        grown = [
            path for path in files if logs.has_only_grown(self._spares, path, journal.state.get(path), files[path])
        ]
        for path in grown:
            self._log_finder.has_grown(path)
        self._note_progress(now, at_once=True)
        saved = notes.Saved({path: changes[path] for path in changes.keys() - grown}, steps)
        journal.add(notes.Lasted(self._lasted), notes.Logs(dict.fromkeys(grown, True)), saved)
        candidate.changes, candidate.is_noted = {}, True
        self._keeping.link_the_last_save()

    def _soundness(self, path: bytes) -> formats.Soundness:
        with self._spares.to_read(path) as full:
            return formats.soundness(full, path)

    def _is_whole_without_proof(self, candidate: _Candidate) -> bool:
        """Go by the files' formats, or else by how long they have been left alone."""
        files = (path for path, info in candidate.changes.items() if info and info.kind == "file")
        shown = candidate.soundness = candidate.soundness or set(map(self._soundness, files))
        is_quiet = time.monotonic() - candidate.since >= _QUIET
        return shown == {"whole"} or ("unknown" in shown and "broken" not in shown and is_quiet)

    def _can_prove(self, now: Reading) -> bool:
        are_saves_back_to_back = now.background_saves > self._background_saves_proven + 1
        return bool(now.most) and self._ticks_without_proof < _HOPELESS and not are_saves_back_to_back

    def _follow(self, changes: Changes, before: Reading, after: Reading) -> None:
        """Take up a new state, or note the one that has stayed."""
        candidate = self._candidate
        if after.is_saving or self._open - self._journal.logs:
            self._candidate = None
        elif not (candidate and candidate.has(changes) and candidate.background_saves == after.background_saves):
            self._candidate = _Candidate(changes, after.most + 1, after.background_saves, time.monotonic())
        elif before.fewest >= candidate.first_step:
            if not candidate.is_noted or self._journal.saves[-1].steps is None:
                self._note_save(candidate, (candidate.first_step, before.fewest), before)
            if candidate.is_noted:
                self._lasted, self._ticks_without_proof = before.fewest, 0
                self._background_saves_proven = candidate.background_saves
        elif not (candidate.is_noted or self._can_prove(after)) and self._is_whole_without_proof(candidate):
            self._note_save(candidate, None, after)

    def _note_progress(self, now: Reading, *, at_once: bool = False) -> None:
        """Note how far the attempt is. It is flushed once a second, or `at_once`."""
        before, longest = self._journal.progress, self._folder.ledger.history.longest
        has_stepped_before = longest.job == self._journal.begun.attempt.job and longest.length[0] > 0
        progress = self._journal.progress = Pulse(
            steps=now.most,
            first_step_ns=now.first_step_ns,
            last_step_ns=now.last_step_ns,
            has_optimiser=bool(now.pids) or has_stepped_before,
            can_prove=self._can_prove(now),
            lacks_room=self._keeping.lacks_room,
            lasted=(len(self._journal.saves) - 1, self._lasted),
            agreed=self._listener.agreed(),
            layout=now.layout,
        )
        if progress.lacks_room and not before.lacks_room:
            self._listener.lacks_room()
        if progress != before or at_once:
            os.pwrite(self._pulse, frames.framed(msgspec.msgpack.encode(progress)), 0)
            if at_once or time.monotonic() - self._progress_flushed > 1:
                os.fsync(self._pulse)
                self._progress_flushed = time.monotonic()

    def _tell_ranges(self) -> None:
        """Tell the controller of the last saves, until it has heard of the newest from every PC."""
        journal, number = self._journal, len(self._journal.saves) - 1
        if (steps := journal.saves[-1].steps) and (self._ranges or journal.written_by(number)):
            told = self._ranges.get(number)
            has_doubled = told and self._lasted - told[1] > told[1] - told[0]
            if told is None or (has_doubled and journal.progress.agreed.step < steps[0]):
                self._ranges = dict(list(self._ranges.items())[-3:]) | {number: (steps[0], self._lasted)}
                self._listener.proven(list(self._ranges.values()))

    def look(self) -> bool:
        """Look at the folder once, and say whether it has changed."""
        before = self._read_steps()
        is_tick = self._is_time_for_a_tick(before)
        if self._spares.is_on_windows_drive and not is_tick:  # the script may be in a save, and about to rename
            return False
        found = self._folder.scan()
        after = self._read_steps()
        self._note_removals(found)
        self._found, changes = found, self._without_logs(changes_from(self._journal.state, found))
        has_changed = not (self._candidate and self._candidate.has(changes))
        if has_changed:
            self._note_open_files(changes)
        if is_tick:
            self._tick(found, after)
        self._follow(self._without_logs(changes), before, after)
        self._note_progress(after)
        self._tell_ranges()
        return has_changed and self._candidate is not None

    def keep_spares(self) -> None:
        """Copy what the last look has noted, and drop what is no longer needed."""
        agreed, own_rank = self._journal.progress.agreed, self._journal.begun.attempt.rank
        self._keeping.copy()
        self._keeping.drop_the_oldest(agreed.step if set(agreed.ranks) - {own_rank} else None)

    def _watch(self) -> None:
        pause, credit = 0.0, float(_BURST)
        while not self._finishing.wait(pause):
            credit, pause = min(credit + pause * _SHARE_OF_A_CORE, _BURST), _BETWEEN_LOOKS
            with suppress(OSError):  # as with a full disk. What is not noted is not trusted.
                self.keep_spares()
                started = time.thread_time()
                pause = _AFTER_A_CHANGE if self.look() else _BETWEEN_LOOKS
                credit -= time.thread_time() - started
                self.keep_spares()
            pause = max(pause, -credit / _SHARE_OF_A_CORE)

    def start(self) -> None:
        self._watching = unattended(self._watch)

    def finish(self, *, has_succeeded: bool) -> None:
        """Note how the attempt has ended, once its workers are gone, and let go of the folder."""
        self._finishing.set()
        if self._watching:
            self._watching.result()
        with suppress(OSError):
            self._note_progress(self._read_steps())
            self._note_removals(self._folder.scan())
            self._journal.add(notes.Ended(has_succeeded))
            os.utime(self._pulse)
        self.let_go()

    def let_go(self) -> None:
        os.close(self._pulse)
        self._folder.close()
