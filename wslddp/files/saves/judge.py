"""Decide what the PCs of an attempt keep: the newest step that lies in a save on each, or what came after it."""

import os
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec.structs import replace

from wslddp.files.saves import formats
from wslddp.files.saves.layout import Layout
from wslddp.files.saves.ledger import Verdict
from wslddp.files.saves.messages import AttemptReport, ProvenRange
from wslddp.files.saves.shapes import FileGroup, Shape, is_complete, joined, pattern

_MOST_SHAPES = 16


def _save_at(report: AttemptReport, step: int) -> ProvenRange:
    return report.saves[max(bisect_right(report.saves, step, key=lambda save: save.first) - 1, 0)]


def _later_saves(report: AttemptReport, step: int) -> list[ProvenRange]:
    return [save for save in report.saves if save.first > step and save.written]


def _common_steps(reports: Sequence[AttemptReport], limit: int | None) -> Iterator[int]:
    """Give the steps that end a range in which all PCs have a save, the newest first.

    A PC that has trained past the first save without writing is one that does not save. It holds nothing back.
    """
    first_saved = min((save.first for report in reports for save in report.saves if save.written), default=0)
    savers = [each for each in reports if each.save_count or (each.steps and each.saves[-1].last < first_saved)]
    ends = {save.last if limit is None else min(save.last, limit) for report in reports for save in report.saves}
    return (step for step in sorted(ends, reverse=True) if all(step <= _save_at(each, step).last for each in savers))


def is_restorable(reports: Sequence[AttemptReport], step: int) -> bool:
    return all(_save_at(report, step).is_restorable for report in reports)


def _usual_shapes(reports: Sequence[AttemptReport], step: int) -> list[Shape]:
    """Describe the saves up to a step. Parts on different PCs belong together if written at the same steps."""
    parts = [
        (before.last, save.first, save.written)
        for report in reports
        for before, save in pairwise(report.saves)
        if save.written and save.first <= step
    ]
    saves: list[list[Shape]] = []
    written_by = -1
    for after, by, shape in sorted(parts, key=lambda part: part[0]):
        saves += [[]] if after >= written_by else []
        saves[-1].append(shape)
        written_by = max(written_by, by)
    shapes = [*reports[0].earlier_shapes, *map(joined, saves)]
    newest = {frozenset(shape): index for index, shape in enumerate(shapes)}
    return [shapes[index] for index in sorted(newest.values())[-_MOST_SHAPES:]]


def _unfinished_shard_folders(reports: Sequence[AttemptReport]) -> set[bytes]:
    """Find shards that lack their index. Rank 0 writes that, so without its report none is known to."""
    if all(report.attempt.rank for report in reports):
        return set()
    finished = {folder for report in reports for folder in report.finished_folders}
    return {folder for report in reports for folder in report.shard_folders} - finished


def _has_an_end_that_counts(reports: Sequence[AttemptReport], step: int) -> bool:
    """Say whether all that has been written after a step looks like one more whole save."""
    later = [_later_saves(report, step) for report in reports]
    files = [item for report in reports for item in report.unproven.items()]
    if not (files or any(later)):
        return not any(report.has_deleted_its_last_save for report in reports)
    if any(len(saves) + bool(report.unproven) > 1 for report, saves in zip(reports, later, strict=True)):
        return False
    unfinished = _unfinished_shard_folders(reports)
    for path, file in files:
        is_closed = file.soundness == "whole" or not file.was_open
        if (
            file.soundness == "broken"
            or not is_closed
            or (formats.is_shard(path) and os.path.dirname(path) in unfinished)
        ):
            return False

    usual = _usual_shapes(reports, step)
    known = {name for shape in usual for name in shape}
    usual += [shape for report in reports for shape in report.found_shapes if known.isdisjoint(shape)]
    proven = [save.written for saves in later for save in saves]
    kinds = [({pattern(path): FileGroup([file.size], file.soundness == "whole")}, file) for path, file in files]
    # Saves may follow each other too fast to be seen. Then what came after the last step has to be one by itself.
    last_only = [kind for kind, file in kinds if file.is_after_the_last_step]
    wholes = [[kind for kind, _ in kinds], *([last_only] if last_only else [])]
    return all(is_complete(joined([*proven, *parts]), usual) for parts in wholes)


def _layout(reports: Sequence[AttemptReport]) -> Layout:
    return max((report.layout for report in reports), key=lambda layout: layout.ranks)


def _saves_in_all(reports: Sequence[AttemptReport]) -> int:
    return max(report.save_count + bool(report.unproven) for report in reports)


def _by_formats(reports: Sequence[AttemptReport], as_it_is: Verdict, earlier: Verdict | None) -> Verdict:
    broken = {path for report in reports for path in report.broken} | _unfinished_shard_folders(reports)
    saves = max(report.save_count for report in reports) if broken else as_it_is.saves
    return replace(
        as_it_is, is_proven=False, broken=sorted({*broken, *(earlier.broken if earlier else ())}), saves=saves
    )


def _limit(reports: Sequence[AttemptReport], earlier: Verdict | None) -> int | None:
    """Give the last step that a PC which saves, and is not there now, is known to have."""
    if earlier and earlier.step is not None:
        return earlier.step
    agreed = max((report.agreed for report in reports), key=lambda each: each.step)
    return agreed.step if set(agreed.ranks) - {report.attempt.rank for report in reports} else None


def _by_steps(reports: Sequence[AttemptReport], as_it_is: Verdict, limit: int | None) -> Verdict | None:
    """Judge by the proven saves. None if that would take a save of which there is no copy."""
    common = list(_common_steps(reports, limit))
    restorable = [step for step in common if is_restorable(reports, step)]
    if not common:
        return None
    has_more = any(report.unproven or _later_saves(report, common[0]) for report in reports)
    if not (has_more and limit is not None) and _has_an_end_that_counts(reports, common[0]):
        kept, verdict = common[0], as_it_is
    elif restorable and (restorable[0] == common[0] or not any(report.lacks_room for report in reports)):
        kept, has_more = restorable[0], False
        saves = max(report.save_count - len(_later_saves(report, kept)) for report in reports)
        verdict = replace(as_it_is, step=kept, saves=saves)
    else:
        return None
    saved_at = (save.first for report in reports for save in report.saves if save.written and save.first <= kept)
    written_at = kept + 1 if has_more else max(saved_at, default=0)
    step_before = next((step for step in restorable if step < written_at), None)
    return replace(verdict, step_before=step_before, shapes=_usual_shapes(reports, kept))


def back_to(step: int, saves: int, reports: Sequence[AttemptReport]) -> Verdict:
    """Give the verdict on an attempt of which the job goes on from this step, and so keeps this many saves."""
    ranks, layout = [report.attempt.rank for report in reports], _layout(reports)
    return Verdict(
        step, saves=saves, steps=step, shapes=_usual_shapes(reports, step), ranks=ranks, layout=layout, is_final=True
    )


def judge(reports: Sequence[AttemptReport], earlier: Verdict | None = None) -> Verdict:
    """Judge one attempt. `earlier` is the verdict that others of its PCs have had already."""
    ranks, steps = [report.attempt.rank for report in reports], max(report.steps for report in reports)
    as_it_is = Verdict(saves=_saves_in_all(reports), steps=steps, shapes=_usual_shapes(reports, steps), ranks=ranks)
    as_it_is = replace(as_it_is, layout=_layout(reports))
    if earlier and (earlier.is_final or (earlier.is_proven and set(ranks) <= set(earlier.ranks))):
        return earlier
    if any(report.has_succeeded for report in reports):
        return as_it_is
    can_prove = steps and all(report.can_prove for report in reports if report.save_count or report.unproven)
    by_steps = _by_steps(reports, as_it_is, _limit(reports, earlier)) if can_prove else None
    return by_steps or _by_formats(reports, as_it_is, earlier)
