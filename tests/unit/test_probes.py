"""When a slow download is laid to the link, and when to a PC that was busy."""

import asyncio

import pytest

from wslddp.survey import probes
from wslddp.survey.messages import Transfer

GIGABIT = (1e9, 1e9)


@pytest.mark.parametrize(
    ("megabits", "best", "is_slow"),
    [
        ([900], 900, False),
        ([30, 900], 900, False),
        ([5, 60, 20, 800], 800, False),
        ([94, 92], 94, True),
        ([30, 94, 93], 94, True),
        ([40, 10, 60, 20], 60, True),
        ([94, None], 94, True),
    ],
)
def test_a_slow_download_is_repeated_until_it_is_fast_or_steady(megabits, best, is_slow):
    first, *later = [rate and Transfer("ok", 1 << 20, rate * 1e6 / 8, 0.001) for rate in megabits]

    async def fetch_for(seconds):
        return later.pop(0)

    result = asyncio.run(probes.confirmed(first, GIGABIT, fetch_for))
    assert (8 * result.rate / 1e6, result.is_slow(*GIGABIT), later) == (best, is_slow, [])
