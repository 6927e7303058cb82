"""One Markdown page about this PC, to paste into a bug report. Account names and the network's name are left out."""

import getpass
import platform
import re
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata

from wslddp import __version__
from wslddp.findings import Finding, Problem, ordered
from wslddp.ports import spans
from wslddp.setup import plan as planner
from wslddp.setup.state import State, observe_linux, observe_rest
from wslddp.text import one_line
from wslddp.transport.pc import Pc


def _versions(state: State | None) -> Iterator[tuple[str, object]]:
    yield "wslddp", __version__
    yield "Python", f"{platform.python_version()} on {platform.system()} {platform.release()}"
    with suppress(metadata.PackageNotFoundError):
        yield "torch beside wslddp", metadata.version("torch")
    if state and state.windows:
        yield "Windows build", state.windows.build
        yield "WSL", ".".join(map(str, state.windows.wsl_release)) or "built into Windows"
        yield "Distro", state.linux.distro


def _network(state: State) -> Iterator[tuple[str, object]]:
    target = state.journal.target if state.journal else None
    yield "Name", state.name
    yield "Live mode", state.live_mode
    yield "Set up for", target.mode if target else "nothing"
    if state.windows:
        yield "Mode in .wslconfig", state.configured_mode
    for side, adapters in (
        ("Windows", state.windows.adapters if state.windows else ()),
        ("Linux", state.linux.adapters),
    ):
        for adapter in adapters:
            yield f"{side}: {adapter.name}", f"{adapter.address}/{adapter.prefix} {adapter.category}"
    yield "Kernel-chosen ports", state.linux.port_range
    for peer in target.peers if target else ():
        yield "Peer", peer


def _rules(state: State) -> Iterator[tuple[str, object]]:
    for rule in state.own_rules:
        text = f"TCP {', '.join(rule.ports)} from {', '.join(rule.remote)}; profile {rule.profile}"
        yield f"Firewall rule ({rule.kind})", text if rule.enabled else f"{text}; disabled"
    if state.windows:
        ends = {(rule.listen_address, rule.connect_address) for rule in state.own_forwards}
        ports = ", ".join(spans(rule.listen_port for rule in state.own_forwards))
        yield "Forwards", "; ".join(f"{ports} from {listen} to {connect}" for listen, connect in ends) or "none"
        yield "Other programs' forwards", len(set(state.windows.forwards) - state.own_forwards)
        yield "Task", state.windows.task
    yield "wslddp0", state.linux.own_address or "none"
    yield "nft table", state.linux.applied or "none"


def _private_words(state: State | None) -> set[str]:
    words = set()
    with suppress(Exception):  # which one it raises for an account with no name depends on the Python
        words.add(getpass.getuser())
    if state:
        paths = [f"{state.linux.config_home}/", state.windows.paths.wslconfig if state.windows else ""]
        words.update(name for path in paths for name in re.findall(r"(?i)(?:/home/|\\Users\\)([^/\\]+)", path))
        words.update(adapter.network for adapter in state.adapters)
        words.update([state.journal.target.network.name] if state.journal else [])
    return words - {"", "root"}


def page(pc: Pc) -> str:
    """Read the PC and write the page. Whatever cannot be read is a finding on the page."""
    state = None
    findings: list[Finding] = []
    try:
        state = observe_linux(pc)
        state = observe_rest(pc, state)
        state.require_supported()
        plan = planner.for_status(state)
        findings = plan.findings + planner.drift(state, plan)
    except Problem as problem:
        findings = [problem.finding]
    tables = {"Versions": list(_versions(state))}
    with suppress(Problem):
        tables |= {"Network": list(_network(state)), "wslddp's rules": list(_rules(state))} if state else {}
    tables["Findings"] = [(f"{item.severity}: {item.code}", item.summary) for item in ordered(findings)]
    words = sorted(map(re.escape, _private_words(state)), key=len, reverse=True)
    private = re.compile(rf"(?<!\w)({'|'.join(words) or '(?!)'})(?!\w)")
    lines = ["# wslddp report"]
    for title, rows in tables.items():
        lines += ["", f"## {title}", "", "| | |", "|---|---|"]
        for name, value in rows or [("none", "")]:
            cells = (one_line(cell, 700).replace("|", "\\|") for cell in (name, private.sub("***", str(value))))
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)
