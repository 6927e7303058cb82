"""Keep a sync and a job out of each other's way. The lock is on the folder itself, so it leaves no file behind."""

import os
from contextlib import ExitStack, suppress
from pathlib import Path

from wslddp import stored
from wslddp.files.location import is_too_wide

_FOR_A_SYNC = 30  # seconds in which it puts its files into place


def _lock(folder: bytes, until: ExitStack, *, shared: bool, seconds: float = 0) -> bool:
    """Lock a folder. One that is not there, or whose file system has no locks, counts as locked."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        until.callback(os.close, descriptor)
        return stored.lock(descriptor, shared=shared, seconds=seconds)
    return True


def used_by_a_job(folder: str) -> ExitStack:
    """Keep syncs away from a job's folder, and from any project that it is a part of, until the result is closed."""
    until = ExitStack()
    for each in (Path(folder), *Path(folder).parents):
        if not is_too_wide(str(each)):
            _lock(bytes(each), until, shared=True, seconds=_FOR_A_SYNC)
    return until


def keep_jobs_out(folder: bytes, until: ExitStack) -> bool:
    """Keep any job from starting in a folder for a while. False if one runs there."""
    return _lock(folder, until, shared=False)


def is_in_use(folder: bytes) -> bool:
    with ExitStack() as for_a_moment:
        return not keep_jobs_out(folder, for_a_moment)
