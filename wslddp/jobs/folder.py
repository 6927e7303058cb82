"""The jobs of this PC's user. Each is a numbered folder with a spec, a record, a log, and its process's lock."""

import math
import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec.structs import replace

from wslddp import stored
from wslddp.files.saves.agreed import Agreed
from wslddp.findings import Problem
from wslddp.state_folder import state_folder
from wslddp.text import first_few

FORMAT = 2
MOST_QUEUED = 50
KEPT = 20  # jobs that have ended
KEPT_FROM_THE_QUEUE = 2 * MOST_QUEUED  # besides those, so that a sweep does not push its own first trials out
JobState = Literal["waiting", "running", "finished", "failed", "stopped"]
Phase = Literal["queued", "gathering", "preparing", "running", "stopping", "collecting", "ended"]
_Content = TypeVar("_Content")
_OWN_PART, _TEMPORARY = "part", "wslddp-job-"


class JobRecord(msgspec.Struct, frozen=True, kw_only=True):
    """How far a job has come. It holds no password, and no value of --env."""

    format: int = FORMAT
    created: float = msgspec.field(default_factory=time.time)
    state: JobState = "waiting"
    attempt: int = 1
    status: int | None = None  # None until the job ends, and for one whose process was killed
    pcs: tuple[str, ...] = ()
    command: str = ""  # the script and its arguments
    resume: str = ""  # the command line that starts the job again
    variables: tuple[str, ...] = ()  # the names that --env has given
    controller: str = ""  # the PC that has started this as its part in a job; empty if it was typed here
    borrower: str = ""  # the paired PC, if it has come through `wslddp serve`
    token: str = ""  # by which all its PCs know it
    # From format 2 on:
    phase: Phase | None = None
    waits_for: str = ""  # in the queue
    is_from_the_queue: bool = False
    has_started: bool = False  # torchrun has
    controllers_job: str = ""  # its number on the controller
    parts: dict[str, str] = {}  # on the controller: its number on each remote PC

    @property
    def is_active(self) -> bool:
        return self.state in ("waiting", "running")

    @property
    def never_ran(self) -> bool:
        """Whether it was still in the queue when its process was ended, as by a restart."""
        was_cut_off = self.state == "failed" and (self.status is None or self.status > 128)
        return was_cut_off and self.is_from_the_queue and not self.has_started


def jobs_folder() -> Path:
    return state_folder("jobs")


class Job:
    """One job's folder."""

    def __init__(self, path: Path) -> None:
        self.path, self.id = path, path.name
        self._record: JobRecord | None = None  # as this process has last written it

    @property
    def own_part(self) -> "Job":
        """The part that a controller has in its own job."""
        return Job(self.path / _OWN_PART)

    @property
    def whole(self) -> "Job | None":
        """The job whose `own_part` this is."""
        return Job(self.path.parent) if self.id == _OWN_PART else None

    def lock(self) -> int:
        """Take the lock, and give its descriptor. The job is alive for as long as a process has that open."""
        descriptor = stored.open_lock(self.path / "lock")
        stored.lock(descriptor, seconds=math.inf)
        return descriptor

    @property
    def is_alive(self) -> bool:
        return stored.is_locked(self.path / "lock")

    def read(self) -> JobRecord:
        """Read the record. A job whose process is gone without a word, as after a reboot, has failed.

        Raises Problem if the record cannot be used.
        """
        was_alive, path = self.is_alive, self.path / "job.json"
        try:
            record = stored.decode(path.read_bytes(), JobRecord, FORMAT, path)
        except (OSError, ValueError) as error:
            raise Problem("job-unreadable", path=self.path, reason=getattr(error, "strerror", error)) from None
        if record.is_active and not was_alive:
            return replace(record, state="failed", phase="ended", waits_for="")
        return record

    def write(self, record: JobRecord) -> None:
        self._record = record
        stored.write(self.path / "job.json", stored.as_json(record))

    @property
    def record(self) -> JobRecord:
        """The record of the job that this process runs."""
        self._record = self._record or self.read()
        return self._record

    def store(self, name: Literal["spec", "plan"], content: object) -> None:
        stored.write(self.path / f"{name}.json", stored.AnyTextJson.encode(content), private=True)

    def load(self, name: Literal["spec", "plan"], kind: type[_Content], newest_format: int) -> _Content:
        """Read what `store` has written. Raises Problem."""
        path = self.path / f"{name}.json"
        try:
            return stored.decode(path.read_bytes(), kind, newest_format, path, stored.AnyTextJson)
        except (OSError, ValueError) as error:
            raise Problem("job-unreadable", path=self.path, reason=getattr(error, "strerror", error)) from None

    def ask_to_end(self, signal_number: int) -> None:
        """Have the job act as if it had got a signal. Unlike a process id, a file cannot come to mean another."""
        (self.path / f"signal-{int(signal_number)}").touch()

    def take_signals(self) -> list[int]:
        """Give the signals that have been asked for since the last call."""
        requests = list(self.path.glob("signal-[0-9]*"))
        for request in requests:
            request.unlink(missing_ok=True)
        return [int(request.name.removeprefix("signal-")) for request in requests]

    def note_attention(self) -> None:
        """Show a part that its controller is still there."""
        with suppress(OSError):
            os.utime(self.path / "lock")

    @property
    def last_attention(self) -> int:
        """A number that changes with each `note_attention`."""
        with suppress(OSError):
            return (self.path / "lock").stat().st_mtime_ns
        return 0

    def note_agreed(self, agreed: Agreed) -> None:
        """Tell a part what its controller has heard of all PCs' saves."""
        with suppress(OSError):
            stored.write(self.path / "agreed", msgspec.json.encode(agreed))

    @property
    def agreed(self) -> Agreed:
        with suppress(OSError, ValueError):
            return msgspec.json.decode((self.path / "agreed").read_bytes(), type=Agreed)
        return Agreed()

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def remove_if_temporary(self) -> None:
        if self.path.parent.name.startswith(_TEMPORARY):
            shutil.rmtree(self.path.parent, ignore_errors=True)


def _numbered(folder: Path) -> list[Job]:
    paths = [path for path in folder.glob("[0-9]*") if path.name.isdecimal()]
    return [Job(path) for path in sorted(paths, key=lambda path: int(path.name), reverse=True)]


def all_jobs() -> list[Job]:
    """List the jobs, the newest first."""
    return [job for job in _numbered(jobs_folder()) if (job.path / "job.json").exists()]


def find(typed: str | None) -> Job:
    """Give the job with this number, or else the newest. Raises Problem if there is none."""
    jobs = all_jobs()
    if not jobs:
        raise Problem("no-such-job", variant="none")
    if found := [job for job in jobs if typed is None or job.id == typed.strip()]:
        return found[0]
    raise Problem("no-such-job", job=typed, jobs=first_few([job.id for job in jobs]))


def _is_from_the_queue(job: Job) -> bool:
    with suppress(Problem):
        return job.read().is_from_the_queue
    return False


def _make_room(folder: Path) -> None:
    ended = {job: _is_from_the_queue(job) for job in _numbered(folder) if not job.is_alive}
    queued, others = [job for job in ended if ended[job]], [job for job in ended if not ended[job]]
    for old in (*queued[KEPT_FROM_THE_QUEUE - 1 :], *others[KEPT - 1 :]):
        old.remove()


def _create_in(folder: Path, record: JobRecord, spec: object) -> tuple[Job, int]:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    _make_room(folder)
    while True:
        job = Job(folder / str(max((int(each.id) for each in _numbered(folder)), default=0) + 1))
        with suppress(FileExistsError):  # another run has been quicker
            job.path.mkdir()
            lock = job.lock()
            job.store("spec", spec)
            job.write(record)
            return job, lock


def create_temporary(record: JobRecord, spec: object) -> tuple[Job, int]:
    """Make a job that `wslddp jobs` does not list, and give it with its lock."""
    return _create_in(Path(tempfile.mkdtemp(prefix=_TEMPORARY)), record, spec)


def create(record: JobRecord, spec: object, *, must_be_found: bool = False) -> tuple[Job, int]:
    """Make a new job, and give it with its lock. The oldest that have ended make room. Raises Problem.

    Where the home folder cannot be written, as in some containers, a job that no one has to find again is temporary.
    """
    try:
        return _create_in(jobs_folder(), record, spec)
    except OSError as error:
        if must_be_found:
            raise Problem("job-unstorable", path=jobs_folder(), reason=error.strerror) from None
    return create_temporary(record, spec)
