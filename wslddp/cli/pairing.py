"""What pair does once the command line is read."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from msgspec.structs import replace

from wslddp import __version__, pairs, releases
from wslddp.cli import own_setup
from wslddp.cli.screen import Screen, usage
from wslddp.findings import Finding, Problem, finding
from wslddp.group import lenders
from wslddp.lending import code
from wslddp.linux import end_work
from wslddp.pairs import Pair
from wslddp.settings import Peer, Wishes
from wslddp.setup import membership
from wslddp.setup.state import State, observe_linux, observe_rest
from wslddp.text import listed
from wslddp.transport import ssh
from wslddp.transport.paired import Lender
from wslddp.transport.pc import Pc, this_pc


def _finish(screen: Screen, findings: Sequence[Finding] = ()) -> NoReturn:
    now = pairs.load()
    screen.fields["lenders"] = [{"name": each.name, "address": each.address} for each in now.lenders]
    screen.fields["borrowers"] = [{"name": each.name} for each in now.borrowers]
    screen.finish(findings)


def show(screen: Screen) -> NoReturn:
    now = pairs.load()
    if now.lenders:
        screen.say(f"This PC can use {listed(f'{each.name} (last at {each.address})' for each in now.lenders)}.")
    if now.borrowers:
        screen.say(f"{listed(each.name for each in now.borrowers)} can use this PC while `wslddp serve` runs.")
    if not (now.lenders or now.borrowers):
        screen.say("No PC is paired. Run `wslddp serve` on the other PC, and then `wslddp pair NAME` here.")
    _finish(screen)


def forget(screen: Screen, name: str) -> NoReturn:
    now = pairs.load()
    gone = [each for each in (*now.lenders, *now.borrowers) if each.is_called(name)]
    if not gone:
        raise Problem("not-paired", variant="forget", host=name)
    untold = [each for each in gone if each in now.lenders and not lenders.ask_to_forget_us(each)]
    pairs.change(lambda current: current.without(*gone))
    screen.say(f"{gone[0].name} is no longer paired with this PC.")
    screen.progress("AttemptResult what runs here for it...")
    if end_work.end([each.name for each in gone]):
        screen.say("What ran here for it has been ended.")
    if untold:
        screen.say(f"It did not answer, so it still has this PC's key. There, run `wslddp pair --forget {screen.pc}`.")
    peers = observe_linux(this_pc()).settings.peers
    if admitted := next((peer for peer in peers if gone[0].is_called(peer.label)), None):
        command = f"wslddp setup --remove {admitted.label}" if len(peers) > 1 else "wslddp undo"
        screen.say(f"It is still a peer, which jobs wait for and whose calls are let in. `{command}` ends that.")
    _finish(screen)


def _ask_for_digits(screen: Screen, other: Peer) -> str:
    with usage():
        if not (typed := screen.ask(f"The code that {other.label} shows:")):
            raise ValueError("no code was given. Type it, or give it with --code.")
        return code.parse(typed)


def _consent_to_replace(screen: Screen, earlier: Sequence[Pair], *, yes: bool) -> list[Finding]:
    """Warn that the other PC takes the place of paired ones with its name, and ask. Raises Problem after a no."""
    warnings = [finding("pairing-replaced", screen.pc, host=each.name, address=each.address) for each in earlier]
    screen.findings(warnings)
    if warnings and not (yes or screen.confirm("Replace it?")):
        raise Problem("not-confirmed", variant="pair")
    return warnings


def _greet(screen: Screen, lender: Pair) -> list[Finding]:
    """Tell a new lender our address, and warn if the two PCs have different releases."""
    with suppress(Problem):  # the next command reports that
        if (theirs := Lender(lender.name, lender.address, 5).greet(lender.own_address).version) != __version__:
            older = screen.pc if releases.is_newer_than_ours(theirs) else lender.name
            return [finding("releases-differ", lender.name, theirs=theirs, ours=__version__, older=older)]
    return []


def _admit(screen: Screen, pc: Pc, state: State, lender: Pair, *, yes: bool) -> list[Finding]:
    """Make the lender a peer, if it is none, and set this PC up for that."""
    admitted = state.journal.target.peers if state.journal else ()
    if any(peer.address == lender.address for peer in admitted):
        return []
    peer = Peer(lender.names[-1], "" if lender.answers_to_its_name else lender.address)
    with usage():
        wishes = membership.amended(Wishes(), state, [str(peer)], ())
    screen.say(f"For a job, this PC has to admit {lender.name} too.")
    screen.say()
    return own_setup.set_up(screen, pc, wishes, yes=yes, then="wslddp setup").findings


def pair(screen: Screen, other: Peer, digits: str, *, yes: bool) -> NoReturn:
    from wslddp.lending import borrowing

    ssh.require_client()
    pairs.load()  # a damaged file shows before a code is spent
    pc = this_pc()
    screen.progress(f"Looking for {other.label}...")
    state = observe_rest(pc, observe_linux(pc), [other])
    state.require_supported()
    offering = borrowing.find(other, state)
    warnings = _consent_to_replace(screen, offering.would_replace, yes=yes)
    lender = borrowing.pair_with(offering, state, digits or _ask_for_digits(screen, other))
    if not (lender.is_called(other.name) and lender.address in state.answers.get(other.name, ())):
        found = observe_rest(pc, state, [Peer(lender.names[-1])]).answers.get(lender.names[-1], ())
        lender = replace(lender, answers_to_its_name=lender.address in found)
        pairs.change(lambda now: now.with_lender(lender))
    screen.say(lead=f"Paired with {lender.name}, at {lender.address}.", style="bold")
    screen.say("It cannot use this PC. But during a job, torch's own ports let either PC run code on the other.")
    screen.findings(mismatch := _greet(screen, lender))
    findings = [*warnings, *mismatch, *_admit(screen, pc, state, lender, yes=yes)]
    screen.say()
    screen.say("Next, on this PC: `wslddp verify`, and then `wslddp run --sync train.py`.")
    _finish(screen, findings)
