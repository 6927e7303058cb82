"""A seat's view of one remote, whose real agent is in this process."""

import os
from types import SimpleNamespace

from tests.unit.folders import Line
from wslddp import events
from wslddp.controller.reach import Reached
from wslddp.controller.roster import Invited, Roster
from wslddp.group.members import Group, Member, no_progress
from wslddp.jobs.reporter import Reporter
from wslddp.jobs.spec import Choice
from wslddp.settings import Remote, Settings
from wslddp.torchrun import pythons


class Seat:
    """The present folder is the project. It is made anew for each command, as a roster is."""

    def __init__(self, there, python="", typed=(), **limits):
        self.line, self._events = Line(there, **limits), []
        self.reporter = Reporter("SEAT", self._events.append)
        group = Group(Member("SEAT", None, None), (), "", no_progress)
        self.box = Member("BOX", Remote("ssh", "", "BOX"), None)
        group.remotes, group.members = (self.box.remote,), [group.seat, self.box]
        host = SimpleNamespace(name="SEAT", state=SimpleNamespace(settings=Settings()))
        host.python = lambda _: pythons.find(os.fspath(python), "")
        self.roster = Roster(group, host, Invited(group.remotes, Choice(), pythons=typed))
        self.roster._names = lambda member: (member.label,)
        self.roster.members, self.roster.reached = group.members, {self.box: Reached(self.line, self.line.welcome)}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.line.__exit__()

    @property
    def said(self):
        return "\n".join(each.text for each in self._events if isinstance(each, events.Paragraph))

    @property
    def findings(self):
        return [*self.roster.errors, *self.reporter.warnings]

    @property
    def codes(self):
        return [f"{item.code}:{item.variant}".rstrip(":") for item in self.findings]
