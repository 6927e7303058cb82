"""Pick the one clue that says best why a log's job has failed or hangs."""

from collections.abc import Sequence

from wslddp.explain.exceptions import LOOK_AHEAD, Raised
from wslddp.explain.missing_file import missing_file
from wslddp.explain.scan import Log, LoggedException
from wslddp.explain.signature import Clue, Role, Signature


def _script_error(raised: Raised) -> str:
    """Name the cause of an exception that is the script's own, in the variant whose remedy suits it."""
    if raised.type == "ModuleNotFoundError":
        return "python-error:missing-module"
    if raised.type == "FileNotFoundError" and raised.file.endswith("subprocess.py"):
        return "python-error:missing-program"
    if raised.type == "FileNotFoundError" and " -> " in raised.message:
        return "python-error:rename"
    return "python-error:missing-file" if missing_file(f"{raised.type}: {raised.message}") else "python-error"


_THE_SCRIPTS = Signature(
    "exception", "root", "", says="The script raised {type}.", causes=lambda context: [context.values["script_error"]]
)
_UNKNOWN = Signature("unknown-exception", "unknown", "", says="The job raised {type}.", causes="unknown")
_ABOUT_THE_NETWORK = Signature("network-exception", "unknown", "", says="The job raised {type}.", causes="unknown")
_UNREACHED = Signature(
    "unreached-exception", "unknown", "", says="The job could not reach {host}, and raised {type}.", causes="unknown"
)
_UNKNOWN_LINE = Signature(
    "unknown-line", "unknown", "", says="A line of the log reads like a failure.", causes="unknown"
)
_CAUSES: tuple[Role, ...] = ("root", "dialling")
_FAILED: tuple[Role, ...] = (*_CAUSES, "killed", "echo", "ending")
_ONE_MESSAGE = 200  # characters
_SAY_NOTHING_OF_WHY = ("crashed", "signalled", "child-failed")


def _earliest(clues: Sequence[Clue], *roles: Role) -> Clue | None:
    """Pick the first message with one of these roles, and of the signatures that match it, the most exact."""
    chosen = [clue for clue in clues if clue.signature.role in roles]
    start = min((clue.position for clue in chosen), default=0)
    return next((clue for clue in chosen if clue.position - start < _ONE_MESSAGE), None)


def _describes(clue: Clue, exception: LoggedException) -> bool:
    """Say whether a clue is a match in an exception, or in an earlier copy of it."""
    text = f"{exception.raised.type}: {exception.raised.message}"
    return 0 <= clue.position - exception.position <= len(text) or bool(clue.signature.regex.search(text))


def _is_described(exception: LoggedException, clues: Sequence[Clue]) -> bool:
    return any(_describes(clue, exception) for clue in clues if clue.signature.role in _FAILED)


def _chains(exceptions: Sequence[LoggedException]) -> list[list[LoggedException]]:
    """Group exceptions with those that were raised from them. The root is the first of each group."""
    chains: list[list[LoggedException]] = []
    for exception in exceptions:
        if chains and exception.raised.chained:
            chains[-1].append(exception)
        else:
            chains.append([exception])
    return chains


def _is_beside_the_point(exception: LoggedException, log: Log) -> bool:
    """Say whether the job has survived an exception, and has failed of something else."""
    failures = [clue.position for clue in log.clues if clue.signature.role in (*_CAUSES, "killed", "echo")]
    failures += [other.position for other in log.exceptions if not other.raised.survived]
    if exception.raised.ignored:
        return bool(failures) or log.has_progress
    return exception.raised.trained_on and any(position > exception.position + LOOK_AHEAD for position in failures)


def _was_survived(clue: Clue, log: Log) -> bool:
    """Say whether a cause stands only in exceptions that the job has trained on after, until something else failed."""
    copies = [each for each in log.exceptions if _describes(clue, each)] if clue.signature.role == "root" else []
    return bool(copies) and all(each.raised.trained_on and _is_beside_the_point(each, log) for each in copies)


def _signature_of(raised: Raised) -> Signature:
    if raised.is_about_the_network:
        return _UNREACHED if raised.unreached_address else _ABOUT_THE_NETWORK
    return _THE_SCRIPTS if raised.is_the_scripts else _UNKNOWN


def _exception_clues(log: Log) -> list[Clue]:
    """Make a clue of each chain of exceptions that no signature describes."""
    clues = []
    for chain in _chains(log.exceptions):
        if _is_beside_the_point(chain[-1], log) or any(_is_described(each, log.clues) for each in chain):
            continue
        decisive = next((each for each in chain if each.raised.is_about_the_network), chain[0])
        raised = decisive.raised
        values = {
            "type": raised.type,
            "network": "yes" * raised.is_about_the_network,
            "host": raised.unreached_address,
            "script_error": _script_error(raised),
        }
        clues.append(Clue(_signature_of(raised), decisive.position, values, decisive.quote, decisive.time))
    return clues


def _unknown_line(log: Log) -> Clue | None:
    """Make a clue of a line that reads like a failure. So does a C++ stack with no warning to belong to."""
    is_explained = log.has_progress or any(clue.signature.role == "noise" for clue in log.clues)
    stack = "" if is_explained else next((clue.quote for clue in log.clues if clue.signature.name == "stack"), "")
    return Clue(_UNKNOWN_LINE, 0, {}, line, ()) if (line := log.failure or stack) else None


def failure_clue(log: Log) -> Clue | None:
    """Pick the earliest cause, or else the best that the log has. None if it shows no failure."""
    clues = [clue for clue in log.clues if not _was_survived(clue, log)] + _exception_clues(log)
    cause, echo, unknown = _earliest(clues, *_CAUSES), _earliest(clues, "echo"), _earliest(clues, "unknown")
    # An unknown exception about the network is often only the wrapping of a message that comes after it.
    stands_alone = unknown if unknown and unknown.signature is not _ABOUT_THE_NETWORK else None
    if cause and not (stands_alone and cause.signature is _THE_SCRIPTS and stands_alone.position < cause.position):
        return cause
    if killed := _earliest(clues, "killed"):
        return killed
    if stands_alone and not (echo and echo.position < stands_alone.position):
        return stands_alone

    failed = bool(unknown) or any(clue.signature.role in _FAILED for clue in clues)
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
