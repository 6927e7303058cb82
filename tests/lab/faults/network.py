"""What can be odd or wrong about a PC's names, addresses, ports and cable."""

import sys

from tests.lab.place import SYSTEM_PATH, write_stand_in

_DOCKER = """
ip link add docker0 up type bridge
ip link add veth-bridge up master docker0 type veth peer name veth-container
ip link set veth-container up
ip addr add 172.17.0.1/16 dev docker0
nft 'add table ip nat; add chain ip nat DOCKER; add rule ip nat DOCKER iifname "docker0" return'
"""


def _map(pc, name, *addresses):
    """Make these the name's only lines in /etc/hosts."""
    path = pc.with_a_terminal().disk / "etc/hosts"
    kept = [line for line in path.read_text().splitlines() if name not in line.split()]
    path.write_text("".join(f"{line}\n" for line in [*(f"{address} {name}" for address in addresses), *kept]))


def _peers(pc, name=""):
    return [other for other in pc.lan.pcs.values() if other is not pc and name in ("", other.hostname)]


def _filter(pc, *rules):
    """Outside anything that the PC's user has set up."""
    lines = "\n".join(f'iifname "{pc.port.device}" {rule}' for rule in rules)
    pc.outer.nft("inet fault", f"chain in {{\ntype filter hook prerouting priority -150;\n{lines}\n}}")


def _range(pc):
    return map(int, pc.sh("cat /proc/sys/net/ipv4/ip_local_port_range").split())


def _occupy(pc, script):
    program = "import resource, socket, time\nresource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))\n"
    program += f"{script}\nprint(flush=True)\n"
    program += "while True:\n    serve() if 'serve' in dir() else time.sleep(9e6)"
    view = pc.with_a_terminal().place.views["user"]
    pc.occupants.append(view.start([sys.executable, "-c", program], {"PATH": SYSTEM_PATH}, until_ready=True))


def none(pc):
    """Takes back the faults of filters, cable, DNS, environment, torch and programs that hold ports."""
    _filter(pc)
    pc.distro.env.clear()
    pc.distro.torch_patches.clear()
    (pc.distro.disk / "sbin/nvidia-smi").unlink(missing_ok=True)
    pc.lan.deaf_to.discard(pc.port.address)
    if pc.port.switch_side != pc.port.name:
        pc.cable.delay = pc.cable.rate = pc.cable.mtu = 0
    while pc.occupants:
        pc.occupants[-1].kill()
        pc.occupants.pop().wait()


def hosts_by_hand(pc, name=""):
    """/etc/hosts has the right line for that PC; by default for every PC, this one included."""
    for each in _peers(pc, name) + ([] if name else [pc]):
        _map(pc, each.hostname, each.port.address)


def name_unknown(pc, name=""):
    """The peers' names do not resolve."""
    for peer in _peers(pc, name):
        _map(pc, peer.hostname)


def name_loopback(pc, name=""):
    """The peers' names resolve to loopback."""
    for peer in _peers(pc, name):
        _map(pc, peer.hostname, "127.0.0.1")


def name_stale(pc, name=""):
    """The peers' names resolve to an address that no one has."""
    for peer in _peers(pc, name):
        _map(pc, peer.hostname, "192.168.1.200")


def name_ipv6(pc, name=""):
    """The peers' names resolve to an IPv6 address first, which no one has."""
    pc.sh(f"ip -6 addr replace 2a01:db8::{pc.port.number}/64 dev eth0 nodad")
    for peer in _peers(pc, name):
        _map(pc, peer.hostname, "2a01:db8::dead", peer.port.address)


def renamed(pc, name):
    """The PC has this host name."""
    pc.shut_linux_down()
    pc.hostname = name
    _map(pc, name, pc.port.address)


def dns_silent(pc):
    """The DNS server never answers this PC."""
    pc.lan.deaf_to.add(pc.port.address)


def own_name_loopback(pc):
    """The PC's own name resolves to 127.0.1.1, as on Debian."""
    _map(pc, pc.hostname, "127.0.1.1")


def docker(pc):
    """Docker Engine is there, with its bridge and rules. tests/lab/docker.py says what `docker run` does."""
    pc.sh(_DOCKER)
    write_stand_in(pc.distro.disk / "sbin/docker")


def docker_desktop(pc):
    """The `docker` command is Docker Desktop's."""
    docker(pc)
    pc.distro.docker_desktop = True
    lent = "mnt/wsl/docker-desktop/cli-tools/usr/bin/docker"
    write_stand_in(pc.distro.disk / lent)
    (pc.distro.disk / "sbin/docker").unlink()
    (pc.distro.disk / "sbin/docker").symlink_to(f"/{lent}")


def own_name_docker(pc):
    """The PC's own name resolves to Docker's bridge."""
    docker(pc)
    _map(pc, pc.hostname, "172.17.0.1")


def tunnel(pc):
    """Linux has a VPN's interface, tun0, which the peers cannot reach."""
    pc.sh("ip link add tun0 up type veth peer name tun0-end; ip link set tun0-end up; ip addr add 10.9.0.2/24 dev tun0")


def own_name_vpn(pc):
    """The PC's own name resolves to a VPN's address."""
    tunnel(pc)
    _map(pc, pc.hostname, "10.9.0.2")


def own_name_nat(pc):
    """The PC's own name resolves to WSL's NAT address."""
    _map(pc, pc.hostname, pc.windows.guest)


def gloo_ifname(pc, value="eth7"):
    """The user's profile sets GLOO_SOCKET_IFNAME."""
    pc.distro.env["GLOO_SOCKET_IFNAME"] = value


def nccl_ifname(pc, value="eth7"):
    """The user's profile sets NCCL_SOCKET_IFNAME."""
    pc.distro.env["NCCL_SOCKET_IFNAME"] = value


def port_dropped(pc, ports="29500"):
    """Calls to these ports vanish."""
    _filter(pc, f"tcp dport {{ {ports} }} ct state new drop")


def port_refused(pc, ports="29500"):
    """Calls to these ports are refused."""
    _filter(pc, f"tcp dport {{ {ports} }} ct state new reject with tcp reset")


def one_way(pc):
    """The PC can call out, and no one can call it."""
    port_dropped(pc, "1-65535")


def port_held(pc, port="29500"):
    """Another process listens on the port, and says nothing."""
    _occupy(pc, f"held = socket.create_server(('', {int(port)}))")


def other_service(pc, port="29500"):
    """Another service answers on the port."""
    answer = "def serve():\n    with held.accept()[0] as caller:\n        caller.send(b'SSH-2.0-Example\\r\\n')"
    _occupy(pc, f"held = socket.create_server(('', {int(port)}))\n{answer}")


def only_rendezvous_open(pc):
    """The ports that the kernel picks are blocked."""
    port_dropped(pc, "-".join(map(str, _range(pc))))


def range_tenth_blocked(pc):
    """A tenth in the middle of the ports that the kernel picks is blocked."""
    first, last = _range(pc)
    port_dropped(pc, f"{(first + last) // 2}-{(first + last) // 2 + (last - first) // 10}")


def port_range(pc, ports="32768-60999"):
    """The kernel picks ports from FIRST-LAST; by default its range is not pinned."""
    pc.sh(f"echo {' '.join(str(int(end)) for end in ports.split('-'))} >/proc/sys/net/ipv4/ip_local_port_range")


def range_used_up(pc):
    """A process holds every port that the kernel could pick."""
    first, last = _range(pc)
    if last - first > 2000:
        port_range(pc, f"{first}-{first + 499}")
    grab = "while True: held.append(socket.create_server(('', 0)))"
    _occupy(pc, f"held = []\ntry:\n    {grab}\nexcept OSError:\n    pass")


def ports_taken(pc, count):
    """A process has bound so many of the ports that the kernel picks from."""
    _occupy(pc, f"held = [socket.socket() for _ in range({int(count)})]\nfor each in held: each.bind(('', 0))")


def mtu(pc, size="1400"):
    """Packets above this size vanish."""
    pc.cable.mtu = int(size)


def slow_link(pc, megabits="20"):
    """The cable is far slower than the adapter."""
    pc.cable.rate = float(megabits) * 1e6


def shared_rate(pc, shared="yes"):
    """The two directions of a slow link share its rate, as Wi-Fi's do."""
    pc.cable.is_shared = shared == "yes"


def delay(pc, milliseconds="100"):
    """A round trip takes this long."""
    pc.cable.delay = float(milliseconds) / 2000


def cut(pc):
    """A connection is reset once it has brought a megabyte."""
    pc.outer.sysctl(netfilter__nf_conntrack_acct=1)
    _filter(pc, "meta l4proto tcp ct bytes > 1000000 reject with tcp reset")


def ping_blocked(pc):
    """The PC answers no ping."""
    _filter(pc, "icmp type echo-request drop")


def ipv6_off(pc):
    """Linux has no IPv6 address."""
    pc.sh("echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6")


def ufw(pc):
    """ufw is active and lets no one in."""
    (pc.distro.disk / "etc/ufw").mkdir()
    pc.distro.write("ufw/ufw.conf", "ENABLED=yes\n")
    pc.outer.nft("inet ufw", 'chain in {\ntype filter hook input priority 0;\niifname != "lo" ct state new drop\n}')
    script = pc.distro.disk / "sbin/ufw"
    script.write_text(
        '#!/bin/sh\n[ "$1 $2 $3 $4" = "allow proto tcp from" ] && nft insert rule inet ufw in ip saddr "$5" accept\n'
    )
    script.chmod(0o755)


def new_lease(pc):
    """DHCP gives the PC another address while it runs."""
    pc.port.number += 50
    pc.connect(pc.port.site, announce=False)


def away(pc):
    """The PC joins a cafe's network, which Windows calls Public."""
    pc.connect("cafe")


def offline(pc):
    """The PC is on no network."""
    pc.connect(None)


def home(pc):
    """The PC is back on the LAN."""
    pc.connect("home")
