"""A signal that ends the command, as an exception."""

import signal
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NoReturn

# Linux's SIGUSR1 and SIGUSR2, which Windows' Python has no names for.
ABANDON = 10  # the wslddp that has started this job is gone
STOP = 12  # `wslddp stop`
# Two of Linux's real-time signals. They end an attempt quickly, and are no failure of the job.
LEAVE = 40  # this PC's owner takes it back
RESIZE = 41  # the controller takes another PC in


class Interrupted(KeyboardInterrupt):
    """Like Ctrl-C's own exception, for any signal."""

    def __init__(self, number: int) -> None:
        super().__init__()
        self.number = number


def number_of(interrupt: KeyboardInterrupt) -> int:
    return interrupt.number if isinstance(interrupt, Interrupted) else signal.SIGINT


def for_other_programs(number: int) -> int:
    """Give the signal that stands for this one outside wslddp."""
    return signal.SIGTERM if number in (ABANDON, STOP, LEAVE, RESIZE) else number


def exit_status(number: int) -> int:
    """Give the status that a shell reports for a program that this signal has ended."""
    return 128 + for_other_programs(number)


def is_on_purpose(number: int) -> bool:
    """Say whether a signal means that the user wants the job to end. A PC that shuts down sends SIGTERM and SIGHUP."""
    return number in (signal.SIGINT, signal.SIGQUIT, STOP)


def is_for_a_resize(number: int) -> bool:
    return number in (LEAVE, RESIZE)


def ending_signals() -> list[int]:
    """List the signals that end a job on Linux. nohup stays in force."""
    hang_up = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    return [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, ABANDON, STOP, LEAVE, RESIZE, *hang_up]


@contextmanager
def raising_on(numbers: Iterable[int]) -> Iterator[None]:
    """Let these signals raise Interrupted during a block, so that it cleans up as after Ctrl-C."""

    def interrupt(number: int, _: object) -> NoReturn:
        raise Interrupted(number)

    before = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class Deferred:
    """Keeps the signals that end a job until they are asked for, so that none cuts the bookkeeping in two."""

    def __init__(self) -> None:
        self._kept: list[int] = []
        self._raises = False

    def _take(self, number: int, _: object) -> None:
        self._kept.append(number)
        if self._raises:
            self.raise_the_next()

    def take_over(self) -> None:
        """Handle the signals from now on."""
        for number in ending_signals():
            signal.signal(number, self._take)

    def raise_the_next(self) -> None:
        """Raise Interrupted if a signal has come."""
        if self._kept:
            self._raises = False
            raise Interrupted(self._kept.pop(0))

    @contextmanager
    def raising(self) -> Iterator[None]:
        """Let one signal raise Interrupted during a block."""
        self._raises = True
        try:
            self.raise_the_next()
            yield
        finally:
            self._raises = False
