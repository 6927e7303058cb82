"""wslddp verify"""

from typing import Annotated

import typer

from wslddp.cli import options


def verify(
    peer: options.Peers = None,
    port: options.PortsOption = None,
    local: Annotated[bool, typer.Option("--local", help="Test two processes on this PC, with no peer.")] = False,
    quick: Annotated[bool, typer.Option("--quick", help="Test only the network, without torch.")] = False,
    model_size: Annotated[
        list[str] | None,
        typer.Option(metavar="PARAMETERS", help="Estimate the time to synchronise such a model, as in 350M or 7B."),
    ] = None,
    step_time: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Predict the speed-up for a job whose step takes this long on one PC."),
    ] = None,
    launcher: Annotated[
        str, typer.Option("--for", metavar="ray", help="Also test what Ray needs. Default: as given to setup.")
    ] = "",
    timeout: options.Timeout = 120,
    python: options.PythonsOption = None,
    remote: options.Remotes = None,
    distro: options.Distro = "",
    json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Test every layer between this PC and its peers.

    Run it on every PC, in any order. The peers default to those given to setup. An error would stop a plain torchrun
    job; a warning would stop only c10d rendezvous, or slow the job.
    """
    from wslddp.cli import handover, saved
    from wslddp.cli.screen import reporting, usage
    from wslddp.settings import parse_launcher, parse_peers, parse_ports, parse_pythons, parse_timeout
    from wslddp.transport.pc import this_pc
    from wslddp.verify import speeds
    from wslddp.verify.spec import VerifySpec

    with reporting("verify", json) as screen:
        with usage():
            peers, ports, seconds = parse_peers(peer or ()), parse_ports(port or ()), parse_timeout(timeout)
            pythons = parse_pythons(python or ())
            models = {text: speeds.parse_model_size(text) for text in model_size or ()}
            launcher = launcher and parse_launcher(launcher)
            if local and (peers or ports or remote or step_time):
                raise ValueError("--local takes no --peer, --port, --remote or --step-time.")
            if step_time is not None and not 0 < step_time <= 3600:
                raise ValueError(f"--step-time {step_time:g} is out of range; give seconds above 0, up to an hour.")
        handover.to_distro(distro)
        spec = VerifySpec(
            ports=ports,
            quick=quick,
            launcher=launcher,
            models=models,
            step_time=step_time,
            verbose=options.are_commands_shown(),
        )
        if not local and (others := saved.remotes(remote, this_pc())):
            from wslddp.cli import verify_everywhere

            verify_everywhere.start(screen, spec, others, peers, pythons, seconds)

        from wslddp.cli import verify_screen
        from wslddp.jobs.plan import AttemptPlan
        from wslddp.jobs.spec import Choice

        plan = AttemptPlan(folder=".", timeout=seconds, peers=peers, pythons=pythons, choice=Choice(local=local))
        verify_screen.on_this_pc(screen, spec, plan)
