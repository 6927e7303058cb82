"""Call the PowerShell module: JSON in, JSON out, one process a call."""

import base64
import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from wslddp.findings import Problem
from wslddp.network import Adapter, nearest_first
from wslddp.transport import Result, Transport, decode
from wslddp.transport.pc import POWERSHELL
from wslddp.windows.facts import WindowsFacts

# A module path that is inherited from PowerShell 7 breaks cmdlets.
PRELUDE = "$env:PSModulePath = [IO.Path]::Combine($PSHOME, 'Modules'); $ErrorActionPreference = 'Stop'"
# The module does not fit on a command line, `-Command -` would run it a statement at a time, and the default
# execution policy forbids script files. So this reads module and request from standard input. It is plain text, since
# antivirus programs block PowerShell whose command is encoded or bypasses the execution policy.
_LOADER = "; ".join(
    [
        PRELUDE,
        "$request = ConvertFrom-Json ([Console]::In.ReadToEnd())",
        ". ([scriptblock]::Create($request.source))",
        "Invoke-Request $request",
    ]
)
_COMMAND = (POWERSHELL, "-NoProfile", "-NonInteractive", "-Command", _LOADER)
# A refused start as WSL's interop and cmd.exe report it, and a script that a scanner has refused.
_REFUSAL = re.compile(r"(?m)powershell\.exe: Invalid argument|^Access is denied\.\r?$|ScriptContainedMaliciousContent")
_REFUSAL_NUMBERS = (5, 225, 1260)  # Windows' own: access denied, taken for a virus, and blocked by policy


class BatchResult(msgspec.Struct, frozen=True):
    """How far Windows has come with a batch of changes."""

    done: int = 0
    failure: str | None = None
    declined: bool = False  # by the user, at the UAC prompt
    blocked: bool = False  # Windows did not start the elevated process
    seconds: tuple[float, ...] = ()  # that each change took


class Lookup(msgspec.Struct):
    """Windows' adapters, and the addresses of some names."""

    adapters: list[Adapter]
    resolved: dict[str, list[str]]


class _Answer(msgspec.Struct):
    outcome: BatchResult | None
    facts: WindowsFacts | None
    lookup: Lookup | None
    failure: str | None


def module_folder() -> Path:
    """Find the PowerShell module: inside the package in a wheel, and beside it in a checkout."""
    here = Path(__file__).parent
    return here / "module" if (here / "module").is_dir() else here.parents[1] / "powershell"


def _source() -> str:
    parts = sorted(module_folder().glob("*.ps1"), key=lambda path: path.name.lower())
    return "\n".join(path.read_bytes().decode("ascii") for path in parts)


def _complaint(result: Result) -> str:
    """Pick out what PowerShell has complained of. It wraps its errors in CLIXML, among progress records."""
    errors = re.findall(r'<S S="Error">(.*?)</S>', decode(result.stderr))
    return re.sub(r"_x[0-9A-F]{4}_", " ", " ".join(errors[:2])).strip() or result.complaint


class _Request(msgspec.Struct, rename="camel"):
    source: str
    names: list[str]
    changes: list[Mapping[str, object]]
    settle: bool = False
    names_only: bool = False


def _ask(windows: Transport, request: _Request) -> _Answer:
    text = json.dumps(msgspec.to_builtins(request))
    try:
        # In ASCII, which every code page reads alike. A UAC prompt waits for a person.
        result = windows.run(_COMMAND, text.encode("ascii"), timeout=None if request.changes else 200)
    except OSError as error:
        if getattr(error, "winerror", None) in _REFUSAL_NUMBERS:
            raise Problem("antivirus-blocked", reason=error.strerror) from None
        raise Problem("interop-off", reason=f"powershell.exe: {error.strerror}") from None
    line = re.search(rb"^wslddp:([A-Za-z0-9+/=]+)\r?$", result.stdout, re.MULTILINE)
    if not line and _REFUSAL.search(decode(result.stderr).strip()):
        raise Problem("antivirus-blocked", reason=_complaint(result).rstrip("."))
    if not line:
        raise Problem("no-answer", program="Windows PowerShell", reason=_complaint(result).rstrip("."))
    try:
        answer = msgspec.json.decode(base64.b64decode(line[1]), type=_Answer)
    except ValueError as error:
        raise Problem("no-answer", program="Windows PowerShell", reason=error) from None
    if answer.failure:
        raise Problem("no-answer", program="Windows PowerShell", reason=answer.failure.rstrip("."))
    return answer


def call(
    windows: Transport, names: Iterable[str] = (), changes: Iterable[Mapping[str, object]] = (), *, settle: bool = False
) -> tuple[BatchResult, WindowsFacts]:
    """Apply the changes, if any, then read the facts and look the names up.

    With `settle`, a batch that a killed wslddp has left is first withdrawn or, if it has begun, waited for.
    """
    answer = _ask(windows, _Request(_source(), list(names), list(changes), settle=settle))
    if answer.facts is None:
        raise Problem("no-answer", program="Windows PowerShell", reason="no facts")
    return answer.outcome or BatchResult(), answer.facts


def resolve(windows: Transport, names: Iterable[str]) -> Lookup:
    """Look PC names up, without the seconds that reading the facts takes."""
    lookup = _ask(windows, _Request(_source(), list(names), [], names_only=True)).lookup or Lookup([], {})
    resolved = {name: nearest_first(found, lookup.adapters) for name, found in lookup.resolved.items()}
    return Lookup(lookup.adapters, resolved)
