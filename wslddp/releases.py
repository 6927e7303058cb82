"""Which release of wslddp is the older one, and which is installed."""

import re
from contextlib import suppress
from pathlib import Path

from wslddp import __version__


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"[0-9]{1,9}", version)[:3]]


def is_newer_than_ours(version: str) -> bool:
    return _numbers(version) > _numbers(__version__)


def installed() -> str:
    """Give the version that is on the disk now. After an upgrade, a process that still runs has another."""
    with suppress(OSError):  # as in the middle of an upgrade
        if found := re.search(r'__version__ = "(.+)"', Path(__file__).with_name("__init__.py").read_text()):
            return found[1]
    return __version__
