"""The figures that sum up resolution times: of all queries, and of the cache's misses alone."""

from typing import Literal, get_args

import polars as pl

from pqdns.analysis.statistics import Interval, median_interval, percentile, rounded
from pqdns.runs.records import Record

Time = Literal["p50", "mean", "p95", "p99", "missP50", "missP95"]
TIMES: tuple[Time, ...] = get_args(Time)
OF_MISSES: tuple[Time, ...] = ("missP50", "missP95")
#: The share of the times that lie below each percentile.
SHARES: dict[Time, float] = {"p50": 0.5, "p95": 0.95, "p99": 0.99, "missP50": 0.5, "missP95": 0.95}


class Latency(Record):
    mean: float | None = None
    p50: float | None = None
    p95: float | None = None
    p99: float | None = None
    ci95: Interval | None = None


def samples(answered: pl.DataFrame, time: Time) -> pl.Series:
    """The times that a figure is of."""
    times = answered["latencyMs"]
    return times.filter(answered["missed"]) if time in OF_MISSES else times


def figure(times: pl.Series, time: Time) -> float | None:
    return rounded(percentile(times, SHARES[time]) if time in SHARES else times.mean())


def by_round(answered: pl.DataFrame) -> dict[Time, list[float]]:
    """Each figure, from the rounds that have enough answers for it."""
    rounds = answered.select("round", "latencyMs", "missed").sort("round").partition_by("round")
    return {
        time: [ms for rows in rounds if (ms := figure(samples(rows, time), time)) is not None]
        for time in TIMES
    }


def latency(times: pl.Series, round_medians: list[float]) -> Latency:
    p50 = figure(times, "p50")
    interval = None if p50 is None else median_interval(p50, round_medians)
    return Latency(
        mean=figure(times, "mean"),
        p50=p50,
        p95=figure(times, "p95"),
        p99=figure(times, "p99"),
        ci95=interval and (round(interval[0], 4), round(interval[1], 4)),
    )
