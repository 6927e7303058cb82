"""These tests run the installed wslddp in the lab. One that cannot start a lab fails; none is skipped."""

import pytest

from tests.lab.api import Lab


@pytest.fixture
def lab():
    with Lab() as made:
        yield made


@pytest.fixture
def tower(lab):
    """A Windows 10 PC, and a peer that is only there to be named."""
    lab.up(TOWER="win10", LINK="win10")
    return lab


@pytest.fixture
def pair(lab):
    """Plain Linux PCs that wslddp has never set up."""
    lab.up(ALPHA="linux", BETA="linux")
    for name in ("ALPHA", "BETA"):
        lab.fault(name, "hosts-by-hand")
    return lab
