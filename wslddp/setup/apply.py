"""Carry a plan out, and read the PC again."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from wslddp.findings import Finding, Problem, finding
from wslddp.linux import facts as linux_facts
from wslddp.linux import runner
from wslddp.linux.actions import RemoveUsersState, RunHook
from wslddp.setup import plan as plans
from wslddp.setup.change import Change, WindowsOp
from wslddp.setup.plan import Plan
from wslddp.setup.state import State, observe_rest
from wslddp.tasks import result_within, unattended
from wslddp.transport import SHELL, WHILE_ATTENDED, log
from wslddp.transport.pc import Pc
from wslddp.windows import powershell

# A lock on a folder that is always there leaves no file behind, and ends with its holder.
_LOCK = f"exec 9</var/lib; if flock -n 9; then echo held; {WHILE_ATTENDED} 9<&-; elif [ $? = 1 ]; then echo busy; fi"
_TASK_ENDS_WITHIN = 120


@dataclass(frozen=True)
class AppliedChanges:
    """What has come of carrying changes out."""

    state: State  # afterwards
    done: list[Change]
    failure: Finding | None = None


@contextmanager
def exclusively(pc: Pc) -> Iterator[None]:
    """Keep other wslddp commands from changing a PC during a block.

    A PC that cannot be reached is not locked. Reading it is what says why.
    """
    output, answered, stop = bytearray(), threading.Event(), threading.Event()

    def take(data: bytes, _: int) -> None:
        output.extend(data)
        if b"held" in output:
            answered.set()

    def hold() -> None:
        with suppress(Problem, OSError):
            pc.linux.attend(SHELL, f"{{ {_LOCK}; exit; }}\n".encode(), take, stop)
        answered.set()

    holder = unattended(hold)
    try:
        answered.wait()
        if b"busy" in output:
            raise Problem("already-running")
        yield
    finally:
        stop.set()
        result_within(holder, 10)


def _failed(state: State, reason: str) -> Finding:
    return finding("change-failed", state.name, reason=reason.rstrip("."))


def _on_linux(pc: Pc, state: State, changes: list[Change]) -> AppliedChanges:
    if not changes:
        return AppliedChanges(state, [])
    done, reason = runner.run(pc.linux, [c.action for c in changes if not isinstance(c.action, WindowsOp)])
    after = replace(state, linux=linux_facts.read(pc))
    return AppliedChanges(after, [c for c in changes if c.action in done], _failed(state, reason) if reason else None)


def apply(pc: Pc, state: State, changes: list[Change]) -> AppliedChanges:
    """Carry changes out, and read the PC again.

    Windows goes first and root is checked before it, so a declined prompt or a wrong password changes nothing.
    """
    on_linux = [change for change in changes if change.side == "linux"]
    if pc.remote and state.windows and not state.windows.elevated and any(change.elevated for change in changes):
        raise Problem("remote-not-admin")
    if any(not isinstance(change.action, RemoveUsersState) for change in on_linux):
        pc.linux.require_root()
    done: list[Change] = []
    on_windows = sorted((change for change in changes if change.side == "windows"), key=lambda c: not c.elevated)
    if on_windows and pc.windows:
        batch = [{"op": c.action.op, **c.action.fields} for c in on_windows if isinstance(c.action, WindowsOp)]
        outcome, windows = powershell.call(pc.windows, changes=batch)
        state, done = replace(state, windows=windows), on_windows[: outcome.done]
        for operation, seconds in zip(batch, outcome.seconds, strict=False):
            log.info("Windows took %.1f s for %s", seconds, operation["op"])
        if outcome.blocked:
            reason = (outcome.failure or "").rstrip(".")
            return AppliedChanges(state, done, finding("antivirus-blocked", state.name, reason=reason))
        if outcome.declined:
            return AppliedChanges(state, done, finding("uac-declined", state.name))
        if outcome.failure:
            return AppliedChanges(state, done, _failed(state, f"Windows said: {outcome.failure}"))
    applied = _on_linux(pc, state, on_linux)
    return replace(applied, done=done + applied.done)


def _after_the_task(pc: Pc, state: State, *, whole: bool) -> State:
    """Read Windows again. The task answers before it enables the firewall rule; with `whole`, wait for that too."""
    deadline = time.monotonic() + _TASK_ENDS_WITHIN
    while True:
        state = replace(observe_rest(pc, state, ()), answers=state.answers)
        if not (whole and state.windows and state.windows.task == "Running" and time.monotonic() < deadline):
            return state


def refresh(pc: Pc, state: State) -> tuple[AppliedChanges, Plan]:
    """Mend drift with no UAC prompt: the scheduled task does Windows' part. Also returns what is left to do."""
    plan = plans.for_refresh(state)
    drift = [change for change in plan.changes if change.kind == "drift"]
    if plan.restart or not drift:
        return AppliedChanges(state, []), plan
    on_windows = [change for change in drift if change.side == "windows"]
    on_linux = [change for change in drift if change.side == "linux"]
    if on_linux:
        pc.linux.require_root()
    # Linux goes first: a peer that came through a new forward would be cut off when our address changed.
    applied = _on_linux(pc, state, on_linux)
    state, failure = applied.state, applied.failure
    if on_windows and not failure:
        if reason := runner.run(pc.linux, [RunHook(("forward",), root=False)])[1]:
            failure = _failed(state, reason)
        state = _after_the_task(pc, state, whole=any(change.what == "firewall-rule" for change in on_windows))
    left = plans.for_refresh(state)
    return AppliedChanges(state, [change for change in drift if change not in left.changes], failure), left
