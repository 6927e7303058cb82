"""`wslddp agent`, which works for a seat on one PC: it says who it is, takes files, and starts and follows a job."""

import base64
import json
import os
import signal
import socket
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import TYPE_CHECKING, BinaryIO

import msgspec

from wslddp import __version__, patience
from wslddp.agent import parts
from wslddp.agent.commands import Attend, Execute, Execution
from wslddp.agent.files import FileWork
from wslddp.agent.messages import (
    Answer,
    CountGpus,
    Failure,
    GpuCount,
    Hello,
    Listening,
    Look,
    Occupants,
    Ping,
    ReadGauges,
    Request,
    Reserve,
    Unreserve,
    Welcome,
)
from wslddp.environment import kept
from wslddp.environment.activation import activated
from wslddp.events import MARK
from wslddp.files import frames, location
from wslddp.files.data import hub
from wslddp.files.data.messages import CacheFound, FindCache
from wslddp.files.project import owner
from wslddp.files.project.in_use import used_by_a_job
from wslddp.findings import Problem
from wslddp.host import hardware
from wslddp.jobs import credentials, reservation
from wslddp.torchrun import pythons

if TYPE_CHECKING:
    from wslddp.host.gauge_reader import GaugeReader

_LONG_STAY = 20  # seconds, after which the seat's work is worth keeping this PC awake for


class _Impatient:
    """Input that ends the process if it stays silent for too long."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def read(self, size: int, /) -> bytes:
        signal.alarm(patience.AGENT)
        data = self._stream.read(size)
        signal.alarm(0)
        return data


class AgentServer:
    """Answers one seat until it hangs up."""

    def __init__(self, *, saved_python: str = "") -> None:
        self._saved_python, self._execution = saved_python, Execution()
        self._files, self._follower, self._in_use = FileWork(), parts.Follower(), ExitStack()
        self._reservation = reservation.Reservation()

    @cached_property
    def _gauges(self) -> "GaugeReader":
        from wslddp.host.gauge_reader import GaugeReader

        return GaugeReader()

    def _welcome(self, hello: Hello) -> Welcome:
        folder = owner.folder_for(location.choose(list(map(os.fsdecode, hello.folders))), hello.project_names)
        self._files.project, self._files.project_names = folder, hello.project_names
        if hello.job_goes_on:
            self._keep_syncs_out(folder)
        candidates = [
            *map(os.fsdecode, hello.pythons),
            *(pythons.conda_pythons(hello.conda_name) if hello.conda_name else ()),
        ]
        paths = (os.path.join(folder, os.path.expanduser(each)) if "/" in each else each for each in candidates)
        return Welcome(
            version=__version__,
            name=socket.gethostname(),
            folder=os.fsencode(folder),
            has_folder=os.path.isdir(folder),
            home=os.path.expanduser(b"~"),
            python=os.fsencode(next(filter(None, map(pythons.program, paths)), "")),
            has_saved_python=bool(self._saved_python),
            is_claimed=bool(owner.owner_of(folder)),
            environments=kept.finished(),
        )

    def _as_for_a_job(self, request: Execute | FindCache) -> tuple[str, dict[str, str]]:
        """Give the Python that a job would have here, and its environment. Raises Problem."""
        python = pythons.find(os.fsdecode(request.python), self._saved_python)
        return python, activated(python, credentials.for_this_work()) | json.loads(request.variables)

    def _keep_syncs_out(self, folder: str) -> None:
        """Hold a job's folder from one attempt to the next, when none of its workers run."""
        earlier, self._in_use = self._in_use, used_by_a_job(folder)
        earlier.close()

    def close(self) -> None:
        """Let go of the folders that the seat has been working on."""
        self._files.close()
        self._in_use.close()

    def carry_out(self, request: Request, following: frames.Readable) -> Answer:
        """Answer one request. `following` has the data that comes after it."""
        match request:
            case Hello():
                return self._welcome(request)
            case Ping():
                return request
            case Look(token):
                return Occupants(reservation.occupants_besides(token))
            case Reserve(occupant, only_if_free):
                return Occupants(self._reservation.take(occupant, only_if_free=only_if_free))
            case Unreserve(token):
                self.close()
                self._reservation.give_up(token)
                return request
            case parts.Start():
                self._keep_syncs_out(parts.plan_of(request).folder)
                return parts.start(request, self._reservation.descriptors)
            case parts.StartVerify():
                return parts.start_verify(request)
            case parts.Follow():
                return self._follower.follow(request)
            case Execute():
                self._execution.enter(request.folder)
                return self._execution.start(request.argv, self._as_for_a_job(request)[1])
            case Attend():
                return self._execution.attend(request)
            case FindCache():
                with suppress(OSError):  # a Python's path may count from there
                    os.chdir(self._files.project)
                python, env = self._as_for_a_job(request)
                return CacheFound(os.fsencode(hub.cache_folder(request.cache, env, python)))
            case CountGpus(variables):
                return GpuCount(len(hardware.visible_gpus(credentials.for_this_work() | json.loads(variables))))
            case ReadGauges():
                return ReadGauges(self._gauges.read())
            case _:
                return self._files.carry_out(request, following)

    def serve(self, requests: BinaryIO, answers: BinaryIO, keep_awake: Callable[[], object], *, announce: bool) -> None:
        """Answer requests, up to the first that fails. `keep_awake` is called once, if the seat stays for long.

        A seat of wslddp 0.4 does not ask us to `announce` that we are ready, and would take that for an answer.
        """

        def answer(message: Answer) -> None:
            answers.write(MARK + base64.b64encode(msgspec.msgpack.encode(message)) + b"\n")
            answers.flush()

        incoming = _Impatient(requests)
        long_stay_from, awake = time.monotonic() + _LONG_STAY, None
        try:
            if announce:
                answer(Listening(__version__))
            while True:
                answer(self.carry_out(msgspec.msgpack.decode(frames.read(incoming), type=Request), incoming))
                if awake is None and time.monotonic() > long_stay_from:
                    awake = keep_awake()
        except (EOFError, BrokenPipeError):
            self._files.close()
        except Problem as problem:
            answer(Failure(problem.finding.code, dict(problem.finding.values)))
        except (OSError, msgspec.MsgspecError) as error:
            answer(Failure("", {"reason": os.fsencode(str(error)).decode(errors="replace")}))
