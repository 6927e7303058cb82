"""--data from the seat. Each path or model is sent to no PC until all can take it."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from wslddp.controller.asking import bar, failing_as
from wslddp.controller.roster import Roster
from wslddp.environment.activation import activated
from wslddp.files import room
from wslddp.files.data import hub, paths
from wslddp.files.data.messages import CacheFound, DataOpened, FindCache, OpenData
from wslddp.files.data.record import LastTransfer
from wslddp.files.data.sender import DataSender, list_to_send
from wslddp.findings import Problem, filled, finding
from wslddp.group.members import Member
from wslddp.jobs.reporter import Reporter
from wslddp.jobs.spec import JobSpec
from wslddp.tasks import in_background
from wslddp.text import byte_size, files_in_words, first_paths


@dataclass(frozen=True)
class _Item:
    """One folder or file to carry."""

    name: str  # as --data has it
    path: str  # on this PC, in full
    cache: hub.Cache | None = None  # the one that it is in


def _items(spec: JobSpec, roster: Roster, variables: Mapping[str, str]) -> Iterator[_Item]:
    for name in spec.data:
        if not name.startswith(paths.HUB):
            yield _Item(name, os.path.abspath(name))
            continue
        python = roster.pythons.seats_python
        env, repository = {**activated(python, os.environ), **variables}, name.removeprefix(paths.HUB)
        if not (folders := hub.folders_of(repository, env, python)):
            raise Problem("data-not-cached", name=repository, cache=hub.cache_folder("hub", env, python))
        yield from (_Item(name, folder, cache) for cache, folder in folders)


class _Transfer:
    """One item on its way to several PCs. A PC that fails has that among its failures."""

    def __init__(self, item: _Item, spec: JobSpec, roster: Roster, variables: Mapping[str, str], reporter: Reporter):
        self._item, self._spec, self._roster, self._variables, self._reporter = item, spec, roster, variables, reporter
        self._listing = in_background(lambda: list_to_send(item.path, is_a_cache=bool(item.cache)))
        self._set_aside = spec.set_aside and not item.cache
        self._senders: dict[Member, DataSender] = {}
        self.opened: dict[Member, DataOpened] = {}

    def _failed(self, reason: object) -> Problem:
        return Problem("data-failed", data=self._item.name, reason=reason)

    def _candidates(self, member: Member) -> list[bytes]:
        item = self._item
        if item.cache is None:
            words = [*self._spec.command.arguments, *self._variables.values()]
            return list(map(os.fsencode, paths.candidates(item.name, words)))
        python, variables = os.fsencode(self._roster.python_of(member)), json.dumps(self._variables).encode()
        cache = self._roster.reached[member].agent.ask(FindCache(item.cache, python, variables), CacheFound).folder
        return [os.path.join(cache, os.fsencode(os.path.basename(item.path)))]

    def _size_for(self, sender: DataSender) -> tuple[list[bytes], int]:
        files = {path: info for path, info in sender.to_put(set_aside=self._set_aside).items() if info.kind != "folder"}
        return list(files), sum(info.size for info in files.values() if info.kind == "file")

    def _require_a_clear_way(self, member: Member, sender: DataSender) -> None:
        opened, delivery = self.opened[member], sender.delivery
        folder = self._roster.reached[member].from_home(opened.place)
        unmovable = delivery.behind_links + delivery.in_the_way * (not opened.is_in_the_project)
        if unmovable and not self._item.cache:
            raise Problem("sync-conflict", variant="not-ours-to-move", files=first_paths(unmovable), folder=folder)
        if delivery.in_the_way and not (self._set_aside or self._item.cache):
            raise Problem("sync-conflict", variant="data", files=first_paths(delivery.in_the_way), folder=folder)
        files, size = self._size_for(sender)
        if files and opened.is_in_use:
            raise Problem("project-in-use", variant="data", folder=self._roster.reached[member].folder)
        if not room.fits(size, opened.free_bytes):
            sizes = {"needed": byte_size(size), "free": byte_size(opened.free_bytes)}
            raise Problem("sync-no-space", variant="data", data=self._item.name, **sizes)

    def _compare(self, member: Member) -> None:
        ask, project = self._roster.reached[member].agent.ask, self._roster.folder_of(member, is_synced=self._spec.sync)
        with failing_as(member, self._failed):
            request = OpenData(self._candidates(member), os.fsencode(project), os.path.isdir(self._item.path))
            opened = self.opened[member] = ask(request, DataOpened)
            if self._listing.exception() or (opened.last and opened.last.senders == self._listing.result().digest):
                return
            sender = self._senders[member] = DataSender(self._listing.result(), ask)
            sender.compare()
        self._require_a_clear_way(member, sender)

    def _announce(self, member: Member) -> None:
        sender, place = self._senders.get(member), self._roster.reached[member].from_home(self.opened[member].place)
        files, size = self._size_for(sender) if sender else ([], 0)
        words = f"sending {files_in_words(len(files))}, {byte_size(size)}" if files else "up to date"
        if sender and sender.delivery.replaced:
            words += f"; replacing {first_paths(sender.delivery.replaced)}"
        self._reporter.say(f"{member.label}, {place}: {words}")

    def _send(self, member: Member) -> None:
        sender, (_, size) = self._senders[member], self._size_for(self._senders[member])

        def show_progress(sent: int) -> None:
            member.doing = bar(sent, size)

        with failing_as(member, self._failed):
            closed = sender.send(show_progress, set_aside=self._set_aside)
        self.opened[member].last = closed.last
        if closed.set_aside:
            files = first_paths(closed.set_aside)
            self._reporter.warn([finding("set-aside", member.label, files=files, folder=closed.set_aside_in)])

    def _warn_of_what_still_differs(self, member: Member) -> None:
        name, last = self._item.name, self.opened[member].last or LastTransfer()
        if self._item.cache and (sender := self._senders.get(member)):
            if differing := sender.delivery.in_the_way + sender.delivery.behind_links:
                values = {"path": name, "files": first_paths(differing)}
                self._reporter.warn([filled("data-differs", member.label, values, variant="cache")])
        elif last.extra_count and not self._item.cache:
            values = {"path": name, "count": files_in_words(last.extra_count), "files": first_paths(last.extra)}
            self._reporter.warn([filled("data-differs", member.label, values, variant="extra")])

    def run(self, members: Sequence[Member]) -> None:
        group = self._roster.group
        group.each("comparing", self._compare, members, quietly=True)
        left_out = self._listing.result().left_out
        if self._roster.errors:
            return
        if left_out:
            self._reporter.warn([finding("not-synced", group.seat.label, variant="data", files=first_paths(left_out))])
        for member in members:
            self._announce(member)
        group.each("sending", self._send, list(self._senders), quietly=True)
        for member in (each for each in members if not each.failures):
            self._warn_of_what_still_differs(member)


def bring(
    spec: JobSpec, roster: Roster, members: Sequence[Member], variables: Mapping[str, str], reporter: Reporter
) -> dict[Member, dict[str, str]]:
    """Carry a job's data to these remotes. Gives each one's place for each path of this PC's. Raises Problem."""
    places: dict[Member, dict[str, str]] = {member: {} for member in members}
    for item in list(_items(spec, roster, variables)):
        if not roster.errors:
            (transfer := _Transfer(item, spec, roster, variables, reporter)).run(members)
            for member, opened in transfer.opened.items():
                places[member][item.path] = os.fsdecode(opened.place)
    if any(name.startswith(paths.HUB) for name in spec.data) and hub.staying_offline(variables) and not roster.errors:
        reporter.say("The remote PCs use only Hugging Face's cache. `--env HF_HUB_OFFLINE=0` lets them download too.")
    return places
