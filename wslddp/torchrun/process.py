"""Our end of launcher.py."""

import asyncio
import json
import os
import re
import secrets
import shlex
import signal
import struct
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import psutil
from msgspec import Meta
from msgspec.structs import replace

from wslddp.host import hardware
from wslddp.peers.messages import Message, Text, decode
from wslddp.tasks import in_thread
from wslddp.text import one_line
from wslddp.transport import log

COLLECTIVE = str(Path(__file__).with_name("collective.py"))
_LAUNCHER = str(Path(__file__).with_name("launcher.py"))
_IMPORT_WITHIN = 120
REPORTS_WITHIN = _IMPORT_WITHIN + 60  # seconds in which a peer has described its software, or has given up
_KEPT_OUTPUT = 256 * 1024
_MARKER = "WSLDDP_LAUNCHER"  # a variable that all of one launcher's descendants inherit


class Gpu(Message, frozen=True):
    """One GPU, as torch describes it."""

    name: Annotated[str, Meta(max_length=80)]
    memory_bytes: Annotated[int, Meta(ge=0, le=1 << 50)]
    capability: Annotated[int, Meta(ge=0, le=9999)] | None = None  # CUDA's, with 8.6 as 86; None if it is not known


class Software(Message, frozen=True):
    """A PC's training Python, and the hardware that it runs on."""

    python: Text
    system: Text = "linux"
    torch: Text = ""
    gloo: bool = False
    nccl: bool = False
    gpus: Annotated[int, Meta(ge=0, le=255)] = 0
    error: Text = ""
    nccl_version: Annotated[str, Meta(pattern=r"\A([0-9]{1,4}\.[0-9]{1,4}\.[0-9]{1,4})?\Z")] = ""
    devices: Annotated[tuple[Gpu, ...], Meta(max_length=255)] = ()
    driver: Text = ""
    cpu_vendor: Text = ""
    memory_bytes: Annotated[int, Meta(ge=0, le=1 << 50)] = 0
    wsl: bool = False
    architectures: Text = ""  # that torch has kernels for, as in 'sm_80 sm_90 compute_90'; empty if it is not known

    @property
    def nccl_release(self) -> tuple[int, ...]:
        """Empty if it is not known."""
        return tuple(map(int, self.nccl_version.split("."))) if self.nccl_version else ()

    @property
    def release(self) -> str:
        """'2.13.0' of '2.13.0+cpu'."""
        match = re.match(r"[0-9]{1,4}\.[0-9]{1,4}(\.[0-9]{1,4})?", self.torch)
        return match[0] if match else "0.0"

    @property
    def minor(self) -> tuple[int, ...]:
        return tuple(map(int, self.release.split(".")[:2]))


@dataclass(frozen=True)
class TerminalSize:
    columns: int
    lines: int = 24


@dataclass(frozen=True)
class Streams:
    """What a job's standard streams are like. A terminal makes progress bars and colours behave as under torchrun."""

    has_input: bool = False  # it reads our own standard input
    stderr_terminal: TerminalSize | None = None
    stdout_terminal: TerminalSize | None = None
    joined: bool = True  # standard output goes where standard error does


Echo = Callable[[bytes, bool], object]  # takes some of a job's output, and whether that is from standard error


class Launcher:
    """Controls launcher.py, which runs in the user's Python and starts torchrun there."""

    def __init__(self, python: str, env: Mapping[str, str]) -> None:
        self._python, self._env = python, {**env, _MARKER: secrets.token_hex(8)}
        self._process: asyncio.subprocess.Process | None = None
        self._output = bytearray()
        self._is_error: dict[int, bool] = {}  # by the descriptors that we read the output from
        self._busy = False
        self._echo: Echo | None = None
        self._status: asyncio.Task[int] | None = None
        self.folder = ""  # that torchrun runs in, if not in ours
        self.pulse = ""  # a file that is locked and touched for as long as any worker may live

    @property
    def output(self) -> str:
        """The end of what the latest torchrun has written."""
        return self._output.decode(errors="replace")

    @property
    def pid(self) -> int:
        """That of launcher.py, once it has started."""
        assert self._process
        return self._process.pid

    def _open_stream(self, terminal: TerminalSize | None, *, is_error: bool) -> int:
        """Make a pipe or a terminal that we read from, and give its other end."""
        ours, theirs = _terminal(terminal) if terminal else os.pipe()
        self._is_error[ours] = is_error
        os.set_blocking(ours, False)
        asyncio.get_running_loop().add_reader(ours, self._read_output, ours)
        return theirs

    async def start(self, echo: Echo | None, streams: Streams) -> None:
        """Start launcher.py, which imports torch at once. All that torchrun writes goes to `echo`."""
        if self._python.lower().endswith(".exe"):
            return
        self._echo = echo
        theirs = self._open_stream(streams.stderr_terminal, is_error=True)
        fds = (
            os.dup(0) if streams.has_input else os.open(os.devnull, os.O_RDONLY),
            os.dup(theirs) if streams.joined else self._open_stream(streams.stdout_terminal, is_error=False),
        )
        try:
            self._process = await asyncio.create_subprocess_exec(
                *[self._python, _LAUNCHER, *map(str, fds)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=theirs,
                pass_fds=fds,
                env=self._env,
                start_new_session=True,
            )
        finally:
            for fd in (*fds, theirs):
                os.close(fd)

    def _read_output(self, descriptor: int) -> bool:
        try:
            data = os.read(descriptor, 1 << 16)
        except BlockingIOError:
            return False
        except OSError:  # how a terminal ends
            data = b""
        if not data:
            asyncio.get_running_loop().remove_reader(descriptor)
            return False
        if self._is_error[descriptor]:
            self._output += data
            del self._output[:-_KEPT_OUTPUT]
        if self._echo:
            self._echo(data, self._is_error[descriptor])
        return True

    async def _answer(self) -> bytes:
        """Read launcher.py's next answer. It is empty if that process has died."""
        line = b""
        while self._process and self._process.stdout and (line := await self._process.stdout.readline()):
            if line.startswith(b"wslddp "):  # a wrapper or sitecustomize may print, too
                break
        if not line:
            self._kill_leftovers()
        for descriptor in self._is_error:
            while self._read_output(descriptor):
                pass
        return line.removeprefix(b"wslddp ")

    async def software(self, *, wsl: bool) -> Software:
        """Wait until torch is imported, and describe it together with this PC's hardware."""
        software = await self._describe_torch()
        return replace(
            software,
            driver=one_line(await in_thread(hardware.driver_version), 40) if software.gpus else "",
            cpu_vendor=hardware.cpu_vendor(),
            memory_bytes=psutil.virtual_memory().total,
            wsl=wsl,
        )

    async def _describe_torch(self) -> Software:
        python = self._python[-600:]
        if self._process is None:
            return Software(python, system="win32")
        try:
            answer = await asyncio.wait_for(self._answer(), _IMPORT_WITHIN)
        except asyncio.TimeoutError:
            return Software(python, error=f"it did not finish in {_IMPORT_WITHIN} s")
        if answer:
            return decode(answer, Software)
        last = self.output.strip().rpartition("\n")[2]
        return Software(python, error=one_line(last) or f"it ended with status {await self._process.wait()}")

    def _send(self, request: Mapping[str, object]) -> None:
        if self._process and self._process.stdin and not self._process.stdin.is_closing():
            self._process.stdin.write(json.dumps(request).encode() + b"\n")

    def torchrun(self, arguments: Sequence[str], env: Mapping[str, str]) -> "asyncio.Task[int]":
        """Start it. The task gives its exit status, which is negative for a signal."""
        log.info("running %s", shlex.join(["torchrun", *arguments]))
        self._output.clear()
        self._busy = True
        self._send({"arguments": list(arguments), "env": dict(env), "folder": self.folder, "pulse": self.pulse})

        async def status() -> int:
            answer = await self._answer()
            self._busy = False
            return int(json.loads(answer)["status"]) if answer else -signal.SIGKILL

        self._status = asyncio.ensure_future(status())
        return self._status

    async def end_torchrun(self) -> None:
        """Kill torchrun and its workers, if they run, and wait until they are gone."""
        if self._status and not self._status.done():
            self.signal(signal.SIGKILL, 0)
            await self._status

    def _kill_leftovers(self) -> None:
        """End what the workers have started, which launcher.py does itself unless it is killed."""
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if process.environ().get(_MARKER) == self._env[_MARKER]:
                    process.kill()

    def signal(self, number: int, grace: float) -> None:
        """Send torchrun a signal. After `grace` seconds, torchrun and all its workers are killed."""
        self._send({"signal": number, "grace": grace})

    async def close(self) -> None:
        if self._process and self._process.stdin:
            if self._busy:
                self.signal(signal.SIGKILL, 0)
            else:
                with suppress(ProcessLookupError):
                    os.killpg(self._process.pid, signal.SIGKILL)  # it may be in the middle of importing torch
            self._process.stdin.close()
            await self._process.wait()
        for descriptor in self._is_error:
            asyncio.get_running_loop().remove_reader(descriptor)
            os.close(descriptor)


def _terminal(size: TerminalSize) -> tuple[int, int]:
    """Open a terminal, and give its two ends."""
    import fcntl
    import termios
    import tty

    ours, theirs = os.openpty()
    tty.setraw(theirs)
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", size.lines, size.columns, 0, 0))
    return ours, theirs
