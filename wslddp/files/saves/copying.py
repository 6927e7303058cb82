"""Copy a running attempt's newest save from its PCs to the controller."""

import io
import os
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace

from wslddp.files import room
from wslddp.files.carry import Giver, Shortfall, carry
from wslddp.files.messages import Expect, Given, Take
from wslddp.files.root import require_plain, require_plain_files
from wslddp.files.saves.agreed import Agreed
from wslddp.files.saves.exchange import Participant
from wslddp.files.saves.merge import merge
from wslddp.files.saves.messages import Snapshot, TakeSnapshot
from wslddp.files.saves.newest import NewestSave, SaveCopy
from wslddp.files.store import sizes_of
from wslddp.tasks import side_by_side
from wslddp.text import byte_size


def _fetch_the_content(copy: SaveCopy, save: NewestSave, giver_of: dict[bytes, Giver]) -> None:
    infos = [file.info for file in save.files.values()]

    def ask_the_store(request: Expect | Take, expected: object, following: Iterable[bytes] = ()) -> Any:
        if isinstance(request, Expect):
            return copy.store.expect(request)
        return copy.store.take(request, io.BytesIO(b"".join(following)))

    need = Shortfall.of(ask_the_store, sizes_of(infos))
    if not room.fits(need.size, free := room.free_bytes(copy.path)):
        raise OSError(f"it needs {byte_size(need.size)}, and {byte_size(free)} are free")
    carry([need], giver_of.__getitem__, lambda *_: None)
    if not all(map(copy.store.has, infos)):
        raise OSError("the script has replaced it before it had all come")


def copy_the_save(
    copy: SaveCopy, earlier: NewestSave, folder: str, pcs: Sequence[Participant], home: str, agreed: Agreed
) -> NewestSave | None:
    """Replace the `earlier` copy of the same attempt. None if a PC has not proven that step yet.

    `pcs` are by rank. Where `home` alone saves, the content stays in its folder. Raises OSError or ShareFailed.
    """
    attempt, with_content = earlier.attempt, any(pcs[rank].name != home for rank in agreed.ranks)

    def take_a_snapshot(pc: Participant) -> Snapshot:
        request = TakeSnapshot(os.fsencode(pc.directory), os.fsencode(folder), attempt.name, agreed.step, with_content)
        return pc.ask(request, Snapshot)

    snapshots = [each.result() for each in side_by_side(take_a_snapshot, pcs)]
    if failure := next((each.failure for each in snapshots if each.failure), ""):
        raise OSError(failure)
    if len(ledgers := [each.ledger for each in snapshots if each.ledger]) < len(pcs):
        return None
    for ledger in ledgers:
        require_plain_files({path: file.info for path, file in ledger.files.items()})
        require_plain(ledger.pruned)
    save = replace(
        NewestSave.of(attempt, earlier.pcs, earlier.cut.generation, [each.files for each in ledgers], merge(ledgers)),
        step=agreed.step,
        saves=max(ledger.history.saves for ledger in ledgers),
        savers=agreed.ranks,
        has_content=with_content,
    )
    if with_content:
        giver_of: dict[bytes, Giver] = {}
        for pc, ledger in sorted(zip(pcs, ledgers, strict=True), key=lambda each: each[0].name == home):
            offered = (file.info for path, file in ledger.files.items() if path in save.files)
            giver_of |= dict.fromkeys(sizes_of(offered), partial(pc.ask, expected=Given))
        _fetch_the_content(copy, save, giver_of)
    copy.write(save)
    return save
