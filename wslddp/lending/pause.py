"""The owner takes a lent PC back, at once and for a stated time. That is stored, so it outlasts a restart."""

import re
import time
from contextlib import suppress
from pathlib import Path

from wslddp import interrupts, pairs, stored
from wslddp.findings import Problem
from wslddp.jobs import folder
from wslddp.jobs.folder import Job, JobRecord
from wslddp.linux import end_work

FORMAT = 1
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_LONGEST = 30 * _SECONDS["d"]
_FOR_THE_JOBS = 7  # seconds, of which their workers get 5
_FOR_THE_NEWS = 0.5  # to reach the borrower
_FOR_THE_REST = 1


class _Pause(stored.Versioned, kw_only=True):
    format: int = FORMAT
    until: float  # seconds since 1970


def _path() -> Path:
    return pairs.folder() / "pause.json"


def parse_duration(text: str) -> float:
    """Read a time such as 90m, 3h or 1h30m as seconds. Raises ValueError."""
    part = r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?(d|h|min|m|s) ?"
    if not re.fullmatch(f"(?:{part}){{1,4}}", words := text.strip().lower()):
        raise ValueError("--pause takes a time with its unit, as in 90m, 3h or 2d.")
    seconds = sum(float(number) * _SECONDS[unit[0]] for number, unit in re.findall(part, words))
    if not 0 < seconds <= _LONGEST:
        raise ValueError("--pause takes more than no time, and up to 30d. For longer, end `wslddp serve`.")
    return seconds


def seconds_left() -> float:
    """0 if the PC is not paused. A file that cannot be read keeps it paused, until --unpause removes that."""
    try:
        return max(stored.decode(_path().read_bytes(), _Pause, FORMAT, _path()).until - time.time(), 0)
    except FileNotFoundError:
        return 0
    except (OSError, ValueError, Problem):
        return _LONGEST


def begin(seconds: float) -> None:
    with pairs.locked():
        stored.write(_path(), stored.as_json(_Pause(until=time.time() + seconds)))


def end() -> None:
    _path().unlink(missing_ok=True)


def borrowers_jobs() -> dict[Job, JobRecord]:
    """Give the jobs that run here for borrowers."""
    found = {}
    for job in folder.all_jobs():
        with suppress(Problem):
            if job.is_alive and (record := job.read()).borrower:
                found[job] = record
    return found


def send_the_jobs_away() -> list[JobRecord]:
    """Have the borrowers' jobs leave this PC, so that they tell their controllers why. Gives those that there were."""
    jobs, deadline = borrowers_jobs(), time.monotonic() + _FOR_THE_JOBS
    for job in jobs:
        job.ask_to_end(interrupts.LEAVE)
    while any(job.is_alive for job in jobs) and time.monotonic() < deadline:
        time.sleep(0.05)
    time.sleep(_FOR_THE_NEWS if jobs else 0)
    return list(jobs.values())


def clear_the_pc() -> list[JobRecord]:
    """End all that runs for borrowers within ten seconds, and give the jobs among that."""
    jobs = send_the_jobs_away()
    end_work.end(grace=_FOR_THE_REST)
    return jobs
