"""What a lender is promised, and what a borrower does to find it. The server is tried on loopback."""

import asyncio
import json
import os
import shlex
import socket
import subprocess
import uuid
from contextlib import suppress

import asyncssh
import psutil
import pytest

from wslddp import pairs, releases, transport
from wslddp.agent import client
from wslddp.findings import Problem
from wslddp.group.lenders import Pauses, neighbours
from wslddp.jobs import credentials
from wslddp.lending import exchange, key, request_log, server
from wslddp.lending.code import Offer
from wslddp.linux import end_work
from wslddp.network import Adapter
from wslddp.setup.journal import Network
from wslddp.state_folder import BORROWER_VARIABLE
from wslddp.transport.local import Local
from wslddp.transport.pc import Pc

CREDENTIALS = """HF_TOKEN HUGGING_FACE_HUB_TOKEN WANDB_API_KEY OPENAI_API_KEY AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID
AWS_SESSION_TOKEN GOOGLE_APPLICATION_CREDENTIALS AZURE_STORAGE_CONNECTION_STRING KAGGLE_KEY GH_PAT PGPASSWORD MYSQL_PWD
SSH_AUTH_SOCK GIT_ASKPASS SLACK_WEBHOOK_URL SENTRY_DSN DB_PASS hf_token APIKEY"""
HARMLESS = """PATH PWD OLDPWD HOME CUDA_VISIBLE_DEVICES LD_LIBRARY_PATH HF_HOME TOKENIZERS_PARALLELISM MAX_TOKENS
CONDA_PREFIX WSL_INTEROP NCCL_DEBUG GIT_AUTHOR_NAME PYTHON_KEYRING_BACKEND WSLDDP_BORROWER"""


def test_credentials_are_known_by_name_or_by_form():
    harmless = dict.fromkeys(HARMLESS.split(), "x") | {"https_proxy": "http://proxy.lan:3128/a@b"}
    secret = dict.fromkeys(CREDENTIALS.split(), "x") | {"PIP_INDEX_URL": "https://anna:horse@index.lan/simple"}
    assert credentials.left_out_of(harmless | secret) == harmless


@pytest.fixture
def keys(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    pairs.folder().mkdir(parents=True)
    return pairs.folder()


def test_the_log_of_requests_is_bounded_private_and_stays_text(keys, monkeypatch):
    monkeypatch.setattr(request_log, "LARGEST_FILE", 10_000)
    for number in range(50):
        request_log.note("TOWER", f"root {number} \x1b[2J\n{'x' * 9999}")
    files = sorted(keys.iterdir())
    assert [(path.name, path.stat().st_mode & 0o777) for path in files] == [
        ("requests.log", 0o600),
        ("requests.log.1", 0o600),
    ]
    assert all(path.stat().st_size <= 10_000 for path in files)
    last = json.loads(files[0].read_text().splitlines()[-1])
    assert (last["format"], last["borrower"], last["request"][:17]) == (1, "TOWER", r"root 49 \x1b[2J x")


def test_a_borrowers_work_is_ended_and_no_one_elses():
    def start(borrower, script):
        env = {**os.environ, BORROWER_VARIABLE: borrower}
        process = subprocess.Popen(["sh", "-c", script], env=env, stdout=subprocess.PIPE, start_new_session=True)
        return process, psutil.Process(int(process.stdout.readline()))

    name = uuid.uuid4().hex
    deaf = "trap '' TERM; echo $$; exec sleep 60"
    started = [start(name, deaf), start(name, f"setsid env -i sh -c {shlex.quote(deaf)} & wait")]
    other, _ = start(f"{name}-2", "echo $$; exec sleep 60")
    try:
        assert end_work.end([name], grace=0.3)
        for process, sleeper in started:
            process.communicate()
            assert not sleeper.is_running() or sleeper.status() == psutil.STATUS_ZOMBIE
        assert other.poll() is None
        assert not end_work.end([name])
    finally:
        other.kill()
        other.communicate()


def test_searches_come_ever_more_seldom():
    pauses = Pauses()
    searches = [second for second in range(4000) if pauses.allow_a_search(second)]
    assert searches == [0, 20, 60, 140, 300, 620, 1260, 2160, 3060, 3960]


@pytest.mark.parametrize(
    ("name", "subnet", "own", "count"),
    [
        ("Home", "192.168.1.0/24", Adapter("Wi-Fi", "192.168.1.10", 24, network="Home"), 254),
        ("Home", "192.168.1.0/24", Adapter("Wi-Fi", "192.168.1.10", 24, network="Cafe"), 0),
        ("", "192.168.1.0/24", Adapter("eth0", "10.0.0.10", 24), 0),
        ("", "10.0.0.0/24", Adapter("eth0", "10.0.0.10", 24), 0),
        ("", "192.168.0.0/16", Adapter("eth0", "192.168.7.10", 16), 254),
        ("", "192.168.1.0/28", Adapter("eth0", "192.168.1.10", 28), 15),
    ],
)
def test_only_the_network_that_was_set_up_is_searched(name, subnet, own, count):
    assert len(neighbours("192.168.1.11", Network(name, subnet, own.name), [own])) == count


@pytest.mark.parametrize(("version", "is_newer"), [("0.4.0", False), ("0.10.0", True), ("1.0", True), ("", False)])
def test_releases_are_compared_as_numbers(monkeypatch, version, is_newer):
    monkeypatch.setattr(releases, "__version__", "0.5.0")
    assert releases.is_newer_than_ours(version) == is_newer


@pytest.mark.parametrize("stream", ["1", "2"])
def test_an_endless_answer_is_cut_off(monkeypatch, stream):
    monkeypatch.setattr(transport, "LONGEST_ANSWER", 100_000)
    with pytest.raises(Problem, match="more than 100 kB"):
        Local().run(["sh", "-c", f"exec yes >&{stream}"])


def test_an_endless_answer_of_an_agent_is_cut_off(monkeypatch):
    monkeypatch.setattr(client, "LONGEST_ANSWER", 100_000)
    monkeypatch.setattr(client, "_ON_THE_SEAT", ["sh", "-c", r"printf '\036wslddp '; exec cat /dev/zero"])
    with pytest.raises(Problem, match="has sent more than"):
        client.Agent(Pc(Local(), None)).version()


class Lender:
    """A server on loopback, with a code on offer."""

    def __init__(self):
        self.offer, self.wrong_codes = Offer(), 0
        self.server, listener = server.SshServer(key.new(), ("LINK",), self), socket.create_server(("127.0.0.1", 0))
        self.port = listener.getsockname()[1]
        self.server.open(listener, None)

    def on_wrong_code(self):
        self.wrong_codes += 1

    async def opening(self, answer=None):
        """Call as a stranger, and give what is shown; None if that is nothing."""
        shown = [None]

        class Stranger(asyncssh.SSHClient):
            def kbdint_auth_requested(self):
                return None if shown[-1] else ""

            def kbdint_challenge_received(self, name, instructions, lang, prompts):
                shown.append(prompts[0][0])
                return answer and [answer]

        options = {"known_hosts": None, "client_keys": None, "agent_path": None, "config": None}
        with suppress(asyncssh.Error, OSError):
            await asyncssh.connect("127.0.0.1", self.port, client_factory=Stranger, username=exchange.USER, **options)
        return shown[-1]


def test_no_caller_gets_a_fresh_opening_without_using_up_a_try(keys, monkeypatch):
    async def main():
        lender = Lender()
        monkeypatch.setattr(exchange, "SPAKE2_B", None)  # none may be begun from now on
        seen = []
        for _ in range(3):
            seen += {await lender.opening(), await lender.opening(), await lender.opening("wrong")}
        assert (len(seen), len(set(seen)), lender.wrong_codes, await lender.opening()) == (3, 3, 3, None)
        lender.server.close()

    monkeypatch.setattr(exchange, "_FIXED_SECONDS", 0.01)
    asyncio.run(main())


def test_a_stranger_may_send_only_so_much_and_the_oldest_makes_way(keys, monkeypatch):
    async def main():
        lender = Lender()
        assert await lender.opening("x" * server.STRANGERS_BYTES) and lender.wrong_codes == 0
        idle = [await asyncio.open_connection("127.0.0.1", lender.port) for _ in range(3)]
        await asyncio.wait_for(idle[0][0].read(), 10)
        assert await lender.opening()
        lender.server.close()

    monkeypatch.setattr(server, "MOST_STRANGERS", 2)
    asyncio.run(main())
