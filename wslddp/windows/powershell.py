"""Call the PowerShell module: JSON in, JSON out, one process a call."""

import base64
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from wslddp.findings import Problem
from wslddp.transport import Result, Transport, decode
from wslddp.transport.pc import POWERSHELL
from wslddp.windows.facts import WindowsFacts

# The module does not fit on a command line, `-Command -` would run it a statement at a time, and the default
# execution policy forbids script files. So this reads module and request from standard input.
_LOADER = (
    "$ErrorActionPreference='Stop';"
    "$j=ConvertFrom-Json ([Text.Encoding]::UTF8.GetString([Convert]::FromBase64String([Console]::In.ReadToEnd())));"
    "$script:Source=$j.source;. ([scriptblock]::Create($j.source));Invoke-Request $j"
)
_ARGUMENTS = ("-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass", "-EncodedCommand")


class Outcome(msgspec.Struct, frozen=True):
    done: int = 0
    failure: str | None = None
    declined: bool = False


class _Answer(msgspec.Struct):
    outcome: Outcome | None
    facts: WindowsFacts | None
    failure: str | None


def module_folder() -> Path:
    """Inside the package in a wheel, and beside it in a checkout."""
    here = Path(__file__).parent
    return here / "module" if (here / "module").is_dir() else here.parents[1] / "powershell"


def _source() -> str:
    parts = sorted(module_folder().glob("*.ps1"), key=lambda path: path.name.lower())
    return "\n".join(path.read_bytes().decode("ascii") for path in parts)


def _complaint(result: Result) -> str:
    """PowerShell wraps its errors in CLIXML, among progress records."""
    errors = re.findall(r'<S S="Error">(.*?)</S>', decode(result.stderr))
    return re.sub(r"_x[0-9A-F]{4}_", " ", " ".join(errors[:2])).strip() or result.complaint


def call(
    windows: Transport, names: Iterable[str] = (), changes: Iterable[Mapping[str, object]] = ()
) -> tuple[Outcome, WindowsFacts]:
    """Apply the changes, if any, then read the facts and look the names up."""
    batch = list(changes)
    request = msgspec.json.encode({"source": _source(), "names": list(names), "changes": batch})
    loader = base64.b64encode(_LOADER.encode("utf-16-le")).decode()
    try:
        # A UAC prompt waits for a person.
        result = windows.run(
            [POWERSHELL, *_ARGUMENTS, loader], base64.b64encode(request), timeout=None if batch else 200
        )
    except OSError as error:
        raise Problem("interop-off", reason=f"powershell.exe: {error.strerror}") from None
    line = re.search(rb"^wslddp:([A-Za-z0-9+/=]+)\r?$", result.stdout, re.MULTILINE)
    if not line:
        raise Problem("no-answer", program="Windows PowerShell", reason=_complaint(result).rstrip("."))
    try:
        answer = msgspec.json.decode(base64.b64decode(line[1]), type=_Answer)
    except ValueError as error:
        raise Problem("no-answer", program="Windows PowerShell", reason=error) from None
    if answer.facts is None:
        raise Problem("no-answer", program="Windows PowerShell", reason=(answer.failure or "no facts").rstrip("."))
    return answer.outcome or Outcome(), answer.facts
