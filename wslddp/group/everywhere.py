"""Run verify or run on every PC from this one, pass on what each reports, and stop them all together."""

import os
import queue
import shlex
import signal
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from wslddp import events, interrupts
from wslddp.group.members import Member
from wslddp.tasks import unattended
from wslddp.transport import SHELL, WHILE_ATTENDED

# A login script may change the folder, so we change it after that.
_IN_FOLDER = ("bash", "-lc", 'cd "$1" && shift && exec "$@"', "bash")
_TO_FOLLOW = 12  # seconds for the others to end by themselves, as they do once they have met
_TO_STOP = 45
_LONGEST_LINE = 1 << 20  # bytes
CONNECTION_LOST = 255  # ssh's own status


@dataclass(eq=False)
class StartedCommand:
    """wslddp on one member, as this PC follows it."""

    member: Member
    arguments: Sequence[str]  # the command's name first
    folder: str
    variables: Mapping[str, str]  # which reach no command line
    stop: threading.Event = field(default_factory=threading.Event)  # it is to end
    signals: list[int] = field(default_factory=list)  # to end it with. A second STOP kills its workers.
    is_out_of_touch: bool = False
    has_started_torchrun: bool = False
    status: int | None = None
    stopped: bool = False  # we have told it to end, so what it says from then on is no news
    conclusion: events.Conclusion | None = None


# Runs a command on its PC, passes on what it says, and gives its exit status. It is called in a thread of its own.
Attend = Callable[[StartedCommand, Callable[[events.Event], None]], int]


class Receiver(Protocol):
    """Takes what the started commands report. It is called from the main thread only."""

    def on_event(self, source: StartedCommand, event: events.Event) -> None: ...
    def on_tick(self) -> None: ...


def _script(command: StartedCommand) -> bytes:
    """Write the script that runs wslddp, and ends it when we are no longer heard from."""
    program = [*_IN_FOLDER, command.folder, "wslddp"] if command.member.remote else [sys.executable, "-m", "wslddp"]
    return os.fsencode(
        "{ exec 3<&0\n"
        f"{shlex.join([*program, *command.arguments])} </dev/null 3<&- & job=$!\n"
        f"( {WHILE_ATTENDED}; kill $job ) <&3 >/dev/null 2>&1 & watcher=$!\n"
        "wait $job; status=$?; kill $watcher 2>/dev/null; exit $status; }\n"
    )


def for_one_connection(command: StartedCommand, report: Callable[[events.Event], None]) -> int:
    """Attend a short command, which ends with the connection to it."""
    unfinished = b""

    def take(data: bytes, stream: int) -> None:
        nonlocal unfinished
        if stream == 1:
            report(events.Output(data, is_error=False))
            return
        lines, _, unfinished = (unfinished + data).rpartition(b"\n")
        unfinished = unfinished[-_LONGEST_LINE:]
        for event in events.from_lines(lines):
            report(event)

    status = command.member.pc.linux.attend(SHELL, _script(command), take, command.stop)
    take(b"\n", 2)
    return status


class Supervisor:
    """Runs the commands side by side. If one fails, the others are stopped."""

    def __init__(self, commands: Sequence[StartedCommand], attend: Attend, receiver: Receiver) -> None:
        self._commands, self._attend, self._receiver = commands, attend, receiver
        # Each item is a command with one of its events, or with its exit status at the end.
        self._arrivals: queue.Queue[tuple[StartedCommand, events.Event | int]] = queue.Queue(256)

    def _carry(self, command: StartedCommand) -> None:
        status = 1
        try:
            with command.member.noting_failures():
                status = self._attend(command, lambda event: self._arrivals.put((command, event)))
        finally:
            self._arrivals.put((command, status))

    def _running(self) -> list[StartedCommand]:
        return [command for command in self._commands if command.status is None]

    def _take_next(self, *, silently: bool = False) -> None:
        """Wait a moment for something to arrive, and pass it on."""
        with suppress(queue.Empty):
            command, arrival = self._arrivals.get(timeout=0.05)
            command.has_started_torchrun |= isinstance(arrival, events.Started)
            if isinstance(arrival, int):
                command.status = arrival
            elif isinstance(arrival, events.Conclusion):
                command.conclusion = arrival
            elif not silently:
                self._receiver.on_event(command, arrival)
        if not silently:
            self._receiver.on_tick()

    def _follow(self) -> None:
        """Go on until all have ended, or until the others have had time to follow one that has failed."""
        started, deadline = time.monotonic(), float("inf")
        while self._running() and time.monotonic() < deadline:
            self._take_next()
            ended = [command for command in self._commands if command.status is not None]
            if any(command.member.failures or command.status == CONNECTION_LOST for command in ended):
                return
            if any(command.status for command in ended):
                if all(command.is_out_of_touch for command in self._running()):
                    return
                now = time.monotonic()  # one that fails at once has started no job that the others must wind down
                deadline = min(deadline, now + min(_TO_FOLLOW, 2 + now - started))

    def _wait_for_the_rest(self, *, silently: bool) -> None:
        deadline = time.monotonic() + _TO_STOP
        while not all(command.is_out_of_touch for command in self._running()) and time.monotonic() < deadline:
            self._take_next(silently=silently)

    def _stop_the_rest(self, *, on_purpose: bool, silently: bool) -> None:
        """Tell the commands to end, and wait for that. If the user asks again meanwhile, they are killed."""
        for command in self._running():
            command.stopped = command.conclusion is None and not command.member.failures
            command.signals.append(interrupts.STOP if on_purpose else signal.SIGTERM)
        for command in self._commands:
            command.stop.set()
        try:
            self._wait_for_the_rest(silently=silently)
        except KeyboardInterrupt as interrupt:
            if interrupts.is_on_purpose(interrupts.number_of(interrupt)):
                for command in self._running():
                    command.signals.append(interrupts.STOP)
                self._wait_for_the_rest(silently=silently)
            raise

    def run(self) -> None:
        """Run all to their end. They are stopped too if we are interrupted, or if our own output is closed."""
        for command in self._commands:
            unattended(partial(self._carry, command))
        try:
            self._follow()
        except (OSError, KeyboardInterrupt) as error:
            on_purpose = isinstance(error, KeyboardInterrupt) and interrupts.is_on_purpose(interrupts.number_of(error))
            self._stop_the_rest(on_purpose=on_purpose, silently=isinstance(error, OSError))
            raise
        self._stop_the_rest(on_purpose=False, silently=False)
