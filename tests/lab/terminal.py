"""A command at a terminal of 80 columns, as a person sees it."""

import fcntl
import os
import re
import struct
import subprocess
import termios
import threading
import time
from contextlib import suppress

import pyte

_QUESTION = re.compile(rb"(\[y/N\]|for none\)|password for \S+|The code that \S+ shows:) \Z")


class Terminal:
    """A command that runs. Each of its questions gets the next answer."""

    def __init__(self, lab, name, command, answers=()):
        ours, theirs = os.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 50, 80, 0, 0))
        env = {key: value for key, value in lab.env.items() if key not in ("NO_COLOR", "COLUMNS")} | {"TERM": "xterm"}
        argv = lab.argv("exec", name, "--", "sh", "-c", command)
        self.process = subprocess.Popen(argv, stdin=theirs, stdout=theirs, stderr=theirs, env=env, cwd=lab.cwd)
        os.close(theirs)
        self.raw, self._keyboard = b"", ours
        self._reader = threading.Thread(target=self._read, args=(ours, list(answers)), daemon=True)
        self._reader.start()

    def _read(self, terminal, answers):
        with suppress(OSError):  # how a terminal ends
            while data := os.read(terminal, 4096):
                self.raw += data
                if _QUESTION.search(self.raw):
                    os.write(terminal, f"{answers.pop(0) if answers else ''}\n".encode())
        os.close(terminal)

    @property
    def shown(self):
        return "\n".join(line.rpartition("\r")[2] for line in self.raw.decode(errors="replace").split("\r\n"))

    def wait_for(self, pattern, seconds=120):
        """The match in what it shows; None if it ends first."""
        deadline = time.monotonic() + seconds
        while self._reader.is_alive() and not re.search(pattern, without_colours(self.shown)):
            assert time.monotonic() < deadline, self.shown
            time.sleep(0.05)
        return re.search(pattern, without_colours(self.shown))

    def type(self, keys):
        os.write(self._keyboard, keys.encode())

    def wait(self):
        self._reader.join()
        return self.process.wait()


def at_terminal(lab, name, command, answers=()):
    """Its exit status and all that it has shown."""
    terminal = Terminal(lab, name, command, answers)
    return terminal.wait(), terminal.shown


def on_the_screen(lab, name, command):
    """Its exit status, and the rows that a terminal has at the end, when the cursor has been followed."""
    terminal, screen = Terminal(lab, name, command), pyte.Screen(80, 500)
    status = terminal.wait()
    pyte.Stream(screen).feed(terminal.raw.decode())
    return status, [row.rstrip() for row in screen.display if row.strip()]


def without_colours(text):
    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text)
