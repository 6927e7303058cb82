"""Test every peer from this PC: where to dial it, which ports, and for how long."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from wslddp.peers.meeting import PeerMeeting
from wslddp.survey import probes
from wslddp.survey.messages import Endpoints, ProbeReport, Reachability, Transfer
from wslddp.survey.this_pc import ThisPc


class Prober:
    """Calls the other PCs' ports, and times a download from each."""

    def __init__(self, meeting: PeerMeeting, host: ThisPc, seconds: float) -> None:
        """`seconds` is how long the downloads take in all. With 0, they test only that a transfer works."""
        self._meeting, self._host, self._seconds = meeting, host, seconds

    def known_addresses(self, member: str) -> list[str]:
        """List where a PC has greeted us, and where it has called from. Behind NAT the latter is only the gateway."""
        search = self._meeting.search_for(member)
        links = [] if self._host.behind_nat else self._meeting.posts.links.get(member, [])
        dialled = [address for (address, _), outcome in search.outcomes.items() if outcome == "ok"]
        return list(dict.fromkeys([*dialled, *(link.remote_address for link in links if link.remote_address)]))

    def _round_trip(self, member: str) -> float:
        """Give the quickest round trip to a PC so far, in seconds; 0 if there has been none."""
        measured = [link.round_trip for link in self._meeting.posts.links.get(member, ()) if link.round_trip < 9]
        return min(measured, default=0)

    def _is_on_link(self, address: str) -> bool:
        return not self._host.is_own(address) and any(each.on_link(address) for each in self._host.lan_adapters)

    async def _reaches(self, member: str, address: str, ports: tuple[int, ...]) -> bool:
        """Test an address that we have only on the peer's word: on one port, and only if it is on our subnet."""
        if not self._is_on_link(address):
            return False
        return "ok" in (await probes.knock(address, ports[:1], member, self._round_trip(member))).values()

    async def _answering(self, member: str, addresses: Sequence[str], ports: tuple[int, ...]) -> str | None:
        """Pick the first address where a PC answers, or else the first of all."""
        if len(addresses) < 2:
            return next(iter(addresses), None)
        knocks = (probes.knock(address, ports[:1], member, self._round_trip(member)) for address in addresses)
        results = zip(addresses, await asyncio.gather(*knocks), strict=True)
        return next((address for address, result in results if "ok" in result.values()), addresses[0])

    async def _call(self, member: str, endpoints: Endpoints) -> Reachability:
        """Dial a PC's rendezvous ports, our share of its samples, and the addresses that it would advertise."""
        known = self.known_addresses(member)
        # What the user has typed comes first, since a call may have come from a relay that we do not know of.
        named = list(dict.fromkeys([*self._host.locate(self._meeting.search_for(member).peer), *known]))
        address, ports = endpoints.address, (*endpoints.ports, *endpoints.ray_ports)
        # Each PC takes a share of the samples, so that a PC gets as many calls from seven peers as from one.
        callers = [other for other in self._meeting.members if other != member]
        samples = endpoints.samples[callers.index(self._meeting.id) :: len(callers)]
        if address not in named and not (address and await self._reaches(member, address, (*ports, *samples))):
            if not known and address and self._is_on_link(address):
                ports, samples = ports[:1], ()  # it called us, and this is all that we have to call it back at
            else:
                address = await self._answering(member, named, (*ports, *samples))
        if address is None:
            return Reachability(None, {})
        results, answered = await asyncio.gather(
            probes.knock(address, (*ports, *samples), member, self._round_trip(member)),
            asyncio.gather(*(self._reaches(member, advert, samples) for advert in endpoints.adverts)),
        )
        reached = tuple(advert for advert, ok in zip(endpoints.adverts, answered, strict=True) if ok or advert in known)
        return Reachability(address, {port: each for port, each in results.items() if each != "ok"}, samples, reached)

    async def _download(self, member: str, calls: Reachability, endpoints: Mapping[str, Endpoints]) -> Transfer | None:
        """Receive a large transfer from a PC. None if none of its ports works."""
        working = [port for port in (*calls.samples, *endpoints[member].ports) if port not in calls.failures]
        if not (working and calls.address):
            return None
        share, round_trip = len(endpoints) - 1, self._round_trip(member)
        seconds, least = max(self._seconds / share, 8 * round_trip), (4 << 20) // share
        if not self._seconds:
            seconds, least = 0.01, 1 << 18
        fetch = partial(probes.fetch, calls.address, working[0], self._meeting.stream_request(), round_trip=round_trip)
        speeds = endpoints[member].speed, endpoints[self._meeting.id].speed
        transfer = await fetch(seconds, least)
        return transfer and await probes.confirmed(transfer, speeds, lambda longer: fetch(longer, 0))

    async def probe(self, endpoints: Mapping[str, Endpoints]) -> ProbeReport:
        """Dial every peer at once, and then download from one after the other."""
        # Starting after ourselves, so that at any time each PC sends to one and receives from one.
        members = list(self._meeting.members)
        own_place = members.index(self._meeting.id)
        order = members[own_place + 1 :] + members[:own_place]
        dialled = await asyncio.gather(*(self._call(member, endpoints[member]) for member in order))
        found = {}
        for member, calls in zip(order, dialled, strict=True):
            found[member] = replace(calls, transfer=await self._download(member, calls, endpoints))
        return ProbeReport(found)

    async def move_links(
        self, endpoints: Mapping[str, Endpoints], report: ProbeReport, own_ports: tuple[int, ...]
    ) -> None:
        """Take our links off the rendezvous ports, to each peer whose kernel-chosen ports we have reached."""
        moves = []
        for member, calls in report.of.items():
            if calls.address and calls.working_samples:
                fixed = {*own_ports, *endpoints[member].ports}
                moves.append(self._meeting.move_link(member, calls.address, calls.working_samples[0], fixed))
        await asyncio.gather(*moves)
