"""One round over time: its latency, rates, cache hits, TCP, and each node's CPU and memory."""

import math

import numpy as np
import numpy.typing as npt
import polars as pl

from pqdns.analysis import latency
from pqdns.analysis.misses import with_misses
from pqdns.runs.reader import Run
from pqdns.runs.records import Record, Replay
from pqdns.scenario.network import role
from pqdns.scenario.units import SECOND

MIN_INTERVALS, MAX_INTERVALS = 4, 120
_READ = {
    "queries": ("startNs", "latencyMs", "answered"),
    "exchanges": ("startNs", "protocol"),
    "timeline": None,
    "resources": None,
}

Values = npt.NDArray[np.float64]
#: A value for each interval, or null where it is unknown.
Series = list[float | None]


class Timeline(Record):
    #: The middle of each interval, from the first query.
    seconds: list[float]
    queries_per_second: Series
    #: Those of them that got NOERROR or NXDOMAIN. By the time of the answer, a short replay's
    #: would mostly lie past its end.
    answers_per_second: Series
    #: Of the answered queries that were sent in the interval, and of the cache's misses among them.
    #: A p95 needs 20. DNS Shotgun keeps no single query, and so has none of these.
    p50_ms: Series
    p95_ms: Series
    miss_p50_ms: Series
    cache_hit_ratio: Series
    validations_per_second: Series
    #: Of the exchanges with the servers that began in the interval.
    tcp_share: Series
    tcp_connections_per_second: Series
    tcp_connections_open: Series
    #: By node. `sld` and `tld` sum all the servers of that level.
    cpu_cores: dict[str, Series]
    resident_bytes: dict[str, Series]


def timeline(run: Run, cell: str, number: int) -> Timeline | None:
    """Only a sound round of replayed traffic has one."""
    trial = next((trial for trial in run.trials[cell] if trial.round == number), None)
    if trial is None or trial.status != "ok" or trial.replay is None:
        return None
    queries, exchanges, counters, resources = (
        run.of_round(cell, number).table(name, cell, only) for name, only in _READ.items()
    )
    replay = trial.replay
    edges = _edges(replay)
    width = float(edges[1])

    def seconds(times: pl.Series) -> Values:
        return np.asarray((times - replay.start_ns) / SECOND, dtype=float)

    def counted(times: Values) -> Values:
        return np.histogram(times, edges)[0].astype(float)

    def at(samples: pl.DataFrame, column: str, times: Values) -> Values:
        return np.asarray(np.interp(times, seconds(samples["timeNs"]), samples[column].to_numpy()))

    if replay.engine == "shotgun":
        sent, answered = (_of_periods(replay, field, edges) for field in ("queries", "answered"))
        ended = edges[-1]
        intervals = {}
    else:
        starts = seconds(queries["startNs"])
        replies = starts + queries["latencyMs"].to_numpy() / 1000
        sent, answered = counted(starts), counted(starts[queries["answered"].to_numpy()])
        ended = np.nanmax(replies, initial=edges[-1])
        places = np.minimum(starts // width, len(edges) - 2).astype(int)
        rows = with_misses(run.of_round(cell, number), cell).with_columns(interval=places)
        intervals = rows.filter("answered").partition_by("interval", as_dict=True)

    def timed(time: latency.Time) -> Series:
        found = (intervals.get((n,)) for n in range(len(edges) - 1))
        return [
            None if own is None else latency.figure(latency.samples(own, time), time)
            for own in found
        ]

    def grown(samples: pl.DataFrame, column: str) -> Values:
        # The first and last samples take in idle time, which would dilute the rates beside them.
        times = seconds(samples["timeNs"]).clip(0, ended)
        return np.asarray(np.diff(np.interp(edges, times, samples[column].to_numpy())))

    began = seconds(exchanges["startNs"])
    over_tcp = exchanges["protocol"].str.contains("tcp").to_numpy()
    middles = edges[:-1] + width / 2
    cpu: dict[str, Values] = {}
    memory: dict[str, Values] = {}
    for (node, _), own in resources.group_by("node", "program", maintain_order=True):
        name = role(node)
        cpu[name] = cpu.get(name, 0) + grown(own, "cpuNs") / (SECOND * width)
        memory[name] = memory.get(name, 0) + at(own, "residentBytes", middles)
    return Timeline(
        seconds=middles.round(4).tolist(),
        queries_per_second=_series(sent / width),
        answers_per_second=_series(answered / width),
        p50_ms=timed("p50"),
        p95_ms=timed("p95"),
        miss_p50_ms=timed("missP50"),
        cache_hit_ratio=_ratio(grown(counters, "cacheHits"), grown(counters, "finished")),
        validations_per_second=_series(grown(counters, "validations") / width),
        tcp_share=_ratio(counted(began[over_tcp]), counted(began)),
        tcp_connections_per_second=_series(grown(counters, "tcpConnections") / width),
        tcp_connections_open=_series(at(counters, "tcpOpen", middles)),
        cpu_cores={name: _series(values) for name, values in cpu.items()},
        resident_bytes={name: _series(values.round()) for name, values in memory.items()},
    )


def _edges(replay: Replay) -> Values:
    """Equal intervals of about a second that cover the sending exactly, so that none is partial."""
    # `seconds` ends as the last query leaves, and so lacks that query's own share of the time.
    span = replay.seconds * replay.queries / max(replay.queries - 1, 1) or 1.0
    count = min(max(round(span), MIN_INTERVALS), MAX_INTERVALS, max(replay.queries, 1))
    return np.linspace(0, span, count + 1, dtype=float)


def _of_periods(replay: Replay, field: str, edges: Values) -> Values:
    ends = [0, *((period.end_ns - replay.start_ns) / SECOND for period in replay.periods)]
    totals = np.cumsum([0, *(getattr(period, field) for period in replay.periods)])
    return np.asarray(np.diff(np.interp(edges, ends, totals)))


def _series(values: Values) -> Series:
    return [round(value, 4) if math.isfinite(value) else None for value in values.tolist()]


def _ratio(part: Values, whole: Values) -> Series:
    return _series(np.divide(part, whole, out=np.full(len(part), np.nan), where=whole > 0))
