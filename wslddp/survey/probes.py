"""Test another PC from here: its ports, and a large transfer."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence

from wslddp.peers.dial import Call, DialResult
from wslddp.survey.messages import Transfer

_PATIENCE = 1.5  # long enough for TCP to send a lost packet again
_SECOND_LOOKS = (0.6, 0.6, 1.2)  # seconds of each further download, while a link seems slow
_STEADY = 0.8  # the smaller of two rates, as a share of the larger


def _patience(round_trip: float) -> float:
    return _PATIENCE + 4 * round_trip


async def knock(address: str, ports: Iterable[int], expected: str, round_trip: float) -> dict[int, DialResult]:
    """Find out what is at each port.

    The clock starts again with every answer, so a busy PC is not taken for a blocked one.
    """
    calls = [Call(address, port) for port in ports]
    pending = {asyncio.ensure_future(call.dial()) for call in calls}
    try:
        done = pending
        while pending and done:
            done, pending = await asyncio.wait(pending, timeout=_patience(round_trip), return_when="FIRST_COMPLETED")
    finally:
        for task in pending:
            task.cancel()
        for call in calls:
            call.hang_up()
    return {call.port: "stranger" if call.greeting and call.greeting.id != expected else call.outcome for call in calls}


async def fetch(
    address: str, port: int, request: bytes, seconds: float, least: int, round_trip: float
) -> Transfer | None:
    """Receive for `seconds`, and on to `least` bytes unless the link is slow. None if the PC no longer answers."""
    call, patience = Call(address, port), _patience(round_trip)
    try:
        await call.dial(patience, patience)
        if not (call.streams and call.greeting):
            return None
        reader, writer = call.streams
        writer.write(request)
        asked = first = time.monotonic()
        size = head = 0
        while not size or (spent := time.monotonic() - first) < seconds or (size < least and spent < seconds + 1):
            try:
                more = len(await asyncio.wait_for(reader.read(1 << 20), patience))
            except asyncio.TimeoutError:
                return Transfer("stalled", size, 0, round_trip)
            except OSError:
                more = 0
            if not more:
                return Transfer("cut", size, 0, round_trip)
            if not size:
                first, head = time.monotonic(), more
            size += more
        return Transfer("ok", size, (size - head) / spent, min(round_trip or first - asked, first - asked))
    finally:
        call.hang_up()


async def confirmed(
    first: Transfer, adapter_speeds: Sequence[float], fetch_for: Callable[[float], Awaitable[Transfer | None]]
) -> Transfer:
    """Repeat a download that was slow, and give the fastest.

    A busy PC at either end only ever lowers the rate, and by another amount each time. So the link is to blame once two
    downloads in a row agree, or when even the longest is slow.
    """
    best = latest = first
    for seconds in _SECOND_LOOKS:
        if not best.is_slow(*adapter_speeds) or (again := await fetch_for(seconds)) is None:
            break
        lower, higher = sorted((latest.rate, again.rate))
        best, latest = max(best, again, key=lambda each: each.rate), again
        if lower >= _STEADY * higher:
            break
    return best
