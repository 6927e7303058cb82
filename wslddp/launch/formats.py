"""A recipe as text for a shell or for an env file. Every value stays text."""

import json
import re
from collections.abc import Mapping

from wslddp.launch.recipes import Recipe
from wslddp.shell import join, quote

FORMATS = ("sh", "fish", "dotenv", "json")


def _assignment(name: str, value: str, style: str) -> str:
    if style == "dotenv":  # Docker keeps quotes as a part of the value, so there are none unless they must be
        return f"{name}={value if re.fullmatch(r'[A-Za-z0-9_.:=-]*', value) else quote(value)}"
    return f"set -gx {name} {quote(value, style)};" if style == "fish" else f"export {name}={quote(value)};"


def docker_options(recipe: Recipe, variables: Mapping[str, str]) -> list[str]:
    return [*recipe.options, *(f"--env={name}={value}" for name, value in variables.items())]


def render(recipe: Recipe, variables: Mapping[str, str], style: str) -> str:
    """Write a recipe in one format.

    The comment comes last and each statement ends in a semicolon, so `eval $(...)` works without quotes too.
    """
    if recipe.config:
        return "\n".join([f"# {recipe.hint}", *(f"{key}: {json.dumps(value)}" for key, value in recipe.config.items())])
    if recipe.options and style == "dotenv":
        lines = [_assignment(name, value, style) for name, value in variables.items()]
        return "\n".join([*lines, f"# docker run {join(recipe.options)} --env-file FILE IMAGE torchrun train.py"])
    if recipe.options:  # fish splits what a command prints at line ends only
        return ("\n" if style == "fish" else " ").join(map(quote, docker_options(recipe, variables)))
    commands = [f"printf '%s\\n' {join(rows, style)} > {name}" for name, rows in recipe.files.items()]
    commands += [join(command, style) for command in recipe.commands]
    if recipe.takes_script:
        commands[-1] += " $argv" if style == "fish" else ' "$@"'
    lines = [_assignment(name, value, style) for name, value in variables.items()]
    lines += [f"# {command}" if style == "dotenv" else f"{command};" for command in commands]
    return "\n".join([*lines, f"# {recipe.hint}"])
