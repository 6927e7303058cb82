"""verify on every PC from this one."""

from collections.abc import Callable

from wslddp import events, interrupts
from wslddp.agent.parts import StartVerify
from wslddp.controller import observations as obs
from wslddp.controller import reach
from wslddp.controller.loop import Loop
from wslddp.controller.parts import Part, Parts
from wslddp.controller.pcs import Observe, Pcs
from wslddp.controller.reach import Connections
from wslddp.controller.reports import Reports
from wslddp.controller.roster import Invited, Roster
from wslddp.controller.status import Rules, Status
from wslddp.findings import ordered
from wslddp.group.members import Group, Member, ProgressDisplay
from wslddp.jobs.reporter import Reporter
from wslddp.jobs.result import AttemptResult
from wslddp.stored import AnyTextJson
from wslddp.survey.this_pc import ThisPc
from wslddp.transport.pc import this_pc
from wslddp.verify.spec import VerifySpec


class _Verifying(Pcs):
    """The PCs of one verify. It reserves none, and this PC speaks for all."""

    _parts: Parts
    _reports: Reports

    def __init__(
        self, spec: VerifySpec, timeout: float, roster: Roster, reporter: Reporter, on_tick: Callable[[], None]
    ) -> None:
        self._spec, self._timeout, self._roster = spec, timeout, roster
        self._reporter, self._on_tick, self._connections = reporter, on_tick, Connections()

    def gather(self, *, only_if_free: bool) -> obs.Gathered | obs.Obstructed:
        self._connections.agent(self._roster.group.seat)  # which starts while the others are reached
        self._roster.reach(self._connections)
        return obs.Obstructed(ordered(errors)) if (errors := self._roster.errors) else obs.Gathered()

    def prepare(self) -> obs.Prepared:
        roster, names = self._roster, tuple(member.label for member in self._roster.members)
        lacking = [] if self._spec.quick else roster.lacking_environments()
        self._reporter.warn([*lacking, *reach.outdated_serves(roster.members)])
        return obs.Prepared(names, names)

    def start_parts(self, attempt: int) -> None:
        plans = {member: self._roster.plan_for(member, self._timeout) for member in self._roster.members}
        parts = [Part(member, StartVerify(self._spec, AnyTextJson.encode(plan))) for member, plan in plans.items()]
        self._reports = Reports(parts, self._reporter.tell, speaker=parts[0])
        self._parts = Parts(parts, self._connections, self._reports.on_event, self._roster.would_gain_by_install())
        self._parts.start()

    def listen(self, meanwhile: Observe) -> obs.OfTheParts:
        self._on_tick()
        return self._parts.listen()

    def signal_parts(self, number: int) -> None:
        self._parts.signal(number)

    def give_up_on(self, pc: str) -> None:
        self._parts.give_up_on(pc)

    def conclude(self, *, may_try_again: bool) -> AttemptResult:
        self._parts.stop_following()
        return self._reports.result()

    def close(self) -> None:
        self._connections.close()


def everywhere(
    spec: VerifySpec,
    invited: Invited,
    timeout: float,
    show: Callable[[events.Event], None],
    on_tick: Callable[[], None],
    progress: ProgressDisplay,
) -> AttemptResult:
    """Verify on this PC and its remotes. Raises Interrupted if a signal ends that."""
    host = ThisPc.read(invited.peers, allow_none=True)
    roster = Roster(Group(Member(host.name, None, this_pc()), invited.remotes, "", progress), host, invited)
    reporter, signals = Reporter(host.name, show), interrupts.Deferred()
    status = Status(Rules(host.name, lost_after=0))  # a verify ends with its connection
    loop = Loop(status, _Verifying(spec, timeout, roster, reporter, on_tick), reporter, signals)
    signals.take_over()
    result = loop.run()
    if loop.status.signal:
        raise interrupts.Interrupted(loop.status.signal)
    return AttemptResult(result.status, result.findings, [*result.shown, *reporter.warnings], fields=result.fields)
