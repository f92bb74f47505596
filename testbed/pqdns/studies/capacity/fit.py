"""Fits the model to measured rates, and checks it on a load or a time that it never saw."""

from itertools import pairwise
from typing import Literal

import numpy as np
import numpy.typing as npt

from pqdns.errors import InputError
from pqdns.runs.records import Record
from pqdns.studies.capacity.model import Model

#: A row for each interval: queries, responses, signed responses, signatures and validations.
Rates = npt.NDArray[np.float64]

STAGES = ("outgoing queries", "responses", "signed responses", "signatures", "validations")
MIN_INTERVALS = 10
#: Theil-Sen compares every pair.
MAX_INTERVALS = 2000
#: Of each round, unless a whole load can be held out.
TRAINING_SHARE = 0.7
#: Closer than this, two loads say too little about a line's intercept.
LOAD_RATIO = 2
#: The most by which a fit may miss the counted validations.
TOLERANCE = 0.1
_SEED = 1


class Point(Record):
    queries_per_second: float
    validations_per_second: float
    held_out: bool


class Quality(Record):
    through_origin: bool
    #: The predicted total of all intervals over the counted one, less one.
    bias: float
    #: The highest load, or the end of each round.
    held_out_by: Literal["load", "time"]
    #: Like `bias`, for the held-out intervals and a fit to the others alone.
    held_out_error: float
    residual_mean: float
    residual_deviation: float
    #: The thesis's two-sample Kolmogorov-Smirnov test, of those residuals against the others'.
    ks_statistic: float
    ks_p_value: float
    #: Whether `bias` and `held_out_error` are both within the tolerance.
    accepted: bool
    points: list[Point]


def fit(rounds: list[Rates]) -> tuple[Model, Quality]:
    """Each round's rows are in order of time. The model is fitted to all of them."""
    # SciPy takes a second to load, and a profile needs none of it.
    from scipy import stats

    rounds = [own for own in rounds if len(own)]
    if (count := sum(map(len, rounds))) < MIN_INTERVALS:
        raise InputError(
            f"the replay has {count} intervals and a fit needs {MIN_INTERVALS}; "
            "replay longer traffic, or set `rounds`"
        )
    rates = np.concatenate(rounds)
    loads = np.concatenate([np.full(len(own), own[:, 0].mean()) for own in rounds])
    model = _fitted(rates, loads)

    # A random part would be just like the rest, and so pass whatever the model.
    if by_load := _varies(loads):
        held = loads > max(loads.max() / LOAD_RATIO**0.5, loads.min())
    else:
        held = np.concatenate([np.arange(len(r)) >= len(r) * TRAINING_SHARE for r in rounds])
    if not rates[held, -1].any():
        raise InputError(
            f"the replay has no validations {'at its highest load' if by_load else 'near its end'} "
            "to check a fit against; replay longer traffic, with more domains"
        )
    residuals = _residuals(_fitted(rates[~held], loads[~held]), rates)
    error = -residuals[held].sum() / rates[held, -1].sum()
    bias = -_residuals(model, rates).sum() / rates[:, -1].sum()
    test = stats.ks_2samp(residuals[~held], residuals[held])
    return model, Quality(
        through_origin=not by_load,
        bias=bias,
        held_out_by="load" if by_load else "time",
        held_out_error=error,
        residual_mean=residuals[held].mean(),
        residual_deviation=residuals[held].std(),
        ks_statistic=test.statistic,
        ks_p_value=test.pvalue,
        accepted=max(abs(error), abs(bias)) <= TOLERANCE,
        points=[
            Point(queries_per_second=x, validations_per_second=y, held_out=bool(out))
            for x, *_, y, out in _some(np.column_stack([rates, held]))
        ],
    )


def _varies(loads: Rates) -> bool:
    return bool(loads.max() >= LOAD_RATIO * loads.min() and loads.max() > 0)


def _some(rates: Rates) -> Rates:
    return np.random.default_rng(_SEED).permutation(rates)[:MAX_INTERVALS]


def _residuals(model: Model, rates: Rates) -> Rates:
    whole = model.whole()
    return rates[:, -1] - (whole.slope * rates[:, 0] + whole.intercept)


def _fitted(rates: Rates, loads: Rates) -> Model:
    """At one load a free slope follows the noise, so each line then goes through the origin."""
    from scipy import stats

    for stage, column in zip(STAGES, rates.T, strict=True):
        if not column.any():
            raise InputError(f"the replay has no {stage} to fit; is any zone signed?")
        if np.ptp(column) == 0 and _varies(loads):
            raise InputError(f"the replay's {stage} never vary, so they give no slope")
    if not _varies(loads):
        return Model.of(*((float(y / x), 0.0) for x, y in pairwise(rates.sum(axis=0))))
    lines = []
    for x, y in pairwise(_some(rates).T):
        slope = float(stats.theilslopes(y, x).slope)
        # The median of each point's own intercept, as in the thesis.
        lines.append((slope, float(np.median(y - slope * x))))
    return Model.of(*lines)
