"""What is recorded around any workload: packets, counters and each program's resources."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import polars as pl

from pqdns.analysis import journal, usage, wire
from pqdns.analysis.amplification import Amplification
from pqdns.analysis.trace import GIVES, Reader
from pqdns.experiment import changes, cross_traffic
from pqdns.experiment.checks import dnssec_checks
from pqdns.experiment.testbed import Testbed
from pqdns.node import readings
from pqdns.node.resources import cpu_wait_ms
from pqdns.runs.records import CacheUse, Fallbacks, Spent, Trial
from pqdns.runs.spool import Spool, in_order
from pqdns.runs.tables import RESOURCES, TABLES
from pqdns.scenario.network import Link, Peer
from pqdns.scenario.units import MILLISECOND
from pqdns.software import PRODUCTS
from pqdns.software.drivers import CUSTOM, Cache
from pqdns.transports import TRANSPORTS

#: Those of a long replay are on disk, and must not be collected whole.
Tables = dict[str, pl.LazyFrame]

#: Below this delay a reply can overtake a burst of requests, and round trips blur together.
MIN_COUNTABLE_DELAY = 2 * MILLISECOND


@asynccontextmanager
async def recording(testbed: Testbed, trial: Trial, tables: Tables) -> AsyncIterator[None]:
    """The block has the scenario's loss and middlebox. The packets are left with the links."""
    await testbed.drain()
    validations = await testbed.resolver.validations()
    sidecars = await testbed.sidecar_counters()
    drops = readings.drops(await testbed.readings())
    cache = await testbed.resolver.cache()
    async with cross_traffic.competing(testbed, trial):
        await testbed.impair_fully(trial.seed, record=True)
        async with testbed.meter.reading(testbed.readings, testbed.placement.links.counters):
            async with testbed.sampling() as samples, changes.changing(testbed, trial):
                yield
            await testbed.drain()
        trial.network = await testbed.placement.links.counters()

    drops = readings.drops(await testbed.readings()) - drops
    trial.network["clientDrops"] = drops.pop("client", 0)
    trial.drops = dict(drops)
    await testbed.impair_partly(loss=0.0)
    counted = dnssec_checks.since(validations, await testbed.resolver.validations())
    trial.validations = None if counted is None else dnssec_checks.by_name(testbed.plan, counted)
    for node, after in (await testbed.sidecar_counters()).items():
        trial.sidecars[node] = _counted_since(sidecars[node], after)
    if counters := trial.sidecars.get("resolver"):
        trial.fallbacks = Fallbacks.of_sidecar(testbed.plan.settings.transport, counters)
    testbed.placement.require_running()
    resources = pl.DataFrame(samples, schema=RESOURCES, orient="row")
    resources = resources.filter(~pl.col("node").is_in(changes.unsampled(testbed.plan)))
    tables["resources"] = resources.lazy()
    trial.cpu_wait_ms, trial.usage = cpu_wait_ms(resources), usage.of_samples(resources)
    trial.spent = _spent(resources, cache, await testbed.resolver.cache())


def _spent(resources: pl.DataFrame, before: Cache, after: Cache) -> Spent:
    products = [CUSTOM, *(product.program for product in PRODUCTS)]
    counted = before.evictions is not None and after.evictions is not None
    evictions = (after.evictions or 0) - (before.evictions or 0) if counted else None
    return Spent(
        products=usage.of_samples(resources.filter(pl.col("program").is_in(products))),
        sidecars=usage.of_samples(resources.filter(program="sidecar")),
        cache=CacheUse(bytes=after.bytes, evictions=evictions),
    )


async def read_packets(testbed: Testbed, trial: Trial, reader: Reader) -> Tables:
    """Those that were recorded, as tables and as the trial's `wire`."""
    settings, topology = testbed.plan.settings, testbed.plan.topology
    transport = TRANSPORTS[settings.transport]
    guarded = transport.server_sidecar and not transport.stream and settings.sidecar.guard
    nodes = {n for n in topology.servers() if topology.nodes[n].sidecar == settings.transport}
    tally = Amplification(
        [n for n, at in topology.addresses.items() if guarded and at.node in nodes]
    )
    if transport.is_encrypted and settings.stream():
        reader.follow(await _journal(testbed))
    reader.connections.handshakes_hidden = transport.diverts_tcp
    packets = map(tally.add, await testbed.placement.links.packets())
    tables = await tabulate(reader, packets, testbed.client.folder)
    trial.wire = wire.of_round(tables, reader.connections, tally.finish(), topology)
    return tables


async def _journal(testbed: Testbed) -> Iterator[journal.Entry]:
    """What the resolver's sidecar has written since this was last called."""
    folder, over_udp = testbed.client.folder, testbed.plan.settings.stream() == "quic"
    rows = Spool(journal.COLUMNS, folder)
    while text := await testbed.resolver.journal():
        rows.append(journal.rows_of(text, testbed.placement.addresses))
    ours = partial(await testbed.placement.links.clocks(), "resolver")
    ordered = in_order(rows.batches(), journal.COLUMNS, "askedNs", folder)
    return journal.entries(ordered, "udp" if over_udp else "tcp", ours)


def too_near(links: Mapping[Peer, Link]) -> set[Peer]:
    """To count round trips by."""
    return {peer for peer, link in links.items() if link.delay - link.jitter < MIN_COUNTABLE_DELAY}


async def tabulate(reader: Reader, packets: Iterable[pl.DataFrame], folder: Path) -> Tables:
    """It can take minutes, in which the run can be watched and cancelled."""
    spools = {name: Spool(TABLES[name], folder) for name in GIVES}
    for parts in reader.read(packets):
        for name, rows in parts:
            spools[name].append(rows)
        await asyncio.sleep(0)
    return {name: spool.lazy() for name, spool in spools.items()}


def _counted_since(before: dict[str, int], after: dict[str, int]) -> dict[str, int]:
    return {k: v if k == "stateBytes" else v - before.get(k, 0) for k, v in after.items()}
