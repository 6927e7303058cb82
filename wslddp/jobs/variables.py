"""The variables of --env. Their values travel inside one variable of ours, and never on a command line."""

import json
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence

from wslddp.transport import passwords

CARRIER = "WSLDDP_JOB_ENV"


def packed(variables: Mapping[str, str]) -> dict[str, str]:
    """Give the variable that carries these to another wslddp; none if there are none."""
    return {CARRIER: json.dumps(variables)} if variables else {}


def parse(texts: Iterable[str]) -> dict[str, str]:
    """Read the values of --env, after those that were carried here. Raises ValueError, which never quotes a value."""
    variables: dict[str, str] = json.loads(os.environ.pop(CARRIER, "{}"))
    for text in texts:
        name, equals, value = text.partition("=")
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise ValueError("--env takes NAME or NAME=VALUE, and a name has only letters, digits and _.")
        if not (equals or name in variables or name in os.environ):
            raise ValueError(f"--env names {name}, which is not set. Export it, or give it a value with {name}=VALUE.")
        variables[name] = value if equals else variables.get(name, os.environ.get(name, ""))
    return variables


def without_values(arguments: Iterable[str], texts: Iterable[str]) -> list[str]:
    """Give a command line with only the names of these values of --env. The script's own words stay as they are."""
    words, left = list(arguments), list(texts)
    for index, word in enumerate(words):
        if left and (word == f"--env={left[0]}" or (word == left[0] and words[index - 1] == "--env")):
            words[index] = word.removesuffix(left[0]) + left.pop(0).partition("=")[0]
    return words


def leave_the_process_list(texts: Sequence[str], variables: Mapping[str, str]) -> None:
    """Start this command anew with only the names of --env, if it has any value. Every user can read a command line."""
    if any("=" in text for text in texts):
        command = [sys.executable, *without_values(sys.orig_argv[1:], texts)]
        os.execve(sys.executable, command, os.environ | passwords.for_handover() | packed(variables))
