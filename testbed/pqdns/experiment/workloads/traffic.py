"""Primes a checked testbed and replays traffic through it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from pqdns.analysis import usage
from pqdns.analysis.exchanges import Connections
from pqdns.analysis.packets import UPSTREAM
from pqdns.analysis.trace import Overlap, Reader
from pqdns.concurrency import together
from pqdns.experiment.checks import failures, fallbacks, measured_checks, traffic_checks
from pqdns.experiment.recording import Tables, read_packets, recording, too_near
from pqdns.experiment.testbed import Testbed
from pqdns.experiment.workloads.probe import must_resolve
from pqdns.node import replay
from pqdns.node.addresses import endpoint
from pqdns.node.replay import ANSWERED
from pqdns.plan.cell import Plan
from pqdns.plan.questions import Question
from pqdns.plan.traffic_zones import TrafficZones
from pqdns.runs.records import Check, Replay, ResolverTotals, Trial
from pqdns.runs.spool import Spool, count
from pqdns.runs.tables import LATENCIES
from pqdns.runs.verdicts import require
from pqdns.scenario.units import SECOND
from pqdns.scenario.workload import Workload
from pqdns.software.drivers import COUNTED, Counted

#: A resolver that has run for a while knows its busy TLDs, but not each that anyone may ask for.
PRIMED_TLDS = 32
_PRIMED_AT_ONCE = 16


def zones_of(plan: Plan) -> TrafficZones:
    assert plan.traffic_zones is not None
    return plan.traffic_zones


def planned(plan: Plan) -> int:
    traffic = zones_of(plan).traffic
    return _planned(traffic.pellet, traffic.digest, plan.settings.workload, plan.settings.seed)


@cache
def _planned(pellet: Path, _digest: str, workload: Workload, seed: int) -> int:
    """It takes a reading of the whole pellet."""
    return replay.planned(pellet, workload, seed).queries


async def prime(testbed: Testbed, trial: Trial) -> None:
    """Over the real delays, with no loss and no middlebox. No domain of the traffic's is cached."""
    plan, zones = testbed.plan, zones_of(testbed.plan)
    await testbed.impair_partly(trial.seed, loss=0.0)
    await testbed.resolver.finish()
    await testbed.forget()
    if plan.settings.workload.cache == "cold":
        return
    keys = [Question(zone.origin, "DNSKEY") for zone in zones.asked("tld")[:PRIMED_TLDS]]
    for question in [*plan.primers(), *keys]:
        await must_resolve(testbed, trial, question, None)
    await _look_up(testbed, trial, zones.hosting.well_known)
    # Whether a query meets a kept connection is for the traffic alone to decide.
    await testbed.resolver.finish()
    await testbed.disconnect()
    await testbed.drain()


async def _look_up(testbed: Testbed, trial: Trial, hosts: list[str]) -> None:
    """Several at a time, since there may be thousands."""
    qtype = "AAAA" if testbed.plan.topology.ip == "v6" else "A"

    async def unanswered(start: int) -> list[Question]:
        share = [Question(host, qtype) for host in hosts[start::_PRIMED_AT_ONCE]]
        replies = testbed.replies(share, name=f"probe{start}")
        return [reply.question async for reply in replies if not reply.answered]

    for questions in await together(map(unanswered, range(min(len(hosts), _PRIMED_AT_ONCE)))):
        for question in questions:
            await must_resolve(testbed, trial, question, None)


@dataclass
class Pass:
    """One go through the traffic, not yet tabulated."""

    trial: Trial
    rows: Spool
    queries: int
    answered: int
    counted: Counted
    short_of_descriptors: list[str]
    tables: Tables = field(default_factory=dict)

    def load_checks(self, testbed: Testbed) -> list[Check]:
        """That the testbed itself kept up."""
        return [
            replay.schedule_check(self.rows.lazy()),
            *measured_checks.network(testbed.links(), self.trial.network),
            traffic_checks.descriptors_sufficed(self.short_of_descriptors),
            *measured_checks.sidecars(self.trial),
        ]

    async def accounts(self, testbed: Testbed) -> list[Check]:
        """That each failure and fallback has a cause. It needs the tables."""
        return [
            await failures.check(testbed, self.trial, self.tables),
            fallbacks.check(testbed.plan, self.trial, self.tables),
        ]

    async def finish(self, testbed: Testbed) -> None:
        """Fills in the tables and the trial's totals."""
        rows = self.rows.lazy()
        self.tables |= await tables_of(testbed, self.trial, self.rows.batches(), self.counted)
        self.tables["latencies"] = pl.LazyFrame(schema=LATENCIES)
        first, last = rows.select(a=pl.min("startNs"), b=pl.max("startNs")).collect().row(0)
        self.trial.replay = Replay(
            engine="replay",
            start_ns=first,
            seconds=(last - first) / SECOND,
            queries=self.queries,
            answered=self.answered,
            nxdomain=count(rows, rcode="NXDOMAIN"),
            repeated=self.queries > zones_of(testbed.plan).traffic.summary.queries,
            resolver=totals(self.tables),
        )


async def tables_of(
    testbed: Testbed, trial: Trial, rows: Iterable[pl.DataFrame], counted: Counted
) -> Tables:
    """`rows` are the engine's. DNS Shotgun gives none."""
    links = testbed.plan.topology.paths()
    delay = max(links["client"].delay - links["client"].jitter, 0)
    limit = testbed.plan.settings.resolver_driver().limit_seconds * SECOND
    zones = zones_of(testbed.plan)
    overlap = Overlap(zones.captured.chain, zones.name_servers, delay, limit)
    reader = Reader(rows, overlap, too_near(links))
    tables = await read_packets(testbed, trial, reader)
    return tables | {"timeline": timeline(counted, reader.connections).lazy()}


def timeline(counted: Counted, connections: Connections) -> pl.DataFrame:
    samples = pl.DataFrame(counted.samples, schema=dict.fromkeys(COUNTED, pl.Int64), orient="row")
    opened, closed = (
        np.searchsorted(np.sort(times), samples["timeNs"].to_numpy(), side="right")
        for times in (connections.opened, connections.closed)
    )
    return samples.with_columns(
        pl.exclude("timeNs") - pl.exclude("timeNs").first(),
        tcpConnections=opened,
        tcpOpen=connections.from_before + opened - closed,
    )


def totals(tables: Tables) -> ResolverTotals:
    wire = tables["packets"].filter(UPSTREAM)
    wire = wire.select(
        upstream_bytes=pl.col("bytes").cast(pl.Int64).sum(), upstream_packets=pl.len()
    )
    exchanges = tables["exchanges"].select(
        exchanges=pl.len(),
        tcp_exchanges=pl.col("protocol").str.contains("tcp").sum(),
        kept_exchanges=pl.sum("keptConnection"),
        servers_contacted=pl.n_unique("server"),
    )
    last = tables["timeline"].collect().row(-1, named=True)
    return ResolverTotals(
        finished=last["finished"],
        cache_hits=last["cacheHits"],
        tcp_connections=last["tcpConnections"],
        wait_share=usage.resolver_wait_share(tables["resources"].collect()),
        **wire.collect().row(0, named=True),
        **exchanges.collect().row(0, named=True),
    )


async def go_through(
    testbed: Testbed,
    trial: Trial,
    advance: Callable[[int], None],
    rate: float | None = None,
    duration: int | None = None,
) -> Pass:
    settings, placement = testbed.plan.settings, testbed.placement
    tables: Tables = {}
    async with recording(testbed, trial, tables):
        await testbed.resolver.start_counting()
        rows = await replay.replay(
            testbed.client,
            endpoint(placement.addresses["resolver"]),
            zones_of(testbed.plan).traffic.pellet,
            settings.workload,
            # The scenario's, so that every cell and round gets the same queries at the same times.
            settings.seed,
            advance,
            rate=rate,
            duration=duration,
        )
        await testbed.resolver.finish()
        counted = await testbed.stop_counting()
    for batch in rows.batches(["rcode", "ad", "latencyNs"]):
        testbed.meter.count_all(*batch.select(ANSWERED, "ad", "latencyNs"))
    queries, answered = count(rows.lazy()), count(rows.lazy(), ANSWERED)
    short = await testbed.short_of_descriptors()
    return Pass(trial, rows, queries, answered, counted, short, tables)


async def measure(
    testbed: Testbed, trial: Trial, tables: Tables, advance: Callable[[int], None]
) -> None:
    """Fills in `trial` and `tables`. They are kept even if a self-check then fails."""
    plan = testbed.plan
    done = await go_through(testbed, trial, advance)
    await done.finish(testbed)
    tables |= done.tables
    require(
        trial,
        traffic_checks.all_sent(done.queries, planned(plan)),
        *done.load_checks(testbed),
        *traffic_checks.answers(zones_of(plan), tables["queries"], trial.validations),
        traffic_checks.cache_had_room(testbed.plan, done.counted),
        *await done.accounts(testbed),
    )
