"""Choose the PCs of an attempt among those that the job may use. These are pure functions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

from wslddp.jobs.reservation import Occupant
from wslddp.text import first_few, listed, one_line


@dataclass(frozen=True)
class Candidate:
    """A PC that a job may use."""

    name: str
    has_answered: bool = True
    occupants: Sequence[Occupant] = ()  # the other jobs on it
    is_required: bool = False  # --first names it
    has_run_the_job: bool = False  # in the last attempt, so it has the newest saves

    def is_usable(self, *, only_if_free: bool) -> bool:
        return self.has_answered and not (only_if_free and self.occupants)

    @property
    def merit(self) -> tuple[bool, ...]:
        return self.is_required, self.has_run_the_job, not self.occupants


def choose(candidates: Sequence[Candidate], count: int, *, only_if_free: bool) -> list[int]:
    """Give the places of `count` of the candidates; none if they cannot be had. Of equal ones, the earlier is taken."""
    usable = [place for place, pc in enumerate(candidates) if pc.is_usable(only_if_free=only_if_free)]
    if len(usable) < count or not all(place in usable for place, pc in enumerate(candidates) if pc.is_required):
        return []
    return sorted(sorted(usable, key=lambda place: candidates[place].merit, reverse=True)[:count])


def most_that_fit(places: Sequence[int], sizes: range, fits: Callable[[Sequence[int]], bool]) -> list[int]:
    """Give the largest choice among these places that fits; none if none does. The earlier ones are preferred."""
    choices = (choice for size in reversed(sizes) for choice in combinations(places, size))
    return sorted(next((choice for choice in choices if fits(choice)), ()))


def name_of(job: Occupant, this_pc: str) -> str:
    """Name a job by the number that its controller knows it by."""
    return one_line(f"job {job.job}" if job.controller == this_pc else f"job {job.job} of {job.controller}", 80)


def with_their_commands(jobs: Sequence[Occupant], this_pc: str) -> str:
    return first_few([f"{name_of(job, this_pc)} ({one_line(job.command, 60)})" for job in jobs])


def what_is_awaited(candidates: Sequence[Candidate], count: int, this_pc: str) -> str:
    """Say what a job waits for, in words that follow 'Waiting for'."""
    holders: dict[str, list[str]] = {}
    for pc in candidates:
        for job in pc.occupants:
            holders.setdefault(name_of(job, this_pc), []).append(pc.name)
    jobs = [f"{job} on {listed(pcs)}" for job, pcs in holders.items()]
    if count == len(candidates):
        return f"the end of {first_few(jobs)}"
    wanted = "a free PC" if count == 1 else f"{count} free PCs"
    return f"{wanted}: {first_few(jobs)} {'runs' if len(jobs) == 1 else 'run'}"
