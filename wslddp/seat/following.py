"""Start each PC's part in a job, and follow it. A connection that drops is made again, and the part goes on."""

import os
import threading
import time
from collections.abc import Callable, Sequence

from wslddp import events
from wslddp.files.saves.agreed import Ranges
from wslddp.findings import Problem
from wslddp.group.agent import AgentFailed, NoAgent
from wslddp.group.everywhere import CONNECTION_LOST, StartedCommand
from wslddp.jobs.folder import Job, JobRecord
from wslddp.jobs.parts import Follow, News, Start
from wslddp.seat.reach import ANSWERS_WITHIN, Connections

_PATIENCE = 75  # seconds without a word. By then a part that depends on us has ended by itself.
_PAUSE = 0.5
_TO_START = 60


class Following:
    """The parts of one attempt."""

    def __init__(
        self,
        commands: Sequence[StartedCommand],
        connections: Connections,
        job: Job,
        part: JobRecord,
        on_save: Callable[[], object],
    ) -> None:
        """`part` is what each PC records of its part in the `job`. `on_save` is called once all PCs have a save."""
        self._commands, self._connections, self._job, self._part = commands, connections, job, part
        self._on_save, self._ranges, self._hearing = on_save, Ranges(), threading.Lock()

    def _start(self, command: StartedCommand) -> Follow:
        member, arguments = command.member, list(map(os.fsencode, command.arguments[1:]))
        inside = b"" if member.remote else os.fsencode(self._job.path)
        request = Start(self._part, arguments, os.fsencode(command.folder), dict(command.variables), inside)
        try:
            return self._connections.agent(member).ask(request, Follow, within=_TO_START)
        except NoAgent:
            raise Problem("remote-lost", host=member.label, reason="it ended before the job began") from None
        except AgentFailed as error:
            raise Problem("no-answer", program=f"wslddp on {member.label}", reason=error) from None

    def _is_watched_by_peers(self, command: StartedCommand) -> bool:
        """Say whether another PC that we hear from trains with this one, and so will notice if it is lost."""
        others = (each for each in self._commands if each is not command)
        return any(each.has_started_torchrun and each.status is None and not each.is_out_of_touch for each in others)

    def _next_news(self, command: StartedCommand, request: Follow) -> News | None:
        """Ask until the PC answers. None if we are to stop meanwhile. Raises Problem if it stays away."""
        deadline, member = time.monotonic() + _PATIENCE, command.member
        while True:
            try:
                news = self._connections.agent(member).ask(request, News, within=ANSWERS_WITHIN)
            except (NoAgent, AgentFailed, Problem):
                was_out_of_touch, command.is_out_of_touch = command.is_out_of_touch, True
                if command.stop.wait(_PAUSE if was_out_of_touch else 0):
                    return None
                if time.monotonic() > deadline and not self._is_watched_by_peers(command):
                    raise Problem("remote-lost", host=member.label, reason="it no longer answers") from None
            else:
                command.is_out_of_touch = False
                return news

    def _hear(self, command: StartedCommand, event: events.Proven) -> None:
        with self._hearing:
            had_a_save = bool(self._ranges.agreed.step)
            self._ranges.hear(self._part.pcs.index(command.member.label), event.ranges)
            if self._ranges.agreed.step and not had_a_save:
                self._on_save()

    def attend(self, command: StartedCommand, report: Callable[[events.Event], None]) -> int:
        """Run one part, and give its exit status."""
        request, status = self._start(command), None
        while status is None:
            signal = command.signals.pop(0) if command.signals else 0
            request.signal, request.agreed = int(signal), self._ranges.agreed
            if (news := self._next_news(command, request)) is None:
                return CONNECTION_LOST
            if news.is_over:
                raise Problem("job-failed", how="was lost (its wslddp has ended without a word)")
            request.position = news.position
            for event in events.from_lines(news.lines):
                if isinstance(event, events.Proven):
                    self._hear(command, event)
                else:
                    report(event)
                status = event.status if isinstance(event, events.Conclusion) else status
        return status
