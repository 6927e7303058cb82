""".wslconfig and wsl.conf are read as WSL reads them, and an edit changes one setting and nothing else."""

import base64
import codecs
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wslddp.linux import wslconf
from wslddp.windows import wslconfig

MODE = "wsl2.networkingmode"


def cases(name):
    rows = json.loads((Path(__file__).parents[1] / "cases" / name).read_text())
    return [pytest.param(base64.b64decode(row["base64"]), row, id=row["name"]) for row in rows]


def lower_keys(values):
    return {key.lower(): value for key, value in values.items()}


def assert_safe_edit(data, mode):
    try:
        edited = wslconfig.with_networking_mode(data, mode)
    except ValueError as error:
        assert str(error).startswith("line ")
        return None
    assert wslconfig.read(edited) == wslconfig.read(data) | {MODE: mode}
    assert wslconfig.with_networking_mode(edited, mode) == edited
    return edited


@pytest.mark.parametrize(("data", "case"), cases("wslconfig.json"))
def test_wslconfig_cases(data, case):
    assert wslconfig.read(data) == lower_keys(case["other"]) | (
        {MODE: case["networking_mode"]} if case["networking_mode"] else {}
    )
    for mode in ("mirrored", "nat"):
        assert_safe_edit(data, mode)


@pytest.mark.parametrize(("data", "case"), cases("wsl-conf.json"))
def test_wsl_conf_cases(data, case):
    before = wslconf.read(data)
    assert before == lower_keys(case["values"])
    try:
        edited = wslconf.with_hook(data)
    except ValueError as error:
        assert case["warnings"]
        assert str(error).startswith("line ")
        return
    command = f"{wslconf.HOOK_CALL} {before.get('boot.command', '')}"
    assert wslconf.read(edited)["boot.command"].rstrip() == command.rstrip()
    assert wslconf.read(edited) | {"boot.command": ""} == before | {"boot.command": ""}
    assert wslconf.read(wslconf.without_hook(edited)) == before


def test_ignored_ports_are_read_by_their_leading_numbers():
    data = b"[Experimental]\r\nignoredPorts = 80, 29500 ,x,20000-20100,,123456 # mine\r\n"
    assert wslconfig.ignored_ports(data) == {80, 29500, 20000}


LINES = st.sampled_from(
    [
        *("[wsl2]", "[WSL2] # größe", "[experimental]", "[ wsl2 ]", "[general]", "", "; note", "# networkingMode=none"),
        *("memory=8GB # mine", "networkingMode=NAT", 'networkingMode = "bridged" # why', "networkingMode=", "swap=0"),
        *("networkingMode=typo", "kernel=C:\\k", "kernel=C:\\\\k", 'kernelCommandLine="a # b"', "processors=4\\", '"'),
    ]
)
ENCODINGS = st.sampled_from([(b"", "utf-8"), (codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le")])


@given(st.lists(LINES, max_size=8), st.sampled_from(["\n", "\r\n"]), st.booleans(), ENCODINGS)
def test_an_edit_keeps_the_encoding_line_ends_and_comments(lines, end, ended, encoding):
    mark, codec = encoding
    text = end.join(lines) + end * ended
    if (edited := assert_safe_edit(mark + text.encode(codec), "mirrored")) is None:
        assert any(line.endswith(("\\", '"')) for line in lines)
        return
    assert edited.startswith(mark)
    after = edited[len(mark) :].decode(codec)
    if end in text:
        assert after.count("\n") == after.count(end)
    remaining = iter(after.splitlines())
    assert all(line in remaining for line in lines if line and not line.startswith("networkingMode"))
    assert after.count("# why") == text.count("# why")


@given(st.binary(max_size=60) | st.text('[]wsl2=\n\r"\\#networkingMode ', max_size=60).map(str.encode))
def test_any_bytes_are_read_and_edited_or_refused(data):
    assert_safe_edit(data, "mirrored")
    assert isinstance(wslconf.read(data), dict)
