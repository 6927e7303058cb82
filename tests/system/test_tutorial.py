"""wslddp at a terminal of 80 columns: the tutorial's own commands, and the questions that a person is asked."""

import re

import pytest

from tests.lab.api import ROOT, TRAIN
from tests.lab.terminal import Terminal, at_terminal, without_colours
from tests.system.steps import serve_an_index, set_pips_index

CODE = "481-902"  # as the tutorial prints it


def blocks(page):
    """A page's console blocks, each with the note that stands before it."""
    return re.findall(r"(?:<!-- (.*) -->\n)?```console\n([^`]*(?:`[^`]+)*)```", (ROOT / "docs" / page).read_text())


def outline(text):
    """Which of two PCs gets rank 0 from c10d rendezvous is not fixed."""
    return re.sub(r"\[\w+, rank \d", "[rank", text)


def type_in(lab, block):
    """Run a block's commands side by side. Each must show the lines that the page gives below it. serve goes on."""
    steps = re.findall(r"^(\w+)\$ (.*)\n((?:(?!\w+\$ ).*\n)*)", block, re.MULTILINE)
    answers = re.findall(r"(?:\[y/N\]|shows:) (\S+)", block)
    terminals = [Terminal(lab, name, command, answers) for name, command, _ in steps]
    for terminal in terminals:
        if not terminal.wait_for(r"Code: \S+\n|pairs another", 400):
            assert terminal.wait() == 0 or "Restart WSL now?" in block, terminal.shown
    screens = [without_colours(terminal.shown) for terminal in terminals]
    for (_, command, promised), shown in zip(steps, screens, strict=True):
        for line in promised.splitlines():
            where = "\n".join(screens) if ", rank " in line else shown
            assert outline(line.removesuffix("...").removesuffix(CODE)) in outline(where), shown
        if "wslddp" in command and ".py" not in command:  # a script's own lines may be longer
            assert [line for line in shown.splitlines() if len(line) > 80] == []
    return "\n".join(screens)


@pytest.mark.heavy
@pytest.mark.parametrize("kind", [pytest.param("win10", marks=pytest.mark.promise), "win11"])
def test_the_tutorial(lab, kind):
    lab.up(TOWER=kind, LINK=kind, INDEX="linux")
    lab.fault("LINK", "bare")
    set_pips_index(lab, "TOWER", index := serve_an_index(lab, "INDEX"))
    lab.sh("TOWER", f"mkdir ~/first; cp {TRAIN} ~/first; uv venv ~/ddp; uv pip install -p ~/ddp -i {index} torch numpy")
    fingerprints, code = [], CODE
    for note, block in blocks("tutorial.md"):
        if note == "reboot":
            for name in ("TOWER", "LINK"):
                lab.command("reboot", name, "--new-address")
        if not note.startswith("on ") or note == f"on {kind}":
            block = block.replace("TOWER$ ", "TOWER$ . ~/ddp/bin/activate; cd ~/first; ")
            shown = type_in(lab, block.replace(f"shows: {CODE}", f"shows: {code}"))
            code = next(iter(re.findall(r"Code: (\S+)", shown)), code)
            fingerprints += filter(None, [re.findall(r"weights ([0-9a-f]{16})", shown)])
    assert [(len(found), len(set(found))) for found in fingerprints] == [(2, 1), (2, 1)]
    assert lab.run("TOWER", "wslddp status --json").codes == ["not-set-up"]
    assert lab.run("LINK", "test -e /home/student/.local/state/wslddp/environments").status == 1


def test_bare_setup_asks_for_the_peers(tower):
    status, shown = at_terminal(tower, "TOWER", "wslddp setup", ["LINK;x", "LINK", "y"])
    assert (status, shown.count("Which other PCs take part?")) == (0, 2), shown
    assert "    wslddp setup --peer TOWER\n" in shown


def test_colours_are_for_terminals_and_can_be_switched_off(pair):
    command = "wslddp verify --quick --timeout 1 --peer BETA"
    assert "\x1b[" in at_terminal(pair, "ALPHA", command)[1]
    assert "\x1b" not in at_terminal(pair, "ALPHA", f"NO_COLOR=1 {command}")[1]
    assert not re.search("[\x1b\r]", pair.run("ALPHA", command).stdout)


def test_a_password_comes_from_the_keyring_or_a_prompt(lab):
    lab.up(SEAT="linux", TEN="win10")
    lab.fault("TEN", "winrm")
    account = f"student@{lab.address('TEN')}"
    command = f"wslddp setup --dry-run --remote winrm://{account}"
    status, shown = at_terminal(lab, "SEAT", command, ["correct horse"])
    assert (status, shown.count(f"password for {account}"), "horse" in shown) == (0, 1, False), shown

    stored = {("wslddp", account): "correct horse"}
    (lab.cwd / "keyring.py").write_text(f"def get_password(*key):\n    return {stored}[key]\n")
    status, shown = at_terminal(lab, "SEAT", f"PYTHONPATH=. {command}")
    assert (status, "password" in shown) == (0, False), shown


@pytest.mark.heavy
def test_a_trainer_project_goes_from_one_pc_to_three(lab):
    lab.up(TOWER="win10", LINK="win11", BOX="linux")
    for name in ("LINK", "BOX"):
        lab.fault(name, "sshd")
    lab.fault("TOWER", "ssh-client")
    lab.sh("TOWER", f"cp -r {ROOT}/examples/finetune ~")
    for name in ("TOWER", "LINK", "BOX"):
        lab.sh(name, f"ln -s {ROOT}/.tools/launchers ~/ddp")
    lab.sh("TOWER", "printf 'Host *\\nUser student\\n' >>~/.ssh/config")
    activated = "export VIRTUAL_ENV=~/ddp; cd ~/finetune; "
    fingerprints = []
    for _, block in blocks("remote.md"):
        shown = type_in(lab, block.replace("TOWER$ ", f"TOWER$ {activated}"))
        by_pc = dict(re.findall(r"(\w+): step \d+, weights ([0-9a-f]{16})", shown))  # a row may be drawn twice
        fingerprints += filter(None, [list(by_pc.values())])
    assert [(len(found), len(set(found))) for found in fingerprints] == [(3, 1), (3, 1)]
    assert fingerprints[0] != fingerprints[1]
