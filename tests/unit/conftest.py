import os

import pytest
from hypothesis import settings

from tests.unit.sharing import Group

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=200)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_state_folder(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


@pytest.fixture
def no_flushing(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.fixture
def alone(tmp_path, no_flushing):
    return Group(tmp_path, 1)


@pytest.fixture
def two(tmp_path, no_flushing):
    return Group(tmp_path, 2)
