"""wslddp env"""

import os
import sys
from typing import Annotated

import typer

from wslddp.cli import options

_INSTEAD = {
    "accelerate": "That prints a file; give it to the plain `wslddp env` that you evaluate.",
    "deepspeed": "It works on DistributedDataParallel only.",
}


def env(
    peer: options.Peers = None,
    port: options.PortsOption = None,
    launcher: Annotated[
        str,
        typer.Option("--for", metavar="LAUNCHER", help="torchrun, accelerate, lightning, deepspeed, ray or docker."),
    ] = "torchrun",
    style: Annotated[str, typer.Option("--format", metavar="FORMAT", help="sh, fish, dotenv or json.")] = "sh",
    processes: Annotated[
        int | None, typer.Option("--nproc-per-node", min=1, metavar="N", help="Default: one for each GPU.")
    ] = None,
    compress: options.Compress = None,
    average_every: options.AverageEvery = None,
    balance: options.BalanceOption = None,
    distro: options.Distro = "",
    json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Print this PC's settings for your own launcher.

    On every PC: eval "$(wslddp env)"; torchrun train.py
    """
    from wslddp.cli import handover
    from wslddp.cli.screen import reporting, usage
    from wslddp.findings import Problem, finding
    from wslddp.settings import parse_choice, parse_peers, parse_ports

    with reporting("env", json or style.lower() == "json", stderr=True) as screen:
        handover.to_distro(distro)

        from wslddp import tasks
        from wslddp.checks.speedup import what_it_changes
        from wslddp.host import container, ray
        from wslddp.inside.traffic import TrafficOption
        from wslddp.jobs.balance import Balance
        from wslddp.launch import formats, placement
        from wslddp.launch.recipes import RECIPES, with_options
        from wslddp.node import choice, environment
        from wslddp.setup import order
        from wslddp.survey.this_pc import ThisPc

        with usage():
            peers, ports = parse_peers(peer or ()), parse_ports(port or ())
            launcher, style = (
                parse_choice(launcher, "launcher", RECIPES),
                parse_choice(style, "format", formats.FORMATS),
            )
            traffic = TrafficOption.parse(compress, average_every)
            balancing = Balance.parse(balance or (), traffic)
            if (option := traffic or balancing) and launcher in ("accelerate", "deepspeed"):
                raise ValueError(f"{option} does not go with --for {launcher}. {_INSTEAD[launcher]}")
        if launcher == "docker" and container.docker_is_desktop():
            raise Problem("docker-desktop")
        host = ThisPc.read(peers)
        here = tasks.run(placement.place(host, ports))
        recipe = RECIPES[launcher](here, processes or max(len(here.gpus), 1))
        if balancing:
            order.require_among(balancing.pcs, choice.with_peers(host, host.peers), "--balance")
        recipe = with_options(recipe, traffic, balancing.for_the_workers_on(choice.this_pc(host)) if balancing else "")
        variables = {**recipe.variables, **environment.for_backends(here.interface, here.wsl, os.environ)}
        findings = [what_it_changes(traffic)] if traffic else []
        if launcher == "ray" and here.wsl and host.state.settings.launcher != "ray":
            findings.append(finding("ray-not-set-up", host.name))
        if launcher == "ray" and here.rank and not ray.token():
            findings.append(finding("ray-token", host.name, severity="warning", head=here.pcs[0].label))
        screen.fields |= {"rank": here.rank, "pcs": [{"name": pc.name, "address": pc.address} for pc in here.pcs]}
        screen.fields |= {"env": variables, "files": recipe.files, "commands": recipe.commands, "config": recipe.config}
        if recipe.options:
            screen.fields["options"] = formats.docker_options(recipe, variables)
        if not screen.json:
            print(formats.render(recipe, variables, style), flush=True)
        if recipe.options and sys.stdout.isatty():  # a comment among them would reach docker
            screen.say(recipe.hint)
        screen.findings(findings)
        screen.finish(findings)
