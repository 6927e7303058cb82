"""The controller's work through agents. Here they are fakes that follow a script, or real ones in this process."""

import threading
import time
from contextlib import contextmanager
from unittest.mock import Mock

import pytest

from wslddp import events, interrupts
from wslddp.agent.client import NoAgent
from wslddp.agent.messages import Look
from wslddp.agent.parts import Follow, News
from wslddp.agent.server import AgentServer
from wslddp.controller import observations as obs
from wslddp.controller.parts import Part, Parts
from wslddp.controller.reach import Connections
from wslddp.controller.reports import Reports
from wslddp.controller.reserving import Reservations
from wslddp.findings import finding
from wslddp.group.members import Member
from wslddp.jobs import folder, notes, reservation
from wslddp.jobs.reservation import Occupant, Reservation
from wslddp.settings import Remote

CUT, GONE, UNTIL_A_SIGNAL = "the connection is cut", "the part ends without a word", "nothing until a signal comes"
STARTED = events.Started(["A", "B"])
WARNING = finding("script-must-resume", "A")


def member(name, agent):
    """Give a remote PC. `Connections` is to take its `pc` for its agent."""
    return Member(name, Remote("ssh", "", name), agent)


class ScriptedAgent:
    """An agent whose part's log is a list. It gives one event at a time, from the position that is asked for."""

    is_open = True

    def __init__(self, *log):
        self.log, self.signals, self.cuts = log, [], set()

    def ask(self, request, expected, within):
        if expected is Follow:
            return Follow(b"/jobs/7", (0, 0))
        self.signals += [request.signal] * bool(request.signal)
        place = request.position[1]
        entry = self.log[place]
        if entry == CUT and place not in self.cuts:
            self.cuts.add(place)
            raise NoAgent
        if entry == UNTIL_A_SIGNAL and not self.signals:
            time.sleep(0.01)
            return News(b"", request.position, is_over=False)
        return News(b"" if isinstance(entry, str) else events.to_line(entry), (0, place + 1), is_over=entry == GONE)


def ends(reason, *found):
    conclusion = events.Conclusion(list(found), {}, status=int(reason != "succeeded"), reason=reason)
    return [events.Findings(list(found)), conclusion]


def attempt(**agents):
    """Follow the parts, and stop the others once one is lost. Gives what was seen, shown and concluded."""
    parts, seen, shown = [Part(member(name, agent), Mock()) for name, agent in agents.items()], [], []
    reports = Reports(parts, shown.append)
    following = Parts(parts, Connections(lambda agent: agent), reports.on_event)
    following.start()
    while sum(isinstance(each, obs.PartEnded) for each in seen) < len(parts):
        seen.append(following.listen())
        if isinstance(seen[-1], obs.PartEnded) and seen[-1].is_lost:
            following.signal(interrupts.STOP)
    return [each for each in seen if each != obs.Tick()], shown, reports.result()


def test_a_cut_connection_loses_and_repeats_nothing():
    one, two = events.Output(b"1\n"), events.Output(b"2\n")
    seen, shown, result = attempt(B=ScriptedAgent(STARTED, one, CUT, two, *ends("succeeded")))
    assert [type(each) for each in seen] == [obs.PartStarted, obs.PartSilent, obs.PartHeard, obs.PartEnded]
    assert [(each.pc, each.data) for each in shown if isinstance(each, events.Output)] == [("B", b"1\n"), ("B", b"2\n")]
    assert (result.status, result.reason) == (0, "succeeded")


def test_what_every_pc_says_is_shown_once():
    failure = finding("job-failed", "B", how="failed first")
    log = [events.Findings([WARNING]), STARTED, *ends("script-failed", failure)]
    _, shown, result = attempt(A=ScriptedAgent(*log), B=ScriptedAgent(*log))
    assert [item for each in shown for item in each.items] == [WARNING]
    assert (result.reason, result.findings) == ("script-failed", [failure])


def test_a_part_that_we_have_stopped_is_not_taken_for_the_cause():
    staying = ScriptedAgent(STARTED, UNTIL_A_SIGNAL, *ends("stopped", finding("job-failed", "A", how="was stopped")))
    _, _, result = attempt(A=staying, B=ScriptedAgent(STARTED, GONE))
    assert (staying.signals, result.reason) == ([interrupts.STOP], "pc-lost")
    assert [(item.code, item.pc) for item in result.findings] == [("job-failed", "B")]


@pytest.mark.parametrize(
    ("on_a", "on_b", "reason"),
    [
        ("succeeded", "pc-lost", "succeeded"),
        ("pc-lost", "stopped", "stopped"),
        ("pc-lost", "script-failed", "script-failed"),
        ("pc-lost", "terminated", "pc-lost"),
    ],
)
def test_an_attempt_has_one_reason(on_a, on_b, reason):
    assert attempt(A=ScriptedAgent(STARTED, *ends(on_a)), B=ScriptedAgent(STARTED, *ends(on_b)))[2].reason == reason


def occupant(number):
    return Occupant(token=str(number), controller="SEAT", job=str(number), command="train.py")


class Pc:
    """A PC with a folder of jobs of its own, and the real agent."""

    is_open = True

    def __init__(self, path, home):
        self.path, self.home, self.server = path, home, AgentServer()
        self.is_off = self.is_taken_after_a_look = False

    def ask(self, request, expected=None, within=None):
        if self.is_off:
            raise NoAgent
        with self.home.at(self.path):
            answer = self.server.carry_out(request, None)
            if isinstance(request, Look) and self.is_taken_after_a_look:
                Reservation().take(occupant(9), only_if_free=True)
            return answer

    @property
    def jobs(self):
        return [each.job for each in self.ask(Look("0")).others]


@pytest.fixture
def pcs(tmp_path, monkeypatch):
    home = Home()
    for module in (folder, notes, reservation):
        monkeypatch.setattr(module, "jobs_folder", lambda: home.path)
    return [Pc(tmp_path / name, home) for name in "AB"]


class Home:
    """Which PC's folder of jobs is meant at the moment. The PCs take turns."""

    def __init__(self):
        self.path, self._turn = None, threading.Lock()

    @contextmanager
    def at(self, path):
        with self._turn:
            self.path = path
            yield


def take(pcs, count, *, only_if_free=True):
    """Reserve PCs for job 1. Gives the outcome, the warnings, and the job's reservations."""
    members, warnings = [member(name, pc) for name, pc in zip("AB", pcs, strict=True)], []
    roster = Mock(by_preference=lambda: members, must_be_first=lambda _: False, errors=[])
    reservations = Reservations(occupant(1), Connections(lambda agent: agent), warnings.extend)
    taken = reservations.take(roster, count, (), None, only_if_free=only_if_free)
    return [each.label for each in taken] if isinstance(taken, list) else taken, warnings, reservations


def test_a_queued_job_reserves_all_of_its_pcs_or_none(pcs):
    pcs[1].is_taken_after_a_look = True
    assert take(pcs, 0)[0] == obs.Busy("the end of job 9 on B")
    assert [pc.jobs for pc in pcs] == [[], ["9"]]


def test_a_job_takes_a_pc_that_answers_and_gives_it_back(pcs):
    pcs[0].is_off = True
    taken, _, reservations = take(pcs, 1)
    assert (taken, pcs[1].jobs) == (["B"], ["1"])
    reservations.release()
    assert pcs[1].jobs == []


def test_a_job_that_is_not_queued_is_warned_of_the_other(pcs):
    with pcs[1].home.at(pcs[1].path):
        Reservation().take(occupant(9), only_if_free=True)
    taken, warnings, _ = take(pcs, 0, only_if_free=False)
    assert (taken, [item.summary for item in warnings]) == (["A", "B"], ["B already runs job 9 (train.py)."])
