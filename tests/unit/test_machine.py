"""The state machine, as a table: what it has observed, and what it then does."""

import signal

import pytest

from wslddp import events, interrupts, patience
from wslddp.controller import actions as act
from wslddp.controller import machine
from wslddp.controller import observations as obs
from wslddp.controller.status import Rules, Status
from wslddp.controller.supervision import TO_FOLLOW, TO_STOP
from wslddp.findings import finding
from wslddp.jobs.result import AttemptResult
from wslddp.jobs.spec import Retry

BOTH = ("A", "B")
OFF = finding("remote-off", "B", host="B", address="b")
PASSWORD = finding("winrm-wrong-password", "B", host="B", user="u")
CONFLICT = finding("folder-missing", "B", folder="~/ft")
LEFT_BEHIND = finding("job-failed", "B", how="has kept its results")
OBSERVATIONS = {
    "behind": [obs.Behind("1")],
    "turn": [obs.OurTurn()],
    "busy": [obs.Busy("a free PC")],
    "off": [obs.Obstructed([OFF])],
    "password": [obs.Obstructed([PASSWORD])],
    "conflict": [obs.Obstructed([CONFLICT])],
    "gathered": [obs.Gathered()],
    "prepared": [obs.Gathered(), obs.Prepared(BOTH, BOTH)],
    "trains": [obs.Gathered(), obs.Prepared(BOTH, BOTH), obs.PartStarted("A", BOTH), obs.PartStarted("B", BOTH)],
    "A-starts": [obs.PartStarted("A", BOTH)],
    "A-ends": [obs.PartEnded("A")],
    "B-fails": [obs.PartEnded("B", has_failed=True)],
    "B-vanishes": [obs.PartEnded("B", is_lost=True)],
    "B-silent": [obs.PartSilent("B", 1)],
    "B-long-silent": [obs.PartSilent("B", patience.CONTROLLER)],
    "B-heard": [obs.PartHeard("B")],
    "paused": [obs.Obstructed([finding("pc-paused", "B", host="B", until="21:30")])],
    "C-is-ready": [obs.TimeToGrow(("C",))],
    "owner-is-back": [obs.Signalled(interrupts.LEAVE)],
    "tick": [obs.Tick()],
    "collected": [obs.Collected()],
    "results-away": [obs.NotCollected([OFF], LEFT_BEHIND)],
    "stop": [obs.Signalled(interrupts.STOP)],
    "ctrl-c": [obs.Signalled(signal.SIGINT)],
    "shutdown": [obs.Signalled(signal.SIGTERM)],
}
RESULTS = {
    "succeeds": AttemptResult(0, [], reason="succeeded"),
    "loses-a-pc": AttemptResult(1, [], reason="pc-lost"),
    "saves-and-loses-a-pc": AttemptResult(1, [], reason="pc-lost", has_saved=True),
    "B-is-taken-back": AttemptResult(1, [], reason="resize"),
    "crashes": AttemptResult(1, [], reason="script-failed"),
    "has-a-bug": AttemptResult(1, [], reason="script-failed", would_repeat=True),
    "is-stopped-on-B": AttemptResult(1, [], reason="stopped"),
    "does-not-meet": AttemptResult(1, [finding("peer-not-running", "B", seconds=120, command="c")]),
}


def play(course, *, retry=0, queues=False, collects=False, **more):
    """Give the steps that follow from a course of words. A number lets that many seconds pass."""
    status, now = Status(Rules("A", Retry(retry, wait=1000), queues, collects, **more)), 0
    steps = [machine.next_step(status, obs.Submitted(), now)]

    def observe(seen):
        assert steps[-1].task, "the job has ended already"
        steps.append(machine.next_step(steps[-1].status, seen, now))

    for word in course.split():
        if word.isdecimal():
            now += int(word)
        elif word in RESULTS:
            for part in steps[-1].status.running_parts:
                observe(obs.PartEnded(part.pc, has_failed=bool(RESULTS[word].status)))
            assert isinstance(steps[-1].task, act.Conclude)
            observe(obs.Concluded(RESULTS[word]))
        else:
            for seen in OBSERVATIONS[word]:
                observe(seen)
    return steps


def done_in(steps, kind):
    return [action for step in steps for action in step.actions if isinstance(action, kind)]


def sentences(steps):
    told = [action.event for action in done_in(steps, act.Tell)]
    return [events.in_words(event) for event in told if isinstance(event, events.Milestone) and events.in_words(event)]


RETRY, QUEUE, SHARE = {"retry": 2}, {"queues": True}, {"collects": True}
MIN_PCS = {"resizes": True}


@pytest.mark.parametrize(
    ("options", "course", "state", "status", "attempts", "why_not_again"),
    [
        ({}, "trains succeeds", "finished", 0, 1, None),
        ({}, "trains loses-a-pc", "failed", 1, 1, None),
        ({}, "off", "failed", 1, 0, None),
        ({}, "prepared does-not-meet", "failed", 1, 0, None),
        ({}, "prepared A-starts loses-a-pc", "failed", 1, 1, None),
        ({}, "stop", "stopped", 143, 0, None),
        ({}, "gathered ctrl-c", "stopped", 130, 0, None),
        (RETRY, "off", "failed", 1, 0, None),
        (RETRY, "trains loses-a-pc off off conflict trains succeeds", "finished", 0, 2, None),
        (RETRY, "trains loses-a-pc prepared does-not-meet trains succeeds", "finished", 0, 2, None),
        (RETRY, "trains loses-a-pc trains loses-a-pc off trains loses-a-pc", "failed", 1, 3, "used-up"),
        (RETRY, "trains has-a-bug", "failed", 1, 1, ""),
        (RETRY, "trains loses-a-pc password", "failed", 1, 1, None),
        (RETRY, "trains loses-a-pc off 1001 off", "failed", 1, 1, "waited"),
        (RETRY, "trains loses-a-pc 900 trains loses-a-pc 900 off trains succeeds", "finished", 0, 3, None),
        (RETRY, "trains is-stopped-on-B", "stopped", 1, 1, None),
        (RETRY, "trains stop loses-a-pc", "stopped", 143, 1, None),
        (RETRY, "trains B-fails stop loses-a-pc", "stopped", 143, 1, None),
        (RETRY, "trains loses-a-pc off stop", "stopped", 143, 1, None),
        (RETRY, "trains shutdown loses-a-pc", "failed", 143, 1, None),
        (RETRY, "trains shutdown stop loses-a-pc", "stopped", 143, 1, None),
        (RETRY, "trains ctrl-c shutdown loses-a-pc", "stopped", 130, 1, None),
        (QUEUE, "behind turn busy 99999 turn off turn trains succeeds", "finished", 0, 1, None),
        (QUEUE, "turn off 1001 turn off", "failed", 1, 0, "waited"),
        (QUEUE, "turn password", "failed", 1, 0, None),
        (QUEUE, "turn gathered conflict", "failed", 1, 0, None),
        (QUEUE, "behind stop", "stopped", 143, 0, None),
        (QUEUE, "turn trains has-a-bug", "failed", 1, 1, None),
        (QUEUE | RETRY, "turn trains loses-a-pc turn busy 99999 turn trains succeeds", "finished", 0, 2, None),
        ({}, "trains B-is-taken-back", "failed", 1, 1, None),
        ({"is_a_part": True}, "trains B-is-taken-back", "stopped", 1, 1, None),
        ({"is_a_part": True}, "gathered owner-is-back", "stopped", 143, 0, None),
        (RETRY, "trains B-is-taken-back " * 5 + "trains crashes " * 2 + "trains succeeds", "finished", 0, 8, None),
        (RETRY, "trains B-is-taken-back " + "trains crashes " * 3, "failed", 1, 4, "used-up"),
        (RETRY, "trains B-is-taken-back paused 99999 paused 900 off trains succeeds", "finished", 0, 2, None),
        (RETRY, "trains B-is-taken-back paused 1010 off", "failed", 1, 1, "waited"),
        (QUEUE, "turn paused 99999 turn paused turn trains succeeds", "finished", 0, 1, None),
        (MIN_PCS, "off", "failed", 1, 0, None),
        (MIN_PCS, "trains loses-a-pc off trains C-is-ready crashes trains succeeds", "finished", 0, 3, None),
        (MIN_PCS, "trains C-is-ready succeeds", "finished", 0, 1, None),
        (MIN_PCS, "trains C-is-ready stop loses-a-pc", "stopped", 143, 1, None),
        (MIN_PCS, "trains B-fails C-is-ready crashes", "failed", 1, 1, None),
        (MIN_PCS, "trains saves-and-loses-a-pc " * 30 + "trains succeeds", "finished", 0, 31, None),
        (MIN_PCS, "trains loses-a-pc " * 11, "failed", 1, 11, None),
        (SHARE, "trains succeeds collected", "finished", 0, 1, None),
        (SHARE, "trains succeeds results-away", "failed", 1, 1, None),
        (SHARE, "trains stop loses-a-pc collected", "stopped", 143, 1, None),
        (SHARE, "trains succeeds stop", "stopped", 143, 1, None),
        (SHARE, "trains shutdown loses-a-pc", "failed", 143, 1, None),
        (SHARE, "stop", "stopped", 143, 0, None),
        (SHARE | RETRY, "trains succeeds results-away results-away collected", "finished", 0, 1, None),
        (SHARE | RETRY, "trains succeeds results-away 1001 results-away", "failed", 1, 1, None),
    ],
)
def test_how_a_job_ends(options, course, state, status, attempts, why_not_again):
    last = play(course, **options)[-1]
    result = last.status.result
    assert (last.task, last.status.public_state, result.status, last.status.attempts) == (None, state, status, attempts)
    assert next((item.variant for item in result.findings if item.code == "not-retried"), None) == why_not_again
    assert act.ReleasePcs() in last.actions and act.LeaveQueue() in last.actions
    if state == "stopped" and "is_a_part" not in options:
        assert [item for item in result.findings if item.severity == "error"] == []


TERMINATE, STOP = act.SignalParts(signal.SIGTERM), act.SignalParts(interrupts.STOP)


@pytest.mark.parametrize(
    ("course", "actions", "task"),
    [
        ("trains 99999 tick", [], act.Listen),
        ("trains A-ends 99999 tick", [], act.Listen),
        (f"trains 100 B-fails {TO_FOLLOW - 1} tick", [], act.Listen),
        (f"trains 100 B-fails {TO_FOLLOW} tick", [TERMINATE], act.Listen),
        ("prepared B-fails 2 tick", [TERMINATE], act.Listen),
        ("trains B-vanishes", [TERMINATE], act.Listen),
        (f"trains B-vanishes {TO_STOP} tick", [TERMINATE], act.Conclude),
        ("trains B-long-silent", [], act.Listen),  # A trains with B, and would notice its loss
        ("prepared B-silent", [], act.Listen),
        ("prepared B-long-silent", [act.GiveUpOn("B"), TERMINATE], act.Listen),
        ("trains A-ends B-long-silent", [act.GiveUpOn("B")], act.Conclude),
        ("trains C-is-ready C-is-ready", [act.SignalParts(interrupts.RESIZE)], act.Listen),
        ("trains B-silent C-is-ready", [], act.Listen),
        ("trains stop", [STOP], act.Listen),
        ("trains ctrl-c stop", [STOP, STOP], act.Listen),
        ("trains shutdown shutdown", [TERMINATE], act.Listen),
        ("trains B-silent stop A-ends", [STOP], act.Conclude),
        ("trains B-silent B-heard stop A-ends", [STOP], act.Listen),
    ],
)
def test_when_parts_are_stopped_and_given_up(course, actions, task):
    steps = play(course)
    assert (done_in(steps, act.SignalParts | act.GiveUpOn), type(steps[-1].task)) == (actions, task)


@pytest.mark.parametrize(
    ("options", "course", "said"),
    [
        (
            RETRY,
            "trains loses-a-pc off off off conflict conflict",
            [
                "Attempt 2 of 3 starts as soon as every PC is ready.",
                "Waiting for B to come back.",
                "The job starts again as soon as that is out of the way.",
            ],
        ),
        (
            MIN_PCS | RETRY,
            "trains B-is-taken-back paused paused trains C-is-ready loses-a-pc trains crashes",
            [
                "Attempt 2 starts as soon as enough PCs are ready. That uses up no retry.",
                "Waiting for B, which its owner has taken back until 21:30.",
                "The script has saved, so attempt 3 takes C in. That uses up no retry.",
                "Attempt 4 of 5 starts as soon as every PC is ready.",
            ],
        ),
        (
            QUEUE,
            "behind turn busy turn busy",
            ["Waiting for job 1, which is ahead in the queue.", "Waiting for a free PC."],
        ),
    ],
)
def test_each_obstacle_is_told_of_once(options, course, said):
    assert sentences(play(course, **options)) == said


def test_an_obstacle_that_the_user_has_to_mend_is_tried_ever_less_often():
    steps = play("trains loses-a-pc" + " conflict" * 9, **RETRY)
    assert [step.pause for step in steps[-9:]] == [1, 2, 4, 8, 16, 32, 60, 60, 60]


def test_a_job_that_goes_back_to_the_queue_holds_no_pc():
    last = play("turn trains loses-a-pc", **QUEUE, **RETRY)[-1]
    assert (last.status.phase, last.status.public_state, last.task) == ("queued", "waiting", act.AskForTurn())
    assert act.ReleasePcs() in last.actions
