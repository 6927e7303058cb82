"""One PC's part in a job that a seat controls. It is a process of its own, so that it outlives a lost connection."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from wslddp.files.saves.agreed import Agreed
from wslddp.findings import Problem
from wslddp.jobs import credentials, folder
from wslddp.jobs.folder import Job, JobRecord
from wslddp.jobs.log import LogReader, LogWriter, Position
from wslddp.state_folder import borrower

_WAIT_FOR_NEWS = 0.3  # seconds
_TO_END = 10  # seconds, for what is left of an earlier attempt


class Start(msgspec.Struct, tag=True):
    """Asks for `wslddp run` to be started, with no terminal."""

    record: JobRecord
    arguments: list[bytes]  # after `run`
    directory: bytes
    variables: dict[str, str]  # which reach no command line and no file
    inside: bytes = b""  # on the controller itself: the folder of the whole job


class Follow(msgspec.Struct, tag=True):
    """Asks for a part's log from a position on. The answer to Start is the first such request."""

    part: bytes
    position: Position
    signal: int = 0  # to end it with
    agreed: Agreed = Agreed()


class News(msgspec.Struct, tag=True):
    """The answer to Follow."""

    lines: bytes
    position: Position
    is_over: bool  # the part has ended, and its log has no more


def _earlier_part(request: Start) -> Job | None:
    """Find the folder that earlier attempts of the same job have had here."""
    if request.inside:
        part = Job(Path(os.fsdecode(request.inside))).own_part
        part.path.mkdir(exist_ok=True)
        return part
    for job in folder.all_jobs():
        with suppress(Problem):
            if job.read().token == request.record.token:
                return job
    return None


def _take_over(part: Job, record: JobRecord) -> int:
    """End what still runs in a part's folder, and give its lock."""
    deadline = time.monotonic() + _TO_END
    while part.is_alive:
        if time.monotonic() > deadline:
            raise Problem("no-answer", program="The last attempt's wslddp", reason="it does not end")
        part.ask_to_end(signal.SIGTERM)
        time.sleep(0.5)
    lock = part.lock()
    part.take_signals()
    part.write(replace(record, created=part.read().created) if (part.path / "job.json").exists() else record)
    return lock


def start(request: Start) -> Follow:
    """Start a part. It gets the lock from us, so it counts as alive from the first moment."""
    record = replace(request.record, created=time.time(), borrower=borrower())  # by this PC's clock
    if part := _earlier_part(request):
        lock = _take_over(part, record)
    else:
        part, lock = folder.create(record)
    log = LogWriter(part)
    following = Follow(os.fsencode(part.path), log.position())
    # -m would look for wslddp in the project's folder first, so the part goes there by itself.
    command = [sys.executable, "-m", "wslddp", "run", f"--part={part.path}"]
    inherited = credentials.left_out_of(os.environ) if record.borrower else os.environ  # the profile has run by now
    try:
        subprocess.Popen(
            [*command, b"--in=" + request.directory, *request.arguments],
            stdin=subprocess.DEVNULL,
            stdout=log.descriptor,
            stderr=log.descriptor,
            cwd="/",
            env={**inherited, **request.variables},
            pass_fds=[lock],
            start_new_session=True,
        )
    finally:
        os.close(lock)
        log.close()
    return following


class Follower:
    """Answers Follow. It keeps its place in the log, so that the part waits for a slow connection."""

    def __init__(self) -> None:
        self._reader: LogReader | None = None
        self._part = b""

    def follow(self, request: Follow) -> News:
        part = Job(Path(os.fsdecode(request.part)))
        if self._reader is None or (self._part, self._reader.position) != (request.part, request.position):
            if self._reader:
                self._reader.close()
            self._part, self._reader = request.part, LogReader(part, request.position)
        part.note_attention()
        if request.agreed != part.agreed:
            part.note_agreed(request.agreed)
        if request.signal and part.is_alive:
            part.ask_to_end(request.signal)
        lines = self._reader.wait(_WAIT_FOR_NEWS)
        return News(lines or b"", self._reader.position, is_over=lines is None)
