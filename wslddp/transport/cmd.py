"""Command lines for the shell of a remote Windows."""

import re
from collections.abc import Sequence

_BARE = r"[\w./=+-]+"
_QUOTABLE = r"[\w./=+ $;:,'()\[\]-]+"  # none of these means anything to cmd.exe between double quotes


def _quoted(word: str, powershell: bool) -> str:
    if re.fullmatch(_BARE, word, re.ASCII):
        return word
    if not re.fullmatch(_QUOTABLE, word, re.ASCII):
        raise ValueError(f"{word!r} cannot stand on a Windows command line")
    return "'" + word.replace("'", "''") + "'" if powershell else f'"{word}"'


def command_line(argv: Sequence[str], *, powershell: bool = False) -> str:
    """Write one line for cmd.exe or PowerShell. The program is named by its path below System32; the words are ours."""
    # The wsl.exe in System32 can fail in a remote session.
    variable, folder = ("ProgramFiles", "WSL") if argv[0] == "wsl.exe" else ("SystemRoot", "System32")
    path = "\\".join([folder, *argv[0].split("/")])
    arguments = " ".join(_quoted(word, powershell) for word in argv[1:])
    if powershell:  # by itself it would turn every failure's status into 1. That one stays if the program is missing.
        return f'$LASTEXITCODE = 1; & "$env:{variable}\\{path}" {arguments}; exit $LASTEXITCODE'
    return f'call "%{variable}%\\{path}" {arguments}'  # cmd.exe would strip the quotes from a line that begins with one
