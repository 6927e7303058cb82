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
    started_with: options.StartedWith = None,
) -> None:
    """Test every layer between this PC and its peers.

    Run it on every PC, in any order. The peers default to those given to setup. An error would stop a plain torchrun
    job; a warning would stop only c10d rendezvous, or slow the job.
    """
    from wslddp.cli import handover, saved
    from wslddp.cli.event_screen import screen_kind
    from wslddp.cli.screen import reporting, usage
    from wslddp.settings import parse_launcher, parse_peers, parse_ports, parse_pythons, parse_timeout
    from wslddp.transport.pc import this_pc
    from wslddp.verify import speeds

    with reporting("verify", json, kind=screen_kind(started_with)) as screen:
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
        if not local and (others := saved.remotes(remote, this_pc())):
            from wslddp.cli import everywhere
            from wslddp.seat.request import Request

            passed = [*options.shared_by_all(ports, seconds), *options.repeated("--model-size", models)]
            passed += [*options.repeated("--for", [launcher]), *options.repeated("--step-time", [step_time])]
            passed += ["--quick"] if quick else []
            everywhere.start(
                screen,
                others,
                Request(name="verify", options=tuple(passed), peers=peers, pythons=pythons, needs_torch=not quick),
            )

        from wslddp import tasks
        from wslddp.cli.verify_screen import VerifyScreen
        from wslddp.survey.this_pc import ThisPc
        from wslddp.verify.command import VerifyOptions, on_one_pc, with_other_pcs

        host, display = ThisPc.read(peers, allow_none=local), VerifyScreen(screen)
        interpreter = None if quick else host.python(pythons)
        chosen = VerifyOptions(
            ports=ports,
            timeout=seconds,
            python=interpreter,
            launcher=launcher,
            needs_speed=bool(step_time),
            started_for_us=tuple(started_with or ()),
        )
        report = tasks.run(on_one_pc(chosen, display) if local else with_other_pcs(host, chosen, display))
        display.finish(report, models or speeds.COMMON_MODELS, step_time, one_pc=local)
