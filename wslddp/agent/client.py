"""The seat's end of `wslddp agent` on one PC."""

import base64
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import TypeVar

import msgspec

from wslddp import patience
from wslddp.agent.messages import Answer, Failure, Listening, Ping, Request
from wslddp.events import MARK
from wslddp.files import frames
from wslddp.findings import Problem
from wslddp.linux import login
from wslddp.tasks import in_background, result_within
from wslddp.transport import LONGEST_ANSWER, too_long
from wslddp.transport.pc import Pc

# An agent that is too old to say that it is ready does not know the option either, and so ends at once.
_ON_A_REMOTE = login.marked("wslddp agent --announce")
_ON_THE_SEAT = (sys.executable, "-m", "wslddp", "agent", "--announce", "--own")
_TO_START = 90  # seconds, for WSL and again for the agent
_Expected = TypeVar("_Expected")


class NoAgent(Exception):
    """The agent did not start, has ended, or does not answer."""


class AgentFailed(Exception):
    """The agent has met an error of the system's, such as a full disk. The message says which."""


class Agent:
    """One connection to an agent. It is pinged while no one else asks it anything."""

    def __init__(self, pc: Pc) -> None:
        self._channel = pc.linux.open(_ON_A_REMOTE if pc.remote else _ON_THE_SEAT)
        self._asking, self._closed = threading.Lock(), threading.Event()
        self._received = bytearray()
        self._ready = in_background(lambda: self._hear_it_start(has_a_profile=pc.remote))
        in_background(self._keep_pinging)

    @property
    def is_open(self) -> bool:
        return not self._closed.is_set()

    def _keep_pinging(self) -> None:
        with suppress(NoAgent, AgentFailed, Problem):
            while not self._closed.wait(patience.AGENT / 4):
                self.ask(Ping(), Ping)

    def _read_through(self, end: bytes) -> bytearray:
        """Take the output up to the next `end`, and that too."""
        searched = 0
        while (position := self._received.find(end, searched)) < 0:
            if len(self._received) > LONGEST_ANSWER:
                raise too_long("wslddp")
            searched = max(len(self._received) - len(end), 0)
            if not (more := self._channel.receive()):
                raise NoAgent
            self._received += more
        taken = self._received[: position + len(end)]
        del self._received[: len(taken)]
        return taken

    def _next_answer(self) -> Answer:
        self._read_through(MARK)
        try:
            answer: Answer = msgspec.msgpack.decode(base64.b64decode(self._read_through(b"\n")), type=Answer)
        except ValueError:
            raise NoAgent from None
        return answer

    def _hears(self, word: str, seconds: float) -> bool:
        return bool(result_within(in_background(lambda: self._read_through(word.encode())), seconds))

    def _hear_it_start(self, *, has_a_profile: bool) -> Listening:
        if has_a_profile:
            if not self._hears(login.BEFORE_THE_PROFILE, _TO_START):
                raise NoAgent
            if not self._hears(login.AFTER_THE_PROFILE, login.PROFILE_SECONDS):
                raise Problem("login-blocked", seconds=login.PROFILE_SECONDS)
        if not isinstance(ready := result_within(in_background(self._next_answer), _TO_START), Listening):
            raise NoAgent
        return ready

    def _give_up(self) -> None:
        self._closed.set()
        in_background(self._channel.close)

    def version(self) -> str:
        """Wait until the agent is ready, and give its version. Raises NoAgent or Problem, and is then closed."""
        if self._ready.exception():
            self._give_up()
        return self._ready.result().version

    def _exchange(self, request: Request, following: Iterable[bytes]) -> Answer:
        self._ready.result()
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
                self._give_up()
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
