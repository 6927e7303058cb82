"""What a log's exceptions add to its signatures: those that none describes, and those that the job has survived."""

from collections.abc import Sequence

from wslddp.explain.exceptions import LOOK_AHEAD, Raised
from wslddp.explain.missing_file import missing_file
from wslddp.explain.scan import Log, LoggedException
from wslddp.explain.signature import CAUSES, FAILED, Clue, Signature


def _script_error(raised: Raised) -> str:
    """Name the cause of an exception that is the script's own, in the variant whose remedy suits it."""
    if raised.type == "ModuleNotFoundError":
        return "python-error:missing-module"
    if raised.type == "FileNotFoundError" and raised.file.endswith("subprocess.py"):
        return "python-error:missing-program"
    if raised.type == "FileNotFoundError" and " -> " in raised.message:
        return "python-error:rename"
    return "python-error:missing-file" if missing_file(f"{raised.type}: {raised.message}") else "python-error"


THE_SCRIPTS = Signature(
    "exception", "root", "", says="The script raised {type}.", causes=lambda context: [context.values["script_error"]]
)
_UNKNOWN = Signature("unknown-exception", "unknown", "", says="The job raised {type}.", causes="unknown")
ABOUT_THE_NETWORK = Signature("network-exception", "unknown", "", says="The job raised {type}.", causes="unknown")
_UNREACHED = Signature(
    "unreached-exception", "unknown", "", says="The job could not reach {host}, and raised {type}.", causes="unknown"
)


def _describes(clue: Clue, exception: LoggedException) -> bool:
    """Say whether a clue is a match in an exception, or in an earlier copy of it."""
    text = f"{exception.raised.type}: {exception.raised.message}"
    return 0 <= clue.position - exception.position <= len(text) or bool(clue.signature.regex.search(text))


def _is_described(exception: LoggedException, clues: Sequence[Clue]) -> bool:
    return any(_describes(clue, exception) for clue in clues if clue.signature.role in FAILED)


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
    failures = [clue.position for clue in log.clues if clue.signature.role in (*CAUSES, "killed", "echo")]
    failures += [other.position for other in log.exceptions if not other.raised.survived]
    if exception.raised.ignored:
        return bool(failures) or log.has_progress
    return exception.raised.trained_on and any(position > exception.position + LOOK_AHEAD for position in failures)


def was_survived(clue: Clue, log: Log) -> bool:
    """Say whether a cause stands only in exceptions that the job has trained on after, until something else failed."""
    copies = [each for each in log.exceptions if _describes(clue, each)] if clue.signature.role == "root" else []
    return bool(copies) and all(each.raised.trained_on and _is_beside_the_point(each, log) for each in copies)


def _signature_of(raised: Raised) -> Signature:
    if raised.is_about_the_network:
        return _UNREACHED if raised.unreached_address else ABOUT_THE_NETWORK
    return THE_SCRIPTS if raised.is_the_scripts else _UNKNOWN


def exception_clues(log: Log) -> list[Clue]:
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
