"""Start verify or run on every PC from this one, and stop them all together."""

import os
import re
import shlex
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from wslddp.findings import Problem
from wslddp.group.members import Member
from wslddp.linux.facts import unreachable
from wslddp.settings import is_host_name
from wslddp.transport import SHELL, WHILE_ATTENDED
from wslddp.transport.pc import LOGIN_SHELL

_TO_FOLLOW = 12  # seconds for the others to end by themselves, as they do once they have met
_TO_STOP = 45


@dataclass
class Side:
    member: Member
    status: int | None = None
    stopped: bool = False
    output: dict[int, bytearray] = field(default_factory=lambda: {1: bytearray(), 2: bytearray()})  # not yet shown


def identify(member: Member) -> str:
    """A remote PC's host name. Raises Problem if it has no wslddp."""
    probe = shlex.join([*LOGIN_SHELL, "sh", "-c", "command -v wslddp >/dev/null"])
    result = member.pc.linux.script(f'{probe} >/dev/null; echo "wslddp $? $(cat /proc/sys/kernel/hostname)"')
    if not (answer := re.search(rb"^wslddp (\d+) (.*)$", result.stdout, re.MULTILINE)):
        raise unreachable(result, member.pc)
    if answer[1] != b"0":
        raise Problem("remote-not-installed")
    return name if is_host_name(name := answer[2].decode(errors="replace")) else ""


def _folder() -> str:
    """For a shell: the same folder as here, counted from home where it is below that."""
    here, home = os.getcwd(), os.path.expanduser("~")
    return f'"$HOME"/{shlex.quote(os.path.relpath(here, home))}' if here.startswith(f"{home}/") else shlex.quote(here)


def _script(member: Member, arguments: Sequence[str]) -> bytes:
    """Runs wslddp, and ends it when we are no longer heard from."""
    program = [*LOGIN_SHELL, "wslddp"] if member.remote else [sys.executable, "-m", "wslddp"]
    return os.fsencode(
        f"{{ exec 3<&0; cd {_folder()} 2>/dev/null || cd\n"
        f"{shlex.join([*program, *arguments])} </dev/null 3<&- & job=$!\n"
        f"( {WHILE_ATTENDED}; kill $job ) <&3 >/dev/null 2>&1 & watcher=$!\n"
        "wait $job; status=$?; kill $watcher 2>/dev/null; exit $status; }\n"
    )


def run(
    sides: Sequence[Side], arguments: Callable[[Member], list[str]], on_output: Callable[[Side, int], None]
) -> bool:
    """Until all have ended. Gives whether the user interrupted."""
    stop, showing = threading.Event(), threading.Lock()

    def attend(side: Side) -> None:
        def take(data: bytes, number: int) -> None:
            with showing:
                side.output[number] += data
                on_output(side, number)

        try:
            status = side.member.pc.linux.attend(SHELL, _script(side.member, arguments(side.member)), take, stop)
        except Problem as problem:
            side.member.fail(*problem.all_on(side.member.label))
            status = 1
        side.stopped, side.status = stop.is_set(), status

    for side in sides:
        threading.Thread(target=attend, args=(side,), daemon=True).start()
    started, interrupted, stop_at, leave_at = time.monotonic(), False, float("inf"), float("inf")
    while any(side.status is None for side in sides) and time.monotonic() < leave_at:
        try:
            time.sleep(0.03)
        except KeyboardInterrupt:
            if interrupted:
                raise
            interrupted, stop_at = True, 0
        if any(side.status for side in sides):
            lost = any(side.member.failed or side.status == 255 for side in sides)
            now = time.monotonic()  # a side that fails at once has started no job that the others must wind down
            stop_at = min(stop_at, now + (0 if lost else min(_TO_FOLLOW, 2 + now - started)))
        if time.monotonic() >= stop_at and not stop.is_set():
            stop.set()
            leave_at = time.monotonic() + _TO_STOP
    return interrupted
