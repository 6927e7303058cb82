"""Windows' IP Helper, which serves portproxy rules: it accepts first, dials for up to 21 s, and closes on failure.

Each line of input is a list of [listen address, port, connect address, port]; a null connect address stops a listener.
"""

import json
import os
import resource
import selectors
import socket
import struct
import sys
import threading
from contextlib import suppress


def pump(source, sink):
    reader, writer = os.pipe()
    try:
        while size := os.splice(source.fileno(), writer, 1 << 16):
            while size:
                size -= os.splice(reader, sink.fileno(), size)
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        for end in (source, sink):
            with suppress(OSError):
                end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                end.shutdown(socket.SHUT_RD)
    os.close(reader)
    os.close(writer)


def serve(front, target):
    with front, socket.socket() as back, suppress(OSError):
        back.settimeout(21)
        back.connect(target)
        back.settimeout(None)
        for end in (front, back):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        other = threading.Thread(target=pump, args=(back, front))
        other.start()
        pump(front, back)
        other.join()


def main():
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    selector, listeners = selectors.DefaultSelector(), {}
    selector.register(sys.stdin, selectors.EVENT_READ)
    while True:
        for key, _ in selector.select():
            if key.data:
                with suppress(OSError):
                    threading.Thread(target=serve, args=(key.fileobj.accept()[0], key.data), daemon=True).start()
                continue
            if not (line := sys.stdin.readline()):
                return
            for address, port, *target in json.loads(line):
                if old := listeners.pop((address, port), None):
                    selector.unregister(old)
                    old.close()
                with suppress(OSError):  # the rule stays listed, with no listener
                    if target[0]:
                        listener = socket.create_server((address.replace("*", "0.0.0.0"), port))
                        listener.setblocking(False)
                        selector.register(listener, selectors.EVENT_READ, tuple(target))
                        listeners[address, port] = listener
            print(flush=True)


main()
