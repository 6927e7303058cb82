"""What a release has stored opens, whole, in every later one. The samples were written by setup, in the lab."""

import json
import os

import msgspec
import pytest

from tests.lab.api import ROOT
from wslddp import settings, stored
from wslddp.findings import Problem
from wslddp.setup import journal

SAMPLES = ROOT / "tests/cases/format-1"
KINDS = {
    "linux-journal.json": journal.LinuxJournal,
    "user-journal.json": journal.UserJournal,
    "admin-journal.json": journal.AdminJournal,
    "config.json": journal.Config,
}


def opened(mode, name):
    return journal.load((SAMPLES / mode / name).read_bytes(), KINDS[name], name)


def cut_to(value, sample):
    """Without the fields that are newer than the sample."""
    if isinstance(sample, dict):
        return {key: cut_to(value[key], part) for key, part in sample.items()}
    return [cut_to(*pair) for pair in zip(value, sample, strict=True)] if isinstance(sample, list) else value


@pytest.mark.parametrize("mode", ["nat", "mirrored"])
@pytest.mark.parametrize("name", KINDS)
def test_nothing_is_lost(mode, name):
    sample = json.loads((SAMPLES / mode / name).read_bytes())
    assert cut_to(json.loads(journal.dump(opened(mode, name))), sample) == sample


@pytest.mark.parametrize("mode", ["nat", "mirrored"])
def test_the_originals_and_the_settings_come_back(mode):
    linux = opened(mode, "linux-journal.json")
    assert journal.reverted(linux.wsl_conf.written[-1], linux.wsl_conf, bytes) == b"[user]\ndefault=student"
    assert [forward.listen_port for forward in opened(mode, "admin-journal.json").taken_over] == [2424]
    assert settings.load((SAMPLES / mode / "settings.toml").read_bytes(), "path") == linux.target.settings


@pytest.mark.parametrize("kind", KINDS.values())
def test_a_newer_format_is_refused_and_not_taken_for_a_lost_file(kind):
    with pytest.raises(Problem) as raised:
        journal.load(b'{"format": %d}' % (journal.NEWEST_FORMAT[kind] + 1), kind, "path")
    assert raised.value.finding.code == "newer-format"


class Sample(msgspec.Struct):
    format: int
    name: str


@pytest.mark.parametrize("codec", [msgspec.json, msgspec.msgpack])
def test_a_newer_format_is_named_before_its_content_is_looked_at(codec):
    assert stored.decode(codec.encode(Sample(1, "a")), Sample, 2, "f", codec) == Sample(1, "a")
    with pytest.raises(Problem) as raised:
        stored.decode(codec.encode({"format": 3, "name": []}), Sample, 2, b"f", codec)
    assert raised.value.finding.code == "newer-format"
    for damaged in (b"", b"[" * 100_000, b"\x91" * 100_000, codec.encode({"name": "a"})):
        with pytest.raises(ValueError):
            stored.decode(damaged, Sample, 2, "f", codec)


def test_a_write_that_fails_leaves_the_old_file(tmp_path, monkeypatch):
    stored.write(tmp_path / "f", b"old", private=True)
    monkeypatch.setattr(os, "fsync", lambda _: os.close(-1))
    with pytest.raises(OSError):
        stored.write(tmp_path / "f", b"new")
    assert ((tmp_path / "f").read_bytes(), (tmp_path / "f").stat().st_mode & 0o777) == (b"old", 0o600)


def test_a_lock_shows_while_it_is_kept(tmp_path):
    assert not stored.is_locked(tmp_path / "lock")
    other = stored.open_lock(tmp_path / "lock")
    with stored.locked(tmp_path / "lock"):
        assert stored.is_locked(tmp_path / "lock") and not stored.lock(other, shared=True, seconds=0.05)
    assert stored.lock(other, shared=True) and not stored.is_locked(tmp_path / "lock")
    os.close(other)
