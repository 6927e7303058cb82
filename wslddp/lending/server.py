"""serve's port, and who gets through it. What a caller can make us do before it has shown a paired key is bounded."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Protocol

import asyncssh

from wslddp import pairs
from wslddp.findings import Problem
from wslddp.lending import code, exchange, key
from wslddp.lending.code import Offer
from wslddp.lending.exchange import Identity, LendersSide
from wslddp.pairs import Pair
from wslddp.peers.messages import Invalid
from wslddp.tasks import Tasks

MOST_STRANGERS = 128  # connections. asyncssh's own limit would turn the newest away, and so let idle ones shut us.
STRANGERS_BYTES, STRANGERS_SECONDS = 16 * 1024, 15
WINDOW, _PACKET = 1 << 20, 128 << 10  # bytes
CarryOut = Callable[[Pair, "asyncssh.SSHServerProcess[bytes]"], Awaitable[None]]
_Challenge = bool | tuple[str, str, str, Sequence[tuple[str, bool]]]


class PairingHost(Protocol):
    """What the server works for: it has the offer, and hears of each pairing."""

    offer: Offer | None

    def on_wrong_code(self) -> None: ...
    def on_paired(self, borrower: Pair) -> None: ...


class _MeteredSocket(socket.socket):
    """A socket whose input ends when a stranger has sent too much. asyncssh has no such limit."""

    bytes_left: float = STRANGERS_BYTES

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        data = super().recv(size, flags)
        self.bytes_left -= len(data)
        return data if self.bytes_left >= 0 else b""


class _Caller(asyncssh.SSHServer):
    """Authenticates one connection. Pairing is a keyboard-interactive dialogue of SSH, which lets no one in."""

    def __init__(self, server: "SshServer", line: _MeteredSocket) -> None:
        self._server, self._line, self._has_tried = server, line, False
        self._try: LendersSide | None = None
        self._borrower: Pair | None = None

    def connection_made(self, conn: asyncssh.SSHServerConnection) -> None:
        self._connection = conn

    def connection_lost(self, exc: Exception | None) -> None:
        self._server.admitted.pop(self._connection, None)

    def public_key_auth_supported(self) -> bool:
        return True

    def validate_public_key(self, username: str, shown: asyncssh.SSHKey) -> bool:
        """Say whether a key is a borrower's. asyncssh then checks that the caller has it."""
        try:
            self._borrower = pairs.load().borrower_with(key.public(shown))
        except Problem:
            self._borrower = None
        return self._borrower is not None

    def auth_completed(self) -> None:
        assert self._borrower
        self._line.bytes_left = float("inf")
        self._server.strangers.pop(self._line, None)
        self._server.admitted[self._connection] = self._borrower

    def kbdint_auth_supported(self) -> bool:
        return True

    def get_kbdint_challenge(self, username: str, lang: str, submethods: str) -> _Challenge:
        if username != exchange.USER or self._has_tried or not (this_try := self._server.next_try):
            return False
        self._has_tried, self._try = True, this_try
        return "", "", "", [(this_try.opening, False)]

    def validate_kbdint_response(self, username: str, responses: Sequence[str]) -> _Challenge:
        host, this_try, self._try = self._server.host, self._try, None
        if not (this_try and host.offer and this_try is self._server.next_try):
            return False
        try:
            with exchange.taking_a_fixed_time():
                borrower, confirmation = this_try.finish("".join(responses))
        except Invalid:
            host.offer.tries_left -= 1
            host.on_wrong_code()
            return False
        host.offer.is_used = True
        host.on_paired(borrower)
        return "", "", "", [(confirmation, False)]


class SshServer:
    """Listens, and hands each request of a borrower on."""

    def __init__(self, own_key: asyncssh.SSHKey, names: tuple[str, ...], host: PairingHost) -> None:
        self._key, self.host = own_key, host
        # All openings are computed now, so no caller can time that, or have it done again without using up a try.
        identity, offer = Identity(names, key.public(own_key)), host.offer
        self._tries = [LendersSide(identity, offer.digits) for _ in range(code.TRIES)] if offer else []
        self.strangers: dict[_MeteredSocket, None] = {}  # the oldest first
        self.admitted: dict[asyncssh.SSHServerConnection, Pair] = {}
        self._tasks = Tasks()

    @property
    def next_try(self) -> LendersSide | None:
        """The try whose opening every caller gets, until one has answered it. None if no code is on offer."""
        offer = self.host.offer
        return self._tries[offer.tries_left - 1] if offer and offer.is_open else None

    def _options(self, carry_out: CarryOut) -> asyncssh.SSHServerConnectionOptions:
        return asyncssh.SSHServerConnectionOptions(
            process_factory=lambda process: carry_out(self.admitted[process.get_extra_info("connection")], process),
            server_host_keys=[self._key],
            config=None,
            kex_algs=["curve25519-sha256"],
            compression_algs=["none"],
            gss_host=None,
            login_timeout=STRANGERS_SECONDS,
            keepalive_interval=15,
            allow_pty=False,
            agent_forwarding=False,
            encoding=None,
            window=WINDOW,
            max_pktsize=_PACKET,
        )

    async def _authenticate(self, line: _MeteredSocket, options: asyncssh.SSHServerConnectionOptions) -> None:
        try:
            await asyncssh.run_server(line, config=None, options=options, server_factory=lambda: _Caller(self, line))
        except Exception:  # whatever a stranger's bytes make asyncssh raise ends only this connection
            line.close()
        finally:
            self.strangers.pop(line, None)

    def _drop_the_oldest_stranger(self) -> None:
        del self.strangers[oldest := next(iter(self.strangers))]
        with suppress(OSError):
            oldest.shutdown(socket.SHUT_RDWR)

    async def _accept(self, listener: socket.socket, options: asyncssh.SSHServerConnectionOptions) -> None:
        with listener:
            while True:
                try:
                    accepted, _ = await asyncio.get_running_loop().sock_accept(listener)
                except OSError:  # the caller has gone already, or we have no descriptor left
                    await asyncio.sleep(0.1)
                    continue
                line = _MeteredSocket(fileno=accepted.detach())
                self.strangers[line] = None
                self._tasks.start(self._authenticate(line, options))
                if len(self.strangers) > MOST_STRANGERS:
                    self._drop_the_oldest_stranger()
                await asyncio.sleep(0)  # so that a flood of calls leaves time for those that are in

    def open(self, listener: socket.socket, carry_out: CarryOut) -> None:
        """Start to take the calls on a listening socket."""
        listener.setblocking(False)
        self._accepting = self._tasks.start(self._accept(listener, self._options(carry_out)))

    def stop_listening(self) -> None:
        """Take no more calls. Those that are in go on."""
        self._accepting.cancel()

    def close(self) -> None:
        self._tasks.cancel()
        for connection in list(self.admitted):
            connection.abort()
