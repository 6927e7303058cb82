"""Start `wslddp serve` when the user signs in, with no administrator: from Windows' Startup folder, or by systemd.

Both start it again unless it has ended on purpose. On Windows that has to be done from outside WSL, which kills every
distro when it updates itself.
"""

import os
from collections.abc import Iterator

from wslddp.findings import Problem
from wslddp.linux import login
from wslddp.linux.actions import WriteFile
from wslddp.settings import Settings
from wslddp.setup.change import Change, user_file
from wslddp.setup.state import State
from wslddp.transport.pc import Pc
from wslddp.transport.wsl import require_distro_name
from wslddp.windows.facts import WindowsFacts

ON_PURPOSE = (0, 130)  # serve's exit statuses when it has nothing to do, and after Ctrl-C
_SERVE = "bash -lc 'exec wslddp serve --from-logon'"
_FIRST_PAUSE, _LONGEST_PAUSE = 5, 300  # seconds
_SYSTEM32 = r"%SystemRoot%\System32"
_NOTE = "Written by `wslddp serve --at-logon`. `wslddp undo` removes it."
_UNIT = f"""# {_NOTE}
[Unit]
Description=Lend this PC to those that wslddp has paired
StartLimitIntervalSec=0

[Service]
ExecStart=/bin/{_SERVE}
SuccessExitStatus={" ".join(map(str, ON_PURPOSE))} 143
Restart=on-failure
RestartSec={_FIRST_PAUSE}
RestartSteps=6
RestartMaxDelaySec={_LONGEST_PAUSE}
# A job goes on when a serve that is typed takes over from this one.
KillMode=process
"""
_WANTED = f"# {_NOTE}\n[Unit]\nWants=wslddp-serve.service\n"


def require_wslddp(pc: Pc, state: State) -> None:
    """Raise Problem unless a shell like the one at logon is this user's, and finds wslddp."""
    check = f'test "$(id -u)" = {os.getuid()} && command -v wslddp'
    if pc.windows:
        result = login.run(pc.with_distro(state.linux.distro), ["sh", "-c", check])
    else:
        result = pc.linux.run(["env", "-i", f"HOME={os.path.expanduser('~')}", "/bin/bash", "-lc", check])
    if result.status:
        raise Problem("logon-cannot-serve")


def serving_loop(distro: str) -> str:
    """Write the PowerShell that keeps serve running. It stands between double quotes in a batch file."""
    require_distro_name(distro)
    each_time = [
        "$began = Get-Date",
        f"& '{_SYSTEM32}\\wsl.exe' -d '{distro}' --exec {_SERVE}",
        f"if ($LASTEXITCODE -in {', '.join(map(str, ON_PURPOSE))}) {{ break }}",
        f"if (((Get-Date) - $began).TotalSeconds -gt {_LONGEST_PAUSE}) {{ $pause = {_FIRST_PAUSE} }}",
        "'wslddp serve starts again in {0} seconds. Close this window to withdraw the PC.' -f $pause",
        "Start-Sleep -Seconds $pause",
        f"$pause = [Math]::Min(2 * $pause, {_LONGEST_PAUSE})",
    ]
    return f"$pause = {_FIRST_PAUSE}; while ($true) {{ {'; '.join(each_time)} }}"


def start_now(pc: Pc, state: State) -> None:
    """Run the file in the Startup folder, as a sign-in does. Explorer starts it, so that it outlasts WSL."""
    if pc.windows and state.windows:
        pc.windows.run(["../explorer.exe", state.windows.paths.startup])  # whose status is 1 in any case


def _batch_file(distro: str) -> bytes:
    powershell = rf"{_SYSTEM32}\WindowsPowerShell\v1.0\powershell.exe"
    start = f'@start "wslddp serve" /min "{powershell}" -NoProfile -Command "{serving_loop(distro)}"'
    return f"@rem {_NOTE}\r\n{start}\r\n".encode()


def on_windows(state: State, windows: WindowsFacts, *, wanted: bool) -> Iterator[Change]:
    content, path = _batch_file(state.linux.distro) if wanted else None, windows.paths.startup
    if content != windows.files.startup:
        summary = f"Start `wslddp serve` when you sign in, through {path}" if wanted else f"Remove {path}"
        yield user_file("startup", summary, content)


def wants_a_unit(state: State, settings: Settings) -> bool:
    return settings.serve and settings.serve_at_logon and not state.linux.wsl


def unit_folders(state: State) -> tuple[str, str, str]:
    """List the folders that systemd's files need, from the outermost on."""
    systemd = f"{state.linux.config_home}/systemd"
    return systemd, f"{systemd}/user", f"{systemd}/user/default.target.d"


def on_linux(state: State, *, wanted: bool) -> Iterator[Change]:
    _, units, drop_ins = unit_folders(state)
    for name, path, text, purpose in (
        ("serve_unit", f"{units}/wslddp-serve.service", _UNIT, "Make `wslddp serve` a service of yours"),
        ("serve_wanted", f"{drop_ins}/wslddp-serve.conf", _WANTED, "Start that when you sign in"),
    ):
        content, current = text.encode() if wanted else None, state.linux.files.get(name)
        if content != current:
            summary = f"{purpose}, through {path}" if wanted else f"Remove {path}"
            yield Change("startup", summary, WriteFile(path, content, current, root=False))
