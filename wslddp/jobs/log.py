"""A job's log: its output and its events, in numbered files. The job writes it, and never waits long for a reader.

The oldest files make room. So the facts are also kept apart, each with the place that it has had among the output.
"""

import math
import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from wslddp import events, stored
from wslddp.jobs.folder import FORMAT, Job

FILE_BYTES = 1 << 20
KEPT_FILES = 16
MOST_FACT_BYTES = 32 << 20
_FOR_A_SLOW_READER = 2  # seconds
_POLL = 0.02
_GAP = events.Paragraph("(Some output is left out here, since a job's log keeps only its end.)")
Position = tuple[int, int]  # a file's number, and an offset in it


class _KeptFact(msgspec.Struct):
    position: Position
    event: events.Event


def _keep_apart(job: Job, position: Position, event: events.Event) -> None:
    """Add a fact to the job's file of them. Each starts on a new line, in case the last was cut short."""
    with open(os.open(job.path / "events", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab") as file:
        if file.tell() == 0:
            file.write(msgspec.json.encode(stored.Versioned(FORMAT)))
        if file.tell() < MOST_FACT_BYTES:
            file.write(b"\n" + msgspec.json.encode(_KeptFact(position, event)))


def _facts_between(job: Job, start: Position, end: Position) -> Iterator[events.Event]:
    """Give the facts of a stretch of the log that is gone. A log of format 1 has kept none."""
    with suppress(FileNotFoundError), open(job.path / "events", "rb") as file:
        for line in file:
            with suppress(ValueError):
                if start <= (kept := msgspec.json.decode(line, type=_KeptFact)).position < end:
                    yield kept.event


def _path(job: Job, number: int) -> Path:
    return job.path / f"log.{number}"


def _numbers(job: Job) -> list[int]:
    return sorted(int(path.suffix[1:]) for path in job.path.glob("log.*") if path.suffix[1:].isdecimal())


def _remove_when_read(path: Path) -> None:
    """Remove the oldest file. A reader that is still in it gets a moment, and one that is paused no more than that."""
    with open(path, "rb") as file:
        stored.lock(file.fileno(), seconds=_FOR_A_SLOW_READER)
        path.unlink()


class LogWriter:
    """Adds to the end of a job's log."""

    def __init__(self, job: Job) -> None:
        self._job, self._writing = job, threading.RLock()
        self._open(max(_numbers(job), default=0))

    def _open(self, number: int) -> None:
        self.descriptor = os.open(_path(self._job, number), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        self._number = number
        is_new = self.position()[1] == 0
        self._is_torn = not is_new  # an earlier writer may have died in the middle of a line
        if is_new:
            self.write(events.Header(FORMAT))

    def position(self) -> Position:
        """Give the place where the next event will stand."""
        return self._number, os.fstat(self.descriptor).st_size

    def _go_on_in_a_new_file(self) -> None:
        full = self.descriptor
        self._open(self._number + 1)
        os.close(full)
        for number in _numbers(self._job)[:-KEPT_FILES]:
            _remove_when_read(_path(self._job, number))

    def write(self, event: events.Event) -> None:
        """Add an event. One that the disk has no room for is dropped, and the job goes on."""
        with self._writing, suppress(OSError):
            if self.position()[1] >= FILE_BYTES:
                self._go_on_in_a_new_file()
            if isinstance(event, events.Fact):
                _keep_apart(self._job, self.position(), event)
            line = (b"\n" if self._is_torn else b"") + events.to_line(event)
            self._is_torn = True  # unless all of it gets written
            self._is_torn = os.write(self.descriptor, line) < len(line)

    def close(self) -> None:
        os.close(self.descriptor)


class LogReader:
    """Reads a job's log, also while it grows."""

    def __init__(self, job: Job, position: Position = (0, 0)) -> None:
        self._job, self.position = job, position
        self._file: BinaryIO | None = None

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None

    def _whole_lines(self) -> bytes:
        """Read on in the present file. Raises FileNotFoundError if that is gone."""
        number, offset = self.position
        if self._file is None:
            self._file = _path(self._job, number).open("rb")
            stored.lock(self._file.fileno(), shared=True, seconds=math.inf)
        data = os.pread(self._file.fileno(), 2 * FILE_BYTES, offset)
        lines = data[: data.rfind(b"\n") + 1]
        self.position = number, offset + len(lines)
        return lines

    def read(self) -> bytes:
        """Give the next whole lines; none if there are no more for now."""
        while True:
            later = [number for number in _numbers(self._job) if number > self.position[0]]
            try:
                lines, is_missed = self._whole_lines(), False
            except FileNotFoundError:
                lines, is_missed = b"", True
            if lines or not later:
                return lines
            is_missed |= later[0] > self.position[0] + 1
            self.close()
            left_off, self.position = self.position, (later[0], 0)
            if is_missed:
                return b"".join(map(events.to_line, [*_facts_between(self._job, left_off, self.position), _GAP]))

    def wait(self, seconds: float) -> bytes | None:
        """Give the next lines, or none after this time. None if the job has ended and all has been read."""
        deadline = time.monotonic() + seconds
        while True:
            was_alive = self._job.is_alive
            if lines := self.read():
                return lines
            if not was_alive or time.monotonic() > deadline:
                return b"" if was_alive else None
            time.sleep(_POLL)


def events_in(job: Job, lines: bytes) -> Iterator[events.Event]:
    """Decode lines of a job's log. Raises Problem for a newer format."""
    for event in events.from_lines(lines):
        if isinstance(event, events.Header):
            stored.require_format(event.format, FORMAT, job.path)
        yield event


def stored_events(job: Job, *, only_the_end: bool = False) -> Iterator[events.Event]:
    """Give the events that the log holds now."""
    numbers = _numbers(job) or [0]
    reader = LogReader(job, (numbers[-2:][0] if only_the_end else 0, 0))
    try:
        while reader.position[0] <= numbers[-1] and (lines := reader.read()):
            yield from events_in(job, lines)
    finally:
        reader.close()
