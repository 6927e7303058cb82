"""The modules without which a script cannot even begin."""

import ast
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# After code with one of these, Python may find modules that it would not have found at the start.
CHANGES_THE_PATH = re.compile(rb"sys\.(path|modules|meta_path)|addsitedir|rootutils|\bpip\b|from sys import")


def _names_in(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.Import):
        return [alias.name.partition(".")[0] for alias in statement.names]
    if isinstance(statement, ast.ImportFrom) and statement.module and not statement.level:
        return [statement.module.partition(".")[0]]
    return []


def _top_level(script: str) -> list[ast.stmt]:
    """Read a script. One that is no Python, or too new for our own, has no statements."""
    with suppress(OSError, SyntaxError, ValueError, RecursionError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(Path(script).read_bytes()).body
    return []


def required_by(script: str, *, project_changes_the_path: bool) -> Iterator[str]:
    """Give the names that a script imports outside any block, up to where it may change what Python can find."""
    beside = os.path.dirname(os.path.realpath(script))
    for statement in _top_level(script):
        if CHANGES_THE_PATH.search(ast.unparse(statement).encode(errors="replace")):
            return
        for name in _names_in(statement):
            yield name
            is_the_projects = any(os.path.exists(os.path.join(beside, each)) for each in (name, f"{name}.py"))
            if is_the_projects and project_changes_the_path:
                return
