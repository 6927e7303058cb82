"""Small tools for asyncio."""

import asyncio
import signal
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from wslddp.interrupts import Interrupted

T = TypeVar("T")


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


def in_thread(function: Callable[[], T]) -> "asyncio.Future[T]":
    """Call a function in a thread. Unlike asyncio's own, one that is stuck does not keep the process from ending."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return asyncio.wrap_future(future)


def run(main: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to its end. Ctrl-C, SIGTERM and a closed terminal all let it clean up, and raise Interrupted."""
    received = signal.SIGINT

    def cancel(task: "asyncio.Task[T]", number: signal.Signals) -> None:
        nonlocal received
        received = number
        task.cancel()

    async def guarded() -> T:
        task = asyncio.ensure_future(main)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup stays in force
                asyncio.get_running_loop().add_signal_handler(number, cancel, task, number)
        return await task

    with suppress(asyncio.CancelledError):
        return asyncio.run(guarded())
    raise Interrupted(received)
