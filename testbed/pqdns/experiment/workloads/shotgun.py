"""Replays traffic through a primed testbed with DNS Shotgun, and checks what that reports."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from pqdns.experiment.checks import failures, fallbacks, measured_checks, traffic_checks
from pqdns.experiment.recording import Tables, recording
from pqdns.experiment.testbed import Testbed
from pqdns.experiment.workloads import traffic
from pqdns.node import replay, shotgun
from pqdns.node.shotgun import FellBehind, Shot
from pqdns.runs.records import Check, Period, Replay, Trial
from pqdns.runs.spool import count
from pqdns.runs.verdicts import require
from pqdns.scenario.units import MILLISECOND, SECOND

#: So few truncated replies cannot move the 99th percentile far, however Shotgun counts them.
MAX_TRUNCATED_SHARE = 0.001

_ASKED = (pl.col("src") == "client") & (pl.col("protocol") != "other")
_UDP = pl.col("protocol") == "udp"


async def measure(
    testbed: Testbed, trial: Trial, tables: Tables, advance: Callable[[int], None]
) -> None:
    """Fills in `trial` and `tables`. They are kept even if a self-check then fails."""
    plan, zones = testbed.plan, traffic.zones_of(testbed.plan)
    assert plan.shotgun
    async with recording(testbed, trial, tables):
        await testbed.resolver.start_counting()
        try:
            shot = await shotgun.shoot(
                testbed.client,
                plan.shotgun,
                str(testbed.placement.addresses["resolver"]),
                zones.traffic.pellet,
                plan.settings.workload,
                plan.settings.seed,
                advance,
            )
        except FellBehind as error:
            require(trial, Check(name=replay.ON_SCHEDULE, passed=False, detail=str(error)))
        await testbed.resolver.finish()
        counted = await testbed.stop_counting()
    tables |= await traffic.tables_of(testbed, trial, [], counted)
    packets = tables["packets"]
    latencies = shot.results.latencies()
    tables["latencies"] = latencies.lazy()
    require(trial, *sending_checks(shot, packets))

    total = shot.results.stats_sum
    for latency_ms, times in latencies.iter_rows():
        testbed.meter.observe(latency_ms * MILLISECOND, times)
    testbed.meter.count(True, None, None, total.answered)
    testbed.meter.count(False, None, None, total.requests - total.answered)
    start = _start(packets)
    trial.replay = Replay(
        engine="shotgun",
        start_ns=start,
        seconds=shot.planned.duration_ns / SECOND,
        queries=total.requests,
        answered=total.answered,
        nxdomain=total.rcode_nxdomain,
        repeated=total.requests > zones.traffic.summary.queries,
        resolver=traffic.totals(tables),
        periods=periods(shot, start),
    )
    require(
        trial,
        schedule_check(shot, packets),
        truncation_check(total.requests, packets),
        *measured_checks.network(testbed.links(), trial.network),
        traffic_checks.descriptors_sufficed(await testbed.short_of_descriptors()),
        *measured_checks.sidecars(trial),
        traffic_checks.cache_had_room(testbed.plan, counted),
        await failures.check(testbed, trial, tables),
        fallbacks.check(plan, trial, tables),
    )


def _start(packets: pl.LazyFrame) -> int:
    return int(packets.filter(_ASKED).select(pl.min("sentNs")).collect().item())


def periods(shot: Shot, start: int) -> list[Period]:
    """Cut to the time in which it was sending, which its padding lies around."""
    end = start + shot.planned.duration_ns
    return [
        Period(
            start_ns=min(max(period.since_ms * MILLISECOND, start), end),
            end_ns=min(max(period.until_ms * MILLISECOND, start), end),
            queries=period.requests,
            answered=period.answered,
        )
        for period in shot.results.stats_periodic
    ]


def sending_checks(shot: Shot, packets: pl.LazyFrame) -> Iterator[Check]:
    """Shotgun exits 0 when it has sent too little, or nothing, or to nobody."""
    results = shot.results
    sent = max(results.stats_sum.requests - results.discarded, 0)
    yield traffic_checks.all_sent(sent, shot.planned.queries)
    arrived = count(packets, _ASKED, pl.col("payload") > 0, pl.col("deliveredNs").is_not_null())
    yield Check(
        name="DNS Shotgun reached the resolver",
        passed=arrived > 0,
        detail=f"{arrived} packets with queries arrived",
    )


def schedule_check(shot: Shot, packets: pl.LazyFrame) -> Check:
    times, counts = zip(*shot.planned.bursts, strict=True)
    due = np.repeat(times, counts)
    sent = packets.filter(_ASKED, _UDP).select("sentNs").collect().to_series().sort().to_numpy()
    if len(sent) == len(due):
        late = sent - due - np.min(sent - due)
    else:
        # Over TCP a query may wait for its connection, so go by Shotgun's own counts: how long
        # the next query had been due when each period ended.
        start, stats = _start(packets), shot.results.stats_periodic
        ends = np.array([period.until_ms * MILLISECOND - start for period in stats])
        done = np.cumsum([period.requests for period in stats])
        late = np.maximum(ends - np.append(due, ends[-1])[done], 0)
    rows = pl.LazyFrame({"startNs": late}).with_columns(plannedNs=0, error=pl.lit(None, pl.String))
    return replay.schedule_check(rows)


def truncation_check(queries: int, packets: pl.LazyFrame) -> Check:
    """One release takes a truncated reply for a timeout, and a later one for a quick answer."""
    truncated = count(packets, _UDP, dst="client", dnsTruncated=True)
    passed = truncated <= MAX_TRUNCATED_SHARE * queries
    advice = "; it never retries over TCP, so set workload.protocol: tcp or workload.kind: replay"
    return Check(
        name="DNS Shotgun got whole answers",
        passed=passed,
        detail=f"{truncated} of {queries} were truncated" + ("" if passed else advice),
    )
