"""Run a command somewhere. Nothing above this package knows which kind of transport it has."""

import logging
import os
import shlex
import subprocess
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import IO

from wslddp.findings import Problem
from wslddp.tasks import in_background, result_within, unattended
from wslddp.text import byte_size, one_line

log = logging.getLogger("wslddp")

# Linux is only ever given scripts on standard input. So no one's text has to pass through cmd.exe or a remote shell.
SHELL = ("sh", "-s")
# A lost connection does not always close a remote command's input. This waits for as long as `attend` is heard from.
WHILE_ATTENDED = 'while [ -n "$(timeout 60 head -c 1)" ]; do :; done'
HEARTBEAT, HEARTBEAT_SECONDS = b"#", 5
_PIPE_BYTES = 1 << 20
CONNECT_SECONDS = 12
LONGEST_ANSWER = 128_000_000  # bytes. A ledger of a million files fits.
OnOutput = Callable[[bytes, int], None]  # some bytes, and 1 for standard output or 2 for standard error


def decode(data: bytes) -> str:
    """Decode a program's message. wsl.exe writes its own as UTF-16, with no byte order mark."""
    return data.decode("utf-16-le" if b"\0" in data else "utf-8", "replace")


def too_long(program: str) -> Problem:
    return Problem("no-answer", program=program, reason=f"it has sent more than {byte_size(LONGEST_ANSWER)}")


@dataclass(frozen=True)
class Result:
    """How a command has ended, and what it has printed."""

    status: int
    stdout: bytes
    stderr: bytes

    @property
    def complaint(self) -> str:
        return one_line(decode(self.stderr) or decode(self.stdout)) or f"exit status {self.status}"


def _communicate(process: subprocess.Popen[bytes], stdin: bytes) -> Result:
    """Do what Popen.communicate does, but kill a process that has written more than LONGEST_ANSWER."""

    def feed() -> None:
        assert process.stdin
        with suppress(OSError), process.stdin:
            process.stdin.write(stdin)

    def read(stream: IO[bytes] | None) -> bytes:
        assert stream
        with stream:
            data = stream.read(LONGEST_ANSWER + 1)
        if len(data) > LONGEST_ANSWER:
            process.kill()
        return data

    in_background(feed)
    errors = in_background(lambda: read(process.stderr))
    output = read(process.stdout)
    return Result(process.wait(), output, errors.result())


class Channel(ABC):
    """A running command that we talk to. Its standard error is dropped."""

    @abstractmethod
    def send(self, data: bytes) -> bool:
        """Add to its input, at the latest by the next `receive`. False if it takes no more."""

    @abstractmethod
    def receive(self) -> bytes:
        """Wait for more of its output. Empty when it has ended."""

    @abstractmethod
    def close(self) -> None:
        """End its input, and let go of it."""


class _ProcessChannel(Channel):
    def __init__(self, command: Sequence[str], cwd: str | None) -> None:
        pipe = subprocess.PIPE
        # In a session of its own, so that it can still carry the news of a Ctrl-C.
        self._process = subprocess.Popen(
            command,
            stdin=pipe,
            stdout=pipe,
            stderr=subprocess.DEVNULL,
            cwd=cwd,
            pipesize=_PIPE_BYTES,
            start_new_session=True,
        )
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout

    def send(self, data: bytes) -> bool:
        with suppress(OSError, ValueError):
            self._input.write(data)
            return True
        return False

    def receive(self) -> bytes:
        with suppress(OSError, ValueError):
            self._input.flush()
        return os.read(self._output.fileno(), _PIPE_BYTES)

    def close(self) -> None:
        self._process.terminate()  # first, so that nothing waits to be written
        with suppress(OSError):
            self._input.close()
        self._process.wait()


class Transport(ABC):
    """A way to run commands in one place, such as a PC's Windows or its distro."""

    @abstractmethod
    def run(
        self, argv: Sequence[str], stdin: bytes = b"", *, root: bool = False, timeout: float | None = 200
    ) -> Result: ...

    @abstractmethod
    def attend(self, argv: Sequence[str], stdin: bytes, on_output: OnOutput, stop: threading.Event) -> int:
        """Run a long command, and give its exit status. Heartbeats follow `stdin`, and `stop` ends the input."""

    @abstractmethod
    def open(self, argv: Sequence[str]) -> Channel:
        """Start a command, to talk to it."""

    def require_root(self) -> None:
        """Make sure, before anything is changed, that `root=True` will work. It may ask for a password."""
        return

    def script(self, text: str, *, root: bool = False, timeout: float | None = 200) -> Result:
        return self.run(SHELL, f"{{\n{text}\n}} </dev/null\n".encode(), root=root, timeout=timeout)


class Spawning(Transport):
    """A transport that is a program on this system."""

    cwd: str | None = None

    @abstractmethod
    def command(self, argv: Sequence[str], *, root: bool = False) -> list[str]:
        """Write the local command line that runs `argv` there."""

    def run(
        self, argv: Sequence[str], stdin: bytes = b"", *, root: bool = False, timeout: float | None = 200
    ) -> Result:
        command = self.command(argv, root=root)
        log.info("running %s", one_line(shlex.join(command), 200))
        pipe = subprocess.PIPE
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=self.cwd)
        try:
            result = result_within(in_background(lambda: _communicate(process, stdin)), timeout)
        finally:
            with suppress(PermissionError):  # it runs as root
                process.kill()
        if result is None:
            raise Problem("no-answer", program=command[0], reason=f"it did not end in {timeout} s")
        if max(len(result.stdout), len(result.stderr)) > LONGEST_ANSWER:
            raise too_long(command[0])
        return result

    def open(self, argv: Sequence[str]) -> Channel:
        command = self.command(argv)
        log.info("running %s", one_line(shlex.join(command), 200))
        return _ProcessChannel(command, self.cwd)

    def attend(self, argv: Sequence[str], stdin: bytes, on_output: OnOutput, stop: threading.Event) -> int:
        command, pipe = self.command(argv), subprocess.PIPE
        log.info("running %s", one_line(shlex.join(command), 200))
        # In a session of its own, so that Ctrl-C reaches it only through `stop`, and its last words still arrive.
        process = subprocess.Popen(
            command, 0, stdin=pipe, stdout=pipe, stderr=pipe, cwd=self.cwd, start_new_session=True
        )

        def feed(stream: IO[bytes]) -> None:
            with suppress(OSError), stream:
                stream.write(stdin)
                while not stop.wait(HEARTBEAT_SECONDS):
                    stream.write(HEARTBEAT)

        def drain(stream: IO[bytes], number: int) -> None:
            with stream:
                while data := stream.read(1 << 16):
                    on_output(data, number)

        assert process.stdin and process.stdout and process.stderr
        unattended(partial(feed, process.stdin))
        errors = unattended(partial(drain, process.stderr, 2))
        drain(process.stdout, 1)
        errors.result()
        return process.wait()
