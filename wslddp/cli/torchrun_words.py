"""torchrun's part of the command line of run and bench: read it, or print it as each PC's own command."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

import typer

from wslddp import tasks
from wslddp.cli.screen import Screen
from wslddp.findings import Problem
from wslddp.jobs.spec import JobSpec
from wslddp.launch import placement, preview, spelling
from wslddp.node import choice
from wslddp.settings import Peer, Python
from wslddp.survey.this_pc import ThisPc


def require_known(
    context: typer.Context, words: Sequence[str], peers: Sequence[Peer], pythons: Sequence[Python]
) -> None:
    """Raise Problem for an option that neither we nor the user's torchrun know."""

    def ask_torchrun() -> list[str] | None:
        with suppress(Problem):  # the job reports a missing Python, if this PC takes part in it
            return spelling.options_of_torchrun(ThisPc.read(peers, allow_none=True).python(pythons))
        return None

    ours = [name for each in context.command.params if not getattr(each, "hidden", False) for name in each.opts]
    spelling.require_known(words, ours, ask_torchrun)


def show_commands(screen: Screen, spec: JobSpec) -> NoReturn:
    """Print the plain torchrun command for each PC."""
    host = ThisPc.read(spec.peers, allow_none=True)
    choice.narrow(host, spec.choice, spec.pythons)
    here = tasks.run(placement.place(host, spec.ports, spec.choice.first))
    lines = preview.commands(here, spec.command, max(len(here.gpus), 1), spec.variables)
    screen.fields["commands"] = [{"pc": pc.label, "command": line} for pc, line in zip(here.pcs, lines, strict=True)]
    for pc, line in zip(here.pcs, lines, strict=True):
        screen.verbatim(f"# On {pc.label}{', first' if pc == here.pcs[0] else ''}:\n{line}")
    screen.finish([])
