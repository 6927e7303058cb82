"""explain, on logs of real jobs with planted causes, and on one message for each signature."""

import csv
import gzip
import io
import json
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.test_cli import wslddp
from wslddp.explain import decision, exception_clues
from wslddp.explain.diagnosis import diagnose
from wslddp.explain.missing_file import missing_file
from wslddp.explain.reading import NotALog
from wslddp.explain.scan import _Piece, scan
from wslddp.explain.signature import Signature
from wslddp.explain.signatures import SIGNATURES
from wslddp.node import failure

CASES = Path(__file__).parents[1] / "cases"
TRACEBACK = 'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\n    main()\n'
FILLER = "".join(f"epoch {step}: loss 0.{step}, error 0.25, no timeout\n" for step in range(15000))
NOISE = "[W301 10:15:00.1 socket.cpp:200] [c10d] The hostname of the client socket cannot be retrieved. err=-3\n"


def table(name):
    with open(CASES / name, newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def log(name):
    return (CASES / "logs" / name).read_text()


def explain(*logs):
    return diagnose(
        [(f"log{n}", scan(io.BytesIO(x if isinstance(x, bytes) else x.encode()))) for n, x in enumerate(logs)]
    )


def listed(cell):
    return [] if cell == "-" else cell.split(",")


def excerpt(case):
    return case["log"].replace("\\n", "\n")


def assert_is_as_labelled(found, case):
    assert found.code == case["cause"]
    assert case["says"] in found.summary
    assert case["remedy"] in found.remedy


def each_line(change):
    return lambda text: "".join(f"{change(line)}\n" for line in text.splitlines())


def wrapped(width):
    return each_line(lambda line: "\n".join(line[at : at + width] for at in range(0, len(line), width)))


SAVED_AS = {
    "as it is": lambda text: text,
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 with no mark": lambda text: text.encode("utf-16-le"),
    "code page": lambda text: f"Größe\n{text}".encode("cp1252", "replace"),
    "colours": lambda text: re.sub(r"(\w+Error|failed|socket)", "\x1b[1;31m\\1\x1b[0m", text),
    "Ray and a clock": each_line(lambda line: f"2026-01-02T03:04:05Z \x1b[36m(Worker pid=7)\x1b[0m [rank1]: {line}"),
    "80 columns": wrapped(80),
    "57 columns": wrapped(57),
    "wrapped at words": each_line(lambda line: textwrap.fill(line, 72)),
    "run together": lambda text: text.replace("\n", " "),
    "run together tightly": lambda text: text.replace("\n", ""),
    "deep in a long log": lambda text: FILLER + text + FILLER,
}


@pytest.mark.parametrize("saved", SAVED_AS)
@pytest.mark.parametrize("case", table("logs/index.tsv"), ids=lambda case: case["file"])
def test_real_logs(case, saved):
    found = explain(SAVED_AS[saved](log(case["file"])))
    codes = [item.code for item in found]
    assert codes[0] == case["cause"] or (case["shows"] == "symptom" and case["cause"] in codes)
    assert case["key_fact"] == "-" or case["key_fact"] in found[0].summary
    assert bool(found[0].evidence) == (case["cause"] != "healthy")


@pytest.mark.parametrize("saved", ["as it is", "PowerShell", "Ray and a clock", "80 columns", "deep in a long log"])
@pytest.mark.parametrize("case", table("real/index.tsv"), ids=lambda case: case["file"])
def test_logs_of_real_nccl_and_launchers(case, saved):
    text = (CASES / "real" / case["file"]).read_text()
    if case["job"] == "hangs" and saved == "deep in a long log":  # a job that trains on has not hung
        found = explain(FILLER + text)[0]
    else:
        found = explain(SAVED_AS[saved](text))[0]
    assert (found.code, case["says"] in found.summary) == (case["cause"], True)


@pytest.mark.parametrize("before", ["", NOISE, FILLER], ids=["alone", "after noise", "after training"])
@pytest.mark.parametrize("case", table("reports/index.tsv"), ids=lambda case: case["file"])
def test_logs_after_public_reports(case, before):
    found = explain(before + (CASES / "reports" / case["file"]).read_text())[0]
    right, wrong, wrong_words = (listed(case[column]) for column in ("first_is_one_of", "first_is_not", "never_says"))
    assert found.code in right if right else found.code != "healthy"
    assert found.code not in wrong
    assert case["remedy"] == "-" or case["remedy"] in found.remedy
    assert [words for words in wrong_words if words in f"{found.summary} {found.remedy}"] == []


@pytest.mark.parametrize("case", table("messages.tsv"), ids=lambda case: case["signature"])
def test_messages(case):
    for text in (case["message"], TRACEBACK + case["message"], FILLER + case["message"]):
        assert_is_as_labelled(explain(text)[0], case)


@pytest.mark.parametrize("saved", ["as it is", "PowerShell", "Ray and a clock", "80 columns"])
@pytest.mark.parametrize("case", table("excerpts.tsv"), ids=lambda case: case["what"])
def test_messages_whose_meaning_depends_on_the_lines_around_them(case, saved):
    assert_is_as_labelled(explain(SAVED_AS[saved](excerpt(case)))[0], case)


def test_every_signature_has_a_case():
    texts = [row["message"] for row in table("messages.tsv")] + [log(row["file"]) for row in table("logs/index.tsv")]
    texts += [path.read_text() for folder in ("real", "reports") for path in (CASES / folder).glob("*.log")]
    texts += map(excerpt, table("excerpts.tsv"))
    met = {clue.signature.name for text in texts for clue in scan(io.BytesIO(text.encode())).clues}
    assert [each.name for each in SIGNATURES if each.causes and each.name not in met] == []


def test_what_a_signature_explains_exists():
    made_up = {each.name for each in (vars(decision) | vars(exception_clues)).values() if isinstance(each, Signature)}
    names = {"no-failure", *made_up, *(each.name for each in SIGNATURES)}
    assert {name for each in SIGNATURES for name in each.explains.split()} - names == set()


def test_ordinary_lines_have_no_anchor_which_would_make_them_slow():
    saving = "Saving model checkpoint to out/tmp-checkpoint-10\npin_memory=True, bf16=True, flash_attention_2\n"
    assert [each.name for each in _Piece(0, (saving + FILLER[:500]).encode()).candidates] == []


def test_an_echo_points_to_the_other_log_and_both_name_the_first_failure():
    assert "other PC's log" in explain(log("03.log"))[0].remedy
    for logs in (("03.log", "07.log"), ("07.log", "03.log")):
        assert [(item.code, item.pc) for item in explain(*map(log, logs))] == [
            ("python-error", "PC-B"),
            ("echo", "PC-A"),
        ]
    assert [item.code for item in explain(log("08.log"), log("04.log"))] == ["port-in-use", "echo"]


def test_a_mac_in_the_job_is_seen_in_its_paths():
    mac = 'File "/Users/me/venv/lib/python3.11/site-packages/torch/x.py"\nRuntimeError: Socket Timeout'
    assert explain(mac)[0].code == "foreign-python"
    assert explain(mac.replace("/Users", "/mnt/c/Users"))[0].code == "peer-died"


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (FILLER, "healthy"),
        ("Unable to resolve hostname to a (local) address\n" + FILLER, "healthy"),
        ("Unable to resolve hostname to a (local) address\n" + TRACEBACK + "KeyError: 'x'", "python-error"),
        (TRACEBACK + "AssertionError\n", "python-error"),
        (TRACEBACK + "torch.distributed.DistBackendError: NCCL error in: x.cpp:1, internal error", "unknown"),
        ("FATAL: the flux capacitor has left", "unknown"),
    ],
    ids=range(6),
)
def test_it_never_invents_a_cause(text, code):
    assert [item.code for item in explain(text)] == [code]


UNKNOWN_FAILURES = [
    "somelib.errors.GadgetError: the gadget has left",
    "RuntimeError: the gadget has left",
    "ConnectionRefusedError: [Errno 111] Connection refused",
    "subprocess.CalledProcessError: Command '['cc']' returned a non-zero exit status",
    "[2025-03-01 10:15:00] ERROR the gadget has left",
    "pc:7:7 [0] net.cc:12 NCCL WARN the gadget has left",
    "terminate called without an active exception",
]


@pytest.mark.parametrize("around", ["{}", NOISE + "{}\n" + NOISE, FILLER + "{}\n" + FILLER], ids=range(3))
@pytest.mark.parametrize("line", UNKNOWN_FAILURES)
def test_a_failure_that_is_not_known_is_neither_healthy_nor_the_scripts(line, around):
    [found] = explain(around.format(line))
    assert (found.code, line[-20:] in found.evidence, "not the network" in found.summary) == ("unknown", True, False)


@pytest.mark.parametrize(
    "ending",
    [
        "WARNING could not reach the gadget, retrying in 5 s",
        "ssh: connect to host LINK port 22: Connection refused",
        "frame #0: c10::Error::Error(c10::SourceLocation, std::string) + 0x57 (0x7f00 in libc10.so)",
    ],
)
def test_a_log_that_ends_badly_is_not_healthy(ending):
    assert explain(f"loading the data\n{ending}\n")[0].code == "unknown"


IN_A_LIBRARY = TRACEBACK + '  File "/venv/lib/python3.11/site-packages/gadget/core.py", line 3, in turn\n    spin()\n'
CAUSED = "\n\nThe above exception was the direct cause of the following exception:\n\n"
HANDLING = "\n\nDuring handling of the above exception, another exception occurred:\n\n"
PEER_CLOSED = "RuntimeError: [tcp/pair.cc:553] Connection closed by peer [192.168.1.11]:437"
IGNORED = f"Exception ignored in: <function Loader.__del__>\n{TRACEBACK}AttributeError: no workers\n"


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (f"{TRACEBACK}RuntimeError: the gadget has left", "python-error"),
        (f"{IN_A_LIBRARY}RuntimeError: the gadget has left", "unknown"),
        (f"{IN_A_LIBRARY}TypeError: spin() needs a speed", "python-error"),
        (f"{TRACEBACK}TimeoutError: timed out", "unknown"),
        (f"{TRACEBACK}{PEER_CLOSED}{HANDLING}{TRACEBACK}AttributeError: no model", "peer-died"),
        (f"{IN_A_LIBRARY}gadget.GadgetError: gone{CAUSED}{TRACEBACK}ValueError: no result", "unknown"),
        (f"{TRACEBACK}KeyError: 'x'{HANDLING}{IN_A_LIBRARY}OSError: the socket is gone", "unknown"),
        (f"{TRACEBACK}KeyError: 'x'{CAUSED}{IN_A_LIBRARY}ray.train.TrainingFailedError: see above", "python-error"),
        (f"{IN_A_LIBRARY}gadget.GadgetError: gone\n{TRACEBACK}{PEER_CLOSED}", "unknown"),
        (f"{TRACEBACK}ImportError: no flash\n{FILLER}{TRACEBACK}{PEER_CLOSED}", "peer-died"),
        (f"{IGNORED}{TRACEBACK}{PEER_CLOSED}", "peer-died"),
        (f"{IGNORED}{FILLER[:4000]}" * 200 + f"{TRACEBACK}KeyError: 'x'", "python-error"),
    ],
    ids=range(12),
)
def test_an_exception_is_the_scripts_only_on_evidence(text, code):
    assert explain(text)[0].code == code


def test_what_torch_says_of_a_damaged_checkpoint():
    tracebacks = json.loads(subprocess.check_output([sys.executable, CASES.parent / "jobs/damaged_checkpoints.py"]))
    assert len(tracebacks) > 80
    assert [damage for damage, text in tracebacks.items() if explain(text)[0].code != "checkpoint-damaged"] == []


def test_a_damaged_checkpoint_that_the_script_has_passed_over_is_no_cause():
    damaged = f"{TRACEBACK}RuntimeError: PytorchStreamReader failed reading zip archive: not a ZIP archive\n"
    assert explain(f"{damaged}{FILLER}{TRACEBACK}{PEER_CLOSED}")[0].code == "peer-died"
    assert explain(f"{damaged}{FILLER}{damaged}{TRACEBACK}{PEER_CLOSED}")[0].code == "checkpoint-damaged"


@pytest.mark.parametrize(
    ("case", "is_its_own"),
    [
        ("checkpoint-damaged", True),  # so that --share goes back to the save before
        ("wsl-libcuda-not-found", True),
        ("flash-attention-old-gpu", True),
        ("tmp-checkpoint-rename", True),
        ("cuda-init-warning", False),
        ("random-run-id", False),
    ],
)
def test_what_run_makes_of_a_failure_at_the_start(case, is_its_own):
    output = failure.last_output((CASES / f"reports/{case}.log").read_text())
    result = failure.explain({"B": failure.TorchrunExit(1, seconds=5, output=output)}, {})
    assert (result.would_repeat, result.is_scripts_error, missing_file(output)) == (is_its_own, is_its_own, "")


def test_each_kind_of_memory_has_its_own_remedy():
    assert ".wslconfig" in explain("failed (exitcode: -9)")[0].remedy
    assert "/dev/shm" in explain("failed (exitcode: -7)")[0].remedy
    assert ".wslconfig" not in explain("torch.OutOfMemoryError: CUDA out of memory.")[0].remedy


@pytest.mark.parametrize("case", table("messages.tsv"), ids=lambda case: case["signature"])
def test_on_one_pc_it_is_never_a_firewall(case):
    found = explain(f"+ torchrun --standalone train.py\n{case['message']}")
    assert [item.code for item in found if "firewall" in item.summary] == []


def test_a_job_that_was_stopped_while_it_waited():
    retry = "pc:7:9 [0] NCCL INFO socketPollConnect: connect returned Connection timed out, retrying (3/34)\n"
    assert explain(f"{retry}^C{TRACEBACK}KeyboardInterrupt")[0].code == "random-port-blocked"
    assert explain(f"{retry}{FILLER[:500]}^C{TRACEBACK}KeyboardInterrupt")[0].code == "job-stopped"


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "empty"),
        (b"\xff\xfe\r\0\n\0", "empty"),
        (gzip.compress(b"a", mtime=0), "compressed"),
        (bytes(range(256)), "not text"),
    ],
)
def test_what_is_no_log(data, words):
    with pytest.raises(NotALog, match=words):
        explain(data)


@given(
    st.lists(
        st.sampled_from([row["message"] for row in table("messages.tsv")]) | st.text(max_size=20),
        min_size=1,
        max_size=4,
    )
)
def test_any_mixture_gives_printable_findings(parts):
    found = explain("a log " * 99 + "".join(parts), TRACEBACK + parts[0][::2] + "a log " * 99)
    assert found
    assert all(f"{item.summary}{item.remedy}{item.evidence}{item.pc}".isprintable() for item in found)


def test_the_command():
    done = wslddp("explain", "--json", input=log("17.log"))
    codes = [item["code"] for item in json.loads(done.stdout)["findings"]]
    assert (done.returncode, codes) == (1, ["relay-dead-backend", "no-store-host", "version-mismatch"])
    assert wslddp("explain", str(CASES / "logs/10.log")).returncode == 0
    for path in ("nosuch.log", str(CASES)):
        assert "cannot be read as a log" in wslddp("explain", path).stderr


@settings(max_examples=40)
@given(st.integers(0, 300_000), st.booleans())
def test_a_message_in_a_log_that_repeats_itself(offset, message_repeats):
    message = "\nNCCL WARN Multiple Ranks are using the same GPU\n"
    middle = (FILLER[: offset % 9000] + message) * 60 if message_repeats else message
    quiet = "epoch 1 loss 0.5\n" * 30_000
    found = explain(quiet + quiet[:offset] + middle + quiet)
    assert found[0].code == "duplicate-gpu"


def test_retries_that_a_job_has_got_past_are_no_cause():
    started = "[c10d] The server socket on [::ffff:192.168.1.10]:29500 has timed out, will retry.\n" + FILLER[:5000]
    assert explain(started)[0].code == "healthy"
    assert explain(f"{started}\n{TRACEBACK}RuntimeError: Connection closed by peer [10.0.0.2]:1")[0].code == "peer-died"
    assert explain(f"{started}\nfailed (exitcode: -9) local_rank: 0")[0].code == "out-of-memory"


def test_a_job_that_never_started_is_not_healthy():
    assert explain("bash: torchrun: command not found")[0].code == "unknown"


@pytest.mark.parametrize("message", ["Ping failed", "Ping \x1b[1;31mfailed\x1b[0m", "Ping\xa0failed", "Ping\nfailed"])
def test_a_short_message_in_the_middle_of_a_long_log(message):
    quiet = "epoch 1 loss 0.5\n" * 40_000
    assert explain(f"{quiet}{message}\n{quiet}")[0].code == "other-service"
