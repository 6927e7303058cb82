"""Carry the project to the remote PCs. Nothing is changed on any of them until all can take it."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager

from wslddp.controller.asking import bar, failing_as
from wslddp.controller.reach import Reached
from wslddp.files import room
from wslddp.files.carry import Shortfall, carry
from wslddp.files.project.listing import Listing
from wslddp.files.project.messages import Applied, Claim, Compare, Differences
from wslddp.files.project.sender import Delivery, Sender
from wslddp.files.store import sizes_of
from wslddp.findings import Finding, Problem, finding
from wslddp.group.members import Group, Member
from wslddp.jobs.reporter import Reporter
from wslddp.text import byte_size, files_in_words, first_paths

_VERY_LARGE = 10**9  # bytes


def _in_words(delivery: Delivery, size: int) -> str:
    """Say what a PC gets. `size` is what has to travel for that."""
    files = [path for path, info in delivery.put.items() if info.kind != "folder"]
    parts = [f"sending {files_in_words(len(files))}, {byte_size(size)}: {first_paths(files)}"] if files else []
    parts += [f"removing {first_paths(delivery.remove)}"] if delivery.remove else []
    return "; ".join(parts) or "up to date"


def _left_out(listing: Listing, pc: str) -> Iterator[Finding]:
    if listing.secrets:
        yield finding("not-synced", pc, files=first_paths(listing.secrets))
    if listing.outward_links:
        yield finding("not-synced", pc, variant="link", files=first_paths(listing.outward_links))


def _largest(delivery: Delivery) -> str:
    """Name the file or folder at the project's top that has most of the bytes."""
    sizes: Counter[bytes] = Counter()
    for path, info in delivery.put.items():
        sizes[path.partition(b"/")[0]] += info.size
    return os.fsdecode(max(sizes, key=sizes.__getitem__))


def _connected(member: Member) -> AbstractContextManager[None]:
    return failing_as(member, lambda reason: Problem("sync-failed", reason=reason))


def claim(member: Member, reached: Reached) -> None:
    """Mark a PC's folder as this project's. Raises Problem."""
    with _connected(member):
        reached.agent.ask(Claim(), Claim)


class Sync:
    """One sync to all remote PCs. A PC that fails has that among its failures."""

    def __init__(self, group: Group, remotes: Mapping[Member, Reached], listing: Listing, *, set_aside: bool) -> None:
        self._group, self._remotes, self._listing, self._set_aside = group, remotes, listing, set_aside
        self._sender = Sender(listing)
        self._deliveries: dict[Member, Delivery] = {}
        self._needs: dict[Member, Shortfall] = {}
        self._newcomers: list[Member] = []  # whose folder has never been synced

    def _compare(self, member: Member) -> None:
        """Find out what a PC is to get. Raises Problem if it cannot take that."""
        reached = self._remotes[member]
        with _connected(member):
            differences = reached.agent.ask(Compare(self._listing.files), Differences)
            delivery = self._deliveries[member] = self._sender.plan(differences)
        self._newcomers += [member] if differences.is_first else []
        if differences.is_in_use and (delivery.put or delivery.remove):
            raise Problem("project-in-use", folder=reached.folder)
        if delivery.in_the_way and not self._set_aside:
            raise Problem("sync-conflict", files=first_paths(delivery.in_the_way), folder=reached.folder)
        if not room.fits(delivery.size, differences.free_bytes):
            sizes = {"needed": byte_size(delivery.size), "free": byte_size(differences.free_bytes)}
            raise Problem("sync-no-space", variant="", largest=_largest(delivery), **sizes)

    def _ask_what_it_lacks(self, member: Member) -> None:
        reached, delivery = self._remotes[member], self._deliveries[member]
        self._sender.pack(delivery)
        claim(member, reached)
        if delivery.put:
            with _connected(member):
                self._needs[member] = Shortfall.of(reached.agent.ask, sizes_of(delivery.put.values()))

    def _send(self, member: Member) -> None:
        def show_progress(sent: int, size: int) -> None:
            member.doing = bar(sent, size)

        request = self._deliveries[member].request(set_aside=self._set_aside)
        with _connected(member):
            if need := self._needs.get(member):
                carry([need], lambda _: self._sender.give, show_progress)
            applied = self._remotes[member].agent.ask(request, Applied)
        if applied.set_aside:
            files = first_paths(applied.set_aside)
            member.findings.append(finding("set-aside", member.label, files=files, folder=applied.set_aside_in))

    def _announce(self, display: Reporter) -> None:
        notes = list(_left_out(self._listing, self._group.seat.label))
        if self._newcomers and (ignored := self._listing.ignored_folders):
            folders = first_paths([path + b"/" for path in ignored])
            display.say(f"--sync leaves out what git ignores: {folders}. `--data NAME` sends one.")
        for member, reached in self._remotes.items():
            delivery, size = self._deliveries[member], self._needs[member].size if member in self._needs else 0
            if member in self._newcomers and reached.welcome.has_folder and not reached.welcome.is_claimed:
                display.say(f"{member.label} has a folder {reached.folder} already. It now belongs to this project.")
            display.say(f"{member.label}, {reached.folder}: {_in_words(delivery, size)}")
            if size > _VERY_LARGE:
                notes.append(finding("sync-large", member.label, size=byte_size(size), largest=_largest(delivery)))
        display.warn(notes)

    def run(self, display: Reporter) -> None:
        group, members = self._group, list(self._remotes)
        for step in (self._compare, self._ask_what_it_lacks):
            group.each("comparing", step, members, quietly=True)
            if any(member.failures for member in members):
                return
        self._announce(display)
        busy = [member for member, each in self._deliveries.items() if each.put or each.same or each.remove]
        group.each("sending", self._send, busy, quietly=True)
        display.warn([item for member in members for item in member.findings])
