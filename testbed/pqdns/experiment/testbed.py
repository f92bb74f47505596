"""What an experiment does to one cell's running nodes, whichever backend placed them."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pqdns.backends.placement import Backend, Placement
from pqdns.concurrency import together
from pqdns.errors import Failure
from pqdns.host import Host
from pqdns.node import probe, streams
from pqdns.node.addresses import endpoint
from pqdns.node.agent import Agent
from pqdns.node.probe import Prepare, Reply
from pqdns.node.readings import Reading
from pqdns.node.resources import Sample
from pqdns.plan.cell import Plan
from pqdns.plan.questions import Question
from pqdns.plan.topology import NodeName
from pqdns.scenario.network import Link, Middlebox, Peer
from pqdns.scenario.units import SECOND
from pqdns.software.drivers import Counted
from pqdns.telemetry.meter import Meter

UNFILTERED: dict[str, Any] = {"refuses_tcp": False, "drops_fragments": False, "queue": None}


@dataclass
class Testbed:
    plan: Plan
    placement: Placement
    meter: Meter = field(default_factory=lambda: Meter({}))
    #: By level, since its nodes started. A ramp has its zones change in each step.
    changes_made: dict[str, int] = field(default_factory=dict)
    #: Awaited between the probe's last query and the reading of its packets.
    after_queries: Callable[[], Awaitable[None]] | None = None

    def __post_init__(self) -> None:
        self.agents = self.placement.agents
        self.resolver: Agent = self.agents["resolver"]
        self.client: Host = self.agents["client"].host
        self._with_sidecars = [n for n, node in self.plan.topology.nodes.items() if node.sidecar]
        self._paths = self.plan.topology.paths()

    def links(self, **changes: Any) -> dict[Peer, Link]:
        if not changes:
            return self._paths
        return {peer: replace(path, **changes) for peer, path in self._paths.items()}

    async def impair_partly(self, seed: int = 0, record: bool = False, **changes: Any) -> None:
        """The scenario's links with these changes, and no middlebox, filter or finite queue."""
        links = self.links(**UNFILTERED | changes)
        await self.placement.links.impair(links, Middlebox(), seed, record)

    async def clear_links(self) -> None:
        await self.impair_partly(delay=0, jitter=0, bandwidth=None, loss=0.0)

    async def impair_fully(self, seed: int, record: bool) -> None:
        await self.placement.links.impair(self.links(), self.plan.topology.middlebox, seed, record)

    def replies(
        self, questions: Sequence[Question], prepare: Prepare | None = None, **options: Any
    ) -> AsyncIterator[Reply]:
        """From the resolver, to the client."""
        resolver = endpoint(self.placement.addresses["resolver"])
        patience = probe.PATIENT + 4 * self.links()["client"].delay
        options = {"timeoutNs": patience} | options
        return probe.replies(self.client, resolver, questions, prepare, **options)

    async def ask(
        self, questions: Sequence[Question], prepare: Prepare | None = None
    ) -> list[Reply]:
        return [reply async for reply in self.replies(questions, prepare)]

    async def forget(self) -> None:
        await self.resolver.reset()
        await together(self.agents[n].reset() for n in self._with_sidecars if n != "resolver")
        await self._revoke_fast_open_cookies()

    async def disconnect(self) -> None:
        """The resolver keeps its cache, and meets each server as for the first time."""
        await self.resolver.close_connections()
        await self._revoke_fast_open_cookies()

    async def _revoke_fast_open_cookies(self) -> None:
        if streams.uses_fast_open(self.plan.settings):
            servers = self.plan.topology.servers()
            await together(self.agents[name].revoke_fast_open_cookies() for name in servers)

    async def drain(self, peers: Iterable[Peer] = ()) -> None:
        """Waits for the last packets of an exchange, such as the closing of its connection."""
        peers = peers or self._paths.keys() - {"client"}
        longest = max(self._paths[peer].delay + self._paths[peer].jitter for peer in peers)
        await asyncio.sleep(2.5 * longest / SECOND + 0.01)
        while (await self.placement.links.counters())["inFlight"]:
            await asyncio.sleep(longest / SECOND + 0.01)

    async def settle(self) -> None:
        """Waits for a query that the client gave up on: it may not have reached the resolver."""
        await self.drain(["client"])
        await self.resolver.finish()
        await self.drain(["client"])

    async def make_miss(self, question: Question) -> None:
        if self.plan.settings.workload.cache == "cold":
            await self.forget()
        else:
            await self.resolver.evict(question.evict)

    async def sidecar_counters(self) -> dict[NodeName, dict[str, int]]:
        return {node: await self.agents[node].sidecar_counters() for node in self._with_sidecars}

    async def readings(self) -> dict[str, Reading]:
        each = await together(agent.reading() for agent in self.agents.values())
        return dict(zip(self.agents, each, strict=True))

    @asynccontextmanager
    async def sampling(self) -> AsyncIterator[list[Sample]]:
        """The rows of `runs.tables.RESOURCES`, by the client's clock, once the block has ended."""
        samples: list[Sample] = []
        await together(agent.start_sampling() for agent in self.agents.values())
        try:
            yield samples
        except BaseException:
            with suppress(Failure):
                await together(agent.stop_sampling() for agent in self.agents.values())
            raise
        taken = await together(agent.stop_sampling() for agent in self.agents.values())
        ours = await self.placement.links.clocks()
        samples += ((ours(row[1], row[0]), *row[1:]) for rows in taken for row in rows)
        samples.sort(key=lambda row: row[0])

    async def stop_counting(self) -> Counted:
        """With times by the client's clock."""
        counted, ours = await self.resolver.stop_counting(), await self.placement.links.clocks()
        rows = [[time and ours("resolver", time), *rest] for time, *rest in counted.samples]
        return counted._replace(samples=rows)

    async def short_of_descriptors(self) -> list[str]:
        each = await together(agent.short_of_descriptors() for agent in self.agents.values())
        return [program for programs in each for program in programs]


@asynccontextmanager
async def running(plan: Plan, backend: Backend, folder: Path) -> AsyncIterator[Testbed]:
    """Starts a cell, with its links not yet impaired."""
    async with backend(plan, folder) as placed:
        testbed = Testbed(placed.plan or plan, placed)
        # Listed from the start, so that the middlebox sees every connection open.
        await testbed.clear_links()
        yield testbed
