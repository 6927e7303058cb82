"""Run uv, and read from its words which package has failed."""

import re
import signal
from collections.abc import Iterable, Mapping
from pathlib import Path

from wslddp.child import Child
from wslddp.environment.indexes import without_logins
from wslddp.environment.recipe import Package
from wslddp.text import one_line

_KEPT_OUTPUT = 1 << 16  # bytes
_START_OF_AN_ERROR = re.compile(r"^\s*(error:|\N{MULTIPLICATION SIGN})", re.MULTILINE)
_PROGRESS = re.compile(r"^ *((?:Download|Buil).*)\n", re.MULTILINE)
_AFTER_A_NAME = r"(=| was not found| has no | @ |`|/|-[0-9])"
# The last of these would pick torch's build by each PC's driver.
_OVERRULED = ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "UV_PYTHON", "UV_INDEX_URL", "UV_TORCH_BACKEND")


class UvFailed(Exception):
    """uv has ended with an error."""

    def __init__(self, output: str) -> None:
        start = _START_OF_AN_ERROR.search(output)
        self.words = without_logins(output[start.end() if start else 0 :]).strip() or "uv has ended without a word"
        self.at = ""  # what it was to install

    @property
    def has_not_found_a_version(self) -> bool:
        """An index that refuses our login has not said whether it has it."""
        return "No solution found" in self.words and "401 Unauthorized" not in self.words

    @property
    def lacks_a_wheel(self) -> bool:
        return self.has_not_found_a_version or "Failed to build" in self.words

    def culprit(self, packages: Iterable[Package]) -> Package | None:
        """Find the package that the error names first."""
        words = " ".join(self.words.split())
        named = {
            match.start(): package
            for package in packages
            if (match := re.search(rf"(?<![\w.-]){package.name.replace('-', '[-_.]')}{_AFTER_A_NAME}", words, re.I))
        }
        return named[min(named)] if named else None


class Uv:
    """uv, with its cache and its Pythons in a folder of ours."""

    def __init__(self, folder: Path, env: Mapping[str, str]) -> None:
        ours = {"UV_CACHE_DIR": str(folder / "cache"), "UV_PYTHON_INSTALL_DIR": str(folder / "pythons")}
        self._env = {name: value for name, value in env.items() if name not in _OVERRULED} | ours
        self._folder = folder
        self._is_stopped = False
        self.last_line = ""

    def run(self, *arguments: str, variables: Mapping[str, str] | None = None) -> None:
        """Run one command to its end. Raises UvFailed or OSError."""
        from uv import find_uv_bin

        command, output = [find_uv_bin(), "--color", "never", *arguments], b""
        child = Child(command, str(self._folder), {**self._env, **(variables or {})}, grace=0)
        while child.status is None:
            if self._is_stopped:
                child.signal(signal.SIGKILL)
            for data, _ in child.read(0.1):
                output = (output + data)[-_KEPT_OUTPUT:]
                for line in _PROGRESS.findall(output.decode(errors="replace"))[-1:]:
                    self.last_line = one_line(without_logins(line), 60)
        if child.status:
            raise UvFailed(output.decode(errors="replace"))

    def stop(self) -> None:
        """Kill the command that runs in another thread, and any later one."""
        self._is_stopped = True
