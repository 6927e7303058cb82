"""A bad cable between a PC and the switch. Not every kernel has netem, so frames go through this process."""

import queue
import socket
import threading
import time
from contextlib import suppress

_SOL_PACKET, _VNET_HDR, _IGNORE_OUTGOING, _ALL = 263, 15, 23, 3


class Cable:
    def __init__(self, port):
        self.delay = 0  # seconds, each way
        self.rate = 0  # bits a second; 0 is no limit
        self.is_shared = False  # both directions take turns at that rate, as on Wi-Fi
        self._free, self._turn = {}, threading.Lock()  # when each medium has sent all that it has been given
        self.mtu = 0  # larger packets vanish, and no one is told
        near, far = f"{port.name}a", f"{port.name}b"
        port.lan.network.ip(
            f"link add {near} up type veth peer name {far}",
            f"link set {port.name} nomaster",
            f"link set {far} up master {port.site}",
        )
        port.switch_side = far
        ends = [self._open(port.name), self._open(near)]
        for source, sink in (ends, ends[::-1]):
            frames = queue.Queue()
            threading.Thread(target=self._receive, args=(source, frames), daemon=True).start()
            threading.Thread(target=self._deliver, args=(sink, frames), daemon=True).start()

    @staticmethod
    def _open(device):
        end = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(_ALL))
        end.setsockopt(_SOL_PACKET, _VNET_HDR, 1)  # keeps offloaded checksums and segments intact
        end.setsockopt(_SOL_PACKET, _IGNORE_OUTGOING, 1)
        end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 24)
        end.bind((device, _ALL))
        return end

    def _receive(self, end, frames):
        while True:
            frame, now = end.recv(1 << 17), time.monotonic()
            segment = int.from_bytes(frame[4:6], "little")
            size = segment + 52 if segment else len(frame) - 24
            with self._turn:
                medium = "air" if self.is_shared else end
                free = self._free.get(medium, 0)
                if (self.mtu and size > self.mtu) or free - now > 0.1:
                    continue
                free = self._free[medium] = max(free, now) + (8 * len(frame) / self.rate if self.rate else 0)
            frames.put((free + self.delay, frame))

    @staticmethod
    def _deliver(end, frames):
        while True:
            due, frame = frames.get()
            if (wait := due - time.monotonic()) > 0:
                time.sleep(wait)
            with suppress(OSError):
                end.send(frame)
