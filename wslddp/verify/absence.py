"""Why the PCs did not meet."""

from collections.abc import Iterator

from wslddp import __version__
from wslddp.findings import Finding, filled, finding
from wslddp.peers.dial import DESCRIPTIONS
from wslddp.peers.meeting import Search
from wslddp.text import counted
from wslddp.verify import interfaces

_NO_ANSWER = {"dropped", "unreachable", "no-port"}


def is_only_silent(search: Search) -> bool:
    """Whether a peer ignores our calls and may well be there, as a healthy mirrored PC does while nothing listens."""
    addresses = {address for (address, _), outcome in search.outcomes.items() if outcome == "dropped"}
    nothing_answers = set(search.outcomes.values()) <= _NO_ANSWER
    return nothing_answers and bool(addresses - interfaces.vacant_addresses())


def seen(search: Search) -> str:
    """What dialling has shown so far."""
    groups: dict[tuple[str, str], list[int]] = {}
    for (address, port), outcome in search.outcomes.items():
        groups.setdefault((address, DESCRIPTIONS[outcome]), []).append(port)
    views = [f"{address}, {counted('port', sorted(ports))}: {text}" for (address, text), ports in groups.items()]
    return "; ".join(views) + (f" (it runs `wslddp {search.other_command}`)" if search.other_command else "")


def judge(search: Search, name: str, seconds: float, command: str, arguments: str) -> Iterator[Finding]:
    """`command` and `arguments` are what the peer's user should type: the same command, and setup's options."""
    pc, outcomes = search.peer.label, set(search.outcomes.values())
    if release := search.incompatible:
        yield finding("incompatible-wslddp", pc, theirs=release.version, ours=__version__)
    elif search.refused_us:
        yield finding("peers-disagree", pc, reason=f"{pc} does not name {name} among its peers")
    elif not outcomes and not search.peer.address:
        yield finding("unknown-peer", name, peer=pc)
    elif "stranger" in outcomes:
        ports = [port for (_, port), outcome in search.outcomes.items() if outcome == "stranger"]
        yield finding("other-service", pc, ports=counted("port", sorted(set(ports))), evidence=seen(search))
    else:
        values = {"seconds": f"{seconds:g}", "command": command, "arguments": arguments}
        if is_only_silent(search):
            yield filled("peer-not-running", pc, values, None, seen(search), way="silent")
            yield filled("peer-unreachable", pc, values, None, way="silent")
        else:
            yield filled(
                "peer-unreachable" if outcomes <= _NO_ANSWER else "peer-not-running", pc, values, None, seen(search)
            )
