"""CPU time and memory of each node, from the samples of its programs."""

from collections import Counter

import polars as pl

from pqdns.analysis.statistics import Interval, median_interval
from pqdns.runs.records import Trial, Usage
from pqdns.scenario.network import role
from pqdns.scenario.units import MILLISECOND
from pqdns.software import RESOLVERS
from pqdns.software.drivers import CUSTOM

#: The samples of the resolver's own program.
OF_RESOLVER = (pl.col("node") == "resolver") & pl.col("program").is_in(
    [CUSTOM, *(driver.product.program for driver in RESOLVERS.values())]
)


def of_samples(samples: pl.DataFrame) -> dict[str, Usage]:
    cpu = pl.col("cpuNs")
    programs = samples.group_by("node", "program").agg(
        cpu.max() - cpu.min(), pl.col("residentBytes").max()
    )
    nodes = programs.group_by("node").agg(pl.col("cpuNs", "residentBytes").sum()).sort("node")
    return {node: Usage(cpu_ns=ns, peak_resident_bytes=size) for node, ns, size in nodes.rows()}


def resolver_wait_share(samples: pl.DataFrame) -> float | None:
    """The share of the time that the resolver, which has one worker, was ready but had no core."""
    times = pl.col("cpuWaitNs", "timeNs")
    waited, lasted = samples.filter(OF_RESOLVER).select(times.max() - times.min()).row(0)
    return round(waited / lasted, 4) if waited is not None and lasted else None


def longest_wait_share(samples: pl.DataFrame) -> float:
    """The same of whichever program waited longest."""
    times = pl.col("cpuWaitNs", "timeNs")
    each = samples.group_by("node", "program").agg(times.max() - times.min())
    return float(each.select((pl.col("cpuWaitNs") / pl.col("timeNs")).max()).item() or 0)


def cpu_ms_per_query(trials: list[Trial], queries: int) -> dict[str, float]:
    total: Counter[str] = Counter()
    for trial in trials:
        for node, used in trial.usage.items():
            total[role(node)] += used.cpu_ns
    return {name: round(ns / MILLISECOND / queries, 4) for name, ns in total.items() if queries}


def cpu_intervals(trials: list[Trial], queries: pl.DataFrame) -> dict[str, Interval]:
    """Of `cpu_ms_per_query`: 95%, across rounds."""
    counts = dict(queries["round"].value_counts().rows())
    rounds = [cpu_ms_per_query([trial], counts.get(trial.round, 0)) for trial in trials]
    return {
        node: (round(interval[0], 4), round(interval[1], 4))
        for node, ms in cpu_ms_per_query(trials, len(queries)).items()
        if (interval := median_interval(ms, [own[node] for own in rounds if node in own]))
    }


def peak_resident_bytes(trials: list[Trial]) -> dict[str, int]:
    peak: Counter[str] = Counter()
    for trial in trials:
        total: Counter[str] = Counter()
        for node, used in trial.usage.items():
            total[role(node)] += used.peak_resident_bytes
        peak |= total
    return dict(peak)
