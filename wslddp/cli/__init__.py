"""The command line. Commands import what they need when they run, which keeps `--help` quick."""

import sys
from typing import Annotated

import typer

from wslddp import __version__
from wslddp.cli import (
    agent,
    bench,
    clean,
    env,
    execute,
    explain,
    fetch,
    jobs,
    options,
    pair,
    part,
    refresh,
    run,
    serve,
    setup,
    status,
    top,
    undo,
    verify,
)
from wslddp.cli.help import InSections

app = typer.Typer(cls=InSections, rich_markup_mode=None, pretty_exceptions_enable=False, no_args_is_help=True)
for _command in (
    setup.setup,
    serve.serve,
    pair.pair,
    verify.verify,
    bench.bench,
    run.run,
    jobs.jobs,
    top.top,
    jobs.logs,
    jobs.stop,
    fetch.fetch,
    clean.clean,
    env.env,
    explain.explain,
    status.status,
    refresh.refresh,
    undo.undo,
):
    app.command(cls=run.LikeTorchrun if _command in (run.run, bench.bench) else None)(_command)
app.command("exec", context_settings=execute.ONLY_OPTIONS_BEFORE_THE_COMMAND)(execute.execute)
for _hidden in (agent.agent, part.part, part.verify_part):
    app.command(hidden=True)(_hidden)


def _version(wanted: bool) -> None:
    if wanted:
        print(f"wslddp {__version__}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
    verbose: options.Verbose = False,
) -> None:
    """Train one PyTorch model across Windows PCs, from WSL2.

    On each PC, run `wslddp setup --peer OTHER`, and then `wslddp verify --peer OTHER`. Your own torchrun command then
    works.

    Or type at one PC only. Run `wslddp serve --peer THIS` on the other, and here `wslddp pair OTHER` and
    `wslddp run --sync train.py`.
    """


def main() -> None:
    arguments = sys.argv[1:]
    try:
        sys.exit(app(arguments or ["--help"], prog_name="wslddp", standalone_mode=False))
    except Exception as error:
        # Its class is click's in older releases of typer, and a private copy in newer ones.
        if not isinstance(error, typer.BadParameter.__mro__[1]):
            raise
        from wslddp.cli.screen import Screen
        from wslddp.findings import Problem

        commands = {
            command.name or command.callback.__name__ for command in app.registered_commands if command.callback
        }
        command = next((word for word in arguments if word in commands), "")
        reason = getattr(error, "format_message", error.__str__)()
        reason += "" if reason.endswith((".", "?")) else "."
        if "extra argument" in reason and command in ("setup", "serve", "verify", "env"):
            reason += " A PC's name goes after --peer."
        sys.exit(Screen(command, "--json" in arguments).fail(Problem("bad-usage", reason=reason)))
