"""The networks that PCs plug into, and a router whose DNS knows no names."""

import socket
import threading

from tests.lab.kernel import Network

SUBNETS = {"home": "192.168.1", "cafe": "10.77.0"}


class Lan:
    def __init__(self):
        self.network = Network(own=True)
        self.pcs = {}
        self.deaf_to = set()  # addresses whose DNS queries get no answer
        for name, subnet in SUBNETS.items():
            self.network.ip(f"link add {name} type bridge", f"addr add {subnet}.1/24 dev {name}", f"link set {name} up")
            server = socket.socket(type=socket.SOCK_DGRAM)
            server.bind((f"{subnet}.1", 53))
            threading.Thread(target=self._serve_dns, args=(server,), daemon=True).start()

    def _serve_dns(self, server):
        while True:
            query, sender = server.recvfrom(512)
            if sender[0] not in self.deaf_to:
                question = query[12 : query.find(b"\0", 12) + 5]
                server.sendto(query[:2] + b"\x81\x83\0\1\0\0\0\0\0\0" + question, sender)  # no such name


class Port:
    """A PC's cable, and the address that the router gives it."""

    def __init__(self, lan, network, device):
        self.lan, self.network, self.device = lan, network, device
        self.number = 10 + len(lan.pcs)
        self.name, self.site = f"port{self.number}", None
        self.switch_side = self.name  # what is plugged into the bridge; a slow cable stands in between
        lan.network.ip(f"link add {self.name} up type veth peer name {device} netns {network.path}")

    @property
    def address(self):
        return f"{SUBNETS[self.site]}.{self.number}" if self.site else None

    @property
    def router(self):
        return f"{SUBNETS[self.site or 'home']}.1"

    def plug(self, site):
        """Into 'home', into 'cafe' or, with None, into nothing."""
        self.site = site
        self.network.ip(
            f"addr flush dev {self.device} scope global", f"link set {self.device} {'up' if site else 'down'}"
        )
        if site:
            self.lan.network.ip(f"link set {self.switch_side} master {site}")
            self.network.ip(f"addr add {self.address}/24 dev {self.device}", f"route replace default via {self.router}")
