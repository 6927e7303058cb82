"""Run one command on every PC."""

import json
import os
import queue
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field

from wslddp import events, interrupts
from wslddp.agent.commands import Attend, CommandOutput, Execute
from wslddp.controller.asking import failing_as
from wslddp.controller.reach import ANSWERS_WITHIN, Connections
from wslddp.controller.roster import Invited, Roster
from wslddp.findings import Finding, Problem, finding
from wslddp.group.members import Group, Member, ProgressDisplay
from wslddp.jobs.reporter import Reporter
from wslddp.survey.this_pc import ThisPc
from wslddp.tasks import are_done, side_by_side
from wslddp.transport.pc import this_pc

_TICK = 0.05  # seconds


@dataclass
class Executed:
    """How a command has ended."""

    statuses: dict[str, int | None] = field(default_factory=dict)  # by PC; None where it is not known
    errors: list[Finding] = field(default_factory=list)
    signal: int = 0  # with which the user has ended it


class _Everywhere:
    """One command on the PCs of a roster. Each is attended by a thread, which waits while the screen is behind."""

    def __init__(self, roster: Roster, connections: Connections, reporter: Reporter) -> None:
        self._roster, self._connections, self._reporter = roster, connections, reporter
        self._output: queue.Queue[events.Output] = queue.Queue(64)
        self._signals: list[int] = []  # for every PC's command
        self.executed = Executed({member.label: None for member in roster.members})

    def _folder_of(self, member: Member) -> bytes:
        """Give the project's folder; empty if a PC has none."""
        if member.remote and not (reached := self._roster.reached[member]).welcome.has_folder:
            note = finding("folder-missing", member.label, severity="warning", variant="exec", folder=reached.folder)
            self._reporter.warn([note])
            return b""
        return os.fsencode(self._roster.folder_of(member))

    def _attend(self, member: Member, request: Execute) -> None:
        ask, signals_sent = self._connections.agent(member).ask, 0
        with (
            member.noting_failures(),
            failing_as(member, lambda why: Problem("remote-lost", host=member.label, reason=why)),
        ):
            answer = ask(request, CommandOutput)
            while True:
                for data, is_error in answer.pieces:
                    self._output.put(events.Output(data, is_error, member.label))
                if answer.status is not None:
                    self.executed.statuses[member.label] = answer.status
                    return
                due = self._signals[signals_sent : signals_sent + 1]
                signals_sent += len(due)
                answer = ask(Attend(*due), CommandOutput, within=ANSWERS_WITHIN)

    def _pass_on(self, number: int, _: object) -> None:
        """Send a signal to every PC. A second one kills."""
        self._signals.append(int(signal.SIGKILL if self._signals else interrupts.for_other_programs(number)))
        self.executed.signal = self.executed.signal or number

    def run(self, argv: Sequence[str], variables: Mapping[str, str], on_tick: Callable[[], None]) -> None:
        roster, words, values = self._roster, list(map(os.fsencode, argv)), json.dumps(variables).encode()
        requests = {
            member: Execute(words, self._folder_of(member), os.fsencode(roster.python_of(member)), values)
            for member in roster.members
            if not member.failures
        }
        for number in interrupts.ending_signals():
            signal.signal(number, self._pass_on)
        attending = side_by_side(lambda member: self._attend(member, requests[member]), requests)
        while not (are_done(attending, 0) and self._output.empty()):
            with suppress(queue.Empty):
                self._reporter.tell(self._output.get(timeout=_TICK))
            on_tick()
        for each in attending:
            each.result()


def everywhere(
    argv: Sequence[str],
    variables: Mapping[str, str],
    invited: Invited,
    reporter: Reporter,
    on_tick: Callable[[], None],
    progress: ProgressDisplay,
) -> Executed:
    """Run a command on this PC and on those of its remotes that answer. Raises Problem."""
    host = ThisPc.read((), allow_none=True)
    group = Group(Member(host.name, None, this_pc()), invited.remotes_to_reach(host), "", progress)
    roster = Roster(group, host, invited)
    with closing(Connections()) as connections:
        connections.agent(group.seat)  # which starts while the others are reached
        roster.reach(connections)
        reporter.warn(roster.lacking_environments())
        (command := _Everywhere(roster, connections, reporter)).run(argv, variables, on_tick)
    executed = command.executed
    failed = {pc: status for pc, status in executed.statuses.items() if status and not executed.signal}
    executed.errors = [*roster.errors, *(finding("command-failed", pc, status=each) for pc, each in failed.items())]
    return executed
