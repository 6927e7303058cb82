"""A signal that ends the command, as an exception."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn


class Interrupted(KeyboardInterrupt):
    """Like Ctrl-C's own exception, for any signal."""

    def __init__(self, number: int) -> None:
        super().__init__()
        self.number = number


def exit_status(interrupt: KeyboardInterrupt) -> int:
    """Give the status that a shell reports for a program that this signal has ended."""
    return 128 + (interrupt.number if isinstance(interrupt, Interrupted) else signal.SIGINT)


@contextmanager
def raising_on_sigterm() -> Iterator[None]:
    """Let SIGTERM raise Interrupted during a block, so that it cleans up as after Ctrl-C."""

    def interrupt(number: int, _: object) -> NoReturn:
        raise Interrupted(number)

    before = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
