"""The manual, held against the product."""

import ast
import re

import pytest
import typer.main

from tests.docs import findings_page
from tests.lab.api import ROOT
from wslddp.cli import app
from wslddp.cli.help import SECTIONS
from wslddp.explain.diagnosis import diagnose
from wslddp.explain.scan import scan_text
from wslddp.findings import CATALOGUE, logs

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODES = {*CATALOGUE, *logs.KINDS}
REFERENCE = (ROOT / "docs/reference.md").read_text()
COMMANDS = {name: command for name, command in typer.main.get_command(app).commands.items() if not command.hidden}


def options_of(command, *, hidden_too=False):
    chosen = [each for each in COMMANDS[command].params if hidden_too or not each.hidden]
    return {word for each in chosen for word in (*each.opts, *each.secondary_opts) if word.startswith("--")}


def test_the_findings_page_is_current():
    page = (ROOT / "docs/findings.md").read_text()
    assert page == findings_page(), "run `.venv/bin/python -m tests.docs findings`"
    assert re.findall(r"^## (.*)$", page, re.MULTILINE) == sorted(CODES)


def codes_named_in(source):
    """Give the codes that a module has outside its docstrings. A string may list several, with their variants."""
    tree = ast.parse(source)
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    constants = [node for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in docstrings]
    texts = [re.sub(r"(?<=\w):[a-z-]+", "", node.value) for node in constants if isinstance(node.value, str)]
    return {word for text in texts if set(text.split()) <= CODES and "-" in text for word in text.split()}


def one_word_codes_made_in(source):
    """A word such as 'drift' has other uses too, so it counts only as the first argument of what makes a finding."""
    calls = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call) and node.args]
    makers = [call for call in calls if ast.unparse(call.func).endswith(("finding", "filled", "from_log", "Problem"))]
    return {call.args[0].value for call in makers if isinstance(call.args[0], ast.Constant)}


def codes_of_logs_without_a_cause():
    logs_ = [scan_text(text) for text in ("epoch 1: loss 0.5\n", "ERROR: the moon is in the wrong phase\n")]
    return {item.code for log in logs_ for item in diagnose([("PC", log)], named=True)}


def test_every_code_is_in_use():
    sources = [path.read_text() for path in (ROOT / "wslddp").rglob("*.py") if path.parent.name != "findings"]
    used = {code for source in sources for code in codes_named_in(source) | one_word_codes_made_in(source)}
    used |= codes_of_logs_without_a_cause()
    assert sorted(CODES - used) == []
    assert sorted(used - CODES) == []


@pytest.mark.parametrize("code", ["drift", "peer-moved"])
def test_a_code_that_is_only_spoken_of_is_not_in_use(code):
    source = f'"""{code}"""\n# "{code}"\nprint("no {code} here")\nkind = "drift"\n'
    assert codes_named_in(source) | one_word_codes_made_in(source) == set()


def test_no_entry_is_only_a_placeholder():
    lines = [re.sub(r"^(- |\w+: )", "", line) for line in findings_page().splitlines() if not line.startswith("#")]
    assert [line for line in lines if line and not re.search("[a-z]", line)] == []


def test_help_lists_every_command_once():
    assert sorted(name for names in SECTIONS.values() for name in names) == sorted(COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_the_reference_lists_every_option(command):
    [row] = re.findall(rf"^\| `{command}` \| [^|]*\|(.*)\|$", REFERENCE, re.MULTILINE)
    assert set(re.findall(r"--[a-z-]+", row)) == options_of(command) - {"--json", "--distro", "--verbose"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages_and_remedies_name_real_options(page):
    named = re.findall(r"wslddp (\w+)( --[^`\n#)>]*)", page.read_text())
    assert [
        (command, option)
        for command, rest in named
        for option in re.findall(r"--[a-z-]+", rest.partition(" -- ")[0])
        if command != "run"  # which passes other options on to torchrun
        and option not in options_of(command, hidden_too=True)
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        headings = re.findall(r"^#+ (.*)$", (page.parent / name if name else page).read_text(), re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]  # as on GitHub
        assert not anchor or anchor in anchors, (name, anchor)
