"""A lent PC that has only wslddp gets the environment, the data and the model from one command at the seat."""

import re
import signal

import pytest

from tests.lab.api import ROOT
from tests.system.steps import REPORT, eventually, first, pair_up, processes, serve_an_index, set_pips_index, typed_in

pytestmark = pytest.mark.heavy
MODEL = "hf:distilbert/distilgpt2"
LORA_PROJECT = f"""
mkdir -p ~/ft/data ~/.cache; cd ~/ft; cp {ROOT}/tests/jobs/lora.py .; printf 'data/\\nout/\\n' >.gitignore
cp {ROOT}/README.md data/a.txt; cp -a {ROOT}/.tools/huggingface ~/.cache; echo hf_s3cr3t >~/.cache/huggingface/token
"""
UV_PROJECT = """[project]
name = "ft"
version = "1"
requires-python = "==3.11.*"
dependencies = ["transformers", "peft", "torch"]
[tool.uv]
environments = ["sys_platform == 'linux'"]
"""
# How the seat's environment is made, and how it is activated.
ENVIRONMENTS = {
    "venv": ("uv venv ~/ddp; uv pip install -p ~/ddp torch transformers peft datasets", ". ~/ddp/bin/activate;"),
    "uv": (f"cat >pyproject.toml <<'END'\n{UV_PROJECT}END\nuv sync", ""),
    "conda": (
        f"cp -a {ROOT}/.tools/conda ~/ml; uv pip install -p ~/ml/bin/python transformers peft",
        "CONDA_PREFIX=~/ml PATH=~/ml/bin:$PATH",
    ),
}


@pytest.fixture
def lent(lab):
    """A seat, whose pip uses an index with a password, and a bare PC that it has paired."""
    lab.up(SEAT="linux", BOX="linux", INDEX="linux")
    for name in ("SEAT", "BOX"):
        lab.fault(name, "bare")
    lab.index = serve_an_index(lab, "INDEX", login="anna:s3cr3t")
    set_pips_index(lab, "SEAT", lab.index)
    pair_up(lab, "SEAT", "BOX")
    return lab


def make(lab, script):
    lab.sh("SEAT", f"export UV_DEFAULT_INDEX={lab.index}; {script}")


@pytest.mark.parametrize("kind", ENVIRONMENTS)
def test_one_command_trains_a_lora_adapter(lent, kind):
    commands, active = ENVIRONMENTS[kind]
    active += " HF_HUB_OFFLINE=1"  # or the seat, which has no internet either, tries the Hub for minutes
    make(lent, f"{LORA_PROJECT}{commands}")
    done = typed_in(
        lent, "SEAT", "~/ft", f"{active} wslddp run --sync --install --data data --data {MODEL} lora.py data"
    )
    assert (done.status, len(done.weights), len(set(done.weights))) == (0, 2, 1), done
    assert "BOX: torch 2.13.0" in done.stdout and "/.local/state/wslddp/environments/for-SEAT/" in done.stdout, done
    assert "[data-differs]" not in done.stderr and "s3cr3t" not in done.stdout + done.stderr, done
    assert lent.sh("SEAT", "ls ~/ft/out/checkpoint-3/adapter_model.safetensors")
    for name, folder in (("BOX", "~"), ("SEAT", "~/.local/state/wslddp")):
        assert lent.sh(name, f"grep -rl s3cr3t {folder} || :") == ""


def test_each_failed_start_names_its_option_and_a_gated_model_loads(lent):
    commands, active = ENVIRONMENTS["venv"]
    make(lent, f"{LORA_PROJECT}{commands}; cp {ROOT}/tests/jobs/gated_hub.py .")
    options = ["--sync"]
    for code in ("no-torch", "file-on-some-pcs"):
        done = typed_in(lent, "SEAT", "~/ft", f"{active} wslddp run --json {' '.join(options)} lora.py data")
        assert (done.status, first(done)) == (1, (code, "BOX")), done
        options.append(re.search(r"`(--[^`]*)`", done.findings[0]["remedy"])[1])
    [differs] = [item for item in done.findings if item["code"] == "data-differs"]
    assert (options[1:], "`--data data`" in differs["remedy"]) == (["--install", f"--data {MODEL}"], True)

    tables = "Text(dataset_name='my_texts', data_files='data/a.txt').download_and_prepare()"
    lent.sh("SEAT", f'cd ~/ft; ~/ddp/bin/python -c "from datasets.packaged_modules.text.text import Text; {tables}"')
    # One from the Hub is kept by its owner and name, its configuration, its version and its commit.
    place = "anna___my_texts/default/0.0.0"
    lent.sh("SEAT", f"cd ~/.cache/huggingface/datasets; mkdir -p {place}; mv my_texts/*/0.0.0 {place}/{'1' * 40}")
    options = f"--without SEAT --data {MODEL} --data hf:anna/MyTexts"
    done = typed_in(lent, "SEAT", "~/ft", f"{active} wslddp run {options} gated_hub.py")
    assert (done.stdout.count("has [15496] and 6 layers"), done.stdout.count("# wslddp")) == (1, 1), done


@pytest.mark.promise
def test_later_commands_find_the_environment_and_clean_removes_it(lent):
    make(lent, f"mkdir ~/ft; cp {REPORT} ~/ft/train.py; uv venv ~/ddp; uv pip install -p ~/ddp torch")

    def wslddp(words):
        return typed_in(lent, "SEAT", "~/ft", f". ~/ddp/bin/activate; wslddp {words}")

    cut = lent.start("SEAT", ["bash", "-c", "cd ~/ft; . ~/ddp/bin/activate; exec wslddp run --sync --install train.py"])
    cut.wait_for("BOX: installing")
    cut.process.send_signal(signal.SIGINT)
    assert cut.wait().status == 130
    eventually(lambda: not processes(lent, "BOX", "/uv "))
    assert wslddp("run --json --install train.py").codes == []
    assert wslddp("verify --json").status == 0
    said = wslddp("exec -- python -c 'import torch; print(torch.__file__)'").stdout
    assert re.search(r"\[BOX\] \S+/environments/for-SEAT/\w+/lib/", said) and "[SEAT] /home/student/ddp/" in said, said

    make(lent, "uv pip install -p ~/ddp numpy; echo 'import numpy' >~/ft/new.py")
    refused = wslddp("run --json --sync new.py")
    assert (refused.codes[0], "Starting on" in refused.stderr) == ("import-missing", False), refused
    assert refused.findings[0]["remedy"].startswith("Add `--install`")

    [made] = [each for each in wslddp("clean --yes --json").json["leftovers"] if each["kind"] == "installed"]
    assert (made["pc"], made["deleted"], first(wslddp("run --json train.py"))) == ("BOX", True, ("no-torch", "BOX"))
