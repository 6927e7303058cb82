"""From what each PC has to what each is to have: the newest generation of every file, and nothing that was pruned."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from wslddp.files.root import folders_above
from wslddp.files.saves import formats
from wslddp.files.saves.ledger import Cut, File, History, Label, Ledger, Pruned

_MOST_PRUNED = 100_000  # paths that are remembered
_MOST_CUTS = 64
# A job that is over in a moment has not shown how its logs behave. Their names then spare the user a warning.
_NAME_OF_A_LOG = re.compile(
    rb"(.*[/._-])?logs?([._-][^/]*)?\.txt|.*\.(log|out|err|csv|tsv|jsonl|wandb)|.*tfevents[^/]*"
)
_Versions = dict[int, File]  # of one path, by PC
_Work = tuple[int, bytes, int, str]  # what a PC has in one folder from one generation and attempt


@dataclass
class Merged:
    """The wanted state. PCs are numbered in the order of their ranks."""

    generation: int
    history: History
    pruned: dict[bytes, Pruned]
    wanted: list[dict[bytes, File]]  # on each PC
    cuts: dict[Label, Cut]
    overtaken: list[list[bytes]]  # on each PC, by those
    differing: dict[bytes, list[int]] = field(default_factory=dict)  # files that several PCs have each written anew


def _is_pruned(path: bytes, file: File, pruned: Mapping[bytes, Pruned]) -> bool:
    if path in pruned and pruned[path].generation > file.generation:
        return True
    deletions = (pruned[each] for each in (path, *folders_above(path)) if each in pruned)
    return any(each.with_contents and each.generation >= file.generation for each in deletions)


def _work(pc: int, path: bytes, file: File) -> _Work:
    return pc, os.path.dirname(path), file.generation, file.attempt


def _winner(path: bytes, versions: _Versions, cut_short: set[_Work]) -> int:
    """Choose the newest version; of equally new ones, an attempt's, and then that of the lowest rank.

    One that is broken loses, and so do the checkpoints that were put beside it at the same time.
    """

    def merit(pc: int) -> tuple[bool, int, bool, int]:
        file = versions[pc]
        is_suspect = formats.has_checkpoint_name(path) and _work(pc, path, file) in cut_short
        return not (file.condition == "broken" or is_suspect), file.generation, bool(file.attempt), -pc

    return max(versions, key=merit)


def _newest(held: Mapping[bytes, _Versions]) -> dict[bytes, _Versions]:
    """Keep the winning version of each path, and those that the same attempt has written on other PCs.

    Where nothing says which of two checkpoints is newer, the loser's other files in that folder go with it.
    """
    files = [(pc, path, file) for path, versions in held.items() for pc, file in versions.items()]
    cut_short = {_work(pc, path, file) for pc, path, file in files if file.condition == "broken"}
    newest, contradicted = {}, set()
    for path, versions in held.items():
        best = versions[winner := _winner(path, versions, cut_short)]
        newest[path] = {winner: best}
        for pc, file in versions.items():
            if file.label == best.label or (
                best.attempt and (file.generation, file.attempt) == (best.generation, best.attempt)
            ):
                newest[path][pc] = file
            elif file.generation == best.generation and file.info.digest != best.info.digest and b"/" in path:
                contradicted.add(_work(pc, path, file))
    return {
        path: versions
        for path, versions in newest.items()
        if any(_work(pc, path, file) not in contradicted or file.info.kind == "folder" for pc, file in versions.items())
    }


def _for_one_pc(pc: int, newest: Mapping[bytes, _Versions]) -> dict[bytes, File]:
    """A PC keeps its own version, and else gets the winner's. Nothing goes below what is no folder."""
    chosen: dict[bytes, File] = {}
    for path, versions in newest.items():
        folder = os.path.dirname(path)
        if not folder or (folder in chosen and chosen[folder].info.kind == "folder"):
            chosen[path] = versions.get(pc) or next(iter(versions.values()))
    return chosen


def _not_pruned(ledgers: Sequence[Ledger], pruned: Mapping[bytes, Pruned]) -> dict[bytes, _Versions]:
    """Give the versions of each path, each folder before what is in it. A folder stays while anything in it does."""
    held: dict[bytes, _Versions] = {}
    for pc, ledger in enumerate(ledgers):
        alive = {path for path, file in ledger.files.items() if not _is_pruned(path, file, pruned)}
        alive |= {folder for path in alive for folder in folders_above(path) if folder in ledger.files}
        for path in alive:
            held.setdefault(path, {})[pc] = ledger.files[path]
    return dict(sorted(held.items()))


def _after_the_cuts(ledger: Ledger, cuts: Mapping[Label, Cut]) -> Ledger:
    """Take out what a PC has saved and pruned in a line of training that the job has left. Logs stay."""
    for attempt in cuts.keys() - ledger.cuts.keys():
        cut = cuts[attempt]
        kept_paths = {path for path, _, _ in cut.kept}
        files = {
            path: file
            for path, file in ledger.files.items()
            if file.attempt != attempt
            or file.condition == "log"
            or (path, file.info.size, file.info.written_ns) in cut.kept
        }
        pruned = {
            path: each
            for path, each in ledger.pruned.items()
            if each.generation != cut.generation or path not in kept_paths
        }
        ledger = replace(ledger, files=files, pruned=pruned)
    return ledger


def merge(as_they_are: Sequence[Ledger]) -> Merged:
    """Merge the PCs' ledgers, which are in the order of their ranks."""
    all_cuts = sorted((item for each in as_they_are for item in each.cuts.items()), key=lambda item: item[1].generation)
    cuts = dict(list(dict(all_cuts).items())[-_MOST_CUTS:])
    ledgers = [_after_the_cuts(ledger, cuts) for ledger in as_they_are]
    last_cut = max((cut.generation for cut in cuts.values()), default=-1)
    deletions = [item for ledger in ledgers for item in ledger.pruned.items()]
    pruned = dict(sorted(deletions, key=lambda item: (item[1].generation, item[1].with_contents)))
    newest = _newest(_not_pruned(ledgers, pruned))
    generations = [ledger.generation for ledger in ledgers]
    generations += [file.generation for ledger in ledgers for file in ledger.files.values()]
    merged = Merged(
        generation=max(generations),
        history=max(
            ledgers, key=lambda each: (each.generation > last_cut, each.history.saves, each.generation)
        ).history,
        pruned=dict(sorted(pruned.items(), key=lambda item: item[1].generation)[-_MOST_PRUNED:]),
        wanted=[_for_one_pc(pc, newest) for pc in range(len(ledgers))],
        cuts=cuts,
        overtaken=[sorted(old.files.keys() - new.files.keys()) for old, new in zip(as_they_are, ledgers, strict=True)],
    )
    for path, versions in newest.items():
        if len({file.info.digest for file in versions.values()}) > 1:
            is_log = _NAME_OF_A_LOG.fullmatch(path) or any(file.condition == "log" for file in versions.values())
            merged.differing |= {} if is_log else {path: [pc for pc in versions if versions[pc].origin != "received"]}
    return merged
