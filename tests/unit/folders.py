"""Folders on a disk, and a line to the agent that works on one."""

import io
import os
import threading

import msgspec

from wslddp.agent.messages import Hello, Request, Welcome
from wslddp.agent.server import AgentServer
from wslddp.files import frames


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def files_in(root):
    paths = (path for path in root.rglob("*") if path.is_file() and ".wslddp" not in path.relative_to(root).parts)
    return {str(path.relative_to(root)): path.read_bytes().decode("latin-1") for path in paths}


class Cut(Exception):
    """The connection has ended."""


class Line:
    """The real agent, in this process. Every message is encoded and decoded. It can be cut after so much."""

    def __init__(self, folder, project_names=(), *, most_bytes=float("inf"), most_requests=float("inf")):
        self._agent, self._in_turn = AgentServer(), threading.Lock()
        self._most_bytes, self._requests_left, self.taken = most_bytes, most_requests + 1, 0
        self.welcome = self.ask(Hello([os.fsencode(folder)], [], project_names=list(project_names)), Welcome)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._in_turn:
            self._requests_left = -1
            self._agent.close()

    def ask(self, request, expected, following=()):
        with self._in_turn:
            data = b"".join(following)
            self._requests_left -= 1
            if self._requests_left < 0 or self.taken + len(data) > self._most_bytes:
                raise Cut
            self.taken += len(data) - len(frames.header(0)) * len(request.pieces) if data else 0
            arrived = msgspec.msgpack.decode(msgspec.msgpack.encode(request), type=Request)
            answer = self._agent.carry_out(arrived, io.BytesIO(data))
            return msgspec.msgpack.decode(msgspec.msgpack.encode(answer), type=expected)
