"""Watch a running job on every PC: when one fails, stop the rest, and tell each other how it has ended."""

import asyncio
import signal
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeVar

from wslddp import interrupts, tasks
from wslddp.explain.missing_file import missing_file
from wslddp.findings import Finding, finding
from wslddp.jobs.result import AttemptResult
from wslddp.node import failure
from wslddp.node.failure import TorchrunExit
from wslddp.node.missing import JobsFiles
from wslddp.peers.meeting import PeerMeeting
from wslddp.peers.messages import Message
from wslddp.peers.relink import DURING_A_JOB
from wslddp.torchrun.process import Launcher

_Posted = TypeVar("_Posted")
_OWN_GRACE, _GRACE = 35, 5  # seconds to obey a signal; torchrun gives its workers 30
_SETTLE = 1  # seconds for a job to fail by itself, with its own words, after another has


class _Stopping(Message, frozen=True):
    signal: int = 0  # that this PC's wslddp has got; 0 if its torchrun has failed


class _Files(Message, frozen=True):
    """Those of the files that other PCs have missed which this PC has."""

    present: tuple[str, ...]


class JobWatcher:
    """Follows a running job, and stops it here when it fails on any PC."""

    def __init__(
        self,
        meeting: PeerMeeting,
        launcher: Launcher,
        label: Callable[[str], str],
        files: JobsFiles,
        stall: Callable[[], Finding | None],
    ) -> None:
        """`stall` gives the one that is to end the attempt, once there is one."""
        self._meeting, self._posts, self._launcher, self._label = meeting, meeting.posts, launcher, label
        self._files, self._stall, self._signal = files, stall, 0
        self._has_failed = False  # this PC's torchrun has, by itself
        self._lost: dict[str, str] = {}  # why, for each PC. It counts even if that PC's link comes back.

    def _interrupt(self, number: int) -> None:
        """Pass a signal on. A second one from the user does not wait."""
        is_again = bool(self._signal) and interrupts.is_on_purpose(number)
        grace = _GRACE if interrupts.is_for_a_resize(number) else _OWN_GRACE
        self._launcher.signal(interrupts.for_other_programs(number), 0 if is_again else grace)
        self._signal = number if is_again else self._signal or number
        self._posts.post("stopping", _Stopping(number))

    def _of_members(self, topic: str, kind: type[_Posted]) -> dict[str, _Posted]:
        return {each: post for each, post in self._posts.read(topic, kind).items() if each in self._meeting.members}

    def _gone(self) -> dict[str, str]:
        """Say why each PC is gone that has not ended its torchrun. Once ours has failed, no link is waited for."""
        relinker, ends, gone = self._meeting.relinker, self._posts.read("end", TorchrunExit), dict(self._lost)
        for each in (each for each in self._meeting.others if each not in ends):
            if farewell := self._posts.farewell_of(each):
                gone.setdefault(each, farewell.detail or "its wslddp ended")
            elif self._has_failed and relinker.is_out_of_touch(each):
                gone.setdefault(each, relinker.why_out_of_touch(each))
        return gone

    def _is_failing(self) -> bool:
        return bool(self._posts.read("stopping", _Stopping) or self._gone() or self._stall())

    def _have_all_ended(self) -> bool:
        interrupted = (each for each, why in self._posts.read("stopping", _Stopping).items() if why.signal)
        return {*self._posts.read("end", TorchrunExit), *self._gone(), *interrupted} >= self._meeting.members.keys()

    async def _stop_if_others_fail(self, status: "asyncio.Task[int]") -> bool:
        """Wait until torchrun ends or has to, and say whether we have stopped it for another PC's sake."""
        while not (status.done() or self._signal):
            await self._posts.wait(lambda: status.done() or self._is_failing(), None)
            if not (self._signal or await self._posts.wait(status.done, _SETTLE)) and self._is_failing():
                self._lost = self._gone()
                self._launcher.signal(signal.SIGTERM, _GRACE)
                return not self._signal
        return False

    async def run(self, status: "asyncio.Task[int]") -> AttemptResult:
        posts, started = self._posts, time.monotonic()
        self._meeting.relinker.patience = DURING_A_JOB
        status.add_done_callback(lambda _: posts.changed.set())
        with tasks.taking_signals(self._interrupt):
            stopped = await self._stop_if_others_fail(status)
            if own := await status:
                self._has_failed = not stopped
                posts.post("stopping", _Stopping())
            output = failure.last_output(self._launcher.output) if own else ""
            seconds, suspects = round(time.monotonic() - started), self._files.missed(output)
            posts.post("end", TorchrunExit(own, stopped, seconds, output, missing_file(output), suspects))
            # Rank 0 may go on for long, to save the model.
            await posts.wait(lambda: self._have_all_ended() or self._is_failing(), None)
            await posts.wait(lambda: self._have_all_ended() or self._signal, _SETTLE + _GRACE + 5)
            return await self._result(own)

    async def _holders_of_missed_files(self, ends: Mapping[str, TorchrunExit]) -> dict[str, list[str]]:
        """Ask the PCs which of them have the files that a script has not found."""
        if not (missed := {name for end in ends.values() for name in end.missed}):
            return {}
        self._posts.post("has-files", _Files(tuple(filter(self._files.has, missed))))
        await self._posts.wait(lambda: self._posts.read("has-files", _Files).keys() >= ends.keys(), 3)
        answers = self._of_members("has-files", _Files)
        return {path: [self._label(each) for each in answers if path in answers[each].present] for path in missed}

    async def _result(self, own: int) -> AttemptResult:
        label, ends, gone = self._label, self._of_members("end", TorchrunExit), self._gone()
        status = interrupts.exit_status(self._signal) if self._signal else 128 - own if own < 0 else own or 1
        signals = {each: why.signal for each, why in self._of_members("stopping", _Stopping).items() if why.signal}
        signals |= {self._meeting.id: self._signal} if self._signal else {}
        if signals:
            first = next(iter([*(each for each in signals if interrupts.is_on_purpose(signals[each])), *signals]))
            found = [failure.interruption(label(first), signals[first])]
            if interrupts.is_on_purpose(signals[first]):
                return AttemptResult(status, found, reason="stopped")
            if interrupts.is_for_a_resize(signals[first]):
                return AttemptResult(status, found, reason="resize")
            return AttemptResult(status, found, reason="terminated" if self._signal else "pc-lost")
        if gone:
            each, why = next(iter(gone.items()))
            return AttemptResult(
                status, [finding("job-failed", label(each), how=f"was lost ({why})")], reason="pc-lost"
            )
        if not any(end.status for end in ends.values()):
            return AttemptResult(0, [], reason="succeeded")
        if stall := self._stall():
            return AttemptResult(1, [stall], reason="script-failed")
        holders = await self._holders_of_missed_files(ends)
        return replace(failure.explain({label(each): end for each, end in ends.items()}, holders), status=status)
