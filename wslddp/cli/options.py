"""Options that several commands share."""

from typing import Annotated

import typer


def _show_commands(wanted: bool) -> None:
    if wanted:
        import logging

        logging.getLogger("wslddp").handlers = [logging.StreamHandler()]
        logging.getLogger("wslddp").setLevel(logging.INFO)


Peers = Annotated[
    list[str] | None,
    typer.Option("--peer", metavar="PC", help="Another PC: NAME, ADDRESS or NAME=ADDRESS. Repeat it for each."),
]
Ports = Annotated[
    list[int] | None,
    typer.Option("--port", metavar="PORT", help="The rendezvous port of your torchrun command, if not its default."),
]
Distro = Annotated[
    str, typer.Option("--distro", metavar="NAME", help="The WSL distro, if not this one or the default one.")
]
Remotes = Annotated[
    list[str] | None,
    typer.Option(
        "--remote",
        metavar="URL",
        help="Also act on winrm://USER@HOST or ssh://USER@HOST. Repeat it for each. Default: those given to setup; "
        "'none' is this PC alone.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Verbose = Annotated[
    bool, typer.Option("--verbose", callback=_show_commands, help="Show each command that wslddp runs.")
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Carry the plan out without asking.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the plan and change nothing.")]
Timeout = Annotated[float, typer.Option("--timeout", metavar="SECONDS", help="How long to wait for the peers.")]
Python = Annotated[
    str,
    typer.Option("--python", metavar="PATH", help="The Python that you train with. Default: the one that has torch."),
]


def again(**values: object) -> list[str]:
    """Options as words, for passing on to another wslddp."""
    listed = {name: value if isinstance(value, list | tuple) else [value] for name, value in values.items() if value}
    return [f"--{name.replace('_', '-')}={each}" for name, several in listed.items() for each in several]
