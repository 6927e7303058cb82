import re
import subprocess
import sys
from contextlib import nullcontext

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wslddp.findings import Problem
from wslddp.host import interfaces
from wslddp.jobs import variables
from wslddp.jobs.command import Command, separate
from wslddp.launch import formats, spelling
from wslddp.launch.placement import Placement
from wslddp.launch.recipes import RECIPES
from wslddp.ports import RAY_PORTS
from wslddp.settings import LAUNCHERS, Peer
from wslddp.verify import speeds

HERE = Placement((Peer("TOWER", "192.168.1.10"), Peer("LINK", "192.168.1.11")), 1, 29500, "eth0", True)
INTERFACES = {"lo": ["127.0.0.1"], "docker0": ["172.17.0.1"], "eth10": ["10.0.0.2"], "eth1": ["192.168.1.5"]}


@pytest.mark.parametrize(
    ("line", "ours", "theirs"),
    [
        ("a.py --peer X", "", "a.py --peer X"),
        ("--max-restarts 3 --peer X --json a.py --json", "--peer X --json", "--max-restarts 3 a.py --json"),
        ("--nproc_per_node=2 -t3 --peer=X -m pkg -x", "--peer=X", "--nproc_per_node=2 -t3 -m pkg -x"),
        ("--json -- a.py -- b", "--json", "a.py -- b"),
    ],
)
def test_our_options_end_at_the_script(line, ours, theirs):
    assert separate(line.split(), ["--json"], ["--peer"]) == (ours.split(), theirs.split())


OURS, NEWER_TORCHRUN = ["--detach", "--retry", "--sync"], ["--numa-binding"]


@pytest.mark.parametrize(
    "line", ["a.py --detatch", "--nproc_per_node 2 --max-restarts=1 -t3 -m pkg -x", "--nproc 2 a.py", "--role --x a.py"]
)
def test_torchruns_usual_options_need_no_question(line):
    spelling.require_known(line.split(), OURS, ask_torchrun=None)


@pytest.mark.parametrize(
    ("line", "theirs", "advice"),
    [
        ("--detatch train.py 10 5", [], "Did you mean --detach?"),
        ("--detatch train.py", None, "Did you mean --detach?"),
        ("--det train.py", [], "Did you mean --detach?"),
        ("--Sync train.py", [], "Did you mean --sync?"),
        ("-t 3 --retries=2 train.py", [], "Did you mean --retry?"),
        ("--nproc_per_nodes 2 train.py", [], "Did you mean --nproc-per-node?"),
        ("--numa-bindings node train.py", NEWER_TORCHRUN, "Did you mean --numa-binding?"),
        ("--numa-binding node train.py", [], "go after its name"),
        ("-x train.py", [], "go after its name"),
        ("--numa_binding node train.py", NEWER_TORCHRUN, None),
        ("--numa-binding node train.py", None, None),
    ],
)
def test_an_unknown_option_is_refused_with_a_suggestion(line, theirs, advice):
    with pytest.raises(Problem, match=re.escape(advice)) if advice else nullcontext():
        spelling.require_known(line.split(), OURS, lambda: theirs)


def test_the_real_torchrun_names_its_options():
    assert {"--nnodes", "--numa-binding", "--virtual-local-rank"} <= set(spelling.options_of_torchrun(sys.executable))
    assert spelling.options_of_torchrun("false") is None


def test_the_users_process_count_wins():
    assert Command.parse(["a.py", "--nnodes"]).for_torchrun(["R"], 4) == [
        "R",
        "--nproc-per-node",
        "4",
        "a.py",
        "--nnodes",
    ]
    assert Command.parse(["--nproc_per_node=2", "a.py"]).for_torchrun([], 4) == ["--nproc_per_node=2", "a.py"]


def test_the_users_rendezvous_settings_join_ours():
    command = Command.parse(["--rdzv_conf=join_timeout=9,is_host=1", "a.py"])
    assert command.for_torchrun(["--rdzv-conf", "is_host=0"], 1)[-3:] == [
        "--rdzv-conf",
        "join_timeout=9,is_host=1,is_host=0",
        "a.py",
    ]


@settings(max_examples=40)
@given(st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"]), max_size=12))
def test_a_value_stays_text_in_the_shell(value):
    script = formats.render(RECIPES["torchrun"](HERE, 1), {"VALUE": value}, "sh")
    done = subprocess.run(["sh", "-c", f'{script}\nprintf %s "$VALUE"'], capture_output=True, check=True)
    assert done.stdout.decode() == value


def test_quoting_for_zsh_and_fish():
    assert formats.quote("=eth0") == "'=eth0'"
    assert formats.quote("a'b\\", "fish") == "'a\\'b\\\\'"


def test_every_launcher_has_a_recipe_and_ray_stays_in_its_ports():
    assert tuple(RECIPES) == (*LAUNCHERS, "docker")
    ports = [int(word) for word in RECIPES["ray"](HERE, 1).commands[-1] if word.isdigit()]
    assert len(set(ports)) == len(ports) == 8
    assert set(ports) <= set(RAY_PORTS)


@pytest.mark.parametrize(
    ("value", "interface"),
    [
        ("", "eth10"),
        ("eth1", "eth10"),
        ("=eth1", "eth1"),
        ("^lo,docker,eth10", "eth1"),
        ("^=lo", "docker0"),
        ("'eth1'", ""),
    ],
)
def test_nccl_matches_prefixes(value, interface):
    assert interfaces.nccl_advert(INTERFACES, value).interface == interface


@pytest.mark.parametrize(
    ("value", "resolved", "address"),
    [
        ("eth1", [], "192.168.1.5"),
        ("eth", [], ""),
        ("eth1,eth7", [], ""),
        ("", ["127.0.1.1", "192.168.1.5"], "127.0.1.1"),
        ("", ["192.168.1.99", "192.168.1.5"], "192.168.1.5"),
        ("", ["192.168.1.99"], "127.0.0.1"),
    ],
)
def test_gloo_takes_exact_names_or_the_host_name(value, resolved, address):
    assert interfaces.gloo_advert(INTERFACES, {interfaces.GLOO: value}, resolved).address == address


def test_a_gigabit_link_moves_a_billion_gradients_in_32_seconds():
    assert speeds.step("", speeds.parse_model_size("1B"), 2, 125e6, 0).seconds == 32
    assert speeds.step("", speeds.parse_model_size("1000m"), 4, 125e6, 0.1).seconds == pytest.approx(48.3)


@pytest.mark.heavy
@pytest.mark.parametrize(("shell", "style"), [("zsh", "sh"), ("fish", "fish")])
def test_other_shells_read_what_env_prints(shell, style, tmp_path):
    script = formats.render(RECIPES["deepspeed"](HERE, 2), {"VALUE": "=a'b\\ $c"}, style).replace("deepspeed ", "true ")
    done = subprocess.run([shell, "-c", f"{script}\nprintenv VALUE"], capture_output=True, check=True, cwd=tmp_path)
    assert done.stdout == b"=a'b\\ $c\n"
    assert (tmp_path / "wslddp.hostfile").read_text() == "192.168.1.10 slots=2\n192.168.1.11 slots=2\n"


def test_only_our_own_values_of_env_leave_a_command_line():
    typed = ["run", "--env", "A=1", "--env=B=A=1", "--env", "C", "train.py", "A=1", "--env", "A=1"]
    hidden = ["run", "--env", "A", "--env=B", "--env", "C", "train.py", "A=1", "--env", "A=1"]
    assert variables.without_values(typed, ["A=1", "B=A=1", "C"]) == hidden
