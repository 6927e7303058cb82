"""Test every peer from this PC: where to dial it, which ports, and for how long."""

import asyncio
from collections.abc import Mapping

from wslddp.peers.meeting import Meeting
from wslddp.verify import judge_path, probes
from wslddp.verify.host import ThisPc
from wslddp.verify.reports import Profile, Sighting, Sightings, Transfer


class Observer:
    def __init__(self, meeting: Meeting, host: ThisPc, *, briefly: bool) -> None:
        """`briefly` tests that a transfer works, and not how fast."""
        self._meeting, self._host, self._briefly = meeting, host, briefly

    def known_addresses(self, member: str) -> list[str]:
        """Those where the PC has greeted us, and those that it has called from. Behind NAT that is only the gateway."""
        search = self._meeting.search_for(member)
        links = [] if self._host.behind_nat else self._meeting.board.links.get(member, [])
        dialled = [address for (address, _), outcome in search.outcomes.items() if outcome == "ok"]
        return list(dict.fromkeys([*dialled, *(link.remote_address for link in links if link.remote_address)]))

    def _round_trip(self, member: str) -> float:
        return min(
            (link.round_trip for link in self._meeting.board.links.get(member, ()) if link.round_trip < 9), default=0
        )

    def _is_on_link(self, address: str) -> bool:
        return not self._host.is_own(address) and any(each.on_link(address) for each in self._host.lan_adapters)

    async def _reaches(self, member: str, address: str, ports: tuple[int, ...]) -> bool:
        """Test an address that we have only on the peer's word: on one port, and only if it is on-link."""
        if not self._is_on_link(address):
            return False
        return "ok" in (await probes.knock(address, ports[:1], member, self._round_trip(member))).values()

    async def _sight(self, member: str, profile: Profile) -> Sighting:
        known = self.known_addresses(member)
        named = [*known, *self._host.locate(self._meeting.search_for(member).peer)]
        address, ports = profile.address, (*profile.ports, *profile.ray_ports)
        # Each PC takes a share of the samples, so that a PC gets as many calls from seven peers as from one.
        callers = [other for other in self._meeting.members if other != member]
        samples = profile.samples[callers.index(self._meeting.id) :: len(callers)]
        if address not in named and not (address and await self._reaches(member, address, (*ports, *samples))):
            if not known and address and self._is_on_link(address):
                ports, samples = ports[:1], ()  # it called us, and this is all that we have to call it back at
            else:
                address = next(iter(named), None)
        if address is None:
            return Sighting(None, {})
        outcomes, answered = await asyncio.gather(
            probes.knock(address, (*ports, *samples), member, self._round_trip(member)),
            asyncio.gather(*(self._reaches(member, advert, samples) for advert in profile.adverts)),
        )
        reached = tuple(advert for advert, ok in zip(profile.adverts, answered, strict=True) if ok or advert in known)
        return Sighting(address, {port: each for port, each in outcomes.items() if each != "ok"}, samples, reached)

    async def _fetch(self, member: str, sighting: Sighting, profiles: Mapping[str, Profile]) -> Transfer | None:
        working = [port for port in (*sighting.samples, *profiles[member].ports) if port not in sighting.failures]
        if not (working and sighting.address):
            return None
        share, round_trip = len(profiles) - 1, self._round_trip(member)
        seconds, least = (0.01, 1 << 18) if self._briefly else (max(0.3 / share, 8 * round_trip), (4 << 20) // share)
        request = self._meeting.stream_request()
        transfer = await probes.fetch(sighting.address, working[0], request, seconds, least, round_trip)
        speeds = profiles[member].speed, profiles[self._meeting.id].speed
        if transfer and not self._briefly and judge_path.is_slow(transfer, *speeds):  # or we were busy just then
            again = await probes.fetch(sighting.address, working[0], request, 0.6, 0, round_trip)
            return again if again and again.rate > transfer.rate else transfer
        return transfer

    async def move_links(self, profiles: Mapping[str, Profile], found: Sightings, own_ports: tuple[int, ...]) -> None:
        """Take our links off the rendezvous ports, to each peer whose kernel-chosen ports we have reached."""
        moves = []
        for member, sighting in found.of.items():
            working = [port for port in sighting.samples if port not in sighting.failures]
            if sighting.address and working:
                fixed = {*own_ports, *profiles[member].ports}
                moves.append(self._meeting.move_link(member, sighting.address, working[0], fixed))
        await asyncio.gather(*moves)

    async def sightings(self, profiles: Mapping[str, Profile]) -> Sightings:
        # Starting after ourselves, so that at any time each PC sends to one and receives from one.
        members = list(self._meeting.members)
        order = (members * 2)[members.index(self._meeting.id) + 1 :][: len(members) - 1]
        found = dict(zip(order, await asyncio.gather(*(self._sight(m, profiles[m]) for m in order)), strict=True))
        for member, sighting in found.items():
            transfer = await self._fetch(member, sighting, profiles)
            found[member] = Sighting(sighting.address, sighting.failures, sighting.samples, sighting.reached, transfer)
        return Sightings(found)
