"""Run a command somewhere. Nothing above this package knows which kind of transport it has."""

import logging
import shlex
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from wslddp.findings import Problem
from wslddp.text import one_line

log = logging.getLogger("wslddp")


def decode(data: bytes) -> str:
    """A program's words. wsl.exe writes its own as UTF-16, with no byte order mark."""
    return data.decode("utf-16-le" if b"\0" in data else "utf-8", "replace")


@dataclass(frozen=True)
class Result:
    status: int
    stdout: bytes
    stderr: bytes

    @property
    def complaint(self) -> str:
        return one_line(decode(self.stderr) or decode(self.stdout)) or f"exit status {self.status}"


class Transport(ABC):
    cwd: str | None = None
    env: dict[str, str] | None = None

    @abstractmethod
    def command(self, argv: Sequence[str], *, root: bool = False) -> list[str]:
        """The local command line that runs `argv` there."""

    def require_root(self) -> None:
        """Make sure, before anything is changed, that `root=True` will work. It may ask for a password."""
        return

    def run(
        self, argv: Sequence[str], stdin: bytes = b"", *, root: bool = False, timeout: float | None = 200
    ) -> Result:
        command = self.command(argv, root=root)
        log.info("running %s", one_line(shlex.join(command), 200))
        try:
            done = subprocess.run(
                command, input=stdin, capture_output=True, cwd=self.cwd, env=self.env, timeout=timeout
            )
        except subprocess.TimeoutExpired:
            raise Problem("no-answer", program=command[0], reason=f"it did not end in {timeout} s") from None
        return Result(done.returncode, done.stdout, done.stderr)

    @contextmanager
    def holding(self, argv: Sequence[str]) -> Iterator[bytes]:
        """Keep a command running that ends with its standard input, and give its first line."""
        pipe = subprocess.PIPE
        with subprocess.Popen(self.command(argv), stdin=pipe, stdout=pipe, cwd=self.cwd, env=self.env) as process:
            yield process.stdout.readline() if process.stdout else b""
