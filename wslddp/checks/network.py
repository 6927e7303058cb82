"""Judge a survey's measurements: those of this PC, and those of a peer that did not come."""

from dataclasses import replace

from wslddp import __version__, releases
from wslddp.checks import addresses, container, names, ports, ray, transfers
from wslddp.findings import Finding, filled, finding, has_error
from wslddp.peers.dial import UNANSWERED
from wslddp.survey.measurements import Measurements, MissingPeer
from wslddp.text import counted


def judge(here: Measurements) -> list[Finding]:
    """Give all of this PC's findings about itself."""
    surroundings = list(container.judge(here))
    if container.is_cut_off(here):
        return surroundings  # every other fault follows from that, and their remedies are of no use in there
    found = [*ports.judge(here), *addresses.judge(here), *transfers.judge(here)]
    if here.uses_names:
        found += names.judge(here)
    if here.for_ray:
        found += ray.judge(here)
    # A flaw in the set-up is an error only if a job would feel it.
    harmless = bool(here.others) and not has_error(found)
    codes = {item.code for item in found}
    return found + [
        replace(item, pc=here.label, severity="warning" if harmless and item.severity == "error" else item.severity)
        for item in (*here.setup_findings, *surroundings)
        if item.code not in codes
    ]


def judge_missing(missing: MissingPeer, own_name: str) -> list[Finding]:
    """Say why a peer did not come."""
    search, pc = missing.search, missing.search.peer.label
    outcomes, seen = set(search.outcomes.values()), search.seen_so_far
    if search.incompatible:
        theirs = search.incompatible.version
        older = own_name if releases.is_newer_than_ours(theirs) else pc
        return [finding("incompatible-wslddp", pc, theirs=theirs, ours=__version__, older=older)]
    if search.is_unproven:
        return [finding("peer-unproven", pc)]
    if search.refused_us:
        return [finding("peers-disagree", pc, reason=f"{pc} does not name {own_name} among its peers")]
    if not outcomes and not search.peer.address:
        return [finding("unknown-peer", own_name, peer=pc)]
    if "stranger" in outcomes:
        taken = {port for (_, port), outcome in search.outcomes.items() if outcome == "stranger"}
        return [finding("other-service", pc, ports=counted("port", sorted(taken)), evidence=seen)]
    values = {"seconds": f"{missing.seconds:g}", "command": missing.command, "arguments": missing.setup_options}
    if search.is_only_silent(missing.vacant):
        return [
            filled("peer-not-running", pc, values, evidence=seen, variant="silent"),
            filled("peer-unreachable", pc, values, variant="silent"),
        ]
    return [filled("peer-unreachable" if outcomes <= UNANSWERED else "peer-not-running", pc, values, evidence=seen)]
