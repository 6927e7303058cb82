"""What a release has stored opens, whole, in every later one. The samples were written by setup, in the lab."""

import json

import pytest

from tests.lab.api import ROOT
from wslddp import settings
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
