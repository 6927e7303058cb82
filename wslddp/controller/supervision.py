"""The state machine's rules while an attempt runs: when a part is lost, and when the others are stopped."""

import math
import signal
from dataclasses import replace
from typing import Any

from wslddp import events, interrupts
from wslddp.controller.actions import Conclude, GiveUpOn, Listen, SignalParts, Step, Tell
from wslddp.controller.observations import OfTheParts, PartEnded, PartHeard, PartSilent, PartStarted, TimeToGrow
from wslddp.controller.status import Status

TO_FOLLOW = 12  # seconds for the others to end by themselves when one has failed, as they do once they have met
_TO_FAIL_ALIKE = 2  # seconds for them to report the same error, if one has failed at once
TO_STOP = 45  # seconds for them to end once they are told to


def _with_part(status: Status, pc: str, **changes: Any) -> Status:
    return replace(status, parts=tuple(replace(part, **changes) if part.pc == pc else part for part in status.parts))


def _is_anyone_left_to_hear(status: Status) -> bool:
    return not all(part.is_silent for part in status.running_parts)


def _trains_undisturbed(status: Status) -> bool:
    is_whole = not any(part.has_ended or part.is_silent for part in status.parts)
    return status.phase == "running" and status.is_training and is_whole


def _as_started(status: Status, ranked: tuple[str, ...]) -> tuple[Status, Tell]:
    started = replace(status, attempts=status.attempts + 1, is_training=True, ranked=ranked, obstacles=None)
    return started, Tell(events.Started(list(ranked)))


def _conclude(status: Status) -> Step:
    """End the attempt. It counts if torchrun has started on any PC."""
    actions = []
    if not status.is_training and any(part.has_started for part in status.parts):
        status, announcement = _as_started(status, status.ranked)
        actions.append(announcement)
    may_try_again = not status.signal and status.has_a_retry_left
    return Step(replace(status, phase="stopping"), actions, Conclude(may_try_again))


def go_on(status: Status, now: float) -> Step:
    """Go on listening to the parts, unless they have ended or their time is up."""
    if not status.running_parts:
        return _conclude(status)
    if status.phase == "running":
        return stop_parts(status, signal.SIGTERM, now) if now >= status.deadline else Step(status, task=Listen())
    if now >= status.deadline or not _is_anyone_left_to_hear(status):
        return _conclude(status)
    return Step(status, task=Listen())


def stop_parts(status: Status, number: int, now: float) -> Step:
    """Send the parts a signal, and wait for those that answer."""
    return go_on(replace(status, phase="stopping", deadline=now + TO_STOP), now).after(SignalParts(number))


def _after_an_end(status: Status, seen: PartEnded, now: float) -> Step:
    status = _with_part(status, seen.pc, has_ended=True)
    if status.phase == "running" and (seen.has_failed or seen.is_lost):
        # One that fails at once has started no job that the others must wind down.
        grace = min(TO_FOLLOW, _TO_FAIL_ALIKE + now - status.parts_began)
        is_worth_waiting = not seen.is_lost and _is_anyone_left_to_hear(status)
        status = replace(status, deadline=min(status.deadline, now + grace if is_worth_waiting else now))
    return go_on(status, now)


def _after_silence(status: Status, seen: PartSilent, now: float) -> Step:
    """Give a silent part up in the end, unless one that we hear from trains with it, and will notice its loss."""
    status = _with_part(status, seen.pc, is_silent=True)
    is_watched = any(part.has_started and not part.is_silent for part in status.running_parts)
    is_running = any(part.pc == seen.pc for part in status.running_parts)
    if status.phase == "running" and is_running and seen.seconds >= status.rules.lost_after and not is_watched:
        return _after_an_end(status, PartEnded(seen.pc, is_lost=True), now).after(GiveUpOn(seen.pc))
    has_one_failed = status.phase == "running" and status.deadline < math.inf
    if has_one_failed and not _is_anyone_left_to_hear(status):
        status = replace(status, deadline=now)
    return go_on(status, now)


def supervise(status: Status, seen: OfTheParts, now: float) -> Step:
    """Take news of the parts."""
    match seen:
        case PartStarted(pc, ranked):
            status = _with_part(status, pc, has_started=True)
            if not status.is_training and all(part.has_started for part in status.parts):
                status, announcement = _as_started(status, ranked)
                return go_on(status, now).after(announcement)
        case PartSilent():
            return _after_silence(status, seen, now)
        case PartHeard(pc):
            status = _with_part(status, pc, is_silent=False)
        case TimeToGrow(pcs) if _trains_undisturbed(status):
            return stop_parts(replace(status, joining=pcs), interrupts.RESIZE, now)
        case PartEnded():
            return _after_an_end(status, seen, now)
    return go_on(status, now)
