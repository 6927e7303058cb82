"""The manual, held against the product."""

import re

import pytest
import typer.main

from tests.docs import findings_page
from tests.lab.api import ROOT
from wslddp.cli import app
from wslddp.findings import CATALOGUE, logs

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = (ROOT / "docs/reference.md").read_text()
OPTIONS = {
    name: {word for each in command.params for word in each.opts if word.startswith("--") and not each.hidden}
    for name, command in typer.main.get_command(app).commands.items()
}


def test_the_findings_page_is_current():
    page = (ROOT / "docs/findings.md").read_text()
    assert page == findings_page(), "run `.venv/bin/python -m tests.docs findings`"
    assert re.findall(r"^## (.*)$", page, re.MULTILINE) == sorted({*CATALOGUE, *logs.KINDS})


def test_every_code_is_in_use():
    source = "".join(path.read_text() for path in (ROOT / "wslddp").rglob("*.py") if path.parent.name != "findings")
    source += "".join(path.read_text() for path in (ROOT / "powershell").iterdir())
    assert [code for code in CATALOGUE | logs.KINDS if not re.search(rf"[\"' ]{code}[\"' ]", source)] == []


@pytest.mark.parametrize("command", OPTIONS)
def test_the_reference_lists_every_option(command):
    [row] = re.findall(rf"^\| `{command}` \| [^|]*\|(.*)\|$", REFERENCE, re.MULTILINE)
    assert set(re.findall(r"--[a-z-]+", row)) == OPTIONS[command] - {"--json", "--distro", "--verbose"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages_and_remedies_name_real_options(page):
    named = re.findall(r"wslddp (\w+)( --[^`\n#)>]*)", page.read_text())
    assert [
        (command, option)
        for command, rest in named
        for option in re.findall(r"--[a-z-]+", rest)
        if command != "run" and option not in OPTIONS[command]  # run passes other options on to torchrun
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        headings = re.findall(r"^#+ (.*)$", (page.parent / name if name else page).read_text(), re.MULTILINE)
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings], (name, anchor)
