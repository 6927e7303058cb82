"""The network's layers, for verify and for run: meet, listen, test each other, and judge."""

import asyncio
import os
import socket
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from wslddp.findings import Finding, finding, has_error
from wslddp.findings.kind import Severity
from wslddp.linux import hardware
from wslddp.network import Adapter, is_loopback, within
from wslddp.peers.meeting import Meeting
from wslddp.peers.tasks import in_thread
from wslddp.ports import DEFAULT_PORTS, rendezvous_ports
from wslddp.verify import (
    holders,
    interfaces,
    judge_addresses,
    judge_container,
    judge_names,
    judge_path,
    judge_ports,
    ray,
    reports,
)
from wslddp.verify.host import ThisPc, plain_name
from wslddp.verify.interfaces import GLOO, NCCL
from wslddp.verify.observer import Observer
from wslddp.verify.reports import Profile, Sighting, Sightings, Verdict
from wslddp.verify.situation import Other, Situation
from wslddp.windows import power

_SAMPLES = 32  # so that a blocked tenth of the range holds three
_ASK_WINDOWS_AFTER = 1  # seconds without meeting
_VERDICT_WITHIN = 300  # a peer may be asking its user for a password


@dataclass
class Result:
    # In the order of ranks: by address as text, as c10d has it.
    profiles: dict[str, Profile] = field(default_factory=dict)
    sightings: dict[str, dict[str, Sighting]] = field(default_factory=dict)  # by observer, then by PC
    findings: dict[str, list[Finding]] = field(default_factory=dict)
    seconds: float = 0

    def open_ports(self, member: str) -> list[int]:
        """Its rendezvous ports that everyone has reached."""
        views = [seen[member] for seen in self.sightings.values() if member in seen]
        return [
            port for port in self.profiles[member].ports if all(v.address and port not in v.failures for v in views)
        ]


class Survey:
    def __init__(
        self, host: ThisPc, command: Literal["verify", "run"], typed_ports: tuple[int, ...], launcher: str = ""
    ) -> None:
        self.host, self.launching = host, command == "run"
        self.meeting = Meeting(host, command, host.peers)
        self._observer = Observer(self.meeting, host, briefly=self.launching)
        settings, stored = host.state.settings, host.state.journal
        self.meeting_ports = rendezvous_ports((*typed_ports, *settings.ports))
        usual = stored.target.ports if stored else self.meeting_ports
        self.ports: dict[int, Severity] = {
            port: "warning" if port == DEFAULT_PORTS[1] and not typed_ports else "error"
            for port in typed_ports or usual
        }
        self._for_ray = not self.launching and (launcher or settings.launcher) == "ray"
        self._held: dict[int, str] = {}
        self._samples: list[int] = []

    async def listen_on_loopback(self) -> int:
        """Listen on one port, since two sessions on one PC cannot share theirs.

        It is one of torchrun's own if that is free, because mirrored WSL treats a fixed port in a way of its own.
        """
        door = self.meeting.door
        port = await door.open(DEFAULT_PORTS[0]) or await door.open(DEFAULT_PORTS[1]) or await door.open(0, "127.0.0.1")
        self.meeting_ports, self.ports = (port,), {port: "error"}
        return port

    async def open_ports(self) -> None:
        """Before and after the meeting, since a job that holds a port may end while we wait."""
        self._held = {
            port: self._held.get(port, "") for port in self.meeting_ports if not await self.meeting.door.open(port)
        }

    async def meet(
        self, seconds: float, quick: bool, on_tick: Callable[[float], None], ports: tuple[int, ...] = ()
    ) -> None:
        """`ports` are the peers', where they differ from ours."""
        host = self.host
        if not host.knows_its_address:
            host.examine()

        def tick(waited: float) -> None:
            if waited > _ASK_WINDOWS_AFTER:
                host.examine()
            on_tick(waited)

        host.resolver.ask_own_name()
        await self.open_ports()
        await self.meeting.meet(ports or self.meeting_ports, seconds, quick, tick)

    def label(self, member: str) -> str:
        """Its name, with its address if another PC has that name too."""
        meeting, name = self.meeting, self.meeting.name_of(member)
        twins = [other for other in meeting.members if meeting.name_of(other) == name]
        addresses = meeting.members[member].greeting.addresses if len(twins) > 1 and self.host.pc else ()
        return f"{name} ({addresses[0]})" if addresses else name

    def lan(self) -> Adapter | None:
        known = [address for member in self.meeting.others for address in self._observer.known_addresses(member)]
        return self.host.lan(known or [address for peer in self.host.peers for address in self.host.locate(peer)])

    def interface(self) -> str:
        """The one that has the LAN address. Behind NAT there is none until setup adds it."""
        lan = self.lan()
        return interfaces.holder(self.host.interfaces, lan.address) if lan else ""

    def situation(self, others: tuple[Other, ...] = ()) -> Situation:
        host, resolver, lan = self.host, self.host.resolver, self.lan()
        interface = self.interface()
        env = {**os.environ, **({GLOO: interface, NCCL: f"={interface}"} if self.launching and interface else {})}
        names = [host.state.name, *(name for o in others for name in (o.typed.name, o.profile.full_name, o.calls_us))]
        for port in self._held.keys() & self.ports.keys():
            self._held[port] = self._held[port] or holders.holder([port])
        return Situation(
            self.label(self.meeting.id) if self.meeting.members else host.name,
            host.name,
            host.state,
            lan,
            interface,
            interfaces.gloo_advert(host.interfaces, env, resolver.addresses(socket.gethostname())),
            interfaces.nccl_advert(host.interfaces, *interfaces.nccl_setting(env)),
            self.ports,
            tuple(host.peers),
            others,
            self._held,
            holders.range_holder(host.state.linux.port_range),
            {name: resolver.addresses(name) for name in names},
            resolver.silent,
            gpu=hardware.may_have_gpu(env),
            behind_nat=host.behind_nat,
            intact=host.intact,
            for_ray=self._for_ray,
        )

    def judge(self, others: tuple[Other, ...] = ()) -> list[Finding]:
        """This PC's findings about itself. With no `others`, those that one side can see."""
        here, container = self.situation(others), self.host.container
        notes = [judge_container.judge(container, here.label, wsl=self.host.in_wsl, gpu=here.gpu)] if container else []
        if container and container.own_network and self._is_cut_off(others):
            return notes  # every other fault follows from that, and their remedies are of no use in there
        found = [*judge_ports.judge(here), *judge_addresses.judge(here), *judge_path.judge(here)]
        if self.host.pc and not self.launching:
            found += judge_names.judge(here)
        if self._for_ray:
            found += ray.judge_token(here, ray.token_proof(self.meeting.members))
        # A flaw in the set-up is an error only if a job would feel it.
        harmless = bool(others) and not has_error(found)
        return found + [
            replace(item, pc=here.label, severity="warning" if harmless and item.severity == "error" else item.severity)
            for item in (*self.host.findings, *notes)
            if all(item.code != other.code for other in found)
        ]

    @staticmethod
    def _is_cut_off(others: tuple[Other, ...]) -> bool:
        """Whether a peer could not call this PC, or none has come. Containers on one bridge do reach each other."""
        return not others or any(other.saw.failures or not other.saw.address for other in others)

    async def _open_samples(self) -> None:
        door, linux = self.meeting.door, self.host.state.linux
        if self._samples:
            door.close(*self._samples)
        if not linux.port_range:
            self._samples = [port for _ in range(4) if (port := await door.open(0, "127.0.0.1"))]
            return
        first, last = map(int, linux.port_range.split("-"))
        first, self._samples = max(first, 1024), []
        # As gloo does, on the advertised address: behind NAT, only that shows whether DNAT leads there.
        address = linux.own_address if self.host.behind_nat and linux.own_address else "0.0.0.0"
        for index in range(_SAMPLES):
            wish = first + (last - first) * index // (_SAMPLES - 1)
            for port in range(wish, wish + 4) if index < _SAMPLES - 1 else range(wish, wish - 4, -1):
                if port not in (*self.meeting_ports, *self._samples) and await door.open(port, address):
                    self._samples.append(port)
                    break

    async def _profile(self) -> Profile:
        host = self.host
        host.resolver.ask_own_name()
        if not self.launching:
            await host.resolver.settle()
        await self.open_ports()
        await self._open_samples()
        here = self.situation()
        address = here.lan.address if here.lan else None
        adverts = {a.address for a in (here.gloo, here.nccl) if "." in a.address and not is_loopback(a.address)}
        ipv6 = [each for addresses in host.interfaces.values() for each in addresses if ":" in each and each != "::1"]
        return Profile(
            plain_name(host.resolver.own_full_name),
            address,
            tuple(port for port in self.ports if port not in self._held),
            tuple(self._samples),
            () if host.behind_nat else tuple(sorted(adverts - {address})),
            () if host.behind_nat else tuple(ipv6[:8]),
            here.lan.speed if here.lan else 0,
            tuple([port for port in ray.SAMPLES if self._for_ray and await self.meeting.door.open(port)]),
            ray.token_proof(self.meeting.members) if self._for_ray else "",
            behind_nat=host.behind_nat,
        )

    def _others(self, result: Result) -> tuple[Other, ...]:
        meeting, nothing = self.meeting, Sighting(None, {})
        return tuple(
            Other(
                meeting.name_of(member),
                meeting.search_for(member).peer,
                meeting.rosters[member].calls[meeting.id],
                (
                    *meeting.members[member].greeting.addresses,
                    *self._observer.known_addresses(member),
                    profile.address or "",
                ),
                profile,
                result.sightings[member].get(meeting.id, nothing),
                result.sightings[meeting.id][member],
            )
            for member, profile in result.profiles.items()
            if member != meeting.id
        )

    async def _look_names_up(self, profiles: Mapping[str, Profile]) -> None:
        meeting, host = self.meeting, self.host
        if host.pc and not self.launching:
            called = [meeting.rosters[member].calls[meeting.id] for member in meeting.others]
            names = [*(peer.name for peer in host.peers), *(profiles[m].full_name for m in meeting.others), *called]
            # As a store would see its callers. Behind NAT that is the gateway.
            addresses = [link.remote_address for m in meeting.others for link in meeting.board.links.get(m, ())]
            host.resolver.ask([name for name in names if name and not within(name, "0.0.0.0/0")], addresses)
            await host.resolver.settle()

    async def _round(self, number: int, remarks: "asyncio.Future[list[Finding]]") -> tuple[Result, bool]:
        """Also gives whether a PC has changed meanwhile."""
        meeting, host, board = self.meeting, self.host, self.meeting.board
        if not host.knows_its_address:
            await host.examine()
        examined = host.examining and host.examine().done()
        board.post(f"profile-{number}", await self._profile())
        profiles = await board.gather(f"profile-{number}", Profile, meeting.members, _VERDICT_WITHIN)
        result = Result(dict(sorted(profiles.items(), key=lambda item: item[1].address or "~")))
        lookups = asyncio.ensure_future(self._look_names_up(profiles))
        own_sightings = await self._observer.sightings(profiles)
        await self._observer.move_links(profiles, own_sightings, self.meeting_ports)  # while every PC still listens
        board.post(f"sightings-{number}", own_sightings)
        posted = await board.gather(f"sightings-{number}", Sightings, meeting.members)
        result.sightings = {member: sightings.of for member, sightings in posted.items()}
        await lookups
        own = self.judge(self._others(result))
        failures = any(sighting.failures for sighting in result.sightings[meeting.id].values())
        if not examined and (own or failures or host.examining):
            await host.examine()
            own = self.judge(self._others(result))
        own += await remarks
        board.post(f"verdict-{number}", Verdict(reports.notes(own), again=host.refreshed and not examined))
        verdicts = await board.gather(f"verdict-{number}", Verdict, result.profiles, _VERDICT_WITHIN)
        for member, verdict in verdicts.items():
            theirs = (reports.finding_from(note, self.label(member)) for note in verdict.notes)
            result.findings[member] = own if member == meeting.id else [item for item in theirs if item]
        return result, any(verdict.again for verdict in verdicts.values())

    def _remarks(self) -> list[Finding]:
        windows = self.host.pc and self.host.pc.windows
        seconds = power.sleep_seconds(windows) if windows else 0
        return [finding("windows-sleeps", self.host.name, minutes=round(seconds / 60))] if seconds else []

    async def run(self) -> Result:
        """After the meeting. A PC that mends its drift when a test fails gets one more round."""
        started, remarks = time.monotonic(), in_thread(self._remarks)
        result, again = await self._round(1, remarks)
        if again:
            result, _ = await self._round(2, remarks)
        result.seconds = time.monotonic() - started
        return result
