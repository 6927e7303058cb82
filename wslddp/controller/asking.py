"""Put requests to one PC's agent, where its failure is to be a finding."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from wslddp.agent.client import AgentFailed, NoAgent
from wslddp.findings import Problem
from wslddp.group.members import Member
from wslddp.text import byte_size

_BAR = 24  # characters


@contextmanager
def failing_as(member: Member, problem: Callable[[object], Problem]) -> Iterator[None]:
    """Turn a lost connection, or an error of either PC's system, into the Problem that is made from its reason."""
    try:
        yield
    except NoAgent:
        raise problem(f"the connection to {member.label} ended") from None
    except (AgentFailed, OSError) as error:
        raise problem(error) from None


def bar(done: int, size: int) -> str:
    """Show how far a transfer or an install is."""
    marks = "#" * min(_BAR * done // max(size, 1), _BAR)
    return f"[{marks:<{_BAR}}] {byte_size(done)} of {byte_size(size)}"
