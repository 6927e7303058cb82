"""The seat's end of `wslddp agent` on one PC."""

import base64
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import TypeVar

import msgspec

from wslddp.events import MARK
from wslddp.files import frames
from wslddp.findings import Problem
from wslddp.group.agent_messages import IDLE_SECONDS, Answer, Failure, Ping, Request
from wslddp.tasks import in_background, result_within
from wslddp.transport.pc import Pc

_ON_A_REMOTE = ("bash", "-lc", "exec wslddp agent")
_Expected = TypeVar("_Expected")


class NoAgent(Exception):
    """The agent did not start, has ended, or does not answer."""


class AgentFailed(Exception):
    """The agent has met an error of the system's, such as a full disk. The message says which."""


class Agent:
    """One connection to an agent. It is pinged while no one else asks it anything."""

    def __init__(self, pc: Pc) -> None:
        self._channel = pc.linux.open(_ON_A_REMOTE if pc.remote else (sys.executable, "-m", "wslddp", "agent", "--own"))
        self._asking, self._closed = threading.Lock(), threading.Event()
        in_background(self._keep_pinging)

    @property
    def is_open(self) -> bool:
        return not self._closed.is_set()

    def _keep_pinging(self) -> None:
        with suppress(NoAgent, AgentFailed, Problem):
            while not self._closed.wait(IDLE_SECONDS / 4):
                self.ask(Ping(), Ping)

    def _next_answer(self) -> Answer:
        received = bytearray()
        while not (received.endswith(b"\n") and MARK in received):
            if not (more := self._channel.receive()):
                raise NoAgent
            received += more
        try:
            encoded = base64.b64decode(received.partition(MARK)[2].partition(b"\n")[0])
            answer: Answer = msgspec.msgpack.decode(encoded, type=Answer)
        except ValueError:
            raise NoAgent from None
        return answer

    def _exchange(self, request: Request, following: Iterable[bytes]) -> Answer:
        with self._asking:
            if not self.is_open:
                raise NoAgent
            self._channel.send(frames.framed(msgspec.msgpack.encode(request)))
            for data in following:
                if not self._channel.send(data):  # its answer says why it has stopped reading
                    break
            return self._next_answer()

    def ask(
        self,
        request: Request,
        expected: type[_Expected],
        following: Iterable[bytes] = (),
        within: float | None = None,
    ) -> _Expected:
        """Send a request with the data that follows it, and give the answer.

        Raises NoAgent, AgentFailed, or the Problem of the agent or of its transport. After that it is closed.
        """
        answer = None
        try:
            answer = result_within(in_background(lambda: self._exchange(request, following)), within)
        finally:
            if not isinstance(answer, expected):
                self._closed.set()
                in_background(self._channel.close)
        if isinstance(answer, expected):
            return answer
        if not isinstance(answer, Failure):
            raise NoAgent
        with suppress(KeyError, TypeError):  # it is no finding of ours
            raise Problem(answer.code, variant="", **answer.values)
        raise AgentFailed(answer.values.get("reason", answer.code))

    def close(self) -> None:
        if self.is_open:
            self._closed.set()
            self._channel.close()
