"""Small tools for asyncio and threads."""

import asyncio
import signal
import threading
import traceback
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from wslddp.interrupts import Interrupted, ending_signals

T = TypeVar("T")
_Item = TypeVar("_Item")
_signal_takers: list[Callable[[int], None]] = []  # the last one gets a signal


class Tasks:
    """Background work that ends together."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()

    def __len__(self) -> int:
        return len(self._tasks)

    def start(self, work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()


def in_background(function: Callable[[], T]) -> Future[T]:
    """Call a function in a thread. All our threads start here.

    Unlike a pool's, one that is stuck does not keep the process from ending.
    """
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future


def unattended(function: Callable[[], object]) -> Future[None]:
    """Call a function in the background whose result no one asks for. A fault in it is printed, and not raised."""

    def work() -> None:
        try:
            function()
        except Exception:
            traceback.print_exc()

    return in_background(work)


def side_by_side(function: Callable[[_Item], T], items: Iterable[_Item]) -> list[Future[T]]:
    """Call a function for each item in the background, all at once."""
    return [in_background(partial(function, item)) for item in items]


def are_done(futures: Iterable[Future[Any]], seconds: float | None) -> bool:
    """Wait for work in the background, and say whether all of it was done in time."""
    return not wait(list(futures), seconds).not_done


def result_within(future: Future[T], seconds: float | None) -> T | None:
    """Wait for work in the background. None if it is not done in time."""
    return future.result() if are_done([future], seconds) else None


def in_thread(function: Callable[[], T]) -> "asyncio.Future[T]":
    """Call a function in the background, for a coroutine to wait for."""
    return asyncio.wrap_future(in_background(function))


@contextmanager
def taking_signals(take: Callable[[int], None]) -> Iterator[None]:
    """Give the signals that would end `run` to a function instead, during a block."""
    _signal_takers.append(take)
    try:
        yield
    finally:
        _signal_takers.remove(take)


def run(main: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to its end. Ctrl-C, SIGTERM and a closed terminal all let it clean up, and raise Interrupted."""
    received: list[int] = []
    handlers = {number: signal.getsignal(number) for number in ending_signals()}

    async def guarded() -> T:
        task = asyncio.ensure_future(main)

        def on_signal(number: int) -> None:
            if _signal_takers:
                _signal_takers[-1](number)
            else:
                received.append(number)
                task.cancel()

        for number in handlers:
            asyncio.get_running_loop().add_signal_handler(number, on_signal, number)
        return await task

    try:
        with suppress(asyncio.CancelledError):
            result = asyncio.run(guarded())
            if not received:
                return result
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    raise Interrupted(received[0] if received else signal.SIGINT)
