"""What clean shows and asks."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import NoReturn

from wslddp.cli import group_screen
from wslddp.cli.screen import Screen
from wslddp.controller.clean import Cleaning
from wslddp.controller.reach import Connections
from wslddp.files.leftovers import Leftover
from wslddp.findings import Problem
from wslddp.group.members import Group, Member
from wslddp.settings import Remote
from wslddp.text import byte_size
from wslddp.transport.pc import this_pc


def _text(path: bytes) -> str:
    return path.decode(errors="replace")


def _show(screen: Screen, found: Mapping[Member, Sequence[Leftover]], homes: Mapping[Member, str]) -> None:
    for member, leftovers in found.items():
        total = (
            byte_size(sum(each.size for each in leftovers))
            if leftovers
            else "nothing is set aside, cached or installed"
        )
        screen.say(f"{member.label}: {total}")
        home = os.path.join(homes[member], "")
        for each in leftovers:
            path = f"~/{_text(each.path).removeprefix(home)}" if _text(each.path).startswith(home) else _text(each.path)
            screen.verbatim(f"{byte_size(each.size):>7}  {each.kind:<9}  {path}", 2)


def _confirm(screen: Screen, leftovers: Sequence[Leftover]) -> None:
    if any(each.kind == "set aside" for each in leftovers):
        screen.say("What is set aside may be the last copy of a checkpoint or of an edit.")
    if not screen.confirm(f"Delete all of that, {byte_size(sum(each.size for each in leftovers))}, for good?"):
        raise Problem("not-confirmed")


def clean(screen: Screen, remotes: Sequence[Remote], *, yes: bool, dry_run: bool) -> NoReturn:
    group = Group(Member(screen.pc, None, this_pc()), remotes, "", group_screen.progress_on(screen))
    deleted: set[tuple[Member, bytes]] = set()
    with closing(Connections()) as connections:
        cleaning = Cleaning(group, connections)
        found = cleaning.find()
        _show(screen, found, cleaning.homes)
        everything = [(member, each) for member in found for each in found[member]]
        if everything and not dry_run:
            screen.say()
            if not yes:
                _confirm(screen, [each for _, each in everything])
            deleted = cleaning.delete(found)
            sizes = [each.size for member, each in everything if (member, each.path) in deleted]
            rest = " The rest is in use, or could not be deleted." if len(sizes) < len(everything) else ""
            screen.say(f"Deleted {byte_size(sum(sizes))}.{rest}")
    screen.fields["leftovers"] = [
        {
            "pc": member.label,
            "path": _text(each.path),
            "kind": each.kind,
            "bytes": each.size,
            "deleted": (member, each.path) in deleted,
        }
        for member, each in everything
    ]
    screen.findings(failures := [item for member in group.members for item in member.failures])
    screen.finish(failures)
