"""The terminal of `wslddp top`: drawn anew each second, or once."""

import os
import select
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, NoReturn

from wslddp.cli import top_screen
from wslddp.cli.screen import Screen
from wslddp.controller import overview
from wslddp.controller.overview import Overview
from wslddp.jobs import live
from wslddp.jobs.folder import Job

if TYPE_CHECKING:
    from wslddp.controller.idle_pcs import IdlePcs

_WIDEST = 110  # columns


def _idle_pcs(screen: Screen) -> "IdlePcs":
    from wslddp.cli import saved
    from wslddp.controller.idle_pcs import IdlePcs
    from wslddp.transport.pc import this_pc

    return IdlePcs(screen.pc, saved.remotes(None, this_pc()))


def _lines(now: Overview) -> list[str]:
    return top_screen.lines(now, min(shutil.get_terminal_size().columns, _WIDEST) - 1, time.time())


@contextmanager
def _single_keys() -> Iterator[Callable[[float], bytes]]:
    """Give the function that waits some seconds for a key."""
    import termios
    import tty

    keyboards = [0] if os.isatty(0) else []
    before = termios.tcgetattr(0) if keyboards else None

    def wait(seconds: float) -> bytes:
        return os.read(0, 1) or b"q" if select.select(keyboards, [], [], seconds)[0] else b""

    try:
        if before:
            tty.setcbreak(0)
        yield wait
    finally:
        if before:
            termios.tcsetattr(0, termios.TCSAFLUSH, before)


def _keep_drawing(now: Overview, later: Iterator[Overview]) -> Overview:
    """Draw until the user has seen enough, and give the last overview."""
    from rich.console import Console
    from rich.text import Text

    with suppress(KeyboardInterrupt), _single_keys() as wait_for_a_key, Console(file=sys.stdout).screen() as terminal:
        while True:
            title, *rest = _lines(now)
            terminal.update(Text.assemble((title, "bold"), *(f"\n{line}" for line in rest), no_wrap=True))
            if wait_for_a_key(live.EVERY).lower() == b"q":
                break
            now = next(later)
    return now


def show(screen: Screen, job: Job | None) -> NoReturn:
    """The last state stays on the screen."""
    screen.progress("Reading...")
    with closing(overview.as_it_goes_on(job, lambda: _idle_pcs(screen))) as overviews:
        now = next(overviews)
        screen.progress("")
        if screen.live and not screen.json and (now.record is None or now.record.is_active):
            now = _keep_drawing(now, overviews)
    screen.fields |= top_screen.as_json(now)
    for line in () if screen.json else _lines(now):
        screen.verbatim(line)
    screen.finish([])
