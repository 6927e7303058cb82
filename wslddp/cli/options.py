"""Options that several commands share."""

from typing import Annotated

import typer


def show_commands(wanted: bool) -> None:
    if wanted:
        import logging

        logging.getLogger("wslddp").handlers = [logging.StreamHandler()]
        logging.getLogger("wslddp").setLevel(logging.INFO)


def are_commands_shown() -> bool:
    """Say whether --verbose was given, before the command's name or after it."""
    import logging

    return logging.getLogger("wslddp").isEnabledFor(logging.INFO)


TorchrunWords = Annotated[list[str] | None, typer.Argument(metavar="[TORCHRUN OPTIONS] SCRIPT [ARGUMENTS]...")]
Peers = Annotated[
    list[str] | None,
    typer.Option("--peer", metavar="PC", help="Another PC: NAME, ADDRESS or NAME=ADDRESS. Repeat it for each."),
]
PortsOption = Annotated[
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
        help="Also act on paired://PC, ssh://USER@HOST or winrm://USER@HOST. Repeat it for each. Default: the paired "
        "PCs, and those given to setup; 'none' is this PC alone.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Verbose = Annotated[bool, typer.Option("--verbose", callback=show_commands, help="Show each command that wslddp runs.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Carry the plan out without asking.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the plan and change nothing.")]
Timeout = Annotated[float, typer.Option("--timeout", metavar="SECONDS", help="How long to wait for the peers.")]
PythonsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--python",
        metavar="[PC=]PATH",
        help="The Python that you train with. Default: the one given to setup, or the active environment.",
    ),
]
First = Annotated[
    list[str] | None,
    typer.Option("--first", metavar="PC", help="The PC that gets rank 0. Repeat it for the next ranks."),
]
Without = Annotated[list[str] | None, typer.Option("--without", metavar="PC", help="Leave this PC out of the job.")]
Available = Annotated[bool, typer.Option("--available", help="Leave out the PCs that do not answer within seconds.")]
LocalFlag = Annotated[bool, typer.Option("--local", help="Run on this PC alone.")]
SyncFlag = Annotated[bool, typer.Option("--sync", help="First copy this folder's changes to the remote PCs.")]
SetAside = Annotated[
    bool,
    typer.Option("--set-aside", help="With --sync or --data, move a PC's own files in the project out of the way."),
]
InstallFlag = Annotated[
    bool, typer.Option("--install", help="First give the remote PCs the Python packages that this one trains with.")
]
Data = Annotated[
    list[str] | None,
    typer.Option("--data", metavar="PATH|hf:ORG/NAME", help="First add this data, or cached model, to the remote PCs."),
]
Variables = Annotated[
    list[str] | None, typer.Option("--env", metavar="NAME[=VALUE]", help="Set a variable for the job on every PC.")
]
Compress = Annotated[
    str | None,
    typer.Option("--compress", metavar="HOW", help="Send smaller gradients: int4, int8, fp16 or powersgd[:RANK]."),
]
BalanceOption = Annotated[
    list[str] | None,
    typer.Option("--balance", metavar="auto|PC=WEIGHT", help="Give slower PCs fewer of each step's samples."),
]
AverageEvery = Annotated[
    int | None,
    typer.Option(
        "--average-every", metavar="K", help="Step alone, and average the weights every K steps. Results change."
    ),
]
