"""One PC's part in a survey: listen, test the peers, judge itself, and exchange the findings."""

import asyncio
import os
import socket
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from wslddp import pairs
from wslddp.findings import Finding, finding
from wslddp.findings.kind import Severity
from wslddp.host import hardware, interfaces, ray
from wslddp.host.interfaces import GLOO, NCCL
from wslddp.network import Adapter, is_address, is_loopback
from wslddp.peers.meeting import PeerMeeting
from wslddp.settings import Peer
from wslddp.setup import order
from wslddp.setup.order import Known
from wslddp.survey import messages, ranks
from wslddp.survey.measurements import Checks, Measurements, MetPeer
from wslddp.survey.messages import Endpoints, OwnFindings, ProbeReport, Reachability
from wslddp.survey.own_ports import OwnPorts
from wslddp.survey.prober import Prober
from wslddp.survey.ranks import Preference
from wslddp.survey.result import SurveyResult
from wslddp.survey.this_pc import ThisPc, plain_name
from wslddp.tasks import in_thread
from wslddp.windows import power

_FOR_A_CHECK, _FOR_A_PREDICTION = 0.3, 3  # seconds that the link is timed for
_ASK_WINDOWS_AFTER = 1  # seconds without meeting
_VERDICT_WITHIN = 300  # a peer may be asking its user for a password


class NetworkSurvey:
    """Meets the peers, and measures every path between the PCs. verify and run both start with one."""

    def __init__(
        self,
        host: ThisPc,
        command: Literal["verify", "run"],
        checks: Checks,
        typed_ports: tuple[int, ...],
        launcher: str = "",
        preference: Preference | None = None,
        *,
        needs_speed: bool = False,
    ) -> None:
        """A survey for `run` is briefer, and leaves out names and the user's choice of interface: run needs neither.

        `needs_speed` times the link for long enough to predict from.
        """
        self.host, self.checks, self.typed_ports = host, checks, typed_ports
        self._for_run = command == "run"
        self._preference = preference or Preference.of(host.saved_order)
        self._for_ray = not self._for_run and (launcher or host.state.settings.launcher) == "ray"
        self._uses_names = not self._for_run and host.pc is not None
        paired = pairs.load() if host.pc else pairs.Pairs()
        self.meeting = PeerMeeting(host, command, host.peers, (*paired.lenders, *paired.borrowers))
        self.own_ports = OwnPorts(self.meeting.listeners, host.state, typed_ports)
        seconds = _FOR_A_PREDICTION if needs_speed else 0 if self._for_run else _FOR_A_CHECK
        self._prober = Prober(self.meeting, host, seconds)
        self._called_at = ""  # where all peers have reached this PC, once that is known
        self._gpus: asyncio.Future[list[int]] | None = None

    async def meet(
        self,
        seconds: float,
        quick: bool,
        on_tick: Callable[[float], None],
        peer_ports: tuple[int, ...] = (),
        close_after: float | None = None,
    ) -> None:
        """Wait until every peer has come. `peer_ports` are where they listen, if not on the same ports as we do."""
        host = self.host
        if not host.knows_its_address:
            host.examine()

        def tick(waited: float) -> None:
            if waited > _ASK_WINDOWS_AFTER:
                host.examine()
            on_tick(waited)

        self._gpus = in_thread(lambda: hardware.visible_gpus(os.environ))
        host.resolver.ask_own_name()
        await self.own_ports.open_rendezvous()
        await self.meeting.meet(peer_ports or self.own_ports.for_meeting, seconds, quick, tick, close_after)
        host.peers = [peer for peer in host.peers if peer not in self.meeting.left_out]

    def hand_ports_over(self) -> None:
        """Stop listening on the ports that torch is about to take."""
        self.meeting.hand_ports_over(self.own_ports.for_meeting)

    def label(self, member: str) -> str:
        """Name a PC for the user: by its name, with its address if another PC has that name too."""
        meeting, name = self.meeting, self.meeting.name_of(member)
        twins = [other for other in meeting.members if meeting.name_of(other) == name]
        addresses = meeting.members[member].greeting.addresses if len(twins) > 1 and self.host.pc else ()
        return f"{name} ({addresses[0]})" if addresses else name

    def _known(self) -> list[Known]:
        """Give all that each member may be called by, in the order of the meeting."""
        meeting, found = self.meeting, []
        for member, introduction in meeting.members.items():
            typed = Peer() if member == meeting.id else self.host.completed(meeting.search_for(member).peer)
            names = filter(None, (*introduction.greeting.names, typed.host_name))
            found.append(Known(tuple(names), (*introduction.greeting.addresses, typed.address)))
        return found

    def require_among_members(self, typed: Sequence[Peer], option: str) -> None:
        """Raise Problem if an option names a PC that is neither here nor left out."""
        order.require_among(
            typed, [*self._known(), *(Known.of(self.host.completed(each)) for each in self.meeting.left_out)], option
        )

    def order_differences(self, result: SurveyResult, severity: Severity) -> list[Finding]:
        names = [self.meeting.name_of(member) for member in result.endpoints]

        def word_for(member: str) -> str:
            name = self.meeting.name_of(member)
            return name if names.count(name) == 1 else result.endpoints[member].address or name

        return ranks.differences(result.endpoints, word_for, severity)

    def lan(self) -> Adapter | None:
        """Choose the adapter that the peers reach this PC by, as far as is known yet."""
        known = [address for member in self.meeting.others for address in self._prober.known_addresses(member)]
        return self.host.lan(known or [address for peer in self.host.peers for address in self.host.locate(peer)])

    def interface(self) -> str:
        """Name the interface whose address the peers call. Behind NAT there is none until setup adds it."""
        lan = self.lan()
        address = self._called_at or (lan.address if lan else "")
        return interfaces.interface_with(self.host.interfaces, address)

    def measure(self, others: tuple[MetPeer, ...] = ()) -> Measurements:
        """Put together all that is known about this PC now."""
        host, resolver, interface = self.host, self.host.resolver, self.interface()
        env = dict(os.environ)
        if self._for_run and interface:
            env |= {GLOO: interface, NCCL: f"={interface}"}
        names = [host.state.linux.hostname]
        for other in others:
            names += [other.typed.host_name, other.endpoints.full_name, other.calls_us]
        return Measurements(
            label=self.label(self.meeting.id) if self.meeting.members else host.name,
            name=host.name,
            state=host.state,
            lan=self.lan(),
            interface=interface,
            gloo=interfaces.gloo_advert(host.interfaces, env, resolver.addresses(socket.gethostname())),
            nccl=interfaces.nccl_advert(host.interfaces, *interfaces.nccl_setting(env)),
            ports=self.own_ports.judged,
            peers=tuple(host.peers),
            others=others,
            port_owners=self.own_ports.owners(),
            free_ports=self.own_ports.free,
            range_owner=self.own_ports.range_owner,
            lookups={name: resolver.addresses(name) for name in names},
            dns_silent=resolver.silent,
            uses_names=self._uses_names,
            gpu=bool(self._gpus and self._gpus.done() and self._gpus.result()),
            behind_nat=host.behind_nat,
            container=host.container,
            setup_findings=tuple(host.findings),
            intact=host.intact,
            for_ray=self._for_ray,
            ray_token=ray.token_proof(self.meeting.members) if self._for_ray else "",
        )

    async def _open_endpoints(self) -> Endpoints:
        """Listen on everything that the peers are to test, and say where that is."""
        host, linux = self.host, self.host.state.linux
        host.resolver.ask_own_name()
        if not self._for_run:
            await host.resolver.settle()
        await self.own_ports.open_rendezvous()
        # As gloo does, on the advertised address: behind NAT, only that shows whether DNAT leads there.
        await self.own_ports.open_samples(linux.port_range, (host.behind_nat and linux.own_address) or "0.0.0.0")
        here = self.measure()
        address = here.lan.address if here.lan else None
        adverts = {each.address for each in (here.gloo, here.nccl) if is_address(each.address)} - {address}
        ipv6 = [each for addresses in host.interfaces.values() for each in addresses if ":" in each and each != "::1"]
        return Endpoints(
            full_name=plain_name(host.resolver.own_full_name),
            address=address,
            ports=self.own_ports.listening,
            samples=tuple(self.own_ports.samples),
            adverts=() if host.behind_nat else tuple(sorted(each for each in adverts if not is_loopback(each))),
            ipv6=() if host.behind_nat else tuple(ipv6[:8]),
            speed=here.lan.speed if here.lan else 0,
            ray_ports=await self.own_ports.open_rays() if self._for_ray else (),
            ray_token=here.ray_token,
            behind_nat=host.behind_nat,
            order=tuple(
                list(self.meeting.members)[index] for index in order.places_of(self._preference.pcs, self._known())
            ),
            order_from=self._preference.source,
        )

    def _met_peer(self, member: str, result: SurveyResult) -> MetPeer:
        meeting, endpoints = self.meeting, result.endpoints[member]
        outbound = result.calls[meeting.id][member]
        answered_at = [outbound.address] if outbound.address and outbound.transfer else []
        claimed = meeting.members[member].greeting.addresses
        return MetPeer(
            name=meeting.name_of(member),
            typed=meeting.search_for(member).peer,
            calls_us=meeting.rosters[member].calls[meeting.id],
            addresses=(*claimed, *self._prober.known_addresses(member), *answered_at, endpoints.address or ""),
            endpoints=endpoints,
            inbound=result.calls[member].get(meeting.id, Reachability(None, {})),
            outbound=outbound,
        )

    def _judge(self, result: SurveyResult) -> list[Finding]:
        others = tuple(self._met_peer(member, result) for member in result.endpoints if member != self.meeting.id)
        return self.checks.judge(self.measure(others))

    async def _look_names_up(self, endpoints: Mapping[str, Endpoints]) -> None:
        """Look up every name that a job could, and our callers' addresses, as a store would."""
        meeting, host = self.meeting, self.host
        if not self._uses_names:
            return
        names, callers = [peer.host_name for peer in host.peers], []
        for member in meeting.others:
            names += [endpoints[member].full_name, meeting.rosters[member].calls[meeting.id]]
            callers += [link.remote_address for link in meeting.posts.links.get(member, ())]  # the gateway, behind NAT
        host.resolver.ask([name for name in names if name and not is_address(name)], callers)
        await host.resolver.settle()

    async def _test_each_other(self, number: int) -> SurveyResult:
        """Post where we listen, call where the others do, and gather what came of everyone's calls."""
        meeting, posts = self.meeting, self.meeting.posts
        posts.post(f"endpoints-{number}", await self._open_endpoints())
        endpoints = await posts.gather(f"endpoints-{number}", Endpoints, meeting.members, _VERDICT_WITHIN)
        lookups = asyncio.ensure_future(self._look_names_up(endpoints))
        own_calls = await self._prober.probe(endpoints)
        await self._prober.move_links(endpoints, own_calls, self.own_ports.for_meeting)  # while every PC still listens
        posts.post(f"calls-{number}", own_calls)
        reports = await posts.gather(f"calls-{number}", ProbeReport, meeting.members)
        await lookups
        # verify also tries c10d rendezvous, which has its own order.
        ranked = ranks.agreed(endpoints) if self._for_run else ranks.by_address(endpoints)
        return SurveyResult(
            meeting.id,
            {member: endpoints[member] for member in ranked},
            {member: report.of for member, report in reports.items()},
        )

    def _needs_adapter_speed(self, result: SurveyResult) -> bool:
        """Say whether a transfer looks slow, and only Windows knows if this PC's adapter should do better."""
        unknown = self.host.behind_nat and not self._for_run and not result.endpoints[self.meeting.id].speed
        return unknown and any(each.transfer and each.transfer.is_slow() for each in result.all_calls)

    async def _round(self, number: int, remarks: "asyncio.Future[list[Finding]]") -> tuple[SurveyResult, bool]:
        """Test and judge once. Also gives whether a PC has mended or learnt something meanwhile."""
        meeting, host = self.meeting, self.host
        if not host.knows_its_address:
            await host.examine()
        examined = host.examining and host.examine().done()
        result = await self._test_each_other(number)
        self._called_at = result.reached_at(meeting.id)
        if self._gpus:
            await self._gpus
        own = self._judge(result)
        failures = any(each.failures for each in result.calls[meeting.id].values())
        needs_speed = self._needs_adapter_speed(result)
        if not examined and (own or failures or needs_speed or host.examining):
            await host.examine()
            own = self._judge(result)
        has_news = not examined and (host.refreshed or needs_speed)
        own += await remarks
        meeting.posts.post(f"verdict-{number}", OwnFindings(messages.for_posting(own), has_news))
        verdicts = await meeting.posts.gather(f"verdict-{number}", OwnFindings, result.endpoints, _VERDICT_WITHIN)
        for member, verdict in verdicts.items():
            theirs = (messages.finding_from(posted, self.label(member)) for posted in verdict.findings)
            result.findings[member] = own if member == meeting.id else [item for item in theirs if item]
        return result, any(verdict.again for verdict in verdicts.values())

    def _remarks(self) -> list[Finding]:
        windows = self.host.pc and self.host.pc.windows
        seconds = power.sleep_seconds(windows) if windows and not self._for_run else 0  # run keeps Windows awake
        return [finding("windows-sleeps", self.host.name, minutes=round(seconds / 60))] if seconds else []

    async def run(self) -> SurveyResult:
        """Survey the PCs, once they have met. If one has news after reading Windows, all test once more."""
        started, remarks = time.monotonic(), in_thread(self._remarks)
        result, again = await self._round(1, remarks)
        if again:
            result, _ = await self._round(2, remarks)
        result.seconds = time.monotonic() - started
        return result
