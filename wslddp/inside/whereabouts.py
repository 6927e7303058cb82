"""Note where a worker stands while it makes no step, so that wslddp can say where a job hangs.

A thread does that. A signal would also work while native code holds Python's lock, but it could crash a worker that
is only busy.
"""

from __future__ import annotations

import os
import sys
import sysconfig
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from types import FrameType

from . import slots
from .slots import OWN

_BETWEEN_LOOKS = 0.5  # seconds
_OURS = os.path.dirname(os.path.abspath(__file__))
_OF_COLLECTIVES = ("torch/distributed/distributed_c10d.py", "torch/nn/parallel/distributed.py", f"{_OURS}/waits.py")


def _is_the_users(path: str) -> bool:
    is_installed = "/site-packages/" in path or "/dist-packages/" in path
    return not (is_installed or path.startswith((sysconfig.get_path("stdlib"), _OURS, "<")))


def _named(frame: FrameType) -> str:
    path = frame.f_code.co_filename.removeprefix(os.getcwd() + "/").rpartition("-packages/")[2]
    return f"{path}:{frame.f_lineno}"


def _place(innermost: FrameType) -> str:
    """Name the user's own line, and the library's below it. That is all there is to tell inside a Trainer."""
    frames = [innermost]
    while outer := frames[-1].f_back:
        frames.append(outer)
    frames = [each for each in frames if not each.f_code.co_filename.startswith(_OURS)]
    users = next((each for each in frames if _is_the_users(each.f_code.co_filename)), frames[0])
    if users is frames[0]:
        return _named(users)
    return f"{_named(users)} in {os.path.basename(_named(frames[0]))}"


def _note(is_waiting: bool) -> None:
    innermost = sys._current_frames()[threading.main_thread().ident or 0]
    OWN.place[:] = os.fsencode(_place(innermost))[-slots.LONGEST_PLACE :].ljust(slots.LONGEST_PLACE, b"\0")
    OWN.numbers[slots.IS_WAITING] = is_waiting or innermost.f_code.co_filename.endswith(_OF_COLLECTIVES)
    OWN.numbers[slots.PLACE_NOTED_NS] = time.monotonic_ns()


def keep_noting(is_waiting: Callable[[], bool]) -> None:
    def watch() -> None:
        while True:
            steps = OWN.numbers[slots.STEPS]
            time.sleep(_BETWEEN_LOOKS)
            if OWN.numbers[slots.STEPS] == steps:
                with suppress(Exception):
                    _note(is_waiting())

    threading.Thread(target=watch, name="wslddp", daemon=True).start()
