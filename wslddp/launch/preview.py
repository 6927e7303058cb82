"""The plain torchrun command for each PC, worked out on one."""

import os
from collections.abc import Iterable

from wslddp import shell
from wslddp.host.interfaces import GLOO, NCCL
from wslddp.jobs.command import Command
from wslddp.launch.placement import Placement
from wslddp.node import environment
from wslddp.torchrun.rendezvous import Store


def commands(here: Placement, command: Command, processes: int, passed_on: Iterable[str] = ()) -> list[str]:
    """Write each PC's torchrun command for a POSIX shell, in the order of ranks.

    Another PC's command looks its interface up by itself. The variables that are `passed_on` stand without values.
    """
    store = Store(tuple(pc.address for pc in here.pcs), here.master, here.port)
    lines = []
    for address in store.members:
        variables = environment.for_backends(here.interface, here.wsl, os.environ)
        variables |= environment.FOR_RESTARTS if command.restarts else {}
        words = {name: shell.quote(value) for name, value in variables.items()}
        words |= {name: f'"${name}"' for name in passed_on}
        if address != here.address:
            words[GLOO] = words[NCCL] = f"$(ip -o -4 addr show to {address} | awk '{{print $2; exit}}')"
        rendezvous = (
            store.restarting_arguments(address, store.members) if command.restarts else store.arguments(address)
        )
        arguments = shell.join(["torchrun", *command.for_torchrun(rendezvous, processes)])
        lines.append(" ".join([*(f"{name}={value}" for name, value in words.items()), arguments]))
    return lines
