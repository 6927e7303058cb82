"""Records in a stream of bytes: each has four bytes of length before it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Protocol

import msgspec

from wslddp.stored import Versioned, require_format

_LARGEST = 1 << 27


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def header(size: int) -> bytes:
    return size.to_bytes(4, "big")


def framed(body: bytes) -> bytes:
    return header(len(body)) + body


def read(stream: Readable) -> bytes:
    """Read one record. Raises EOFError if the stream ends before the record does, or holds no record."""
    size = int.from_bytes(start := stream.read(4), "big")
    if len(start) < 4 or size > _LARGEST or len(body := stream.read(size)) < size:
        raise EOFError
    return body


def stored(path: bytes, kind: Any, *, skip: int = 0) -> Iterator[Any]:
    """Read a file of MessagePack records, after the first `skip`, as far as it is whole. It need not be there."""
    decoder = msgspec.msgpack.Decoder(kind)
    with suppress(FileNotFoundError, EOFError, ValueError), open(path, "rb") as file:
        for _ in range(skip):
            read(file)
        while True:
            yield decoder.decode(read(file))


def format_of(path: bytes, newest: int) -> int | None:
    """Give the format that a file's first record names; None if it has none. Raises Problem for a newer one."""
    first: Versioned | None = next(stored(path, Versioned), None)
    if first is None:
        return None
    require_format(first.format, newest, path)
    return first.format
