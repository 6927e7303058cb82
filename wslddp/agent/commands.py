"""An agent's work for `wslddp exec`."""

import os
import signal
import tempfile
from collections.abc import Mapping

import msgspec

from wslddp.child import Child

_A_MOMENT = 0.2  # seconds
_GRACE = 5  # seconds, once the seat is gone
_OF_WSL = "/usr/lib/wsl/lib"  # has nvidia-smi. WSL puts it on the PATH of its own terminals only.
_NOT_FOUND, _NOT_RUNNABLE = 127, 126  # as a shell reports them


class Execute(msgspec.Struct, tag=True):
    """Asks that a command be started."""

    argv: list[bytes]
    folder: bytes  # empty for one that has nothing in it
    python: bytes  # as for --python
    variables: bytes  # those of --env, as JSON


class Attend(msgspec.Struct, tag=True):
    """Asks for more of the command's output."""

    signal: int = 0  # to send it first


class CommandOutput(msgspec.Struct, tag=True):
    """The answer to Execute and Attend. Each piece comes with whether it is from standard error."""

    pieces: list[tuple[bytes, bool]]
    status: int | None = None  # once it has ended


class Execution:
    """One command. It ends with the agent."""

    def __init__(self) -> None:
        self._child: Child | None = None
        self._empty_folder: tempfile.TemporaryDirectory[str] | None = None

    def enter(self, folder: bytes) -> None:
        """Go to the command's folder. A command that is meant for a project must not find the owner's files instead."""
        if not folder:
            self._empty_folder = tempfile.TemporaryDirectory(prefix="wslddp-exec-")
        os.chdir(self._empty_folder.name if self._empty_folder else folder)

    def start(self, argv: list[bytes], env: Mapping[str, str]) -> CommandOutput:
        path = env.get("PATH", os.defpath) + f":{_OF_WSL}" * os.path.isdir(_OF_WSL)
        words, folder = list(map(os.fsdecode, argv)), os.getcwd()
        signal.signal(signal.SIGINT, signal.default_int_handler)  # if it were ignored, the command would ignore it too
        try:
            self._child = Child(
                words, folder, {"PYTHONUNBUFFERED": "1", **env, "PATH": path, "PWD": folder}, grace=_GRACE
            )
        except OSError as error:
            complaint = b"%b: %b\n" % (argv[0], str(error.strerror).encode())
            return CommandOutput(
                [(complaint, True)], _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_RUNNABLE
            )
        return CommandOutput([])

    def attend(self, request: Attend) -> CommandOutput:
        if self._child is None:
            raise OSError("the connection was lost in between")
        if request.signal:
            self._child.signal(request.signal)
        return CommandOutput(self._child.read(_A_MOMENT), self._child.status)
