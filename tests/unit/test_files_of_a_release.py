"""Folders as release 0.4 has left them on the PCs A and B, with its ledgers, journals and records."""

import base64
import json
import os
from pathlib import Path

import pytest

from tests.unit.folders import files_in, write
from tests.unit.test_project import sync

CASES = Path(__file__).parents[1] / "cases/files-of-0.4"


def unpack(name, root):
    for path, file in json.loads((CASES / f"{name}.json").read_text()).items():
        write(root, {path: base64.b64decode(file["base64"])})
        os.utime(root / path, ns=(file["mtime_ns"],) * 2)


def weights(step):
    return f"weights {step} " * 4


SERIES = {f"step-{step}/{name}": weights(step) for step in (1, 2) for name in ("model", "optimizer")}


@pytest.mark.parametrize(
    ("name", "wanted", "set_aside"),
    [
        ("finished", {"last": weights(2), "step-2/model": weights(2)}, [weights(1)] * 2),
        ("cut-in-a-file", SERIES, ["wei", weights(3)]),
        ("cut-between-files", SERIES, [weights(3)]),
        ("cut-in-place", {"last/model": weights(2), "last/optimizer": weights(2)}, ["wei"]),
        ("cut-in-a-swap", {"last/model": weights(2)}, [weights(1)]),
    ],
)
def test_a_shared_folder_goes_on_from_its_last_whole_save(two, tmp_path, name, wanted, set_aside):
    a, b = two.pcs
    unpack(name, tmp_path)
    two.share([b, a])
    assert (a.files, b.files, a.set_aside + b.set_aside) == (wanted, wanted, set_aside)
    assert two.share() == [] and sorted(os.listdir(a.out)) == sorted({path.partition("/")[0] for path in wanted})


def test_a_synced_folder_is_still_known_as_ours(tmp_path):
    unpack("synced", tmp_path)
    write(tmp_path / "A", {"train.py": "4"})
    (tmp_path / "A/old.py").unlink()
    assert sync(tmp_path / "A", tmp_path / "B").in_the_way == []
    assert files_in(tmp_path / "B") == {"train.py": "4", "ft/model.py": "2"}
