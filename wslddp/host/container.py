"""Whether wslddp runs in a container, and whether a job in one can be reached from other PCs."""

import os
import re
import shutil
import socket
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import psutil

# A job needs the PC's own network, more shared memory than a container's 64 MB, and the GPUs.
RUN_OPTIONS = ("--network=host", "--ipc=host")
GPU_OPTION = "--gpus=all"
NCCL_CONF_OPTION = "--volume=/etc/nccl.conf:/etc/nccl.conf:ro"

# Only a system's own network has these: an engine's bridges, WSL's and our interfaces, and real adapters' names.
_OUTSIDE_ONLY = re.compile(r"docker[0-9]|br-|(cni-)?podman|wslddp0|loopback0|en[ospx]|wl[aopx]")
_DESKTOP_SUBNET = "192.168.65."  # where Docker Desktop's name server is


@dataclass(frozen=True)
class Container:
    """The container that wslddp runs in."""

    own_network: bool  # it was started without --network=host
    desktop: bool  # in Docker Desktop, whose "host" is a virtual machine of its own


def has_own_network(interfaces: Iterable[str]) -> bool:
    return not any(map(_OUTSIDE_ONLY.match, interfaces))


def current() -> Container | None:
    """Describe the container that this process is in, if any.

    Engines mount /etc/hostname from outside. /.dockerenv proves nothing, since distros made from an image keep it.
    """
    if not (os.path.ismount("/etc/hostname") or os.path.exists("/run/.containerenv")):
        return None
    resolver = Path("/etc/resolv.conf")
    name_servers = resolver.read_text(errors="replace") if resolver.exists() else ""
    desktop = _DESKTOP_SUBNET in name_servers or socket.gethostname() == "docker-desktop"
    return Container(desktop or has_own_network(psutil.net_if_stats()), desktop)


def docker_is_desktop() -> bool:
    """Say whether the `docker` command of this distro is the one that Docker Desktop lends it."""
    return "/docker-desktop/" in os.path.realpath(shutil.which("docker") or "/")
