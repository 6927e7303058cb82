"""This PC and the remote ones, worked on side by side. One that fails drops out, and the others go on."""

import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Protocol

from wslddp.findings import Finding, Problem, finding
from wslddp.group.connect import Connector
from wslddp.network import towards
from wslddp.settings import Peer, Remote, short_name
from wslddp.setup.change import Change
from wslddp.setup.plan import Plan
from wslddp.setup.state import State
from wslddp.transport.pc import Pc


@dataclass
class Member:
    label: str
    remote: Remote | None  # None is this PC
    pc: Pc
    reached_at: str = ""
    state: State | None = None
    plan: Plan = field(default_factory=Plan)
    planned: list[Change] = field(default_factory=list)
    done: list[Change] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    failed: bool = False
    doing: str = ""
    held: ExitStack = field(default_factory=ExitStack)  # its lock

    def fail(self, *findings: Finding) -> None:
        self.findings += findings
        self.failed = True


class Progress(Protocol):
    def __call__(self, members: Sequence[Member], working: Callable[[float], bool]) -> None:
        """Show the members until `working`, which waits for up to that many seconds, says no."""


class Group:
    def __init__(self, seat: Pc, name: str, remotes: Sequence[Remote], distro: str, progress: Progress) -> None:
        self._connector, self._distro, self._progress = Connector(seat, remotes), distro, progress
        self.members = [Member(name, None, seat), *(Member(remote.host, remote, seat) for remote in remotes)]

    @property
    def active(self) -> list[Member]:
        return [member for member in self.members if not member.failed]

    def each(self, doing: str, work: Callable[[Member], object], members: Sequence[Member] | None = None) -> None:
        def guarded(member: Member) -> None:
            try:
                work(member)
            except Problem as problem:
                member.fail(*problem.all_on(member.label))
            except OSError as error:
                member.fail(finding("no-answer", member.label, program="The system", reason=error))
            except Exception as error:
                crashes.append(error)
            member.doing = "failed" if member.failed else f"{doing}: done"

        crashes: list[Exception] = []
        chosen = self.active if members is None else members
        threads = [threading.Thread(target=guarded, args=(member,), daemon=True) for member in chosen]
        for member, thread in zip(chosen, threads, strict=True):
            member.doing = f"{doing}..."
            thread.start()

        def working(seconds: float) -> bool:
            for thread in [thread for thread in threads if thread.is_alive()][:1]:
                thread.join(seconds)
            return any(thread.is_alive() for thread in threads)

        self._progress(chosen, working)
        if crashes:
            raise crashes[0]

    def connect(self, member: Member) -> None:
        if member.remote:
            member.pc, member.reached_at = self._connector.connect(member.remote, self._distro)

    def release(self) -> None:
        threads = [threading.Thread(target=member.held.close, daemon=True) for member in self.members]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(10)

    def as_peer(self, member: Member) -> Peer:
        """The member as the others are to know it: at the address that we reached, or else the one nearest to them."""
        assert member.state
        adapters = member.state.adapters
        others = [other.reached_at for other in self.members if other.reached_at]
        reached = [adapter for adapter in adapters if adapter.address == member.reached_at]
        lan = towards(reached or adapters, others)
        return Peer(member.state.name, lan.address if lan else member.reached_at)

    def is_member(self, peer: Peer) -> bool:
        """Among those that could be read."""
        known = [self.as_peer(member) for member in self.members if member.state]
        return any(short_name(peer.name) == short_name(each.name) or peer.address == each.address for each in known)

    def refuse_twins(self) -> None:
        """A PC that is named twice, or two with one name."""
        seen: dict[str, Member] = {}
        for member in self.active:
            assert member.state
            if seen.setdefault(short_name(member.state.name), member) is not member:
                member.fail(finding("peer-is-this-pc", member.label, peer=member.remote))
                member.state = None
