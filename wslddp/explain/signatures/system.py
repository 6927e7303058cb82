"""The messages about one PC: its memory and disk, its Python, and how a process has ended."""

from wslddp.explain import causes
from wslddp.explain.signature import Signature as S

# How each launcher, and a shell, tells a worker's exit status or the signal that ended it.
_STATUS_ANCHORS = (
    "failed (exitcode:|Root Cause (first observed|exits with return code|terminated with code|terminated with exit code"
    "|terminated with signal|returned non-zero exit status|died with <Signals|exited on signal|killed by signal"
    "|Exited with exit code|exited with code|Caught signal|Signal (SIG"
)
_BEFORE_A_STATUS = (
    r"(failed \(exitcode:|Root Cause \(first observed.{0,400}?exitcode :|exits with return code =|terminated with (exit )?code"
    r"|returned non-zero exit status|exited with (exit )?code)"
)
_BEFORE_A_SIGNAL = (
    r"(terminated with signal|died with <Signals\.|(exited on|caught) signal \d+ \(|killed by signal:|Signal \d+ \()"
)
_NOT_IN_A_SENTENCE = r"(?<![a-z])(?<![a-z][^\S\n])"


def _ended_by(number: int, name: str, description: str) -> str:
    """Write the pattern for a process that this signal has ended. Shells report it as 128 plus its number."""
    by_status = rf"{_BEFORE_A_STATUS} (-{number}|{128 + number})(?!\d)"
    return rf"{by_status}|{_BEFORE_A_SIGNAL} ({name}|{description})|{_NOT_IN_A_SENTENCE}(?-i:{description})(?=\s*(\(core|python|torchrun|\n|$))"


# fmt: off
ROWS = (
    S("shm", "root", "insufficient shared memory|out of shared memory|unable to write to file </torch|unable to open shared memory|unable to allocate shared memory|unable to mmap",
      r"insufficient shared memory|out of shared memory|unable to (write to file </torch|(open|allocate) shared memory|mmap \d+ bytes from file </torch)",
      "A data loader could not get shared memory.", "shared-memory"),
    S("cpu-memory", "root", "can't allocate memory|Cannot allocate memory|std::bad_alloc|MemoryError|not enough memory: you tried",
      r"can't allocate memory|Cannot allocate memory|std::bad_alloc|(?<!OutOf)MemoryError|not enough memory: you tried",
      "Memory could not be allocated.", "out-of-memory"),
    S("oom-killer", "root", "Out of memory: Killed process|oom-kill|oom_kill|OOMKilled",
      r"Out of memory: Killed process|oom[-_]kill(:| event)|OOMKilled(?!\W*false)", "Linux killed a process for lack of memory.",
      "out-of-memory"),
    S("disk", "root", "No space left on device|Disk quota exceeded|PytorchStreamWriter failed writing", "",
      "A file could not be written.", "disk-full shared-memory"),
    S("no-port", "root", "[Errno 99] Cannot assign requested address", r"\[Errno 99\] Cannot assign requested address",
      "A connection found no port to call from.", "port-range-exhausted"),
    S("port-taken", "root", "[Errno 98] Address already in use", r"\[Errno 98\] Address already in use",
      "A server could not listen on its port.", "port-in-use"),
    S("no-name", "root", "gaierror: [Errno", r"(?<![(\"'])socket\.gaierror: \[Errno -\d\]", "A name could not be looked up.",
      causes.failed_lookup),
    S("download", "root", "We couldn't connect to 'http|HTTPSConnectionPool(|urlopen error",
      r"We couldn't connect to 'http|Error:.{0,40}?HTTPSConnectionPool\(|URLError: <urlopen error", "A download failed.",
      "download-failed"),
    S("usage", "root", ".py: error:", r"\.py: error: (unrecognized|the following|argument|invalid|ambiguous)",
      "The script refused its arguments.", "python-error"),
    S("no-script", "root", "can't open file", r"can't open file '", "Python could not open the script.", "python-error"),
    S("killed", "killed", f"{_STATUS_ANCHORS}|Killed", _ended_by(9, "SIGKILL", "Killed"),
      "A worker was killed, which is usually Linux running out of memory.", "out-of-memory worker-crashed:otherwise"),
    S("bus-error", "killed", f"{_STATUS_ANCHORS}|Bus error", _ended_by(7, "SIGBUS", "Bus error"),
      "A worker died of a bus error, which is usually shared memory running out.", "shared-memory worker-crashed:otherwise"),
    S("segfault", "killed", f"{_STATUS_ANCHORS}|Segmentation fault", _ended_by(11, "SIGSEGV", "Segmentation fault"),
      "A worker crashed with a segmentation fault (signal 11, status -11).", "worker-crashed"),
    S("signal", "ending", "death signal, shutting down|got signal:", r"Received \S{1,20} death signal|Process \d+ got signal: \d+",
      "The job was stopped from outside.", causes.stopped),
    S("interrupt", "ending", "KeyboardInterrupt", "", "The job was stopped with Ctrl-C.", causes.stopped),
    S("crashed", "ending", _STATUS_ANCHORS, rf"{_BEFORE_A_STATUS} (?P<status>-?[1-9]\d*)",
      "A worker ended with status {status}.", "worker-crashed"),
    S("signalled", "ending", _STATUS_ANCHORS, rf"{_BEFORE_A_SIGNAL} (?P<signal>\w+)", "A worker was ended by {signal}.",
      "worker-crashed"),
    S("child-failed", "ending", "ChildFailedError", "", "torchrun says that a worker failed.", "worker-crashed"),
)
