"""The process behind a request, as the supervisor sees it."""

import os
import select
import signal
import threading
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass

from tests.lab.place import View


class Refused(Exception):
    """The lab or a stand-in says no. For a cmdlet, `category` is PowerShell's."""

    def __init__(self, message, category="NotSpecified"):
        super().__init__(message)
        self.category = category


@dataclass
class Caller:
    view: View | None  # None outside the lab
    channel: object
    fds: list
    cwd: str
    env: dict
    pid: int = 0

    @property
    def pc(self):
        return self.view.place.owner.pc

    @property
    def account(self):
        """On Windows: user, admin, system, remote or other. From a distro, that of the interop socket's session."""
        if self.view.place is self.pc.windows.place:
            return self.view.account
        sessions = self.view.place.owner.sessions
        return sessions.accounts.get(self.env.get("WSL_INTEROP"), "user") if sessions else "user"

    @contextmanager
    def taking_all_input(self):
        """Relay standard input during a block, as WSL does for a Windows program. What that does not read is lost."""
        source, (read_end, write_end), (ended, ending) = self.fds[0], os.pipe(), os.pipe()

        def relay():
            with suppress(OSError), open(write_end, "wb") as sink:
                while source in select.select([source, ended], [], [])[0] and (data := os.read(source, 1 << 16)):
                    sink.write(data)
                    sink.flush()

        relaying = threading.Thread(target=relay, daemon=True)
        relaying.start()
        self.fds = [read_end, *self.fds[1:]]
        try:
            yield
        finally:
            os.close(read_end)
            os.close(ending)
            relaying.join()
            os.close(ended)

    def write(self, data, fd=1):
        with suppress(BrokenPipeError), open(self.fds[fd], "wb", closefd=False) as stream:
            stream.write(data.encode() if isinstance(data, str) else data)

    def run(self, view, argv, env, cwd=None, *, is_windows_program=False):
        """Run a command in the caller's stead: with its streams and its signals, and no longer than it lives."""
        try:
            process = view.spawn(argv, env, cwd or self.cwd, self.fds)
        except OSError as error:
            self.write(f"{argv[0]}: {error.strerror}\n", 2)
            return 127
        sessions = is_windows_program and getattr(self.view.place.owner, "sessions", None)
        with sessions.owning(self.env.get("WSL_INTEROP"), process) if sessions else nullcontext():
            return self._attend(process)

    def _attend(self, process):
        ended, ending = os.pipe()
        threading.Thread(target=lambda: (process.wait(), os.close(ending)), daemon=True).start()
        while ended not in select.select([ended, self.channel], [], [])[0]:
            number = b""
            with suppress(ConnectionError):
                number = self.channel.recv(1)
            with suppress(ProcessLookupError):
                if number and number[0] == signal.SIGTERM:
                    process.terminate()
                else:  # as a terminal does
                    os.killpg(process.pid, number[0] if number else signal.SIGKILL)
            if not number:
                break
        status = process.wait()
        os.close(ended)
        return status if status >= 0 else 128 - status
