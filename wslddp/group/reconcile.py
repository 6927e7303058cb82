"""setup, status, refresh and undo, for one PC or many: read each, plan, ask once, carry out, and read again.

The results are left on the group's members. Showing them is the caller's business.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Protocol

from msgspec.structs import replace as replace_fields

from wslddp import pairs
from wslddp.findings import Problem, finding
from wslddp.group.members import Group, Member
from wslddp.group.pending import PendingUndo
from wslddp.linux import facts as linux_facts
from wslddp.linux import login, runner
from wslddp.names import short_name
from wslddp.settings import Peer, Settings, Wishes, python_for
from wslddp.setup import apply, port_supply
from wslddp.setup import plan as planner
from wslddp.setup.order import Known, OrderWish, require_pythons_among
from wslddp.setup.plan import Plan
from wslddp.setup.state import State, observe_rest
from wslddp.text import listed, shell_path
from wslddp.transport.pc import on_windows


class User(Protocol):
    """The person whom setup and undo show their plans to, and ask."""

    def name_peers(self, state: State) -> tuple[Peer, ...] | None:
        """Ask which PCs take part. None if no one can be asked."""

    def allows_install(self, member: Member, programs: str, command: str) -> bool:
        """Ask whether this command may install the programs that a PC lacks."""

    def approves(self, members: Sequence[Member], *, already_agreed: bool = False) -> bool:
        """Show the members' plans and ask, unless they need no new consent. False for a dry run."""

    def wants_restart(self, members: Sequence[Member]) -> bool:
        """Ask whether WSL may be restarted on these PCs."""


def status(group: Group) -> None:
    """Find out whether each PC's set-up is intact."""

    def review(member: Member) -> None:
        linux = member.state.linux
        numbers = [folder.rpartition("/")[2] for folder in linux.running_jobs]
        member.findings = [finding("job-active", member.label, job=number) for number in numbers]
        member.plan = planner.for_status(member.state)
        member.findings += member.plan.findings + planner.drift(member.state, member.plan)
        if linux.applied and (free := linux_facts.count_free_ports(member.pc.linux)) is not None:
            member.findings += port_supply.review(member.state.name, linux.port_range, free, holder="")

    group.read(None, lock=False)
    group.each("reviewing", review)


def refresh(group: Group) -> None:
    """Mend drift on each PC."""

    def mend(member: Member) -> None:
        applied, member.plan = apply.refresh(member.pc, member.state)
        member.last_state, member.planned, member.done = applied.state, applied.done, applied.done
        member.findings = planner.after_refresh(applied.state, member.plan, applied.failure)

    group.read(None, lock=True)
    group.each("refreshing", mend)


def _adopt(member: Member, plan: Plan) -> None:
    """Make this the member's plan."""
    member.plan, member.findings = plan, list(plan.findings)
    member.planned = [*member.done, *plan.changes]


def _carry_out(member: Member) -> bool:
    """Make the changes of a member's plan, and say whether all were made."""
    applied = apply.apply(member.pc, member.state, member.plan.changes)
    member.last_state = applied.state
    member.done += applied.done
    if applied.failure:
        member.failures.append(applied.failure)
    return applied.failure is None


def _give_lenders_back(seat: Member) -> None:
    """Tell the paired PCs that our key is about to go. What is set up on them is for their owners to undo."""
    if not (seat.last_state and seat.state.linux.lenders and seat.pc.distro is None):
        return
    from wslddp.group import lenders

    with suppress(Problem):
        for pair in pairs.load().lenders:
            lenders.ask_to_forget_us(pair)


def undo(group: Group, pending: PendingUndo, user: User, *, dry_run: bool) -> None:
    """Take back what setup has changed. Remotes that are left out or fail stay on the list for the next undo."""

    def take_back(member: Member) -> None:
        if _carry_out(member):
            planner.require_done(planner.for_undo(member.state))
            member.findings += planner.left_after_undo(member.state) if member.done else []

    group.read((), lock=not dry_run)
    group.each("planning", lambda member: _adopt(member, planner.for_undo(member.state)))
    if not user.approves(group.active):
        return
    to_remember = pending.remotes if group.remotes else ()  # `--remote none` lets go of them
    pending.keep(to_remember)
    _give_lenders_back(group.seat)
    group.each("undoing", take_back)
    undone = {member.remote.identity for member in group.active if member.remote}
    pending.keep(remote for remote in to_remember if remote.identity not in undone)


def _lenders(group: Group) -> list[Peer]:
    """List those of the seat's peers that it is paired with. They take part in its jobs, but not in its setup."""
    seat = group.seat.state
    return [peer for peer in seat.settings.peers if short_name(peer.name) in map(short_name, seat.linux.lenders)]


def _settings_for(group: Group, member: Member, wishes: Wishes) -> Settings:
    """Work out one member's settings. In a group, the PCs become each other's peers, by name."""
    saved = member.state.settings
    settings = wishes.over(saved)
    if not group.remotes:
        return settings
    # Newly typed remotes replace the saved peers, unless a PC could not be read: it may be one of those.
    replaces_peers = wishes.remotes is not None and wishes.peers is None and group.known == group.members
    staying = _lenders(group) if replaces_peers else settings.peers
    further = [peer for peer in staying if not group.is_member(peer)]
    others = [Peer(other.state.name) for other in group.known if other is not member]
    return replace_fields(
        settings,
        peers=(*others, *further),
        mode=settings.mode if member.state.windows else "auto",  # a mode is for the PCs that have WSL
        interface=saved.interface if member.remote else settings.interface,
        remotes=saved.remotes if member.remote else group.remotes,
    )


def _ask_for_peers(group: Group, wishes: Wishes, user: User) -> Wishes:
    """Add the user's answer to the wishes, on a lone PC that has never had a peer."""
    seat = group.seat
    if group.remotes or wishes.peers is not None or seat.state.settings.peers or seat.state.journal:
        return wishes
    if peers := user.name_peers(seat.state):
        seat.last_state = observe_rest(seat.pc, seat.state, peers)
    return replace_fields(wishes, peers=peers)


def _require_python(member: Member, wishes: Wishes) -> None:
    """Raise Problem unless each typed Python is for a PC of the plan, and this member has its own."""
    state, target, lan = member.state, member.plan.target, member.plan.lan
    own = Known(tuple(state.names), (lan.address,) if lan else ())
    everyone = [own, *map(Known.of, target.peers if target else ())]
    require_pythons_among(wishes.pythons, everyone)
    if path := python_for(wishes.pythons, [*own.names, *own.addresses]):
        word = shell_path(path)
        check = f'found=$(command -v {word}) && test -f "$found" -a -x "$found"'
        if login.run(member.pc, ["sh", "-c", check]).status:
            raise Problem("python-missing", variant="typed", path=path)


def _plan(group: Group, wishes: Wishes, user: User) -> None:
    """Plan each member's set-up. One that lacks a program gets it first, if the user agrees, and is read again."""
    missing: dict[Member, Mapping[str, str]] = {}
    typed_mode = wishes.mode is not None

    order = OrderWish(wishes.first, group.seat.state.saved_order if group.seat.last_state else None)

    def plan(member: Member) -> None:
        settings = _settings_for(group, member, wishes)
        _adopt(member, planner.for_setup(member.state, settings, typed_mode=typed_mode, order=order))
        if wishes.pythons:
            _require_python(member, wishes)

    def plan_unless_programs_are_missing(member: Member) -> None:
        if programs := planner.programs_to_install(member.state, _settings_for(group, member, wishes), typed_mode):
            missing[member] = programs
        else:
            plan(member)

    def command(member: Member) -> str:
        return f"sudo apt-get install {' '.join(missing[member].values())}"

    def install_and_plan(member: Member) -> None:
        if member not in allowed:
            raise Problem("program-missing", programs=listed(missing[member]), install=f"Run `{command(member)}`.")
        member.pc.linux.require_root()
        runner.install(member.pc.linux, list(missing[member].values()))
        member.last_state = replace(member.state, linux=linux_facts.read(member.pc))
        plan(member)

    group.each("planning", plan_unless_programs_are_missing)
    allowed = [member for member in missing if user.allows_install(member, listed(missing[member]), command(member))]
    group.each("installing", install_and_plan, missing)


def _carry_out_setup(member: Member) -> None:
    target = member.plan.target
    if target and member.plan.changes and _carry_out(member):
        member.plan = planner.for_setup(member.state, target.settings)
        planner.require_done(member.plan)


def shut_wsl_down(member: Member) -> None:
    """Stop WSL on a PC. If that is the WSL that we run in, this ends our own process."""
    member.lock.close()
    if member.pc.windows:
        member.pc.windows.run(["wsl.exe", "--shutdown"])


def _restart_and_go_on(group: Group, members: Sequence[Member], user: User) -> None:
    """Restart WSL on these PCs and set up the rest, again if WSL refuses mirrored mode and NAT needs a restart too."""

    def restart(member: Member) -> None:
        shut_wsl_down(member)
        member.read(None, lock=True)

    def plan(member: Member) -> None:
        _adopt(member, planner.for_setup(member.state, member.state.settings))

    def active() -> list[Member]:
        return [member for member in members if not member.failures]

    while members:
        group.each("restarting WSL", restart, members)
        group.share_addresses()
        group.each("planning", plan, active())
        # What only restores the plan that was agreed needs no second yes. A fall-back to NAT does.
        anything_new = any(change.kind == "setup" for member in active() for change in member.plan.changes)
        user.approves(active(), already_agreed=not anything_new)
        group.each("setting up", _carry_out_setup, active())
        members = [member for member in active() if member.plan.restart]
        if members and not user.wants_restart(members):
            return


def set_up(group: Group, wishes: Wishes, user: User, *, dry_run: bool) -> bool:
    """Bring each PC to the wanted state.

    Returns True if the user wants the WSL that we run in restarted. That would end this process, so the caller does
    it with `shut_wsl_down`, when it has said everything.
    """
    group.read(wishes.peers, lock=not dry_run)
    if group.remotes and not any(member.remote for member in group.known):
        return False
    _plan(group, _ask_for_peers(group, wishes, user), user)
    if not user.approves(group.active):
        return False
    group.each("setting up", _carry_out_setup)
    waiting = [member for member in group.active if member.plan.restart and member.pc.windows]
    if not (waiting and user.wants_restart(waiting)):
        return False
    ends_us = group.seat in waiting and not on_windows()
    _restart_and_go_on(group, [member for member in waiting if not (ends_us and member is group.seat)], user)
    return ends_us
