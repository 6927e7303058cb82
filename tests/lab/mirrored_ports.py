"""Which fixed ports reach a mirrored guest: those that WSL holds reserved on Windows.

WSL reserves a port when the guest binds it. Every half second it gives back the ports that no socket holds any more.
Packets for a port that is not reserved vanish, those of open connections too. The kernel's range is always reserved.
Traffic to 127.0.0.1 goes through Windows, and so follows the same rule.

The lab cannot see bind(). It learns of a listener at its next look, or when the listener answers a caller.
"""

import re
import threading

NEVER_DELIVERED = {135, 1900, 2869, 3702, 5004, 5357, 5358}
_KEEPS_ACCEPTED_CONNECTIONS = (2, 8, 5)  # from this WSL on, any socket on a port holds it, whatever its address
_LISTEN = "0A"
_SETS = """
    set reserved { type inet_service; }
    set answering { type inet_service; flags dynamic, timeout; timeout 2s; }
"""


def _rules(guest_sends, guest_receives, always, never):
    """nftables rules for one way between the guest and Windows. The first two arguments select its directions."""
    unreserved = "tcp {end} != {{ %s }} tcp {end} != @reserved tcp {end} != @answering" % ", ".join(always)  # noqa: UP031
    return f"""
        {guest_receives} tcp dport {{ {", ".join(map(str, never))} }} drop
        {guest_sends} tcp flags & (syn | ack) == (syn | ack) update @answering {{ tcp sport }}
        {guest_sends} {unreserved.format(end="sport")} drop
        {guest_receives} tcp flags & syn == 0 {unreserved.format(end="dport")} drop
    """


class PortTracker:
    def __init__(self, vm, ignored_ports):
        self._vm, self._stopped = vm, threading.Event()
        self._bound = set()  # (address, port) of each listener that WSL has a reservation for
        kernel_range = "-".join(map(str, vm.windows.mirrored_range))
        from_lan = _rules('iifname "wsl0"', 'oifname "wsl0"', [kernel_range], NEVER_DELIVERED | ignored_ports)
        loopback = "ip daddr 127.0.0.1"
        on_loopback = _rules(loopback, loopback, [kernel_range, *map(str, ignored_ports)], NEVER_DELIVERED)
        for network, hook, rules in ((vm.windows.network, "forward", from_lan), (vm.network, "output", on_loopback)):
            network.nft("inet WSL", f"{_SETS}chain ports {{\ntype filter hook {hook} priority -10;{rules}}}")
        self._tables = vm.network.call(lambda: [open(f"/proc/thread-self/net/{name}") for name in ("tcp", "tcp6")])  # noqa: SIM115
        self._thread = threading.Thread(target=self._track, daemon=True)
        self._thread.start()

    def _sockets(self):
        """(address, port, state) of each of the guest's TCP sockets on a fixed port."""
        first, last = self._vm.windows.mirrored_range
        for table in self._tables:
            table.seek(0)
            for address, port, state in re.findall(r"\d: (\w+):(\w{4}) \S+ (\w\w) ", table.read()):
                if not first <= int(port, 16) <= last:
                    yield address, int(port, 16), state

    def _still_bound(self):
        sockets = list(self._sockets())
        listeners = {(address, port) for address, port, state in sockets if state == _LISTEN}
        if self._vm.windows.wsl_version >= _KEEPS_ACCEPTED_CONNECTIONS:
            return {("any", port) for _, port, _ in sockets}
        return listeners | (self._bound & {(address, port) for address, port, _ in sockets})

    def _track(self):
        while not self._stopped.wait(0.5):
            before, self._bound = {port for _, port in self._bound}, self._still_bound()
            reserved = {port for _, port in self._bound}
            if reserved == before:
                continue
            lines = [f"table inet WSL {{{_SETS}}}", "flush set inet WSL reserved"]
            lines += [f"add element inet WSL reserved {{ {port} }}" for port in reserved]
            for port in before - reserved:  # only an element that is there can be deleted
                lines += [f"{verb} element inet WSL answering {{ {port} }}" for verb in ("add", "delete")]
            for network in (self._vm.windows.network, self._vm.network):
                network.run("nft", "-f", "-", stdin="\n".join(lines))

    def stop(self):
        self._stopped.set()
        self._thread.join()
        for table in self._tables:
            table.close()
        self._vm.windows.network.run("nft", "delete table inet WSL")
