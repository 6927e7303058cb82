"""A command that runs for someone who is far away. It ends with this process, however that comes about."""

import os
import select
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress

# Arguments: a process group, and the seconds that it gets. A line on standard input says that all is well.
_WATCHDOG = 'read -r _ || { kill -s TERM -- "-$1" && sleep "$2" && kill -s KILL -- "-$1"; }'
_AT_A_TIME = 1 << 16  # bytes


class Child:
    """A command with no input, in a process group of its own. Raises OSError if it cannot be started."""

    def __init__(self, argv: Sequence[str], folder: str, env: Mapping[str, str], *, grace: int) -> None:
        """`grace` is the number of seconds between asking it to end and killing it."""
        nothing, pipe = subprocess.DEVNULL, subprocess.PIPE
        self._process = subprocess.Popen(
            argv, 0, stdin=nothing, stdout=pipe, stderr=pipe, cwd=folder, env=env, start_new_session=True
        )
        watch = ["/bin/sh", "-c", _WATCHDOG, "sh", str(self._process.pid), str(grace)]
        self._watchdog = subprocess.Popen(watch, stdin=pipe, stdout=nothing, stderr=nothing, start_new_session=True)
        self._streams = [stream for stream in (self._process.stdout, self._process.stderr) if stream]
        self.status: int | None = None  # as a shell gives it, once the command has ended and its output has been read

    def read(self, seconds: float) -> list[tuple[bytes, bool]]:
        """Wait a moment for output. Each piece comes with whether it is from standard error."""
        has_ended, pieces = self._process.poll() is not None, []
        for stream in select.select(self._streams, [], [], 0 if has_ended else seconds if self._streams else 0.01)[0]:
            if data := stream.read(_AT_A_TIME):
                pieces.append((data, stream is self._process.stderr))
            else:
                self._streams.remove(stream)
                stream.close()
        if has_ended and not pieces and self.status is None:
            self._conclude()
        return pieces

    def _conclude(self) -> None:
        self._watchdog.communicate(b"\n")
        status = self._process.returncode
        self.status = status if status >= 0 else 128 - status

    def signal(self, number: int) -> None:
        if self.status is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, number)
