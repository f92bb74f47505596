"""Percentiles and intervals, withheld where there are too few samples for them."""

import math
from collections.abc import Sequence
from statistics import variance
from typing import Any

import polars as pl
from scipy.special import stdtrit

Interval = tuple[float, float]


def rounded(value: Any) -> float | None:
    return None if value is None else round(float(value), 4)


def percentile(samples: pl.Series, share: float) -> float | None:
    """A tail percentile needs a sample beyond it: 20 for p95, 100 for p99."""
    if share > 0.5 and round(len(samples) * (1 - share), 6) < 1:
        return None
    return samples.quantile(share, interpolation="linear")


def median_interval(median: float, by_round: Sequence[float]) -> Interval | None:
    """95%, by Student's t on the rounds' own figures.

    Queries in one round share their processes and their moment, so it is the rounds that are
    independent samples.
    """
    if len(by_round) < 2:
        return None
    half = _t(len(by_round) - 1) * math.sqrt(_squared_error(by_round))
    return max(median - half, 0.0), median + half


def difference_interval(
    difference: float, one: Sequence[float], other: Sequence[float]
) -> Interval | None:
    """95%, by Welch's t on the two cells' figures by round."""
    if min(len(one), len(other)) < 2:
        return None
    a, b = _squared_error(one), _squared_error(other)
    if a + b == 0:
        return difference, difference
    freedom = (a + b) ** 2 / (a**2 / (len(one) - 1) + b**2 / (len(other) - 1))
    half = _t(freedom) * math.sqrt(a + b)
    return difference - half, difference + half


def _squared_error(samples: Sequence[float]) -> float:
    return variance(samples) / len(samples)


def _t(freedom: float) -> float:
    return float(stdtrit(freedom, 0.975))
