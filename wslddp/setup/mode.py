"""Choose the networking mode, and say why."""

from dataclasses import dataclass

from wslddp.findings import Problem
from wslddp.setup.state import State
from wslddp.windows.facts import WindowsFacts

_WINDOWS_11_22H2 = 22621


@dataclass(frozen=True)
class ModeChoice:
    mode: str
    reason: str
    fell_back: str = ""  # what WSL did instead of starting in mirrored mode, when that is news
    retry: bool = False  # mirrored mode gets another chance


def _why_not_mirrored(windows: WindowsFacts) -> str:
    if windows.server:
        return "Windows Server has no mirrored mode"
    if windows.build < _WINDOWS_11_22H2:
        return "mirrored mode needs Windows 11 22H2 or later"
    return "" if windows.hyperv else "this Windows lacks the Hyper-V firewall, which mirrored mode needs"


def refusal(state: State, mode: str) -> str:
    """What WSL did instead, if it has restarted since we asked it for this mode."""
    asked = state.user_journal.asked
    if not asked or asked.mode != mode or asked.boot_id == state.linux.boot_id or state.configured_mode != mode:
        return ""
    if state.live_mode == "none":
        return "started with no network"
    if state.live_mode != mode:
        return f"started in {state.live_mode} mode"
    lost = state.adapters and "ip" in state.linux.programs and not any(a.physical for a in state.linux.adapters)
    return "started with no network adapter" if lost else ""


def choose(state: State, wish: str, *, typed: bool = False) -> ModeChoice:
    """`typed` is a wish from this very command line, which may try mirrored mode again after it has failed."""
    if state.windows is None:
        if wish != "auto":
            raise Problem("mode-unavailable", mode=wish, reason="this is Linux, not WSL", fix="Use `--mode auto`.")
        return ModeChoice("linux", "this is native Linux")
    if instead := refusal(state, "nat"):
        fix = "Run `wsl` in PowerShell and read its warnings. safeMode in .wslconfig or a company policy can do this."
        raise Problem("mode-unavailable", mode="NAT", reason=f"WSL was asked for it and {instead}", fix=fix)
    if wish == "nat":
        return ModeChoice("nat", "you asked for it")
    if instead := refusal(state, "mirrored"):
        return ModeChoice("nat", "mirrored mode did not start", fell_back=instead)
    if obstacle := _why_not_mirrored(state.windows):
        if wish == "mirrored":
            raise Problem("mode-unavailable", mode="Mirrored", reason=obstacle, fix="Use `--mode nat`.")
        return ModeChoice("nat", obstacle)
    retry = typed and wish == "mirrored"
    if state.user_journal.mirrored_failed and not retry:
        return ModeChoice("nat", "mirrored mode did not start when it was tried")
    reason = "you asked for it" if wish == "mirrored" else "this Windows has it, and it needs no forwards"
    return ModeChoice("mirrored", reason, retry=retry)
