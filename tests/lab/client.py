"""Hand a request, with our standard streams and signals, to the supervisor. Stand-in programs are this file."""

import _signal
import _socket
import marshal
import os
import sys

# These low-level modules load in a tenth of the time that socket and json take, and stand-ins start often.


def call(folder, request):
    """The exit status."""
    channel = _socket.socket(_socket.AF_UNIX)
    channel.connect(f"{folder}/socket")
    body = marshal.dumps({**request, "cwd": os.getcwd(), "env": dict(os.environ)})
    streams = b"".join(fd.to_bytes(4, sys.byteorder) for fd in range(3))
    channel.sendmsg([b"M" + len(body).to_bytes(4, "big")], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
    channel.sendall(body)
    for number in (_signal.SIGINT, _signal.SIGTERM, _signal.SIGHUP, _signal.SIGQUIT):
        _signal.signal(number, lambda number, _: channel.send(bytes([number])))
    try:
        return (channel.recv(1) or b"\xff")[0]
    except ConnectionError:
        return 255


if __name__ == "__main__":
    sys.exit(call(sys.argv[1], {"program": sys.argv[2], "arguments": sys.argv[3:]}))
