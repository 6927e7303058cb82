"""The sending end of --data, for one PC."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import TypeVar

from msgspec.structs import replace

from wslddp.files.carry import Ask, Shortfall, carry
from wslddp.files.data import hub, listing
from wslddp.files.data.listing import DataListing
from wslddp.files.data.messages import CloseData, CompareData, DataClosed, DataCompared, DataEntry, PutData
from wslddp.files.info import BLOCK, FileInfo
from wslddp.files.root import Root
from wslddp.files.store import Source, sizes_of
from wslddp.tasks import in_background

_Item = TypeVar("_Item")
_SECRETS = (b".env", b".env.local")
_COMPARED_AT_A_TIME = 20_000  # entries
_PUT_AT_A_TIME = 2_000
_SMALL = BLOCK // 4  # bytes. Such a file travels with its entry, since a transfer that is cut loses little of it.
_SMALL_AT_A_TIME, _LARGE_AT_A_TIME = 8 * BLOCK, 256 * BLOCK


def list_to_send(path: str, *, is_a_cache: bool) -> DataListing:
    """List data, without the files that hold secrets. Raises Problem."""
    found = listing.read(path, is_folder=os.path.isdir(path))
    tokens = hub.token_files(os.environ)
    suspects = (*_SECRETS, *map(os.path.basename, tokens))
    for each in {*found.followed, *(name for name in found.files if name.endswith(suspects))}:
        if os.path.basename(each) in _SECRETS or os.path.realpath(found.full(each)) in tokens:
            del found.files[each]
            found.left_out.append(each)
    if is_a_cache:
        found.files = {each: info for each, info in found.files.items() if not hub.is_transient(each)}
    return found


def _in_lists(items: Iterable[_Item], most: int) -> Iterator[list[_Item]]:
    rest = iter(items)
    while some := list(islice(rest, most)):
        yield some


def _is_large(info: FileInfo) -> bool:
    return info.kind == "file" and info.size > _SMALL


@dataclass
class DataDelivery:
    """What one PC is to get."""

    missing: list[bytes] = field(default_factory=list)
    same: list[bytes] = field(default_factory=list)
    replaced: list[bytes] = field(default_factory=list)  # as an earlier transfer has left them, and changed here since
    in_the_way: list[bytes] = field(default_factory=list)  # that PC's own, which differ from ours
    behind_links: list[bytes] = field(default_factory=list)  # that differ or are missing, and cannot be written


class DataSender:
    """Compares a listing with one PC's, and sends what that is to get. Raises OSError for an unreadable file."""

    def __init__(self, ours: DataListing, ask: Ask) -> None:
        self._ours, self._ask = ours, ask
        self.delivery = DataDelivery()

    def _sort(self, answer: DataCompared) -> None:
        delivery, files, behind_links = self.delivery, self._ours.files, set(answer.behind_links)
        for path in (path for path in answer.missing if path in files):
            (delivery.behind_links if path in behind_links else delivery.missing).append(path)
        for theirs in (each for each in answer.present if each.path in files):
            if theirs.digest and theirs.digest == self._ours.digest_of_content(theirs.path):
                delivery.same.append(theirs.path)
            elif theirs.path in behind_links:
                delivery.behind_links.append(theirs.path)
            else:
                (delivery.replaced if theirs.replaceable else delivery.in_the_way).append(theirs.path)

    def compare(self) -> None:
        for some in _in_lists(self._ours.files.items(), _COMPARED_AT_A_TIME):
            self._sort(self._ask(CompareData(dict(some)), DataCompared))

    def to_put(self, *, set_aside: bool) -> dict[bytes, FileInfo]:
        """List what is to travel, each folder before what is in it."""
        delivery = self.delivery
        wanted = {*delivery.missing, *delivery.replaced, *(delivery.in_the_way if set_aside else ())}
        return {path: info for path, info in self._ours.files.items() if path in wanted}

    def _groups(self, files: dict[bytes, FileInfo]) -> Iterator[list[bytes]]:
        group: list[bytes] = []
        small = large = 0
        for path, info in files.items():
            group.append(path)
            small, large = (small, large + info.size) if _is_large(info) else (small + info.size, large)
            if len(group) == _PUT_AT_A_TIME or small >= _SMALL_AT_A_TIME or large >= _LARGE_AT_A_TIME:
                yield group
                group, small, large = [], 0, 0
        if group:
            yield group

    def _entry(self, path: bytes) -> DataEntry:
        info = self._ours.files[path]
        if info.kind != "file":
            return DataEntry(path, info)
        if _is_large(info):
            return DataEntry(path, replace(info, digest=self._ours.digest_of_content(path)))
        descriptor = os.open(self._ours.full(path), os.O_RDONLY | os.O_NONBLOCK)
        try:
            return DataEntry(path, info, os.read(descriptor, info.size))
        finally:
            os.close(descriptor)

    def _read(self, group: list[bytes]) -> list[DataEntry]:
        return list(map(self._entry, group))

    def _read_ahead(self, files: dict[bytes, FileInfo]) -> Iterator[list[DataEntry]]:
        """Give the entries group by group. The next group is read while one is sent."""
        before: Future[list[DataEntry]] | None = None
        for group in self._groups(files):
            entries = before.result() if before else None
            before = in_background(partial(self._read, group))
            if entries:
                yield entries
        if before:
            yield before.result()

    def _carry_large_files(self, entries: list[DataEntry], on_progress: Callable[[int, int], None]) -> None:
        if large := [entry for entry in entries if _is_large(entry.info)]:
            source = Source()
            for entry in large:
                folder, name = os.path.split(os.path.realpath(self._ours.full(entry.path)))
                source.offer(entry.info.digest, Root(folder), name)
            need = Shortfall.of(self._ask, sizes_of(entry.info for entry in large))
            carry([need], lambda _: source.give, on_progress)

    def send(self, on_progress: Callable[[int], None], *, set_aside: bool) -> DataClosed:
        """Send all, and end the transfer. `on_progress` is given the bytes so far."""
        delivery, sent = self.delivery, 0
        for same in _in_lists(delivery.same, _COMPARED_AT_A_TIME):
            self._ask(PutData(same={path: self._ours.files[path] for path in same}), PutData)
        for entries in self._read_ahead(self.to_put(set_aside=set_aside)):
            self._carry_large_files(entries, lambda carried, _: on_progress(sent + carried))  # noqa: B023
            self._ask(PutData(entries, set_aside=set_aside), PutData)
            sent += sum(entry.info.size for entry in entries if entry.info.kind == "file")
            on_progress(sent)
        still_differs = delivery.behind_links or (delivery.in_the_way and not set_aside)
        return self._ask(CloseData(b"" if still_differs else self._ours.digest), DataClosed)
