"""Reach the remote PCs, and find out which of them are there."""

import os
import re
import socket
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

from wslddp import __version__, releases
from wslddp.agent.client import Agent, AgentFailed, NoAgent
from wslddp.agent.messages import Hello, Welcome
from wslddp.files import location
from wslddp.files.project import owner
from wslddp.findings import Finding, Problem, finding
from wslddp.findings.remote import MAY_BE_OFF
from wslddp.group.members import Group, Member
from wslddp.linux import login
from wslddp.names import is_host_name
from wslddp.settings import Remote
from wslddp.tasks import are_done, in_background
from wslddp.transport.pc import Pc

ANSWERS_WITHIN = 12  # seconds, for an agent that has answered before
_TO_CLOSE = 5


@dataclass(frozen=True)
class Reached:
    """A PC that has answered."""

    agent: Agent
    welcome: Welcome

    def from_home(self, path: bytes) -> str:
        """Write a path there as its user would."""
        full, home = os.fsdecode(path), os.fsdecode(self.welcome.home)
        return f"~{full.removeprefix(home)}" if f"{full}/".startswith(f"{home}/") else full

    @property
    def folder(self) -> str:
        """The project's place there."""
        return self.from_home(self.welcome.folder)


def hello_for(project: str, pythons: Iterable[str] = (), conda_name: str = "") -> Hello:
    """Write the greeting that asks a PC where it has a project, and which of these Pythons."""
    places = list(map(os.fsencode, location.places(project)))
    return Hello(places, list(map(os.fsencode, pythons)), conda_name, owner.names_of(project))


def _other_release(theirs: str) -> Problem:
    """Tell the older of the two PCs to upgrade."""
    code = "remote-is-newer" if releases.is_newer_than_ours(theirs) else "remote-too-old"
    return Problem(code, theirs=theirs, ours=__version__, this_pc=socket.gethostname())


def _say_why_no_agent(member: Member) -> NoReturn:
    """Raise the Problem of a PC whose wslddp has not answered: it is out of reach, not installed, or too old."""
    output = login.run(member.pc, ["wslddp", "--version"]).stdout.decode(errors="replace")
    if not (release := re.search(r"wslddp ([0-9]+\.[0-9]+\S*)", output)):
        raise Problem("remote-not-installed")
    if release[1] != __version__:
        raise _other_release(release[1])
    raise Problem("no-answer", program=f"wslddp on {member.label}", reason="it has ended, or is stuck")


class Connections:
    """The seat's agents. They last from one attempt to the next, which keeps their PCs awake while another is away."""

    def __init__(self, start_agent: Callable[[Pc], Agent] = Agent) -> None:
        self._start_agent = start_agent
        self._agents: dict[Remote | None, tuple[Agent, Member]] = {}
        self._is_cut = False

    def agent(self, member: Member) -> Agent:
        """Give the agent on a PC that has been reached; a new one if the last has ended."""
        if self._is_cut:
            raise Problem("remote-lost", host=member.label, reason="the attempt has ended")
        if (agent := self.open_agent(member)) is None:
            agent = self._start_agent(member.pc)
            self._agents[member.remote] = agent, member
        return agent

    def open_agent(self, member: Member) -> Agent | None:
        """Give a PC's agent, if it still has one."""
        agent, _ = self._agents.get(member.remote, (None, None))
        return agent if agent and agent.is_open else None

    def _greet_again(self, member: Member, hello: Hello) -> Welcome | None:
        """Greet a PC through the agent that it has from an earlier attempt. None if there is none any more."""
        if member.remote in self._agents:
            agent, earlier = self._agents[member.remote]
            with suppress(NoAgent, AgentFailed, Problem):
                welcome = agent.ask(hello, Welcome, within=ANSWERS_WITHIN)
                member.pc, member.reached_at = earlier.pc, earlier.reached_at
                return welcome
        return None

    def _greet(self, group: Group, member: Member, hello: Hello) -> Welcome:
        group.connect(member)
        agent = self.agent(member)
        try:
            if (version := agent.version()) != __version__:
                agent.close()
                raise _other_release(version)
            return agent.ask(hello, Welcome)
        except (NoAgent, AgentFailed):
            _say_why_no_agent(member)

    def reach(self, group: Group, hello: Hello) -> dict[Member, Reached]:
        """Greet each remote PC, and label it with its own name."""
        reached = {}

        def greet(member: Member) -> None:
            welcome = self._greet_again(member, hello) or self._greet(group, member, hello)
            member.label = welcome.name if is_host_name(welcome.name) else member.label
            reached[member] = Reached(self.agent(member), welcome)

        group.each("connecting", greet, [member for member in group.active if member.remote], quietly=True)
        return {member: reached[member] for member in group.members if member in reached}

    def keep_only(self, remotes: Collection[Remote | None]) -> list[Future[None]]:
        """Begin to let go of the other PCs' agents. None is this PC."""
        return [in_background(self._agents.pop(each)[0].close) for each in list(self._agents) if each not in remotes]

    def close(self) -> None:
        """Let go of the agents. One that no longer answers is left to end by itself."""
        are_done(self.keep_only(()), _TO_CLOSE)

    def cut(self) -> None:
        """Let go of the agents without waiting, and start no more. That fails what other threads ask of them."""
        self._is_cut = True
        self.keep_only(())


def outdated_serves(reached: Iterable[Member]) -> list[Finding]:
    """Warn of each `wslddp serve` that has outlived an upgrade. These PCs are known to have our version installed."""
    return [
        finding("serve-outdated", member.label, running=member.pc.serve_version, installed=__version__)
        for member in reached
        if member.pc.serve_version not in ("", __version__)
    ]


def as_left_out(member: Member, *, for_now: bool = False) -> Finding:
    """Warn that the job does without a PC that has failed."""
    return finding("left-out", member.label, variant="for-now" * for_now, evidence=member.failures[0].summary)


def why_away(member: Member) -> str:
    """Say in a few words why a PC does not take part."""
    until = member.failures[0].values.get("until") if member.failures else None
    if until or not member.failures or may_be_off(member):
        return f"paused by its owner until {until}" if until else "does not answer"
    return member.failures[0].summary


def may_be_off(member: Member) -> bool:
    return bool(member.failures) and member.failures[0].code in MAY_BE_OFF
