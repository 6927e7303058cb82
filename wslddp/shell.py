"""Write words for a shell, so that each stays text."""

import re
import shlex
from collections.abc import Iterable


def quote(word: str, shell: str = "sh") -> str:
    """Quote a word for a shell.

    zsh expands a word that begins with =, and in fish a backslash is special even in single quotes.
    """
    if re.fullmatch(r"[\w./-][\w./:,=+@-]*", word, re.ASCII):
        return word
    if shell == "fish":
        return "'" + re.sub(r"['\\]", r"\\\g<0>", word) + "'"
    return quoted if (quoted := shlex.quote(word)).startswith("'") else f"'{word}'"


def join(words: Iterable[str], shell: str = "sh") -> str:
    return " ".join(quote(word, shell) for word in words)
