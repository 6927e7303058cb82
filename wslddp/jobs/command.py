"""The user's command line, which is torchrun's: its options, then a script and that script's arguments."""

import hashlib
import os
import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wslddp.findings import Problem

# torchrun's other options take a value.
_FLAGS = ("-m", "--module", "--no-python", "--run-path", "--standalone", "--virtual-local-rank")
_OURS_TO_SET = (
    "--nnodes --node-rank --master-addr --master-port --local-addr --standalone --rdzv-backend --rdzv-endpoint"
)


def _name(word: str) -> str:
    return word.partition("=")[0].replace("_", "-")


def _length(option: str, flags: Collection[str]) -> int:
    """Give the number of words that an option takes up: itself, and a value that is not attached to it."""
    name = _name(option)
    is_attached = "=" in option or (not name.startswith("--") and len(name) > 2)
    return 1 if is_attached or name in flags or name in _FLAGS else 2


def option_names(words: Sequence[str]) -> list[str]:
    """Name the options that stand before the script in torchrun's words."""
    names, index = [], 0
    while index < len(words) and words[index].startswith("-") and words[index] != "--":
        names.append(_name(words[index]))
        index += _length(words[index], flags=())
    return names


def separate(words: Sequence[str], flags: Collection[str], valued: Collection[str]) -> tuple[list[str], list[str]]:
    """Split a command line into our own options, wherever they stand before the script, and all the rest."""
    ours: list[str] = []
    theirs: list[str] = []
    rest = list(words)
    while rest and rest[0].startswith("-") and rest[0] != "--":
        name, count = _name(rest[0]), _length(rest[0], flags)
        (ours if name in flags or name in valued else theirs).extend(rest[:count])
        del rest[:count]
    if rest and rest[0] == "--":
        del rest[0]
    return ours, theirs + rest


@dataclass(frozen=True)
class Command:
    """The user's torchrun command: its options, the script and the script's arguments."""

    options: tuple[str, ...]
    script: str
    arguments: tuple[str, ...]

    @classmethod
    def parse(cls, words: Sequence[str], ours: str = "run") -> "Command":
        """Read torchrun's part of a command line. Raises ValueError for one that our command cannot take."""
        _, from_the_script_on = separate(words, flags=(), valued=[_name(word) for word in words])
        count = len(words) - len(from_the_script_on)
        if count == len(words):
            raise ValueError(f"name the script to run, as in `wslddp {ours} train.py`.")
        command = cls(tuple(words[:count]), words[count], tuple(words[count + 1 :]))
        if command.script in ("torchrun", "python", "python3") and command.option("--no-python") is None:
            raise ValueError(f"leave out '{command.script}', as in `wslddp {ours} train.py`. wslddp starts torchrun.")
        for name in _OURS_TO_SET.split():
            if command.option(name) is not None:
                raise ValueError(f"wslddp {ours} sets {name} itself, from --peer and --port. Leave it out.")
        if not (command.option("--max-restarts") or "0").isdecimal():
            raise ValueError("--max-restarts takes a number.")
        return command

    def option(self, name: str) -> str | None:
        """Give an option's value, which is empty for a flag; None if it is not given."""
        for word, following in zip(self.options, [*self.options[1:], ""], strict=False):
            if _name(word) == name:
                return "" if name in _FLAGS else word.partition("=")[2] or following
        return None

    @property
    def restarts(self) -> bool:
        return int(self.option("--max-restarts") or 0) > 0

    def processes(self, gpus: int) -> int:
        """Give the number of workers that torchrun starts on a PC; 0 if only that PC's torch can tell."""
        typed = self.option("--nproc-per-node")
        if typed is None or typed == "gpu" or (typed == "auto" and gpus):
            return max(gpus, 1)
        return int(typed) if typed.isdecimal() else 0

    @property
    def words(self) -> list[str]:
        return [*self.options, self.script, *self.arguments]

    def lacking(self, words: Sequence[str]) -> Sequence[str]:
        """Give words to add to the script's arguments, unless those end with them already."""
        return () if self.arguments[len(self.arguments) - len(words) :] == tuple(words) else words

    @property
    def _is_module(self) -> bool:
        return self.option("-m") is not None or self.option("--module") is not None

    @property
    def is_a_file(self) -> bool:
        """Whether the script is a file that torchrun gives to Python, which then looks for modules beside it."""
        return not self._is_module and self.option("--no-python") is None and self.option("--run-path") is None

    @property
    def needs_folder(self) -> bool:
        """Whether the script can only be found from the folder that the command is typed in."""
        is_on_path = self.option("--no-python") is not None and "/" not in self.script
        return not (self._is_module or is_on_path or os.path.isabs(self.script))

    def relative_to(self, folder: str) -> "Command":
        """Give the command with a script inside this folder named from there, so that it holds for a copy too."""
        script = os.path.realpath(self.script) if os.path.isabs(self.script) else ""
        return replace(self, script=f"./{os.path.relpath(script, folder)}") if script.startswith(f"{folder}/") else self

    def digest(self) -> str:
        """Hash the script, whatever its line ends. Raises Problem if it cannot be read."""
        if self._is_module:
            return hashlib.sha256(os.fsencode(self.script)).hexdigest()[:16]
        path = Path((self.option("--no-python") is not None and shutil.which(self.script)) or self.script)
        try:
            content = (path / "__main__.py" if path.is_dir() else path).read_bytes()
        except OSError as error:
            raise Problem("script-missing", script=self.script, reason=error.strerror, folder=os.getcwd()) from None
        return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]

    def for_torchrun(self, rendezvous: Sequence[str], processes: int) -> list[str]:
        """Make torchrun's arguments from ours and the user's. `processes` applies unless they have said how many."""
        count = [] if self.option("--nproc-per-node") is not None else ["--nproc-per-node", str(processes)]
        options = [*rendezvous, *count, *self.options]
        if "--rdzv-conf" in rendezvous and (theirs := self.option("--rdzv-conf")):
            # torchrun takes only the last --rdzv-conf, and within it the last value for a key.
            ours = rendezvous[rendezvous.index("--rdzv-conf") + 1]
            options += ["--rdzv-conf", f"{theirs},{ours}"]
        return [*options, self.script, *self.arguments]
