"""Keep-alive is switched on from outside a process, for its connections to the peers and no others."""

import socket
import subprocess
import sys

import pytest

from wslddp.linux.keepalive import Keeper

_DIAL_AND_REPORT = """
import socket, sys
connection = socket.create_connection((sys.argv[1], int(sys.argv[2])))
print(flush=True)
input()
print(connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE), connection.getblocking())
"""


@pytest.mark.parametrize(
    ("dialled", "peers", "on"),
    [("127.0.0.9", "127.0.0.9", 1), ("::ffff:127.0.0.9", "127.0.0.8/30", 1), ("127.0.0.9", "127.0.0.10", 0)],
)
def test_a_childs_connection(dialled, peers, on):
    with socket.create_server(("127.0.0.9", 0)) as server:
        argv = [sys.executable, "-c", _DIAL_AND_REPORT, dialled, str(server.getsockname()[1])]
        child = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        child.stdout.readline()
        Keeper([peers]).sweep()
        assert child.communicate("\n")[0] == f"{on} True\n"
