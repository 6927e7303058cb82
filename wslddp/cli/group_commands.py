"""setup, status, refresh and undo on several PCs at once, with the same facts, plans and journals as on one."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NoReturn

import typer
from msgspec.structs import replace as replace_fields

from wslddp.cli import group_screen, plans
from wslddp.cli.screen import Screen
from wslddp.findings import Problem
from wslddp.group.members import Member
from wslddp.linux import facts as linux_facts
from wslddp.linux import runner
from wslddp.settings import Peer, Remote, Settings
from wslddp.setup import apply
from wslddp.setup import plan as planner
from wslddp.setup.reading import opened
from wslddp.setup.state import State
from wslddp.text import listed
from wslddp.transport.pc import Pc, on_windows


def _state(member: Member) -> State:
    assert member.state
    return member.state


def _changed(member: Member) -> str:
    return f"{len(member.done)} changes made" if member.done else "nothing to change"


def _intact(member: Member) -> str:
    unread = any(item.kind.unread for item in member.findings)
    return "intact, as far as it could be read" if unread else "intact"


class GroupCommands:
    def __init__(self, screen: Screen, seat: Pc, remotes: Sequence[Remote], distro: str) -> None:
        self._screen, self._remotes = screen, tuple(remotes)
        self._group = group_screen.new_group(screen, seat, remotes, distro)

    def _open(self, member: Member, peers: Sequence[Peer] | None, lock: bool) -> None:
        member.pc, member.state = member.held.enter_context(opened(member.pc, peers, lock=lock))
        member.label = member.state.name

    def _read(self, peers: Sequence[Peer] | None, lock: bool) -> None:
        def read(member: Member) -> None:
            self._group.connect(member)
            self._open(member, peers, lock)

        self._group.each("reading", read)
        self._group.refuse_twins()

    def _finish(self, fine: Callable[[Member], str], last_word: str = "") -> NoReturn:
        self._group.release()
        raise typer.Exit(group_screen.conclude(self._screen, self._group, fine, last_word))

    def _agree(self, yes: bool, dry_run: bool) -> None:
        """Show every plan, and ask once."""
        screen = self._screen
        for member in self._group.active:
            member.planned, member.findings = list(member.plan.changes), list(member.plan.findings)
            if member.planned:
                screen.say()
                screen.say(lead=f"=== {member.label} ===", style="bold")
                plans.show_target(screen, _state(member), member.plan, remote=member.pc.remote)
                plans.show_changes(screen, _state(member), member.planned, remote=member.pc.remote)
        screen.findings(item for member in self._group.members for item in member.findings)
        if dry_run:
            for member in self._group.members:
                member.plan = replace(member.plan, restart=False)
            self._finish(lambda member: f"{len(member.planned)} changes planned", "Nothing was changed (--dry-run).")
        if any(member.planned for member in self._group.active):
            plans.require_consent(screen, yes)

    @staticmethod
    def _apply(member: Member) -> None:
        applied = apply.apply(member.pc, _state(member), member.plan.changes)
        member.state = applied.state
        member.done += applied.done
        if applied.failure:
            member.fail(applied.failure)

    def status(self) -> NoReturn:
        def review(member: Member) -> None:
            member.plan = planner.for_status(_state(member))
            member.findings = member.plan.findings + planner.drift(_state(member), member.plan)

        self._read(None, lock=False)
        self._group.each("reviewing", review)
        self._finish(_intact)

    def refresh(self) -> NoReturn:
        def mend(member: Member) -> None:
            applied, member.plan = apply.refresh(member.pc, _state(member))
            member.planned = member.done = applied.done
            member.findings = planner.after_refresh(applied.state, member.plan, applied.failure)

        self._read(None, lock=True)
        self._group.each("refreshing", mend)
        self._finish(_changed)

    def undo(self, yes: bool, dry_run: bool) -> NoReturn:
        def take_back(member: Member) -> None:
            self._apply(member)
            if not member.failed:
                planner.require_done(planner.for_undo(_state(member)))

        self._read((), lock=not dry_run)
        self._group.each("planning", lambda member: setattr(member, "plan", planner.for_undo(_state(member))))
        self._agree(yes, dry_run)
        self._group.each("undoing", take_back)
        self._finish(_changed)

    def _settings(self, member: Member, wishes: Mapping[str, Any]) -> Settings:
        """The PCs become each other's peers. Those that it had stay where we cannot tell that they are gone."""
        group, own = self._group, _state(member).settings
        others = [group.as_peer(other) for other in group.members if other is not member and other.state]
        whole = all(other.state for other in group.members)
        extra = wishes.get("peers", () if whole and "remotes" in wishes else own.peers)
        peers = (*others, *(peer for peer in extra if not group.is_member(peer)))
        shared = {key: value for key, value in wishes.items() if key != "interface" or not member.remote}
        return replace_fields(
            own, **shared | {"peers": peers, "remotes": own.remotes if member.remote else self._remotes}
        )

    def _plan_setup(self, member: Member, wishes: Mapping[str, Any], may_install: bool) -> None:
        state, settings = _state(member), self._settings(member, wishes)
        if state.windows is None:  # a mode is for the PCs that have WSL
            settings = replace_fields(settings, mode="auto")
        if missing := planner.programs_to_install(state, settings, "mode" in wishes):
            if not may_install:
                install = f"Add --yes, or run `sudo apt-get install {' '.join(missing.values())}` there."
                raise Problem("program-missing", programs=listed(missing), install=install)
            member.pc.linux.require_root()
            runner.install(member.pc.linux, list(missing.values()))
            member.state = state = replace(state, linux=linux_facts.read(member.pc))
        member.plan = planner.for_setup(state, settings, typed_mode="mode" in wishes)

    def _set_up(self, member: Member) -> None:
        assert member.plan.target
        self._apply(member)
        if not member.failed:
            member.plan = planner.for_setup(_state(member), member.plan.target.settings)
            planner.require_done(member.plan)

    def _restart(self, member: Member) -> None:
        """Twice if WSL refuses mirrored mode, since NAT may then need a restart of its own."""
        while member.plan.restart and member.pc.windows and not member.failed:
            member.held.close()
            member.pc.windows.run(["wsl.exe", "--shutdown"])
            self._open(member, None, lock=True)
            member.plan = planner.for_setup(_state(member), _state(member).settings)
            member.planned += member.plan.changes
            member.findings = list(member.plan.findings)
            self._set_up(member)

    def setup(self, wishes: Mapping[str, Any], yes: bool, dry_run: bool, restart: bool) -> NoReturn:
        group, seat = self._group, self._group.members[0]
        self._read(wishes.get("peers"), lock=not dry_run)
        if not any(member.state for member in group.members[1:]):
            seat.plan = planner.Plan()
            self._finish(lambda _: "left as it was")
        group.each("planning", lambda member: self._plan_setup(member, wishes, yes and not dry_run))
        self._agree(yes, dry_run)
        group.each("setting up", self._set_up)
        waiting = [member for member in group.active if restart and member.plan.restart]
        group.each("restarting WSL", self._restart, [m for m in waiting if m is not seat or on_windows()])
        if not (seat in waiting and seat.plan.restart and seat.pc.windows):
            pending = any(member.plan.restart for member in group.active)
            step = "`wslddp setup --restart`, which restarts WSL where needed" if pending else "`wslddp verify`"
            self._finish(_changed, f"Next, on this PC: {step}")
        # Restarting this PC's WSL ends our own process, so everything is said first.
        with suppress(typer.Exit):
            self._finish(_changed)
        self._screen.say("WSL stops now. Open it and run `wslddp setup`.")
        seat.pc.windows.run(["wsl.exe", "--shutdown"])
        raise typer.Exit(3)
