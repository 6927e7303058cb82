"""Lend this PC: run its SSH server, tell its owner what goes on, and withdraw it."""

import asyncio
import errno
import signal
import socket
import time
from typing import Literal, Protocol

import asyncssh

from wslddp import __version__, pairs, releases, tasks
from wslddp.findings import Problem
from wslddp.lending import code, key, pause
from wslddp.lending.code import Offer
from wslddp.lending.requests import Requests
from wslddp.lending.serve_lock import ServeLock
from wslddp.lending.server import SshServer
from wslddp.linux import end_work
from wslddp.pairs import Pair
from wslddp.ports import SERVE_PORT
from wslddp.text import listed, time_of_day
from wslddp.transport.pc import Pc
from wslddp.windows.awake import KeepAwake

_TICK = 0.5  # seconds
_LINGERS = 5  # seconds for which a borrower counts as connected, since each of its commands connects anew
_FOR_A_NEW_CODE = "For a new code, press Ctrl-C and run `wslddp serve --new-code`."
Why = int | Literal["undone", "replaced"]


class Owner(Protocol):
    """The user at this PC."""

    def on_open(self, offer: Offer | None) -> None: ...
    def tell(self, news: str) -> None: ...
    def lets_jobs_end(self, question: str) -> bool: ...


class Service:
    """One run of `wslddp serve`."""

    def __init__(self, pc: Pc, names: tuple[str, ...], owner: Owner, lock: ServeLock, *, offers_code: bool) -> None:
        """The `lock` has to be ours."""
        self._owner, self._lock = owner, lock
        self._awake = KeepAwake(pc, may_sleep=True)
        if (own_key := key.stored()) is None:
            key.store(own_key := key.new())
        self.offer = Offer() if offers_code else None
        self._server, self._requests = SshServer(own_key, names, self), Requests(pc, owner.tell)
        self._borrowers = pairs.load().borrowers
        self._last_seen: dict[str, float] = {}
        self._verifying: set[str] = set()
        self._jobs: set[str] = set()
        self._installed = __version__
        self._paused_until = 0.0
        self._signal = 0  # that has withdrawn the PC
        self._asking: asyncio.Future[bool] | None = None

    def on_wrong_code(self) -> None:
        if self.offer and self.offer.tries_left:
            self._owner.tell(f"A PC has given a wrong code. Tries left: {self.offer.tries_left}.")

    def on_paired(self, borrower: Pair) -> None:
        replaced = pairs.namesakes(pairs.load().borrowers, borrower.names, borrower.key)
        pairs.change(lambda now: now.with_borrower(borrower))
        self._owner.tell(f"Paired with {borrower.name}. `wslddp pair --forget {borrower.name}` takes that back.")
        for each in replaced:
            self._owner.tell(
                f"It replaces the {each.name} that was paired before, which has another key and is no longer let in. "
                "If those are two PCs, give one of them another name."
            )

    def _watch_the_offer(self) -> None:
        if self.offer and not self.offer.is_open:
            if not self.offer.is_used:
                cause = f"{code.MINUTES} minutes" if self.offer.tries_left else f"{code.TRIES} wrong codes"
                self._owner.tell(f"Pairing is closed after {cause}. {_FOR_A_NEW_CODE}")
            self.offer = None

    async def _watch_the_keys(self) -> None:
        """Turn out the borrowers whose keys have gone. To --retry, that is a PC that has gone away."""
        before, self._borrowers = self._borrowers, pairs.load().borrowers
        keys = {each.key for each in self._borrowers}
        for connection, borrower in list(self._server.admitted.items()):
            if borrower.key not in keys:
                connection.close()
        gone = {each.name for each in before if each.key not in keys}
        for name in gone - {each.name for each in self._borrowers}:
            self._owner.tell(f"{name} is no longer paired.")
        if gone:
            await tasks.in_thread(lambda: end_work.end(gone))

    def _watch_the_installation(self) -> None:
        before, self._installed = self._installed, releases.installed()
        if self._installed not in (before, __version__):
            self._owner.tell(
                f"wslddp {self._installed} has been installed, and this is still {__version__}. "
                "When no job runs, press Ctrl-C and run `wslddp serve`."
            )

    def _watch_the_pause(self) -> None:
        before, seconds = self._paused_until, pause.seconds_left()
        self._paused_until = time.time() + seconds if seconds else 0
        if seconds and abs(self._paused_until - before) > 1:
            until = time_of_day(self._paused_until)
            self._owner.tell(f"This PC is paused until {until}. `wslddp serve --unpause` lends it again sooner.")
        elif before and not seconds:
            self._owner.tell("The pause is over, and this PC is lent again.")

    def _note_presence(self, name: str) -> None:
        if self._paused_until:
            return
        if name not in self._last_seen:
            self._owner.tell(f"{name} is connected.")
        self._last_seen[name] = time.monotonic()

    def _watch_the_borrowers(self) -> None:
        for borrower in self._server.admitted.values():
            self._note_presence(borrower.name)
        for name in [name for name, seen in self._last_seen.items() if time.monotonic() - seen > _LINGERS]:
            del self._last_seen[name]
            self._owner.tell(f"{name} has left.")
        before, self._verifying = self._verifying, self._requests.verifying()
        for name in self._verifying - before:
            self._owner.tell(f"{name} runs `wslddp verify`.")

    def _watch_the_jobs(self) -> None:
        jobs = {job.id: record for job, record in pause.borrowers_jobs().items()}
        for number in self._jobs - jobs.keys():
            self._owner.tell(f"Job {number} has ended.")
        for number, record in jobs.items():
            if number not in self._jobs:
                self._owner.tell(f"{record.borrower} runs job {number}: {record.command}")
        self._jobs = set(jobs)

    def _on_signal(self, number: int) -> None:
        """Withdraw the PC. Ctrl-C asks first if that would end a job, and a second one means yes."""
        jobs = pause.borrowers_jobs()
        if number != signal.SIGINT or self._asking or not jobs:
            self._signal = number
            return
        whose = listed(sorted({record.borrower for record in jobs.values()}))
        question = f"A job of {whose} is running. End it and withdraw this PC?"
        self._asking = tasks.in_thread(lambda: self._owner.lets_jobs_end(question))

    def _take_the_answer(self) -> None:
        if self._asking and self._asking.done():
            if self._asking.result():
                self._signal = signal.SIGINT
            else:
                self._owner.tell("This PC stays lent.")
            self._asking = None

    def _open(self) -> None:
        async def carry_out(borrower: Pair, request: "asyncssh.SSHServerProcess[bytes]") -> None:
            self._note_presence(borrower.name)
            await self._requests.carry_out(borrower, request)

        try:
            self._server.open(socket.create_server(("0.0.0.0", SERVE_PORT), backlog=1024), carry_out)
        except OSError as error:
            reason = "another program listens on it" if error.errno == errno.EADDRINUSE else error.strerror
            raise Problem("port-conflict", port=SERVE_PORT, reason=reason, fix="`ss -ltnp` names it. End it.") from None

    async def run(self) -> Why:
        """Serve, and say why that has ended. A number is that of a signal."""
        self._open()
        try:
            with tasks.taking_signals(self._on_signal):
                self._owner.on_open(self.offer)
                while not (self._signal or self._lock.is_undone):
                    if self._lock.is_wanted_by_another:
                        return "replaced"
                    self._watch_the_offer()
                    await self._watch_the_keys()
                    self._watch_the_installation()
                    self._watch_the_pause()
                    self._watch_the_borrowers()
                    self._watch_the_jobs()
                    await asyncio.sleep(_TICK)
                    self._take_the_answer()
                if self._signal:
                    self._server.stop_listening()
                    await tasks.in_thread(pause.send_the_jobs_away)
        finally:
            self._server.close()
            if not self._lock.is_wanted_by_another:
                await tasks.in_thread(end_work.end)
        return self._signal or "undone"
