"""Dial a port and see what is there. Nothing is sent, so a running job's store is left alone."""

import asyncio
import errno
from dataclasses import dataclass
from typing import Literal

from wslddp.peers.messages import (
    GREETING_MARK,
    LONGEST_GREETING,
    Greeting,
    Incompatible,
    Invalid,
    Release,
    decode_greeting,
)

# A completed handshake proves nothing, since portproxy accepts with nothing behind it. Only a greeting is 'ok'.
DialResult = Literal["ok", "dropped", "refused", "unreachable", "closed", "silent", "stranger", "no-port"]
ACCEPTED = frozenset({"closed", "silent", "stranger"})  # something took the call, but not the PC that we wanted
UNANSWERED = frozenset({"dropped", "unreachable", "no-port"})
DESCRIPTIONS: dict[DialResult, str] = {
    "ok": "wslddp answers",
    "dropped": "no answer",
    "refused": "refused",
    "unreachable": "no route to it",
    "closed": "accepted, then closed",
    "silent": "accepted, then silent",
    "stranger": "another program answers",
    "no-port": "no port is free to dial from",
}
_ERRORS: dict[int | None, DialResult] = {
    errno.ECONNREFUSED: "refused",
    errno.ECONNRESET: "closed",
    errno.ETIMEDOUT: "dropped",
    errno.EADDRNOTAVAIL: "no-port",
}


async def read_greeting(reader: asyncio.StreamReader) -> Greeting:
    """Read the other end's greeting.

    Raises EOFError if nothing comes, and Invalid as soon as anything else does. The caller sets the deadline.
    """
    line = b""
    while not line.endswith(b"\n"):  # no one sends more before their greeting is answered
        if not (more := await reader.read(LONGEST_GREETING + 1 - len(line))):
            raise Invalid if line else EOFError
        line += more
        if not GREETING_MARK.startswith(line[: len(GREETING_MARK)]) or len(line) > LONGEST_GREETING:
            raise Invalid
    return decode_greeting(line)


@dataclass
class Call:
    """`outcome` is up to date at any moment, so a call can be cancelled when patience ends."""

    address: str
    port: int
    outcome: DialResult = "dropped"
    greeting: Greeting | None = None
    incompatible: Release | None = None
    streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def dial(self, connect_within: float | None = None, greet_within: float | None = None) -> None:
        try:
            connecting = asyncio.open_connection(self.address, self.port, limit=1 << 20)
            self.streams = await asyncio.wait_for(connecting, connect_within)
            self.outcome = "silent"
            self.greeting = await asyncio.wait_for(read_greeting(self.streams[0]), greet_within)
            self.outcome = "ok"
        except asyncio.TimeoutError:
            pass
        except EOFError:
            self.outcome = "closed"
        except Invalid as invalid:
            self.outcome = "stranger"
            self.incompatible = invalid.release if isinstance(invalid, Incompatible) else None
        except OSError as error:
            self.outcome = _ERRORS.get(error.errno, "unreachable")

    def hang_up(self) -> None:
        if self.streams:
            self.streams[1].transport.abort()
