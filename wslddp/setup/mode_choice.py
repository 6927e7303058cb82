"""Choose the networking mode, and say why."""

from dataclasses import dataclass

from wslddp.findings import Problem
from wslddp.setup.mode import Mode
from wslddp.setup.modes import MIRRORED, NAT, NATIVE
from wslddp.setup.state import State


@dataclass(frozen=True)
class ModeChoice:
    """The chosen mode, and the reason in words for the user."""

    mode: Mode
    reason: str
    fell_back: str = ""  # what WSL did instead of starting in mirrored mode, when that is news
    retry: bool = False  # mirrored mode gets another chance


def refusal(state: State, mode: Mode) -> str:
    """Say what WSL did instead, if it has restarted since we asked it for this mode; '' if it has not refused."""
    asked = state.user_journal.asked
    if not asked or asked.boot_id == state.linux.boot_id or not asked.mode == state.configured_mode == mode.name:
        return ""
    if state.live_mode == "none":
        return "started with no network"
    if not mode.is_live(state):
        return f"started in {state.live_mode} mode"
    lost = state.adapters and "ip" in state.linux.programs and not any(a.physical for a in state.linux.adapters)
    return "started with no network adapter" if lost else ""


def choose(state: State, wish: str, *, typed: bool = False) -> ModeChoice:
    """Choose the mode for a wish. One `typed` just now may try mirrored mode again after a failure."""
    if state.windows is None:
        if wish != "auto":
            raise Problem("mode-unavailable", mode=wish, reason="this is Linux, not WSL", fix="Use `--mode auto`.")
        return ModeChoice(NATIVE, "this is native Linux")
    if instead := refusal(state, NAT):
        fix = "Run `wsl` in PowerShell and read its warnings. safeMode in .wslconfig or a company policy can do this."
        raise Problem("mode-unavailable", mode="NAT", reason=f"WSL was asked for it and {instead}", fix=fix)
    if wish == NAT.name:
        return ModeChoice(NAT, "you asked for it")
    if instead := refusal(state, MIRRORED):
        return ModeChoice(NAT, "mirrored mode did not start", fell_back=instead)
    if obstacle := MIRRORED.why_unavailable(state.windows):
        if wish == MIRRORED.name:
            raise Problem("mode-unavailable", mode="Mirrored", reason=obstacle, fix="Use `--mode nat`.")
        return ModeChoice(NAT, obstacle)
    retry = typed and wish == MIRRORED.name
    if state.user_journal.mirrored_failed and not retry:
        return ModeChoice(NAT, "mirrored mode did not start when it was tried")
    reason = "you asked for it" if wish == MIRRORED.name else "this Windows has it, and it needs no forwards"
    return ModeChoice(MIRRORED, reason, retry=retry)
