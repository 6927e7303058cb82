"""The pip commands that we print or document, where /tmp is small.

From Ubuntu 24.10 on, /tmp is kept in RAM. pip holds all of an installation's wheels there at once, and torch's are
about 3 GB. uv keeps them in its cache instead.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.docs import findings_page
from tests.lab.api import ROOT
from tests.wheels import write_wheel

PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if page.name != "findings.md"]
WITH_NO_DOWNLOAD_OF_TORCH = ("pip install -e", "py -m pip install --user pipx")
MIB = 2**20
# Arguments: the test's folder, and a command. The folder becomes the home, and /tmp has room for less than one wheel.
WITH_A_SMALL_TMP = """
mount --bind "$1" /mnt; mount --bind /mnt/disk /var/tmp; mount -t tmpfs -o size=16m tmpfs /tmp
ip link set lo up; cd /mnt
python3 -m http.server --bind 127.0.0.1 --directory wheels 8000 >/dev/null 2>&1 &
export HOME=/mnt PIP_CONFIG_FILE=/dev/null PIP_NO_INDEX=1 PIP_FIND_LINKS=http://127.0.0.1:8000/
sh -c "$2"
"""


def pip_commands(text):
    """Give each `pip install` of a text, with the words before it that belong to the same command."""
    commands = [command.strip() for command in re.split(r"&&|[`\n]", text) if "pip install" in command]
    return [command for command in commands if command not in WITH_NO_DOWNLOAD_OF_TORCH]


TEXTS = {
    **{page.name: page.read_text for page in PAGES},
    "findings": findings_page,
}


@pytest.mark.parametrize("name", TEXTS)
def test_pip_is_told_to_download_to_the_disk(name):
    assert [command for command in pip_commands(TEXTS[name]()) if not command.startswith("TMPDIR=/var/tmp ")] == []


@pytest.mark.heavy
def test_the_real_pip_installs_a_torch_that_is_larger_than_tmp(tmp_path):
    [command] = [line for line in TEXTS["tutorial.md"]().splitlines() if "pip install" in line and "-m venv" in line]
    for folder in ("disk", "wheels"):
        (tmp_path / folder).mkdir()
    write_wheel(tmp_path / "wheels", "torch", "1", {"torch/library": bytes(20 * MIB)})
    write_wheel(tmp_path / "wheels", "numpy", "1")
    done = subprocess.run(
        ["unshare", "-Urnmpf", "sh", "-ec", WITH_A_SMALL_TMP, "sh", tmp_path, command],
        env={"PATH": f"{Path(sys.base_prefix, 'bin')}:{os.defpath}:/usr/sbin:/sbin"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert [path.stat().st_size for path in tmp_path.glob("ddp/lib/*/site-packages/torch/library")] == [20 * MIB]
