"""Windows' IP Helper service, which listens for portproxy's rules while it runs. relay.py carries the connections."""

import json
import subprocess
import sys
import threading

from tests.lab.place import HERE


class IpHelper:
    def __init__(self, windows):
        self._windows = windows
        self.start_type, self.running = "Automatic", False
        self.delay = 0  # seconds until it acts on a changed rule

    def boot(self):
        """It starts before the network is there, so a rule for the LAN address gets no listener."""
        argv, streams = [sys.executable, "-IS", HERE / "relay.py"], (subprocess.PIPE, subprocess.PIPE, None)
        self._relay = self._windows.place.views["system"].spawn(argv, {}, fds=streams)
        self.running = self.start_type == "Automatic"
        self.serve(self._windows.forwards)

    def shut_down(self):
        self._relay.kill()
        self._relay.communicate()

    def switch(self, running):
        if running != self.running:
            self.running = running
            self.serve_soon(list(self._windows.forwards))

    def serve(self, keys, listen=True):
        """Make the listeners for these rules match the table."""
        forwards = self._windows.forwards if listen and self.running else {}
        rows = [[*key, *forwards.get(key, (None,))] for key in keys]
        self._relay.stdin.write(json.dumps(rows).encode() + b"\n")
        self._relay.stdin.flush()
        self._relay.stdout.readline()
        if self._windows.pc.vm:
            self._windows.pc.vm.hold_ports()

    def serve_soon(self, keys):
        def later():
            with self._windows.pc.lock:
                self.serve(keys)

        if self.delay:
            threading.Timer(self.delay, later).start()
        else:
            self.serve(keys)
