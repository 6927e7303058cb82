"""Single actions on the disk, for paths that have passed the guard."""

import errno
import os
import shutil
from contextlib import suppress

from wslddp.files.root import ARRIVING


def flush(full: bytes) -> None:
    """Make a file, or a folder's list of names, outlast a loss of power."""
    if os.path.islink(full):
        return
    descriptor = os.open(full, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # which a file system says that cannot flush a folder
            raise
    finally:
        os.close(descriptor)


def remove(full: bytes) -> None:
    """Delete something of our own, if it is there."""
    if os.path.isdir(full) and not os.path.islink(full):
        shutil.rmtree(full)
    else:
        with suppress(FileNotFoundError):
            os.unlink(full)


def move(source: bytes, target: bytes) -> None:
    """Rename something, also onto another disk. The target is never half there."""
    try:
        os.replace(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        remove(beside := os.path.join(os.path.dirname(target), ARRIVING))
        if os.path.isdir(source) and not os.path.islink(source):
            shutil.copytree(os.fsdecode(source), os.fsdecode(beside), symlinks=True)
        else:
            shutil.copy2(os.fsdecode(source), os.fsdecode(beside), follow_symlinks=False)
        flush(beside)
        os.replace(beside, target)
        remove(source)


def nearest_existing(full: bytes) -> bytes:
    """Give a path itself, or else the nearest folder above it that is there."""
    while not os.path.lexists(full):
        full = os.path.dirname(full)
    return full
