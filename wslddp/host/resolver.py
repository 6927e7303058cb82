"""Look names up as torch does, without ever waiting long for a DNS server."""

import asyncio
import socket
from collections.abc import Callable, Iterable
from contextlib import suppress

from wslddp.tasks import in_thread

_PATIENCE = 2


def _forward(name: str) -> list[str]:
    with suppress(OSError, UnicodeError):
        return list(dict.fromkeys(str(row[4][0]) for row in socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)))
    return []


def _reverse(address: str) -> list[str]:
    with suppress(OSError):
        return [socket.getnameinfo((f"::ffff:{address}", 0), socket.NI_NAMEREQD)[0]]
    return []


class Resolver:
    """Looks names up in the background as torch would, and remembers the answers."""

    def __init__(self) -> None:
        self._queries: dict[tuple[str, str], tuple[float, asyncio.Future[list[str]]]] = {}
        self.silent = False  # a query has run out of time

    def _ask(self, kind: str, subject: str, query: Callable[[str], list[str]]) -> None:
        if (kind, subject) not in self._queries:
            self._queries[kind, subject] = asyncio.get_running_loop().time(), in_thread(lambda: query(subject))

    def ask(self, names: Iterable[str], addresses: Iterable[str] = ()) -> None:
        """Start looking. A store looks up each client's address, so `addresses` can show a silent server."""
        for name in names:
            self._ask("forward", name, _forward)
        for address in addresses:
            self._ask("reverse", address, _reverse)

    def ask_own_name(self) -> None:
        self.ask([socket.gethostname()])
        self._ask("own", "", lambda _: [socket.getfqdn()])

    def _answer(self, kind: str, subject: str) -> list[str]:
        query = self._queries.get((kind, subject))
        return query[1].result() if query and query[1].done() else []

    def addresses(self, name: str) -> list[str]:
        """List a name's addresses in the order that torch would try them. Empty while there is no answer."""
        return self._answer("forward", name)

    @property
    def own_full_name(self) -> str:
        """What c10d rendezvous hands out for this PC."""
        return next(iter(self._answer("own", "")), socket.gethostname())

    async def settle(self) -> None:
        for started, query in list(self._queries.values()):
            if not query.done():
                await asyncio.wait([query], timeout=max(started + _PATIENCE - asyncio.get_running_loop().time(), 0))
                self.silent |= not query.done()

    def forget(self) -> None:
        self._queries.clear()
