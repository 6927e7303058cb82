"""Carry out what a borrower asks for, as the user who has typed `wslddp serve`."""

import asyncio
import os
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import asyncssh
import msgspec
import psutil

from wslddp import __version__, pairs
from wslddp.jobs import credentials
from wslddp.lending import pause, request_log
from wslddp.lending.server import WINDOW
from wslddp.network import is_address
from wslddp.pairs import Pair
from wslddp.state_folder import BORROWER_VARIABLE
from wslddp.text import one_line
from wslddp.transport import Spawning, log
from wslddp.transport.paired import WITH_WINDOWS, Serving
from wslddp.transport.pc import Pc, RootThroughWsl

# A read has to take all that asyncssh holds, which is up to two windows. It opens the window again at any read, so
# smaller ones would let a fast sender fill our memory.
_AT_A_TIME = 4 * WINDOW
_NOT_RUN = 127  # as a shell reports it
_SHOWN = {"root": "as root", "windows": "on Windows"}


async def _pass_on(source: Any, sink: Any) -> None:
    """Copy one stream into another, until either ends."""
    with suppress(OSError, asyncssh.Error):
        while data := await source.read(_AT_A_TIME):
            sink.write(data)
            await sink.drain()


class Requests:
    """The commands that run for borrowers."""

    def __init__(self, pc: Pc, tell_the_owner: Callable[[str], None]) -> None:
        self._tell_the_owner = tell_the_owner
        self._windows = pc.windows if isinstance(pc.windows, Spawning) else None
        self._running: dict[asyncio.subprocess.Process, Pair] = {}

    def _command(self, verb: str, argv: Sequence[str]) -> tuple[list[str], str | None]:
        """Give a request's command line, and its folder. Raises ValueError."""
        home, windows = os.path.expanduser("~"), self._windows
        if verb == "linux" or (verb == "root" and os.geteuid() == 0):
            return list(argv), home
        if verb == "root" and windows:
            return RootThroughWsl(windows, os.environ.get("WSL_DISTRO_NAME", "")).command(argv, root=True), home
        if verb == "root":
            return ["sudo", "-n", *argv], home
        if verb == "windows" and windows:
            return windows.command(argv), windows.cwd
        raise ValueError(f"this wslddp does not know the request {verb!r}")

    async def _run(self, borrower: Pair, command: list[str], folder: str | None, request: Any) -> int:
        pipe = asyncio.subprocess.PIPE
        log.info("running %s for %s", one_line(shlex.join(command), 200), borrower.name)
        # In a session of its own, so that it gets neither our terminal nor our Ctrl-C.
        child = await asyncio.create_subprocess_exec(
            *command,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            cwd=folder,
            env={**credentials.left_out_of(os.environ), BORROWER_VARIABLE: borrower.name},
            start_new_session=True,
            limit=WINDOW,
        )
        self._running[child] = borrower

        async def feed(stdin: Any) -> None:
            await _pass_on(request.stdin, stdin)
            stdin.close()

        async def drain(output: Any, sink: Any) -> None:
            await _pass_on(output, sink)
            while await output.read(_AT_A_TIME):  # the borrower has gone, and the command must still be able to end
                pass

        feeding = asyncio.ensure_future(feed(child.stdin))
        try:
            await asyncio.gather(drain(child.stdout, request.stdout), drain(child.stderr, request.stderr))
            status = await child.wait()
        finally:
            feeding.cancel()
            del self._running[child]
        return status if status >= 0 else 128 - status

    def _hello(self, borrower: Pair, words: Sequence[str]) -> bytes:
        """Answer a greeting, and note where the borrower is: a peer at that address then has to prove itself."""
        if not words:
            return WITH_WINDOWS if self._windows else b""
        address = "".join(words[1:2])
        if is_address(address) and address != borrower.address:
            with suppress(OSError):
                pairs.change(lambda now: now.with_borrower_at(borrower.key, address))
        return msgspec.json.encode(Serving(__version__, bool(self._windows), pause.seconds_left()))

    async def carry_out(self, borrower: Pair, request: "asyncssh.SSHServerProcess[bytes]") -> None:
        status = 0
        is_paused = bool(pause.seconds_left())
        if not (is_paused and (request.command or "").startswith("hello ")):  # a job that waits calls again and again
            request_log.note(borrower.name, request.command or "")
        try:
            verb, *argv = shlex.split(request.command or "")
            if is_paused and verb not in ("hello", "forget"):
                raise ValueError("the owner of this PC has paused it")
            if verb in _SHOWN:
                self._tell_the_owner(f"{borrower.name} runs {_SHOWN[verb]}: {one_line(shlex.join(argv), 70)}")
            if verb == "hello":
                request.stdout.write(self._hello(borrower, argv))
            elif verb == "forget":
                pairs.change(lambda now: now.without(borrower))
            else:
                status = await self._run(borrower, *self._command(verb, argv), request)
        except (ValueError, OSError) as error:
            status = _NOT_RUN
            with suppress(OSError):
                request.stderr.write(f"{error}\n".encode(errors="replace"))
        request.exit(status)

    def verifying(self) -> set[str]:
        """Name the borrowers for which `wslddp verify` runs."""
        names = set()
        for child, borrower in self._running.items():
            with suppress(psutil.Error):
                if any("verify-part" in each.cmdline()[:4] for each in psutil.Process(child.pid).children(True)):
                    names.add(borrower.name)
        return names
