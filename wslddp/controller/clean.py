"""Find what wslddp has set aside or cached on every PC, and delete it."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from wslddp.agent.client import AgentFailed, NoAgent
from wslddp.agent.messages import Welcome
from wslddp.controller.reach import Connections, hello_for
from wslddp.files.leftovers import Discard, Inventory, Leftover
from wslddp.findings import Problem
from wslddp.group.members import Group, Member

_Expected = TypeVar("_Expected")


class Cleaning:
    """One `wslddp clean`. A PC that fails has that among its failures, and the others go on."""

    def __init__(self, group: Group, connections: Connections) -> None:
        self._group, self._connections = group, connections
        self._hello = hello_for(os.getcwd())
        self.homes: dict[Member, str] = {}

    def _ask(self, member: Member, request: Any, expected: type[_Expected]) -> _Expected:
        try:
            agent = self._connections.agent(member)
            self.homes[member] = os.fsdecode(agent.ask(self._hello, Welcome).home)
            return agent.ask(request, expected)
        except NoAgent:
            raise Problem("remote-lost", host=member.label, reason="its wslddp has ended") from None
        except AgentFailed as error:
            raise Problem("no-answer", program="The system", reason=error) from None

    def find(self) -> dict[Member, list[Leftover]]:
        found: dict[Member, list[Leftover]] = {}

        def look(member: Member) -> None:
            found[member] = self._ask(member, Inventory(), Inventory).leftovers

        self._connections.reach(self._group, self._hello)
        self._group.each("looking", look, quietly=True)
        return {member: found[member] for member in self._group.members if member in found}

    def delete(self, found: Mapping[Member, Sequence[Leftover]]) -> set[tuple[Member, bytes]]:
        """Give what has been deleted. A cache that a job has begun to use meanwhile stays."""
        deleted: set[tuple[Member, bytes]] = set()

        def delete(member: Member) -> None:
            answer = self._ask(member, Discard([each.path for each in found[member]]), Discard)
            deleted.update((member, path) for path in answer.paths)

        self._group.each("deleting", delete, [member for member in found if found[member]], quietly=True)
        return deleted
