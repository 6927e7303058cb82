"""What --data names, and where that is on another PC."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from wslddp.files import disk, location
from wslddp.findings import Problem

HUB = "hf:"
REPOSITORY = r"(?:\w[\w.-]{0,95}/)?\w[\w.-]{0,95}"  # the name of a model or data set on the Hugging Face Hub
_MOST = 32


def _parse_one(text: str, shared_folder: str) -> str:
    if text.startswith(HUB):
        if not re.fullmatch(REPOSITORY, text.removeprefix(HUB), re.ASCII):
            raise ValueError(f"--data {text} names no model or data set. Write it as in `--data hf:ORG/NAME`.")
        return text
    project, path = os.getcwd(), os.path.abspath(os.path.expanduser(text))
    if not (text and (os.path.isdir(path) or os.path.isfile(path))):
        raise ValueError(f"--data names {text!r}, and there is no such file or folder.")
    if Path(project).is_relative_to(os.path.realpath(path)) or location.is_too_wide(path):
        raise ValueError(f"--data {text} holds more than data. Name a folder as in `--data data`.")
    shared = os.path.abspath(os.path.expanduser(shared_folder))
    if shared_folder and os.path.commonpath([path, shared]) in (path, shared):
        raise ValueError(f"--data {text} and --share {shared_folder} overlap. Keep the results apart from the data.")
    is_in_the_project = Path(path).is_relative_to(project) and not location.is_too_wide(project)
    if os.path.isabs(os.path.expanduser(text)) and not is_in_the_project:
        return path
    relative = os.path.relpath(path, project)
    return f"./{relative}" if relative.startswith(("~", HUB)) else relative


def parse(texts: Sequence[str], shared_folder: str = "") -> tuple[str, ...]:
    """Read --data. A path is given from the project, or else in full. Raises ValueError."""
    if len(texts) > _MOST:
        raise ValueError(f"--data is given more than {_MOST} times. Name the folder that holds those files.")
    return tuple(dict.fromkeys(_parse_one(text, shared_folder) for text in texts))


def moved(word: str, places: Mapping[str, str]) -> str:
    """Make a word that names a path of the seat's name its place on this PC, also after an option's equals sign."""
    before, sign, value = ("", "", word) if word.startswith("/") else word.partition("=")
    for path in sorted(places, key=len, reverse=True):
        if f"{value}/".startswith(f"{path}/"):
            return f"{before}{sign}{places[path]}{value.removeprefix(path)}"
    return word


def candidates(path: str, words: Iterable[str]) -> list[str]:
    """List where another PC may put a path. It can go elsewhere only if the script is told of it by one of `words`."""
    if not os.path.isabs(path):
        return [path]
    places = location.places(path)
    return places if any(moved(word, {path: ""}) != word for word in words) else places[:1]


def choose(wanted: Sequence[str], project: str) -> str:
    """Pick this PC's place for data: one that is there, or else one that can be made. Raises Problem."""
    paths = [os.path.abspath(os.path.join(project, os.path.expanduser(each))) for each in wanted]
    can_be_made = (path for path in paths if os.access(disk.nearest_existing(os.fsencode(path)), os.W_OK))
    if place := next(filter(os.path.exists, paths), None) or next(can_be_made, None):
        return place
    raise Problem("data-unplaceable", path=paths[0])
