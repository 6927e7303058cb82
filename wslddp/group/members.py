"""The PCs that a command is about, worked on side by side. One that fails drops out, and the others go on."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Protocol

from wslddp.findings import Finding, Problem, finding
from wslddp.names import short_name
from wslddp.network import choose_adapter
from wslddp.settings import PAIRED, Peer, Remote
from wslddp.setup.change import Change
from wslddp.setup.plan import Plan
from wslddp.setup.reading import opened
from wslddp.setup.state import State
from wslddp.tasks import are_done, side_by_side
from wslddp.transport import CONNECT_SECONDS
from wslddp.transport.pc import Pc

if TYPE_CHECKING:
    from wslddp.group.connect import Connector

_TO_RELEASE = 10  # seconds


def _for_its_owner(item: Finding) -> Finding:
    """Say where setup is to be typed for a paired PC, since it may need UAC there."""
    return (
        replace(item, remedy=f"On {item.pc}, r{item.remedy[1:]}")
        if item.remedy.startswith("Run `wslddp setup")
        else item
    )


@dataclass(eq=False)
class Member:
    """One PC, and how the command has gone on it so far."""

    label: str
    remote: Remote | None  # None is this PC
    pc: Pc
    reached_at: str = ""  # its address, if we have reached it over the network
    last_state: State | None = None
    plan: Plan = field(default_factory=Plan)  # what is left to do
    planned: list[Change] = field(default_factory=list)  # all that this command has set out to do
    done: list[Change] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    failures: list[Finding] = field(default_factory=list)  # why it has dropped out
    doing: str = ""
    lock: ExitStack = field(default_factory=ExitStack)

    @property
    def state(self) -> State:
        """The state as it was last read. Only a member that has been read has one."""
        assert self.last_state
        return self.last_state

    @property
    def all_findings(self) -> list[Finding]:
        """Its findings, and then why it has dropped out."""
        found = [*self.findings, *self.failures]
        return list(map(_for_its_owner, found)) if self.remote and self.remote.scheme == PAIRED else found

    @contextmanager
    def noting_failures(self) -> Iterator[None]:
        """Make an error in a block this member's failure, so that it does not end the command."""
        try:
            yield
        except Problem as problem:
            self.failures += problem.all_on(self.label)
        except OSError as error:
            self.failures.append(finding("no-answer", self.label, program="The system", reason=error))

    def read(self, peers: Sequence[Peer] | None, *, lock: bool) -> None:
        """Read the PC, and look these peers up; by default, those in its settings."""
        self.pc, self.last_state = self.lock.enter_context(opened(self.pc, peers, lock=lock))
        self.label = self.state.name


class ProgressDisplay(Protocol):
    """Shows work on several members while it goes on."""

    def __call__(self, members: Sequence[Member], finished: Callable[[float], bool], quietly: bool) -> None:
        """Show what the members are doing until `finished`, which waits for up to that many seconds, says yes.

        `quietly` leaves no line behind.
        """


def no_progress(members: Sequence[Member], finished: Callable[[float], bool], quietly: bool) -> None:
    """Show nothing of the members' work."""


class Group:
    """This PC, which is called the seat, and the remote ones."""

    def __init__(
        self,
        seat: Member,
        remotes: Sequence[Remote],
        distro: str,
        progress: ProgressDisplay,
        connect_seconds: int = CONNECT_SECONDS,
        names: Mapping[str, str] | None = None,
    ) -> None:
        """`names` are those of PCs that a remote gives the address of. Such a PC is looked for by its name first."""
        self.seat, self.remotes = seat, tuple(remotes)
        self.members = [seat, *(Member(remote.host, remote, seat.pc) for remote in remotes)]
        self._distro, self._progress = distro, progress
        self._connector: Connector | None = None
        if remotes:
            from wslddp.group import connect

            self._connector = connect.Connector(seat.pc, remotes, connect_seconds, names or {})

    @property
    def active(self) -> list[Member]:
        """The members that have not failed."""
        return [member for member in self.members if not member.failures]

    @property
    def known(self) -> list[Member]:
        """The members that have been read."""
        return [member for member in self.members if member.last_state]

    def each(
        self,
        doing: str,
        work: Callable[[Member], object],
        members: Iterable[Member] | None = None,
        *,
        quietly: bool = False,
    ) -> None:
        """Do the same work on several members at once; by default, on all that have not failed.

        A Problem makes its member drop out. With no remote, no one is left to go on, so it ends the command.
        """
        chosen = self.active if members is None else list(members)
        if not (self.remotes and chosen):
            for member in chosen:
                work(member)
            return

        def guarded(member: Member) -> None:
            with member.noting_failures():
                work(member)
            member.doing = "failed" if member.failures else f"{doing}: done"

        for member in chosen:
            member.doing = f"{doing}..."
        futures = side_by_side(guarded, chosen)
        self._progress(chosen, partial(are_done, futures), quietly)
        for future in futures:
            future.result()

    def connect(self, member: Member) -> None:
        """Reach a member, if it is a remote one."""
        if member.remote and self._connector:
            member.pc, member.reached_at = self._connector.connect(member.remote, self._distro)

    def read(self, peers: Sequence[Peer] | None, *, lock: bool) -> None:
        """Reach and read every PC. With `lock`, no other wslddp changes them until `release`."""

        def read(member: Member) -> None:
            self.connect(member)
            member.read(peers, lock=lock)

        self.each("reading", read)
        self._refuse_twins()
        self.share_addresses()

    def release(self) -> None:
        """Give up the locks. One on a PC that no longer answers is left to end by itself."""
        if not self.remotes:
            self.seat.lock.close()
            return
        are_done(side_by_side(ExitStack.close, [member.lock for member in self.members]), _TO_RELEASE)

    def address_of(self, member: Member) -> str:
        """Give the address that the others reach a member at: the one that we did, or else the one nearest to them."""
        others = [other.reached_at for other in self.members if other.reached_at]
        lan = choose_adapter(member.state.adapters, others, own_addresses=[member.reached_at])
        return lan.address if lan else member.reached_at

    def _addresses_of(self, member: Member) -> list[str]:
        """List a member's address, and then those on its other networks that every member is on too."""
        if not (first := self.address_of(member)):
            return []
        further = [
            adapter.address
            for adapter in member.state.adapters
            if adapter.physical and not adapter.on_link(first)
            if all(any(each.on_link(adapter.address) for each in other.state.adapters) for other in self.known)
        ]
        return [first, *further]

    def is_member(self, peer: Peer) -> bool:
        """Say whether a peer is one of the members that have been read."""
        return any(
            short_name(peer.name) == short_name(member.state.name) or peer.address == self.address_of(member)
            for member in self.known
        )

    def share_addresses(self) -> None:
        """Tell each PC where the others are, and where the seat has found names that the PC itself has not.

        A Linux PC often cannot look up the name of a Windows one.
        """
        if not self.remotes:
            return
        seat = self.seat.last_state
        from_seat = {name: seat.addresses_of(name) for name in seat.answers} if seat else {}
        of_members = {member.state.name: found for member in self.known if (found := self._addresses_of(member))}
        for member in self.known:
            lacking = {name: found for name, found in from_seat.items() if not member.state.addresses_of(name)}
            member.last_state = member.state.knowing(lacking | of_members)

    def _refuse_twins(self) -> None:
        """Fail a PC that is named twice, or the second of two with one name."""
        first_with_name: dict[str, Member] = {}
        for member in self.active:
            if first_with_name.setdefault(short_name(member.state.name), member) is not member:
                member.failures.append(finding("peer-is-this-pc", member.label, peer=member.remote))
                member.last_state = None
