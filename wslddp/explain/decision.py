"""Pick the one clue that says best why a log's job has failed or hangs."""

from collections.abc import Sequence

from wslddp.explain.exception_clues import ABOUT_THE_NETWORK, THE_SCRIPTS, exception_clues, was_survived
from wslddp.explain.scan import Log
from wslddp.explain.signature import CAUSES, FAILED, Clue, Role, Signature

_UNKNOWN_LINE = Signature(
    "unknown-line", "unknown", "", says="A line of the log reads like a failure.", causes="unknown"
)
_ONE_MESSAGE = 200  # characters
_SAY_NOTHING_OF_WHY = ("crashed", "signalled", "child-failed")


def _earliest(clues: Sequence[Clue], *roles: Role) -> Clue | None:
    """Pick the first message with one of these roles, and of the signatures that match it, the most exact."""
    chosen = [clue for clue in clues if clue.signature.role in roles]
    start = min((clue.position for clue in chosen), default=0)
    return next((clue for clue in chosen if clue.position - start < _ONE_MESSAGE), None)


def _unknown_line(log: Log) -> Clue | None:
    """Make a clue of a line that reads like a failure. So does a C++ stack with no warning to belong to."""
    is_explained = log.has_progress or any(clue.signature.role == "noise" for clue in log.clues)
    stack = "" if is_explained else next((clue.quote for clue in log.clues if clue.signature.name == "stack"), "")
    return Clue(_UNKNOWN_LINE, 0, {}, line, ()) if (line := log.failure or stack) else None


def failure_clue(log: Log) -> Clue | None:
    """Pick the earliest cause, or else the best that the log has. None if it shows no failure."""
    clues = [clue for clue in log.clues if not was_survived(clue, log)] + exception_clues(log)
    cause, echo, unknown = _earliest(clues, *CAUSES), _earliest(clues, "echo"), _earliest(clues, "unknown")
    # An unknown exception about the network is often only the wrapping of a message that comes after it.
    stands_alone = unknown if unknown and unknown.signature is not ABOUT_THE_NETWORK else None
    if cause and not (stands_alone and cause.signature is THE_SCRIPTS and stands_alone.position < cause.position):
        return cause
    if killed := _earliest(clues, "killed"):
        return killed
    if stands_alone and not (echo and echo.position < stands_alone.position):
        return stands_alone

    failed = bool(unknown) or any(clue.signature.role in FAILED for clue in clues)
    hints = [
        clue for clue in clues if clue.signature.role == "hint" and (failed or clue.signature.name in log.ends_with)
    ]
    if echo and echo.signature.causes == "peer-died":  # the ranks had connected, so gloo's address was good enough
        hints = [clue for clue in hints if clue.signature.name != "gloo-fallback"]
    if hints or echo:
        return hints[0] if hints else echo

    ending = next((clue for clue in clues if clue.signature.role == "ending"), None)
    was_stopped = ending and ending.signature.name in ("signal", "interrupt")
    waits = [clue for clue in clues if clue.signature.role == "waiting" and clue.signature.name in log.ends_with]
    if waits and (was_stopped or not failed):
        return waits[0]
    if ending and not (unknown and ending.signature.name in _SAY_NOTHING_OF_WHY):
        return ending
    return unknown or _unknown_line(log)


def decisive_clue(log: Log) -> Clue | None:
    """Pick the failure's clue, or in its place a message that gives the reason for it."""
    failure = failure_clue(log)
    name = failure.signature.name if failure else "no-failure"
    unresolved = (clue for clue in log.clues if clue.signature.name in log.no_progress_after)
    return next((clue for clue in unresolved if name in clue.signature.explains.split()), failure)
