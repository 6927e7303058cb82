"""One PC's part in a job that a seat controls. It is a process of its own, so that it outlives a lost connection."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from wslddp import stored
from wslddp.files.saves.agreed import Agreed
from wslddp.findings import Problem
from wslddp.jobs import credentials, folder, live
from wslddp.jobs.folder import Job, JobRecord
from wslddp.jobs.live import Sample
from wslddp.jobs.log import LogReader, LogWriter, Position
from wslddp.jobs.plan import AttemptPlan
from wslddp.jobs.spec import JobSpec
from wslddp.state_folder import borrower
from wslddp.verify.spec import VerifySpec

_WAIT_FOR_NEWS = 0.3  # seconds
_TO_END = 10  # seconds, for what is left of an earlier attempt


class Start(msgspec.Struct, tag=True):
    """Asks for this PC's part in an attempt to be started, with no terminal."""

    record: JobRecord
    spec: bytes  # a JobSpec, and an AttemptPlan. MessagePack could not carry all of their text, so they are JSON.
    plan: bytes
    variables: dict[str, str]  # which reach no command line and no file
    inside: bytes = b""  # on the controller itself: the folder of the whole job


class StartVerify(msgspec.Struct, tag=True):
    """Asks for this PC's part in a verify."""

    spec: VerifySpec
    plan: bytes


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
    sample: Sample | None = None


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
    live.forget_the_samples(part)
    part.write(replace(record, created=part.read().created) if (part.path / "job.json").exists() else record)
    return lock


def plan_of(request: Start | StartVerify) -> AttemptPlan:
    return stored.AnyTextJson.decode(request.plan, AttemptPlan)


def _spawn(command: str, part: Job, stdin: int, variables: Mapping[str, str], inherited: Sequence[int]) -> Follow:
    """Start a hidden command of ours, which finds its spec and its plan in the part's folder."""
    log = LogWriter(part)
    following = Follow(os.fsencode(part.path), log.position())
    with closing(log):
        subprocess.Popen(
            [sys.executable, "-m", "wslddp", command, part.path],
            stdin=stdin,
            stdout=log.descriptor,
            stderr=log.descriptor,
            cwd="/",  # -m would look for wslddp in the project's folder first, so the part goes there by itself
            env={**credentials.for_this_work(), **variables},
            pass_fds=inherited,
            start_new_session=True,
        )
    return following


def start(request: Start, reservation: Sequence[int]) -> Follow:
    """Start a part. It gets the lock and the PC's reservation from us, so both hold from the first moment."""
    record = replace(request.record, created=time.time(), borrower=borrower())  # by this PC's clock
    spec = stored.AnyTextJson.decode(request.spec, JobSpec)
    if part := _earlier_part(request):
        lock = _take_over(part, record)
    else:
        part, lock = folder.create(record, spec)
    try:
        part.store("spec", spec)
        part.store("plan", plan_of(request))
        return _spawn("part", part, subprocess.DEVNULL, request.variables, [lock, *reservation])
    finally:
        os.close(lock)


def start_verify(request: StartVerify) -> Follow:
    """Start this PC's verify. Its input is a pipe that stays open until we end, which ends it too."""
    part, lock = folder.create_temporary(JobRecord(), request.spec)
    lifeline, _ = os.pipe()
    try:
        part.store("plan", plan_of(request))
        return _spawn("verify-part", part, lifeline, {}, [lock])
    finally:
        os.close(lifeline)
        os.close(lock)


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
        return News(lines or b"", self._reader.position, lines is None, live.own_sample(part))
