"""Text: how a file is encoded, other people's text made safe for a terminal, and lists and sizes in words."""

import codecs
import os
import shlex
import time
from collections.abc import Iterable, Sequence

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",  # before UTF-16's, which it starts with
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


def byte_order_mark(data: bytes) -> tuple[bytes, str]:
    """Give the mark that a file starts with, and the encoding that it stands for. With none, that is UTF-8."""
    return next(((mark, codec) for mark, codec in _MARKS.items() if data.startswith(mark)), (b"", "utf-8"))


def printable(text: str) -> str:
    """Show control characters as escapes, so that text cannot steer a terminal. Line ends stay."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in text)


def one_line(text: str, limit: int = 300) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= limit else line[: limit - 3] + "..."


def shell_path(path: str) -> str:
    """Quote a path for a shell. A ~/ at its start still means the home folder."""
    return f"~/{shlex.quote(path[2:])}" if path.startswith("~/") else shlex.quote(path)


def listed(items: Iterable[object]) -> str:
    """Join items as in 'a, b and c'."""
    words = [str(item) for item in items]
    return " and ".join([", ".join(words[:-1]), words[-1]]) if len(words) > 1 else "".join(words)


def first_few(items: Sequence[object], most: int = 4) -> str:
    """List items, and only count those beyond the first few."""
    return listed(items if len(items) <= most + 1 else [*items[:most], f"{len(items) - most:,} more"])


def first_paths(paths: Sequence[bytes]) -> str:
    return first_few([os.fsdecode(path) for path in paths])


def files_in_words(count: int) -> str:
    return f"{count:,} file{'s' if count != 1 else ''}"


def counted(noun: str, items: Iterable[object]) -> str:
    """Put a noun before a list, as in 'port 1' or 'ports 1 and 2-9'."""
    words = [str(item) for item in items]
    plural = len(words) > 1 or any("-" in word for word in words)
    return f"{noun}{'s' if plural else ''} {listed(words)}"


def _scaled(value: float, unit: str) -> str:
    prefix = 0
    while value >= 999.5 and prefix < 4:
        value, prefix = value / 1000, prefix + 1
    return f"{value:.3g} {' kMGT'[prefix].strip()}{unit}"


def byte_size(size: float) -> str:
    return _scaled(size, "B")


def memory_size(size: float) -> str:
    """Write a size in the unit that GPUs and .wslconfig count memory in."""
    return f"{round(size / 2**30, 1):g} GiB"


def bit_rate(bytes_per_second: float) -> str:
    return _scaled(8 * bytes_per_second, "bit/s")


def time_span(seconds: float) -> str:
    """Write a longer time in its one largest unit, as in '90 s' or '3 h'."""
    units = (("d", 86400), ("h", 3600), ("min", 60))
    return next((f"{seconds // size:.0f} {unit}" for unit, size in units if seconds >= 2 * size), f"{seconds:.0f} s")


def time_of_day(moment: float) -> str:
    """Write a moment by this PC's clock, with its day unless that is today."""
    is_today = time.localtime(moment)[:3] == time.localtime()[:3]
    return time.strftime("%H:%M" if is_today else "%H:%M on %d %B", time.localtime(moment))


def duration(seconds: float) -> str:
    return (
        f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s" if seconds < 999 else f"{seconds:.0f} s"
    )
