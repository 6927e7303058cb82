"""WSL's sessions. Each terminal and each wsl.exe is one, and a distro that has none left is stopped.

The times are those of WSL's defaults: instanceIdleTimeout and vmIdleTimeout.
"""

import itertools
import os
import signal
import threading
import time
from contextlib import contextmanager, suppress

from tests.lab.caller import Refused

DISTRO_IDLE_SECONDS, VM_IDLE_SECONDS = 15, 60
ACCEPT_SECONDS = 10  # for which interop waits to hear from Windows


def later(seconds, function):
    timer = threading.Timer(seconds, function)
    timer.daemon = True
    timer.start()


class Sessions:
    """Those of one start of a distro."""

    def __init__(self, distro):
        self._distro, self._numbers = distro, itertools.count(100)
        self._programs = {}  # the Windows programs that each open session has started, by its interop socket
        self.accounts = {}  # the Windows account of each session, by its interop socket
        self._changes = 0
        self.has_a_terminal = False  # that the user has left open
        self.own_socket_is_dead = False
        (distro.disk / "run/WSL/1_interop").touch()  # WSL's own, which belongs to no session
        self._start_idling()

    def _start_idling(self):
        self._changes += 1
        changes, distro = self._changes, self._distro

        def stop_if_idle():
            with distro.pc.lock:
                if distro.sessions is self and changes == self._changes and not (self._programs or self.has_a_terminal):
                    distro.stop()
                    distro.pc.start_idling()

        later(DISTRO_IDLE_SECONDS, stop_if_idle)

    def open(self, account):
        """Give the new session's WSL_INTEROP."""
        socket = f"/run/WSL/{next(self._numbers)}_interop"
        self._programs[socket], self.accounts[socket] = [], account
        return socket

    def close(self, socket):
        with self._distro.pc.lock:
            for process in self._programs.pop(socket):
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            self._start_idling()

    def connect(self, socket):
        """Fail as a start through a dead 1_interop does. WSL also takes that one for a session's that is gone."""
        if self.own_socket_is_dead and socket and socket not in self._programs:
            time.sleep(ACCEPT_SECONDS)
            raise Refused("<3>WSL (29) ERROR: UtilAcceptVsock:250: accept4 failed 110")

    @contextmanager
    def owning(self, socket, process):
        """A program that is started through a session's socket ends with that session."""
        programs = self._programs.get(socket, [])
        programs.append(process)
        try:
            yield
        finally:
            programs.remove(process)
