"""`docker run`: a command with its own files, processes and host name, and by default its own network.

Every image is the distro's programs without ip, sudo and WSL's helpers, and the command runs as root.
"""

import argparse
import secrets
import shutil

from tests.lab import kernel
from tests.lab.caller import Refused
from tests.lab.distro import MOUNTS
from tests.lab.place import SYSTEM_PATH, Place

_DESKTOP_RESOLVER = "nameserver 192.168.65.7\noptions timeout:1 attempts:1\n"
# To the kernel's own ports, as WSL arranges it for a mirrored guest.
_MASQUERADE = """chain out {{
    type nat hook postrouting priority 100;
    ip saddr 172.17.0.0/16 meta l4proto {{ tcp, udp }} masquerade to :{ports}
}}"""


def _parse(arguments):
    parser = argparse.ArgumentParser(exit_on_error=False, allow_abbrev=False)
    parser.add_argument("verb", choices=["run"])
    parser.add_argument("--network", choices=["bridge", "host"], default="bridge")
    parser.add_argument("--ipc", choices=["host"])
    parser.add_argument("--gpus", choices=["all"])
    parser.add_argument("--env", action="append", default=[])
    parser.add_argument("--volume", action="append", default=[])
    parser.add_argument("image")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    try:
        return parser.parse_args(arguments)
    except (argparse.ArgumentError, SystemExit):
        raise Refused(f"docker: the lab does not know these options: {' '.join(arguments)}") from None


def _bridged_network(outer, name):
    network = kernel.Network()
    outer.ip(f"link add veth{name[:7]} up master docker0 type veth peer name eth0 netns {network.path}")
    outer.sysctl(ipv4__ip_forward=1)
    ports = "-".join(outer.run("cat", "/proc/sys/net/ipv4/ip_local_port_range").split())
    outer.nft("ip docker", _MASQUERADE.format(ports=ports))
    network.ip("link set eth0 up", "addr add 172.17.0.2/16 dev eth0", "route add default via 172.17.0.1")
    return network


def docker(caller, arguments):
    distro, options, name = caller.view.place.owner, _parse(arguments), secrets.token_hex(6)
    shares_network = options.network == "host" and not distro.docker_desktop
    hostname = distro.hostname if shares_network else "docker-desktop" if options.network == "host" else name
    disk = distro.pc.folder / f"container-{name}"
    for folder in ("lib", "home", "run", "mnt", "sbin", "from-engine"):
        (disk / folder).mkdir(parents=True)
    not_in_images = shutil.ignore_patterns("wsl*", "nccl.conf")
    shutil.copytree(distro.disk / "etc", disk / "etc", symlinks=True, ignore=not_in_images)
    if not shares_network:
        (disk / "etc/hosts").write_text(f"127.0.0.1\tlocalhost\n172.17.0.2\t{hostname}\n")
    if distro.docker_desktop:
        (disk / "etc/resolv.conf").write_text(_DESKTOP_RESOLVER)
    kernel.mount("tmpfs", disk / "from-engine", "tmpfs")
    (disk / "from-engine/hostname").write_text(f"{hostname}\n")
    binds = [(disk / folder, target) for folder, target in MOUNTS.items()]
    binds += [
        (disk / "from-engine/hostname", "/etc/hostname"),
        (distro.disk / "osrelease", "/proc/sys/kernel/osrelease"),
    ]
    binds += [("/dev/null", shutil.which("ip"))]
    for volume in options.volume:
        source, target, *_ = volume.split(":")
        binds.append((distro.disk / source.lstrip("/"), target))
    for _, target in binds:
        if target.startswith("/etc/"):
            (disk / target.lstrip("/")).touch()
    network = distro.place.network if shares_network else _bridged_network(distro.place.network, name)
    place = Place(distro, network, hostname, binds, [], {"root": []})
    env = {"PATH": SYSTEM_PATH, "HOME": "/home"} | dict(word.partition("=")[::2] for word in options.env)
    try:
        return caller.run(place.views["root"], options.command, env)
    finally:
        place.stop()
        if not shares_network:
            distro.place.network.ip(f"link delete veth{name[:7]}")
            network.close()
