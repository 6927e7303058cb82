"""The list of commands in `wslddp --help`, by what a user has come for."""

from typing import Any

from typer.core import TyperGroup

SECTIONS = {
    "Make your own torchrun command work": ("setup", "verify", "explain", "env", "status", "refresh", "undo"),
    "Start a job on all PCs from this one": ("serve", "pair", "run", "bench", "exec"),
    "Look after jobs": ("jobs", "top", "logs", "stop", "fetch", "clean"),
}
_LONGEST_SUMMARY = 66  # characters


class InSections(TyperGroup):
    """Lists the commands under the headings of SECTIONS."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for heading, names in SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl(
                    [(name.ljust(width), self.commands[name].get_short_help_str(_LONGEST_SUMMARY)) for name in names]
                )
