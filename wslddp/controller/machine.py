"""The course of a job, as a pure function: from its status, an observation and the time to the next step.

    queued or gathering -> preparing -> running -> stopping -> collecting -> ended

A job with --queue gathers its PCs while it is queued. A failed attempt leads back to the start if --retry allows.
So does a resize, which uses up no retry: a PC's owner has taken it back, or with --min-pcs a PC is lost or joins.
"""

import math
import signal
from collections.abc import Sequence
from dataclasses import replace

from wslddp import events, interrupts
from wslddp.controller import observations as obs
from wslddp.controller import supervision
from wslddp.controller.actions import (
    Action,
    AskForTurn,
    Collect,
    Gather,
    JoinQueue,
    LeaveQueue,
    Listen,
    Prepare,
    ReleasePcs,
    SayHowToFetch,
    StartParts,
    Step,
    Tell,
)
from wslddp.controller.status import Obstacles, PartStatus, Status
from wslddp.findings import Finding, finding
from wslddp.findings.remote import MAY_BE_OFF
from wslddp.jobs.result import AttemptResult
from wslddp.node import failure

_STILL_AWAY = (*MAY_BE_OFF, "remote-lost", "peer-not-running")
# Waiting does not mend these, and Windows locks an account after some wrong passwords.
HOPELESS = ("bad-usage", "password-needed", "winrm-wrong-password", "winrm-pin-only", "newer-format")
_SHORTEST_PAUSE, _LONGEST_PAUSE = 1, 60  # seconds
_WHILE_PAUSED = 5  # seconds between two calls at a PC that its owner is using
MOST_FRUITLESS = 10  # attempts, after which a lost PC is no resize any more, but a failure
_WRONG_USAGE = 2  # an exit status


def _end(status: Status, result: AttemptResult) -> Step:
    return Step(replace(status, phase="ended", result=result, waits_for=""), [LeaveQueue(), ReleasePcs()])


def _finish(status: Status, result: AttemptResult) -> Step:
    """End the job, once the results of its attempts are here. A PC that shuts down has no time for that."""
    if not (status.rules.collects and status.attempts) or result.reason == "terminated":
        return _end(status, result)
    collecting = replace(status, phase="collecting", result=result, waits_for="", obstacles=None)
    return Step(collecting, [LeaveQueue()], Collect(has_succeeded=not result.status))


def _try_to_start(status: Status, pause: float = 0) -> Step:
    """Ask for the PCs. A queued job holds none while it waits, so that no two jobs can wait for each other."""
    status = replace(status, parts=(), is_training=False, deadline=math.inf, joining=())
    if status.rules.queues:
        return Step(replace(status, phase="queued"), [JoinQueue(), ReleasePcs()], AskForTurn(), pause)
    return Step(replace(status, phase="gathering"), (), Gather(), pause)


def _wait_in_the_queue(status: Status, waits_for: str, task: AskForTurn, pause: float = 0) -> Step:
    """Wait for other jobs, which has no limit."""
    news = [Tell(events.Queued(waits_for))] if waits_for != status.waits_for else []
    return Step(replace(status, waits_for=waits_for, obstacles=None), news, task, pause)


def _is_away(item: Finding) -> bool:
    return item.code in _STILL_AWAY


def _has_a_stated_end(errors: Sequence[Finding]) -> bool:
    """Say whether a PC is paused. The time that a job may wait counts from the end of that."""
    return any(item.code == "pc-paused" for item in errors)


def _name_of_the_absent(item: Finding) -> str:
    return item.values.get("peer") or item.pc


def _wait_out(status: Status, errors: Sequence[Finding], now: float) -> tuple[Obstacles, list[Action]]:
    """Decide how long to pause before the next try, and tell of each obstacle once."""
    before = status.obstacles or Obstacles(until=now + status.rules.retry.wait)
    is_paused = _has_a_stated_end(errors)
    news = [item for item in errors if (item.code, item.pc) not in before.told]
    actions: list[Action] = [
        Tell(events.PcAway(_name_of_the_absent(item), item.values.get("until", ""))) for item in news if _is_away(item)
    ]
    if to_mend := [item for item in news if not _is_away(item) or item.variant == "moved"]:
        actions += [Tell(events.Findings(to_mend)), Tell(events.HeldUp(status.phase == "collecting"))]
    may_end_soon = news or all(map(_is_away, errors))
    pause = _SHORTEST_PAUSE if may_end_soon else min(max(2 * before.pause, _SHORTEST_PAUSE), _LONGEST_PAUSE)
    told = before.told | {(item.code, item.pc) for item in news}
    if is_paused:
        return Obstacles(now + _WHILE_PAUSED + status.rules.retry.wait, _WHILE_PAUSED, told), actions
    return Obstacles(before.until, pause, told), actions


def _has_waited_enough(status: Status, errors: Sequence[Finding], now: float) -> bool:
    return status.obstacles is not None and now > status.obstacles.until and not _has_a_stated_end(errors)


def _not_started(status: Status, result: AttemptResult, now: float) -> Step:
    """Wait for what has kept an attempt from starting. Before the first, only a queued job does, and only for a PC."""
    errors, rules = [item for item in result.all_findings if item.severity == "error"], status.rules
    is_retrying = rules.starts_again and status.attempts
    is_waiting_for_a_pc = rules.queues and not status.attempts and errors and all(map(_is_away, errors))
    if not (is_retrying or is_waiting_for_a_pc) or any(item.code in HOPELESS for item in errors):
        return _finish(status, result)
    if _has_waited_enough(status, errors, now):
        return _finish(status, result.with_findings([finding("not-retried", rules.pc, variant="waited")]))
    obstacles, actions = _wait_out(status, errors, now)
    waits_for = f"{_name_of_the_absent(errors[0])} to be ready" if rules.queues and errors else ""
    return _try_to_start(replace(status, obstacles=obstacles, waits_for=waits_for), obstacles.pause).after(*actions)


def _start_again(status: Status, findings: list[Finding], over: events.AttemptOver, now: float) -> Step:
    waiting = replace(status, obstacles=Obstacles(until=now + status.rules.retry.wait))
    return _try_to_start(waiting).after(Tell(events.Findings(findings)), Tell(over))


def _after_a_failure(status: Status, result: AttemptResult, now: float) -> Step:
    retry, pc = status.rules.retry, status.rules.pc
    if not retry.times:
        return _finish(status, result)
    if result.would_repeat or not status.has_a_retry_left:
        note = finding("not-retried", pc, variant="" if result.would_repeat else "used-up")
        return _finish(status, result.with_findings([note]))
    going_on = "Nothing, for now: --retry starts it again."
    found = [replace(item, remedy=going_on) if item.code == "job-failed" else item for item in result.findings]
    return _start_again(status, found, events.AttemptOver(status.attempts + 1, retry.times + 1 + status.resizes), now)


def _after_a_resize(status: Status, result: AttemptResult, now: float) -> Step:
    """Go on, at no cost in retries. A job that has not been said to resume ends as if the PC were lost."""
    if not status.rules.starts_again:
        return _finish(status, result if status.rules.is_a_part else replace(result, reason="pc-lost"))
    causes = (
        [] if status.joining else [item for item in result.findings if item.code in ("job-failed", "ranks-changed")]
    )
    notes = [replace(item, severity="info", remedy="") for item in causes]
    over = events.AttemptOver(status.attempts + 1, joining=status.joining)
    return _start_again(replace(status, resizes=status.resizes + 1), notes, over, now)


def _ended_by_its_signal(status: Status) -> AttemptResult:
    exit_status, pc = interrupts.exit_status(status.signal), status.rules.pc
    if interrupts.is_on_purpose(status.signal):
        note = finding("interrupted", pc, severity="info", variant="on-purpose")
        return AttemptResult(exit_status, [note], reason="stopped")
    if interrupts.is_for_a_resize(status.signal):
        return AttemptResult(exit_status, [failure.interruption(pc, status.signal)], reason="resize")
    return AttemptResult(exit_status, [finding("interrupted", pc, variant="job")], reason="terminated")


def _after_an_attempt(status: Status, result: AttemptResult, now: float) -> Step:
    if status.signal:
        return _finish(status, _ended_by_its_signal(status))
    is_lost = result.reason == "pc-lost" and status.is_training and not status.joining
    status = replace(status, fruitless=0 if result.has_saved else status.fruitless + is_lost)
    does_without_it = is_lost and status.rules.resizes and status.fruitless <= MOST_FRUITLESS
    if (
        does_without_it
        or result.reason == "resize"
        or (status.joining and result.reason not in ("succeeded", "stopped"))
    ):
        return _after_a_resize(status, result, now)
    if result.reason in ("pc-lost", "script-failed") and status.is_training:
        return _after_a_failure(status, result, now)
    if result.reason in ("pc-lost", "script-failed", "not-started"):
        return _not_started(status, result, now)
    return _finish(status, result)


def _not_collected(status: Status, seen: obs.NotCollected, now: float) -> Step:
    """With --retry, a job that has succeeded waits for a lost PC that has its results. A full disk it does not."""
    assert status.result
    may_pass = any(item.code != "share-failed" for item in seen.causes)
    is_hopeless = any(item.code in HOPELESS for item in seen.causes) or _has_waited_enough(status, seen.causes, now)
    if status.result.status or not (status.rules.starts_again and may_pass) or is_hopeless:
        return _end(status, replace(status.result.with_findings([seen.advice]), status=status.result.status or 1))
    obstacles, actions = _wait_out(status, seen.causes, now)
    first = [] if status.obstacles else [Tell(events.ResultsPending())]
    waiting = replace(status, obstacles=obstacles, is_training=False)
    return Step(waiting, [*first, *actions], Collect(has_succeeded=True, is_again=True), obstacles.pause)


def _on_a_signal(status: Status, number: int, now: float) -> Step:
    """End the job. A stop outranks any other signal, and a second one kills the workers."""
    on_purpose = interrupts.is_on_purpose(number)
    was_stopped = status.result is not None and status.result.reason == "stopped"
    status = replace(status, signal=number if on_purpose or not status.signal else status.signal)
    if status.phase == "stopping" and not on_purpose:
        return supervision.go_on(status, now)
    if status.phase in ("running", "stopping"):
        return supervision.stop_parts(status, interrupts.STOP if on_purpose else signal.SIGTERM, now)
    if status.phase == "collecting":
        assert status.result
        return _end(status, status.result if was_stopped else _ended_by_its_signal(status)).after(SayHowToFetch())
    return _finish(status, _ended_by_its_signal(status))


def next_step(status: Status, seen: obs.Observation, now: float) -> Step:
    """Decide what follows from an observation. `now` is in seconds, on a clock that never goes back."""
    match seen:
        case obs.Submitted() if status.rules.queues:
            step = _try_to_start(status)
            return replace(step, actions=[*step.actions, Tell(events.Queued())])
        case obs.Submitted():
            return _try_to_start(status)
        case obs.Behind(job):
            return _wait_in_the_queue(status, f"job {job}, which is ahead in the queue", AskForTurn(behind=job))
        case obs.OurTurn():
            return Step(status, task=Gather(only_if_free=True))
        case obs.Busy(waits_for):
            return _wait_in_the_queue(status, waits_for, AskForTurn(), _SHORTEST_PAUSE)
        case obs.Gathered():
            return Step(replace(status, phase="preparing", waits_for=""), [LeaveQueue()], Prepare())
        case obs.Prepared(parts, ranked):
            running = replace(status, phase="running", parts=tuple(map(PartStatus, parts)), ranked=ranked)
            return Step(replace(running, parts_began=now), [StartParts(status.attempts + 1)], Listen())
        case obs.Obstructed(errors):
            is_wrong_usage = any(item.code == "bad-usage" for item in errors)
            return _not_started(status, AttemptResult(_WRONG_USAGE if is_wrong_usage else 1, errors), now)
        case obs.Concluded(result):
            return _after_an_attempt(status, result, now)
        case obs.Collected():
            assert status.result
            return _end(status, status.result)
        case obs.NotCollected():
            return _not_collected(status, seen, now)
        case obs.Signalled(number):
            return _on_a_signal(status, number, now)
        case _:
            return supervision.supervise(status, seen, now)
