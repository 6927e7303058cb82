"""The order of the queue, the reservations, and which PCs a job gets."""

import os

import pytest

from wslddp.controller.members import Candidate, choose, what_is_awaited
from wslddp.findings import Problem
from wslddp.jobs import folder, queue, reservation
from wslddp.jobs.reservation import Occupant, Reservation
from wslddp.jobs.spec import Choice


def job(number, controller="A"):
    return Occupant(token=f"{number:x}", controller=controller, job=str(number), command="train.py")


def joined(number, pcs):
    place = queue.Place(str(number), pcs)
    place.join()
    return place


def test_a_job_waits_only_for_earlier_ones_that_may_use_its_pcs():
    places = [joined(number, pcs) for number, pcs in ((8, "A"), (9, "B"), (10, "AB"), (11, "A"), (12, "C"))]
    assert [place.job_ahead() for place in places] == ["", "", "9", "10", ""]
    places[2].leave()
    assert places[3].job_ahead() == "8"
    places[2].join()  # as after a failed attempt
    assert places[3].job_ahead() == "10"


def test_a_full_queue_refuses_a_job():
    places = [joined(number, "A") for number in range(folder.MOST_QUEUED)]
    with pytest.raises(Problem) as raised:
        queue.require_room()
    assert raised.value.finding.code == "queue-full"
    places[0].leave()
    queue.require_room()


def test_a_reservation_lasts_while_any_process_holds_it():
    first, second = Reservation(), Reservation()
    assert first.take(job(1), only_if_free=True) == first.take(job(1), only_if_free=True) == []
    assert (second.take(job(2), only_if_free=True), reservation.occupants_besides("1")) == ([job(1)], [])
    assert (second.take(job(2), only_if_free=False), reservation.occupants_besides("1")) == ([job(1)], [job(2)])
    second.give_up("2")
    of_the_part = os.dup(first.descriptors[0])
    os.close(first.descriptors[0])  # as when the agent ends
    assert reservation.occupants_besides("2") == [job(1)]
    os.close(of_the_part)
    assert reservation.occupants_besides("2") == []


KINDS = {
    "free": {},
    "busy": {"occupants": [job(1)]},
    "off": {"has_answered": False},
    "first": {"is_required": True},
    "busy-first": {"is_required": True, "occupants": [job(1)]},
    "used": {"has_run_the_job": True},
    "busy-used": {"has_run_the_job": True, "occupants": [job(2, "Z")]},
}


def candidates(kinds):
    return [Candidate(name, **KINDS[kind]) for name, kind in zip("ABC", kinds.split(), strict=False)]


@pytest.mark.parametrize(
    ("kinds", "count", "from_the_queue", "at_once"),
    [
        ("free free free", 1, [0], [0]),
        ("busy off free", 1, [2], [2]),
        ("busy off free", 2, [], [0, 2]),
        ("busy off free", 3, [], []),
        ("free free first", 2, [0, 2], [0, 2]),
        ("free busy-first", 1, [], [1]),
        ("free used", 1, [1], [1]),
        ("free busy-used", 1, [0], [1]),
    ],
)
def test_which_pcs_a_job_gets(kinds, count, from_the_queue, at_once):
    assert [choose(candidates(kinds), count, only_if_free=flag) for flag in (True, False)] == [from_the_queue, at_once]


@pytest.mark.parametrize(
    ("kinds", "count", "words"),
    [
        ("busy busy", 2, "the end of job 1 on A and B"),
        ("busy busy-used", 1, "a free PC: job 1 on A and job 2 of Z on B run"),
        ("busy busy free", 2, "2 free PCs: job 1 on A and B runs"),
    ],
)
def test_what_a_job_says_that_it_waits_for(kinds, count, words):
    assert what_is_awaited(candidates(kinds), count, "A") == words


@pytest.mark.parametrize(
    ("first", "options"), [((), {"available": True}), ((), {"local": True}), (("A", "B", "C"), {})]
)
def test_options_that_do_not_go_with_pcs(first, options):
    with pytest.raises(ValueError, match="--pcs 2"):
        Choice.parse(first, (), **{"available": False, "local": False, **options}, count=2)
