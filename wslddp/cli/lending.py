"""What serve does once the command line is read: see to the set-up, and show what goes on."""

import getpass
import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from wslddp import interrupts, pairs, tasks, terminal
from wslddp.cli import own_setup
from wslddp.cli.group_screen import working_on
from wslddp.cli.screen import Screen
from wslddp.files import location
from wslddp.findings import Finding, Problem, finding
from wslddp.group import reconcile
from wslddp.group.members import Member
from wslddp.lending import code, request_log, serve_lock
from wslddp.lending.code import Offer
from wslddp.lending.serve_lock import ServeLock
from wslddp.lending.service import Service, Why
from wslddp.ports import SERVE_PORT
from wslddp.settings import Wishes
from wslddp.setup import logon
from wslddp.setup.state import State, observe_linux
from wslddp.text import listed
from wslddp.transport.pc import Pc, this_pc
from wslddp.windows import elevation

_STANDING_BY = "A `wslddp serve` that was typed lends this PC. This one takes over if that is cut off."


class _OwnersScreen:
    """What the owner of a lent PC sees."""

    def __init__(self, screen: Screen, state: State, address: str) -> None:
        self._screen, self._state, self._address = screen, state, address

    def _show_terms(self) -> None:
        screen, state = self._screen, self._state
        as_far_as = ", on Windows and as root in the distro too" if state.linux.wsl else ""
        screen.say()
        screen.say(lead=f"{state.name} is lent until you press Ctrl-C.", style="bold")
        screen.say(f"A paired PC can run anything here as {getpass.getuser()}, and reach all your files{as_far_as}.")
        screen.say("Pairing is one-way. But during a job, torch's own ports let either PC run code on the other.")
        log = location.from_home(str(request_log.path()))
        screen.say(f"Its jobs are shown here. Each of its requests is logged in {log}.")
        screen.say("To have it back for a while, run `wslddp serve --pause 3h` in another terminal.")
        if not state.linux.wsl:
            screen.say(f"On Linux nothing is filtered: only your own firewall decides who reaches port {SERVE_PORT}.")

    def on_open(self, offer: Offer | None) -> None:
        screen, state = self._screen, self._state
        self._show_terms()
        screen.say()
        if names := [each.name for each in pairs.load().borrowers]:
            screen.say(f"Paired with {listed(names)}." + ("" if offer else " `wslddp serve --new-code` pairs another."))
        if offer:
            if state.answers_to_its_name:
                how = f"`wslddp pair {state.name}`, or `wslddp pair {self._address}`,"
            else:
                how = f"`wslddp pair {self._address}`"
            screen.say(f"On the other PC, run {how} within {code.MINUTES} minutes.")
            print(f"Code: {offer}", file=screen.stream, flush=True)  # also with --json

    def tell(self, news: str) -> None:
        with suppress(OSError):  # the terminal has gone
            self._screen.say(news, lead=f"{time.strftime('%H:%M')}  ", hang=7)

    def lets_jobs_end(self, question: str) -> bool:
        """Ask, if anyone can be asked. This reads past Python's buffer, whose lock would keep us from ending."""
        if not terminal.can_be_asked():
            return True
        print(f"\n{question} [y/N] ", end="", file=sys.stderr, flush=True)
        return os.read(0, 100).strip().lower() in (b"y", b"yes")


def _finish(screen: Screen, why: Why, findings: Sequence[Finding]) -> NoReturn:
    screen.say()
    if isinstance(why, str):
        screen.say("`wslddp undo` has removed the keys.")
        screen.finish(findings, 0)
    screen.say("This PC is withdrawn. `wslddp serve` lends it again, and `wslddp undo` closes its port.")
    screen.finish(findings, interrupts.exit_status(why))


def _warn_if_elevated(screen: Screen, pc: Pc) -> list[Finding]:
    found = [finding("serve-elevated", screen.pc)] if pc.windows and elevation.is_elevated(pc.windows) else []
    screen.findings(found)
    return found


def _end_on_purpose(screen: Screen, reason: str) -> NoReturn:
    screen.say(reason)
    screen.finish([], 0)


def serve_from_logon(screen: Screen) -> NoReturn:
    """Serve the PCs that are paired, whenever no serve that is typed does.

    No one may be watching, so nothing is asked and no code is offered. Windows or systemd starts it again unless its
    status is one of logon.ON_PURPOSE.
    """
    pc = this_pc()
    if not observe_linux(pc).settings.serve_at_logon:
        _end_on_purpose(screen, "This PC is no longer to be lent at logon.")
    if not serve_lock.become_the_serve_from_logon():
        _end_on_purpose(screen, "Another `wslddp serve` has started at logon.")
    own_lock, warnings = ServeLock(), _warn_if_elevated(screen, pc)
    while True:
        if not own_lock.wait_for_turn(on_waiting=lambda: screen.say(_STANDING_BY)):
            _end_on_purpose(screen, "This PC is withdrawn.")
        state = observe_linux(pc)
        if not (state.settings.serve_at_logon and pairs.load().borrowers):
            _end_on_purpose(screen, "No PC is to be served from logon. `wslddp serve` shows a code.")
        service = Service(pc, state.host_names, _OwnersScreen(screen, state, ""), own_lock, offers_code=False)
        if (why := tasks.run(service.run())) != "replaced":
            _finish(screen, why, warnings)
        own_lock.make_way()


def _refreshed(screen: Screen, pc: Pc) -> Member:
    with working_on(screen, pc, (), "") as (group, _):
        reconcile.refresh(group)
    return group.seat


def serve(screen: Screen, wishes: Wishes, *, yes: bool, new_code: bool) -> NoReturn:
    """Bring the set-up to where it can serve, and serve. After the first time that needs no plan and no UAC."""
    pc, has_borrowers = this_pc(), bool(pairs.load().borrowers)
    state = observe_linux(pc)
    if not wishes.over(state.settings).peers:
        raise Problem("open-needs-peers", variant="serve", port=SERVE_PORT)
    if wishes.serve_at_logon:
        logon.require_wslddp(pc, state)
    if (warnings := _warn_if_elevated(screen, pc)) and not (yes or screen.confirm("Lend it all the same?")):
        raise Problem("not-confirmed", variant="serve")
    is_set_up_so = state.journal and state.journal.target.settings == wishes.over(state.settings)
    seat = _refreshed(screen, pc) if is_set_up_so else None
    if seat is None or seat.plan.changes or any(item.code == "peer-moved" for item in seat.findings):
        seat = own_setup.set_up(screen, pc, wishes, yes=yes, then="wslddp serve")
    screen.findings(item for item in seat.findings if item not in screen.shown)
    owner = _OwnersScreen(screen, seat.state, seat.plan.lan.address if seat.plan.lan else "ADDRESS")
    own_lock = ServeLock()
    own_lock.take()
    if seat.state.settings.serve_at_logon and not serve_lock.has_a_serve_from_logon():
        logon.start_now(pc, seat.state)
    service = Service(pc, seat.state.host_names, owner, own_lock, offers_code=new_code or not has_borrowers)
    why = tasks.run(service.run())
    own_lock.note_withdrawal()
    _finish(screen, why, [*warnings, *seat.findings])
