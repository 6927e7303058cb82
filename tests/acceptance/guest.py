"""The distro's part of check.ps1's measurements. Its argument names one of the functions here."""

import contextlib
import os
import signal
import socket
import sys
import time

PORT = 29500


def stream():
    """In the background, send to two callers as fast as they take it."""
    listener = socket.create_server(("", PORT))
    if os.fork():
        return
    os.setsid()
    os.closerange(0, 3)
    signal.alarm(60)
    for _ in range(2):
        with listener.accept()[0] as caller, contextlib.suppress(OSError):
            while True:
                caller.sendall(bytes(1 << 20))


def closed_listener():
    """Print whether a connection to a fixed port outlives its listener. In mirrored mode it goes through Windows."""
    with socket.create_server(("", PORT)) as listener:
        caller = socket.create_connection(("127.0.0.1", PORT), 5)
        accepted = listener.accept()[0]
        time.sleep(2)  # WSL looks at the sockets twice a second
    time.sleep(3)
    accepted.send(b"?")
    try:
        print("goes on" if caller.recv(1) else "is closed")
    except OSError as error:
        print(f"is cut ({error})")


def closed_port():
    """Print what a call to a port with no listener on 127.0.0.1 gets."""
    try:
        socket.create_connection(("127.0.0.1", PORT + 1), 3)
        print("accepted")
    except OSError as error:
        print(error)


{"stream": stream, "closed-listener": closed_listener, "closed-port": closed_port}[sys.argv[1]]()
