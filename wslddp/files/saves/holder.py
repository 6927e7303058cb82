"""An agent's work on a shared folder, which it holds from a Survey until a Close."""

import os

from wslddp import stored
from wslddp.files import room
from wslddp.files.messages import Expect, Lacking
from wslddp.files.own_folder import INCOMING
from wslddp.files.saves import format_1, installing, journal, restoring, settling
from wslddp.files.saves.folder import SharedFolder
from wslddp.files.saves.last_attempt import LastAttempt
from wslddp.files.saves.messages import Close, Holdings, Install, Installed, Settle, Survey, Surveyed
from wslddp.files.scan import bytes_in
from wslddp.files.store import ContentStore

_FOR_THE_WORKERS = 10  # seconds in which they end once their wslddp is gone


class Holder:
    """One exchange, on one PC."""

    def __init__(self, request: Survey) -> None:
        """Raises Problem or OSError."""
        self._folder = SharedFolder(os.fsdecode(request.directory), os.fsdecode(request.folder), request.batch)
        self.store = ContentStore(self._folder.own)
        self._attempt: LastAttempt | None = None
        self._is_receiver = False

    def let_go(self) -> None:
        self._folder.close()

    def _wait_for_the_workers(self) -> None:
        if os.path.exists(pulse := self._folder.own.full(journal.PULSE)):
            with open(pulse, "r+b") as file:
                if not stored.lock(file.fileno(), seconds=_FOR_THE_WORKERS):
                    raise self._folder.failure("the workers of the last attempt are still running")

    def survey(self) -> Surveyed:
        """Finish whatever an earlier exchange has begun, and report on an attempt that has not been judged."""
        folder = self._folder
        self._wait_for_the_workers()
        format_1.take_over(folder.root, folder.own, folder.ledger)
        installing.finish_a_cut_install(folder)
        notes = journal.read(folder.own, folder.ledger)
        if notes is None or notes.begun.generation <= folder.ledger.generation:
            settling.forget_the_attempt(folder)
        elif notes.verdict:
            settling.Settling(folder, LastAttempt(folder, notes), notes.verdict).run()
        else:
            self._attempt = LastAttempt(folder, notes)
        return Surveyed(
            self._attempt.report() if self._attempt else None, folder.ledger.verdicts, folder.ledger.generation
        )

    def settle(self, request: Settle) -> Holdings:
        folder, ledger, aside = self._folder, self._folder.ledger, self._folder.own.aside
        if self._attempt and request.verdict:
            settling.Settling(folder, self._attempt, request.verdict).run()
        else:
            folder.take_stock()
        restoring.swap(folder, request.swap)
        ledger.to_bring_home = {place: info for place, info in ledger.to_bring_home.items() if aside.info(place)}
        folder.save_ledger()
        for place, info in ledger.to_bring_home.items():
            self.store.offer(info.digest, aside, place)
        for path, file in ledger.files.items():
            if file.info.kind == "file":
                self.store.offer(file.info.digest, folder.root, path)
        return Holdings(ledger, room.free_bytes(folder.root.path) + bytes_in(folder.own.full(INCOMING)))

    def expect(self, request: Expect) -> Lacking:
        self._is_receiver = True
        return self.store.expect(request)

    def install(self, request: Install) -> Installed:
        installing.install(self._folder, self.store, request)
        if self._is_receiver:
            self.store.clear()
        return Installed(self._folder.ledger.notices)

    def close(self, request: Close) -> Close:
        ledger = self._folder.ledger
        if ledger.notices or (request.are_results_home and ledger.to_bring_home):
            ledger.notices, ledger.to_bring_home = [], {} if request.are_results_home else ledger.to_bring_home
            self._folder.save_ledger()
        self.let_go()
        return request
