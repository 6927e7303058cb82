"""The difference between a PC's state and what is wanted. Pure, so preview, apply and status cannot disagree."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from msgspec.structs import replace as replace_fields

from wslddp.findings import Finding, Problem, finding
from wslddp.linux import JOURNAL
from wslddp.network import Adapter
from wslddp.ports import spans
from wslddp.settings import Settings
from wslddp.setup import firewall, linux_changes, mode, portmap, windows_changes
from wslddp.setup import target as targets
from wslddp.setup.change import Change
from wslddp.setup.journal import Target
from wslddp.setup.mode import ModeChoice
from wslddp.setup.state import State
from wslddp.text import counted, listed

_PACKAGES = {"ip": "iproute2", "nft": "nftables", "awk": "gawk", "cmp": "diffutils", "flock": "util-linux"}


@dataclass(frozen=True)
class Plan:
    changes: list[Change] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    target: Target | None = None
    lan: Adapter | None = None
    reason: str = ""  # for the mode
    restart: bool = False  # WSL is not in the target's mode yet


def programs_to_install(state: State, settings: Settings, typed_mode: bool) -> dict[str, str]:
    """The programs that the boot hook needs and Linux lacks, with Debian's package for each."""
    nat = mode.choose(state, settings.mode, typed=typed_mode).mode == "nat"
    needed = {program: package for program, package in _PACKAGES.items() if program != "nft" or nat}
    missing = {program: package for program, package in needed.items() if program not in state.linux.programs}
    if not missing or state.live_mode == "none":  # with no network, going back to NAT comes first
        return {}
    if state.adapters:
        for_setup(state, settings, typed_mode=typed_mode)  # bad input installs nothing
    if "apt-get" not in state.linux.programs:
        fix = f"Install {listed(missing.values())} with the distro's package manager."
        raise Problem("program-missing", programs=listed(missing), install=fix)
    return missing


def _side_effects(state: State, target: Target, lan: Adapter) -> Iterator[Finding]:
    if target.mode == "nat" and state.linux.own_address is None:
        for effect in (
            f"All distros and Docker Desktop share one network, so all will take outgoing ports from {target.range}.",
            f"Inside WSL, {lan.address} will mean WSL itself. Windows stays reachable at the gateway address.",
        ):
            yield finding("side-effect", state.name, effect=effect)
    if target.mode == "nat" and re.search(rf"(?<![0-9.]){re.escape(lan.address)}(?![0-9])", state.linux.proxy):
        yield finding("proxy-uses-lan-address", state.name, address=lan.address)
    if target.mode == "mirrored" and (ignored := state.ignored_ports & portmap.fixed_ports(target)):
        yield finding("port-ignored", state.name, ports=counted("port", spans(ignored)))
    if state.live_mode != target.mode:
        yield finding("restart-needed", state.name, mode=target.mode)


def _to_target(state: State, target: Target, choice: ModeChoice) -> Plan:
    lan = state.adapter_on(target.network)
    if lan is None:
        # Under NAT the address stays on our own interface. Elsewhere it is gone, and the PC's name must let go of it.
        # A network that Windows is still identifying may be the same one.
        stays = target.mode == "nat" or any(adapter.identifying for adapter in state.adapters)
        changes = [] if stays else list(linux_changes.stop_hook(state))
        return Plan(changes, [finding("away", state.name, network=target.network)], target, reason=choice.reason)
    changes = list(windows_changes.to_target(state, state.windows, target, lan, choice)) if state.windows else []
    changes += linux_changes.to_target(state, target, lan)
    findings = [*firewall.review(state, target, lan), *_side_effects(state, target, lan)]
    return Plan(changes, findings, target, lan, choice.reason, restart=state.live_mode != target.mode)


def for_setup(state: State, settings: Settings, *, typed_mode: bool = False) -> Plan:
    choice = mode.choose(state, settings.mode, typed=typed_mode)
    if settings.mode == "mirrored" and choice.mode == "nat":
        settings = replace_fields(settings, mode="auto")
    target, findings = targets.choose(state, settings, choice.mode)
    if choice.fell_back:
        findings.append(finding("mirrored-failed", state.name, outcome=choice.fell_back))
    plan = _to_target(state, target, choice)
    if plan.lan and target.mode == state.live_mode and "ip" in state.linux.programs:
        _require_address(state, target, plan.lan)
    return replace(plan, findings=findings + plan.findings + _lost_journals(state))


def _require_address(state: State, target: Target, lan: Adapter) -> None:
    fix = "Run `wsl.exe --shutdown` and try again."
    if target.mode == "nat" and not state.linux.guest_address:
        raise Problem("mode-unavailable", mode="NAT", reason="the distro has no address on eth0", fix=fix)
    if target.mode == "mirrored" and all(adapter.address != lan.address for adapter in state.linux.adapters):
        reason = f"WSL has not mirrored the adapter '{lan.name}' ({lan.address})"
        raise Problem("mode-unavailable", mode="Mirrored", reason=reason, fix=f"{fix} Or use `--mode nat`.")


def for_refresh(state: State) -> Plan:
    """Towards what the last setup chose. It admits no one new, and opens nothing on another network."""
    if state.journal is None:
        raise Problem("not-set-up")
    target = state.journal.target
    if instead := mode.refusal(state, target.mode):
        change = f"choose the mode again, since WSL was asked for {target.mode} mode and {instead}"
        raise Problem("drift", changes=change)
    plan = _to_target(state, target, ModeChoice(target.mode, "setup chose it"))
    changes = [change for change in plan.changes if change.kind != "record"]
    moved = targets.moved_peers(state, target) if plan.lan else []
    return replace(
        plan, changes=changes, findings=moved + [item for item in plan.findings if item.code != "side-effect"]
    )


def for_status(state: State) -> Plan:
    """What setup would change. Away from home that is nothing, since setup there would be a new choice."""
    if state.journal is None and not for_undo(state).changes:
        raise Problem("not-set-up")
    moved = []
    if state.journal:
        if state.adapter_on(state.journal.target.network) is None:
            return for_refresh(state)
        moved = targets.moved_peers(state, state.journal.target)
    plan = for_setup(state, state.settings)
    changes = [change for change in plan.changes if change.kind != "record" or state.journal is None]
    return replace(
        plan, changes=changes, findings=moved + [item for item in plan.findings if item.code != "side-effect"]
    )


def _lost_journals(state: State) -> list[Finding]:
    paths = [JOURNAL] if state.journal is None and "boot_conf" in state.linux.files else []
    if state.windows and state.admin_journal is None and (state.own_forwards or state.own_rules):
        paths.append(f"{state.windows.paths.folder}\\journal.json")
    return [finding("journal-lost", state.name, path=path) for path in paths]


def for_undo(state: State) -> Plan:
    changes = list(windows_changes.to_original(state, state.windows)) if state.windows else []
    changes += linux_changes.to_original(state)
    findings = _lost_journals(state)
    asked = state.user_journal.asked
    if any(change.what == "wslconfig" for change in changes) and (not asked or asked.boot_id != state.linux.boot_id):
        effect = f"WSL stays in {state.live_mode} mode until it restarts. `wsl.exe --shutdown` does that now."
        findings.append(finding("side-effect", state.name, effect=effect))
    return Plan(changes, findings)


def drift(state: State, plan: Plan, *, mended: bool = False) -> list[Finding]:
    """A plan that is not empty, as a finding. `mended` says that refresh has already done what it can."""
    if not plan.changes:
        return []
    simple = not mended and all(change.kind == "drift" for change in plan.changes)
    return [finding("drift", state.name, changes=in_words(plan.changes), variant="refreshable" if simple else "")]


def in_words(changes: list[Change]) -> str:
    return "; ".join(change.summary[0].lower() + change.summary[1:] for change in changes)


def after_refresh(state: State, left: Plan, failure: Finding | None) -> list[Finding]:
    return left.findings + ([failure] if failure else drift(state, left, mended=True))


def require_done(left: Plan) -> None:
    """`left` is the plan for a PC that has just been changed and read again."""
    if left.changes:
        raise Problem("change-failed", reason=f"this did not take effect: {left.changes[0].summary}")
