"""The grammar that WSL uses for .wslconfig and wsl.conf. It looks like INI and is not.

`#` starts a comment and `;` never does; quotes vanish; a backslash escapes or joins lines; the first entry for a
key wins even when its value is rejected. Positions are offsets into the text, so that an edit can leave all else.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

Accepts = Callable[[str], object]

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*")
_BLANKS = re.compile(r"[ \t]*")
_ESCAPES = {"\\": "\\", '"': '"', "b": "\b", "n": "\n", "t": "\t", "\r": "", "\n": ""}


@dataclass(frozen=True)
class Entry:
    """One key with its value, and its place in the text."""

    key: str  # 'section.name', in lower case
    value: str
    start: int
    value_start: int
    value_end: int


@dataclass
class Parsed:
    """A file as WSL has understood it."""

    entries: list[Entry] = field(default_factory=list)
    headers: list[tuple[str, int]] = field(default_factory=list)  # a section's name, and where its header starts
    bad_lines: list[int] = field(default_factory=list)  # counted from 1


class _BadLine(Exception):
    def __init__(self, position: int) -> None:
        self.position = position


class _Parser:
    def __init__(self, text: str, text_mode: bool) -> None:
        self.text = text
        self.text_mode = text_mode
        self.parsed = Parsed()
        # WSL keeps section and key in one buffer with the section's length, which a bad header does not update.
        self.buffer = "\0"
        self.section_length = 0

    def after_blanks(self, position: int) -> int:
        match = _BLANKS.match(self.text, position)
        return match.end() if match else position

    def header(self, start: int) -> int:
        name = _NAME.match(self.text, start + 1)
        if not name:
            raise _BadLine(start)
        self.buffer = name[0]
        position = self.after_blanks(name.end() + 1)
        if not self.text.startswith("]", name.end()) or self.text[position : position + 1] not in "\r\n#":
            raise _BadLine(start)
        self.section_length = len(name[0])
        self.parsed.headers.append((name[0].lower(), start))
        return position

    def entry(self, start: int) -> int:
        name = _NAME.match(self.text, start)
        if not name:
            raise _BadLine(start)
        section = self.buffer[: self.section_length].ljust(self.section_length, "\0")
        self.buffer = f"{section}.{name[0]}" if section else name[0]
        position = self.after_blanks(name.end())
        if not self.text.startswith("=", position):
            raise _BadLine(start)
        position = value_start = value_end = self.after_blanks(position + 1)
        value, kept, quoted = [], 0, False
        while (char := self.text[position : position + 1]) not in "\r\n" and (quoted or char != "#"):
            position += 1
            if char == '"':
                quoted = not quoted
            elif char == "\\":
                position += self.text_mode and self.text.startswith("\r\n", position)
                if self.text[position : position + 1] not in _ESCAPES:
                    raise _BadLine(position)
                value.append(_ESCAPES[self.text[position]])
                position += 1
            else:
                value.append(char)
            if char not in " \t":
                kept, value_end = len(value), position
        if quoted:
            raise _BadLine(position)
        key = self.buffer.partition("\0")[0].lower()
        self.parsed.entries.append(Entry(key, "".join(value[:kept]), start, value_start, value_end))
        return position

    def run(self, skip_bad_lines: bool) -> Parsed:
        position = 0
        while (position := self.after_blanks(position)) < len(self.text):
            char = self.text[position]
            try:
                if char in "\r\n":
                    position += 1
                elif char == "#":
                    position = next_line(self.text, position)
                else:
                    position = self.header(position) if char == "[" else self.entry(position)
            except _BadLine as bad:
                self.parsed.bad_lines.append(line_number(self.text, bad.position))
                if not skip_bad_lines:
                    break
                position = next_line(self.text, bad.position)
        return self.parsed


def parse(text: str, *, windows: bool) -> Parsed:
    """Parse a file as WSL does.

    On Windows, CRLF is one line end and bad lines are skipped. In the distro, a bad line ends the reading.
    """
    return _Parser(text, text_mode=windows).run(skip_bad_lines=windows)


def effective(entries: list[tuple[str, str]], known: Mapping[str, Accepts]) -> dict[str, str]:
    first: dict[str, str] = {}
    for key, value in entries:
        first.setdefault(key, value.partition("\0")[0])
    return {key: value for key, value in first.items() if key in known and known[key](value)}


def next_line(text: str, position: int) -> int:
    return text.find("\n", position) + 1 or len(text)


def line_number(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def line_end(text: str, default: str) -> str:
    match = re.search(r"\r?\n", text)
    return match[0] if match else default


def with_entry(text: str, parsed: Parsed, section: str, entry: str, newline: str) -> str:
    """Add an entry after the section's first good header, or in a new section at the end.

    A header is never repaired or put in front, since that would switch on keys that WSL now ignores.
    """
    start = next((start for name, start in parsed.headers if name == section), None)
    cut = len(text) if start is None else next_line(text, start)
    head = text[:cut]
    if head and not head.endswith("\n"):
        head += newline
    if start is None:
        head += f"{newline if head else ''}[{section}]{newline}"  # the blank line absorbs a pending continuation
    return head + entry + newline + text[cut:]


def without_entry(text: str, entry: Entry) -> str:
    """Remove an entry's line. A comment on that line stays."""
    start, end = text.rfind("\n", 0, entry.start) + 1, next_line(text, entry.value_end)
    if (text[start : entry.start] + text[entry.value_end : end]).strip():
        start, end = entry.start, entry.value_end
    return text[:start] + text[end:]


def anything(value: str) -> bool:
    return True


def one_of(*words: str) -> Accepts:
    return lambda value: value.lower() in words


boolean = one_of("true", "false", "1", "0")


def integer(value: str) -> bool:
    match = re.fullmatch(r"\s*([+-]?)(?:0[xX]([0-9a-fA-F]{1,20})|(0[0-7]{0,20})|([1-9][0-9]{0,20}))", value)
    if not match:
        return False
    number = int(match[2], 16) if match[2] else int(match[3], 8) if match[3] else int(match[4])
    return number <= (2**31 if match[1] == "-" else 2**31 - 1)


def size(value: str) -> bool:
    return bool(re.fullmatch(r"(0|\s*[+-]?0*[1-9][0-9]*)(B|[KMGT]B?)?", value))


def keys(section: str, accepts: Accepts, names: str) -> dict[str, Accepts]:
    return {f"{section}.{name.lower()}": accepts for name in names.split()}
