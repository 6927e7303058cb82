"""Read, write and lock wslddp's own files. Each carries its format, and one of a newer format is refused."""

import json
import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec

from wslddp.findings import Problem

AnyPath = str | bytes | os.PathLike[str]
_Content = TypeVar("_Content")
_BETWEEN_TRIES = 0.02  # seconds


class Versioned(msgspec.Struct):
    """The part of a file that every release can read."""

    format: int


def require_format(found: int, newest: int, path: AnyPath) -> None:
    """Raise Problem for a file that a newer release has written."""
    if found > newest:
        raise Problem("newer-format", path=os.fsdecode(path))


def decode(data: bytes, kind: type[_Content], newest: int, path: AnyPath, codec: Any = msgspec.json) -> _Content:
    """Decode a file's content, with msgspec.json, msgspec.msgpack or AnyTextJson.

    Raises Problem if its format is newer than `newest`, and ValueError if it is damaged.
    """
    try:
        require_format(codec.decode(data, type=Versioned).format, newest, path)
        content: _Content = codec.decode(data, type=kind)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    return content


def as_json(content: object) -> bytes:
    """Encode a file's content so that a person can read it."""
    return msgspec.json.format(msgspec.json.encode(content)) + b"\n"


class AnyTextJson:
    """A codec for JSON that also carries text which is not UTF-8, as a path or an argument may be."""

    @staticmethod
    def encode(content: object) -> bytes:
        return json.dumps(msgspec.to_builtins(content), indent=2).encode() + b"\n"

    @staticmethod
    def decode(data: bytes, type: type[_Content]) -> _Content:
        return msgspec.convert(json.loads(data), type)


def write(path: AnyPath, data: bytes, *, private: bool = False, flushed: bool = True) -> None:
    """Replace a file, so that it is the old one or the new one; if it is `flushed`, also when the power fails."""
    unfinished = os.fsencode(path) + b".new"
    with open(os.open(unfinished, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600 if private else 0o666), "wb") as file:
        file.write(data)
        file.flush()
        if flushed:
            os.fsync(file.fileno())
    os.replace(unfinished, os.fsencode(path))


def open_lock(path: AnyPath) -> int:
    """Open a file that is there to be locked, and make it if need be."""
    return os.open(path, os.O_RDWR | os.O_CREAT, 0o600)


def lock(descriptor: int, *, shared: bool = False, seconds: float = 0) -> bool:
    """Lock an open file or folder until it is closed. False if another keeps it for more than `seconds`.

    Those may be `math.inf`.
    """
    import fcntl  # Windows has none, and keeps none of these files

    how = (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if seconds == math.inf else fcntl.LOCK_NB)
    deadline = time.monotonic() + seconds
    while True:
        try:
            fcntl.flock(descriptor, how)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                return False
            time.sleep(_BETWEEN_TRIES)
        else:
            return True


def unlock(descriptor: int) -> None:
    import fcntl

    fcntl.flock(descriptor, fcntl.LOCK_UN)


@contextmanager
def locked(path: AnyPath) -> Iterator[None]:
    """Wait for the lock on a file or folder, and keep it during a block."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        lock(descriptor, seconds=math.inf)
        yield
    finally:
        os.close(descriptor)


def is_locked(path: AnyPath) -> bool:
    """Say whether a process keeps a file's lock to itself. Nobody does for a file that cannot be opened."""
    try:
        with open(path, "rb") as file:
            return not lock(file.fileno(), shared=True)
    except OSError:
        return False
