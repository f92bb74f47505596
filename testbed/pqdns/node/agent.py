"""Starts, resets and reads one node's programs, wherever the node is.

In a pod each public coroutine can be called over HTTP, so they take and give plain data.
"""

import asyncio
from typing import Any, cast

import dns.rdatatype

from pqdns import processes
from pqdns.host import Host
from pqdns.node import linkcheck, probe, readings, resolver, server, streams
from pqdns.node.addresses import IpAddress
from pqdns.node.primary import Primary
from pqdns.node.probe import Reply
from pqdns.node.readings import Reading
from pqdns.node.resources import Sample, Sampler
from pqdns.node.sidecar import Sidecar
from pqdns.plan import counterfeit
from pqdns.plan.cell import Plan
from pqdns.plan.questions import Question, RRset
from pqdns.plan.trust import Target
from pqdns.scenario.network import role
from pqdns.scenario.zones import Level
from pqdns.software import library
from pqdns.software.drivers import Cache, Counted, ResolverDriver, ServerDriver
from pqdns.software.library import Tally


class Agent:
    #: A pod delays the packets that reach it, and its resolver also answers on its loopback.
    in_pod = False
    plan: Plan
    #: These exist once it has started, on the nodes that have them.
    resolver: ResolverDriver
    server: ServerDriver
    #: Where the server itself listens, behind any sidecar.
    endpoint: str

    def __init__(self, host: Host, plan: Plan | None) -> None:
        self.name, self.host = host.name, host
        if plan:
            self.plan = plan
        self.addresses: dict[str, str] = {}
        self.sidecar: Sidecar | None = None
        self.primary: Primary | None = None
        self._counterfeit: Target | None = None
        self._sampler = Sampler(host)

    async def start(self, addresses: dict[str, IpAddress]) -> None:
        host, plan, node = self.host, self.plan, self.plan.topology.nodes[self.name]
        self.addresses = addresses
        if node.role == "resolver":
            self.resolver, self.sidecar = await resolver.start(host, plan, addresses, self.in_pod)
        elif node.role == "server":
            started = await server.start(host, plan, addresses)
            self.server, self._setup, self.endpoint, self.sidecar, self.primary = started

    async def counterfeit(self, target: Target | None) -> None:
        """Serves the adversary's version of its zone, or with None the real one."""
        if target == self._counterfeit:
            return
        level, file = cast(Level, role(self.name)), self.host.scratch / "counterfeit"
        await asyncio.to_thread(counterfeit.write, self.plan, level, target, self.addresses, file)
        self.server = await server.restart(self.server, self._setup, file)
        self._counterfeit = target

    async def reset(self) -> None:
        """Forgets caches, cookies, estimates, predictions and connections."""
        async with self._sampler.leaving_out():
            if hasattr(self, "resolver"):
                await self.resolver.reset()
                library.forget_ladders(self.host)
            if self.sidecar:
                await self.sidecar.reset()

    async def close_connections(self) -> None:
        """The resolver's, to servers. Its cache stays, and its sidecar forgets the servers."""
        await self.resolver.close_connections()
        if self.sidecar:
            await self.sidecar.disconnect()

    async def revoke_fast_open_cookies(self) -> None:
        await streams.revoke_fast_open_cookies(self.host)

    async def evict(self, rrsets: tuple[RRset, ...]) -> None:
        async with self._sampler.leaving_out():
            await self.resolver.evict((n, dns.rdatatype.from_text(kind)) for n, kind in rrsets)

    async def finish(self) -> None:
        """Waits until the resolver has no look-up under way."""
        await self.resolver.finish()

    async def ask(self, questions: list[Question]) -> list[Reply]:
        """Asks the server itself, over TCP and for signatures too."""
        asked = probe.replies(self.host, self.endpoint, questions, None, tcp=True, dnssecOk=True)
        return [reply async for reply in asked]

    async def start_changes(self) -> None:
        """These three do nothing on a node whose zones do not change."""
        if self.primary:
            await self.primary.begin()

    async def stop_changes(self) -> int:
        return await self.primary.stop() if self.primary else 0

    async def finish_changes(self, position: int, seconds: int) -> dict[str, Any] | None:
        return await self.primary.finish(position, seconds) if self.primary else None

    async def start_echo(self, names: list[str]) -> None:
        await linkcheck.start_echo(self.host, [self.addresses[n] for n in names], self.in_pod)

    async def start_cross_traffic(self, sender: str, flows: int) -> None:
        self._flows = await linkcheck.start_cross_traffic(self.host, self.addresses[sender], flows)

    async def stop_cross_traffic(self) -> list[tuple[int, list[int]]]:
        return await linkcheck.stop_cross_traffic(self.host, self._flows)

    async def check_links(self, job: dict[str, Any]) -> list[dict[str, Any]]:
        return await linkcheck.run(self.host, job, self.in_pod)

    async def start_counting(self) -> None:
        await self.resolver.start_counting()

    async def stop_counting(self) -> Counted:
        return await self.resolver.stop_counting()

    async def cache(self) -> Cache:
        return await self.resolver.cache()

    async def validations(self) -> dict[int, Tally] | None:
        """By algorithm number. Only pqdns's verification library counts them."""
        return library.tallies(self.host)

    async def sidecar_counters(self) -> dict[str, int]:
        return await self.sidecar.counters() if self.sidecar else {}

    async def journal(self) -> str:
        return await self.sidecar.journal() if self.sidecar else ""

    async def reading(self) -> Reading:
        """All its counters, for the live metrics and the self-checks."""
        reading = readings.of_programs(self.host)
        if self.sidecar:
            reading["sidecar"] = dict(await self.sidecar.counters())
        if hasattr(self, "server"):
            reading["server"] = await self.server.statistics()
        if hasattr(self, "resolver"):
            reading["resolver"] = await self.resolver.statistics()
            if (tallies := await self.validations()) is not None:
                reading["validations"] = {
                    f"{number}.{field}": count
                    for number, tally in tallies.items()
                    for field, count in tally._asdict().items()
                }
        # Last, so that it has any connection that reading the rest has opened.
        return reading | {"kernel": readings.of_kernel(self.host)}

    async def start_sampling(self) -> None:
        await self._sampler.start()

    async def stop_sampling(self) -> list[Sample]:
        return await self._sampler.stop()

    async def short_of_descriptors(self) -> list[str]:
        pids = {program.name: program.pid() for program in self.host.programs}
        return [n for n, pid in pids.items() if pid and processes.neared_descriptor_limit(pid)]
