"""Command lines for the shell of a remote Windows."""

import re
from collections.abc import Sequence


def command_line(argv: Sequence[str], *, powershell: bool = False) -> str:
    """The program is named by its path below System32. The words are our own, and need no quotes."""
    if not all(re.fullmatch(r"[\w./=+-]+", word, re.ASCII) for word in argv):
        raise ValueError(f"{argv!r} cannot stand on a Windows command line")
    # The wsl.exe in System32 can fail in a remote session.
    variable, folder = ("ProgramFiles", "WSL") if argv[0] == "wsl.exe" else ("SystemRoot", "System32")
    path = "\\".join([folder, *argv[0].split("/")])
    # `call`, because cmd.exe strips the quotes from a line that begins with one.
    program = f'& "$env:{variable}\\{path}"' if powershell else f'call "%{variable}%\\{path}"'
    return " ".join([program, *argv[1:]])
