"""From the replays' single look-ups to each option's figures, with their intervals.

The same look-up over the same path is set against today's, so the path's own length cancels.
The independent samples are the paths: the intervals come from weighting those anew, in the same
way for every option, which makes a comparison of two options a paired one.
"""

from collections.abc import Mapping
from statistics import fmean

import numpy as np
import numpy.typing as npt
import polars as pl

from pqdns.analysis.result import CellResult
from pqdns.analysis.statistics import median_interval
from pqdns.runs.reader import Run
from pqdns.studies.report.evidence import (
    EVERYONE,
    FIRST_VISITS,
    LATER_VISITS,
    Candidate,
    Estimate,
    Felt,
    ServerLoad,
)
from pqdns.studies.report.visits import Visits

FIREWALLED = 0
REPLICATES = 1000
#: Cells that share a machine differ by this much for no reason of their own.
TIE_MS = 5
#: A wait for a core comes at random, so its 95th percentile is about this many times its mean.
_WAIT_TAIL = 3
#: A server that is woken for each query takes up to so many times the CPU of a busy one.
IDLE_COST = 10

Floats = npt.NDArray[np.float64]
_SAME_LOOKUP = ["resolver", "draw", "name"]
_PATH = ["resolver", "draw", "copy"]


def lookups_of(run: Run, cell: CellResult, visits: Visits) -> pl.DataFrame:
    """A row for each, with what it took of the zone's servers."""
    exchanges = run.table(
        "exchanges", cell.id, where=pl.col("server").str.starts_with(visits.level)
    )
    opened = pl.col("protocol").str.contains("tcp") & ~pl.col("keptConnection")
    used = exchanges.group_by("query").agg(
        exchanges=pl.len(),
        bytes=pl.sum("bytesReceived"),
        connections=opened.sum(),
        truncated=(pl.col("truncated") & (pl.col("qtype") != "DNSKEY")).any(),
    )
    queries = run.table("queries", cell.id, ("query", "name", "latencyMs", "answered"))
    return queries.join(used, "query", "left").select(
        "name",
        "latencyMs",
        "answered",
        "truncated",
        pl.col("exchanges", "bytes", "connections").fill_null(0),
        copy=pl.col("query") % visits.copies,
        first=pl.col("query") < visits.copies,
        noiseMs=pl.lit(_WAIT_TAIL * (cell.cpu_wait_ms or 0), pl.Float64),
        cpuMs=pl.lit(cell.cpu_ms_per_query[visits.level], pl.Float64),
    )


def fill_in(
    candidates: list[Candidate], today: str, lookups: Mapping[str, pl.DataFrame], visits: Visits
) -> None:
    """`lookups` has the sound cells' rows by option, with `resolver` and `draw`."""
    if today not in lookups:
        return
    paths = lookups[today].select(_PATH).unique().sort(_PATH).with_row_index("path")
    base = lookups[today].join(paths, _PATH)
    chances = np.random.default_rng(visits.seed).exponential(size=(REPLICATES, len(paths)))
    replicates: dict[str, dict[str, Floats]] = {}
    noise: dict[tuple[str, str], float] = {}
    for candidate in (own for own in candidates if own.id in lookups):
        pairs = lookups[candidate.id].join(base, _SAME_LOOKUP, suffix="Today")
        behind, clear = (pairs.filter(draw=FIREWALLED), pairs.filter(pl.col("draw") != FIREWALLED))
        if len(behind):
            candidate.firewalled_failed_percent = 100 * fmean(_lost(behind))
        for view, rows in _views(clear, visits.first_share).items():
            if found := _felt(rows, chances, candidate.id == today):
                candidate.felt[view], replicates.setdefault(view, {})[candidate.id] = found
                noise[view, candidate.id] = fmean(rows["noiseMs"])
            if view == EVERYONE:
                candidate.load = _load(rows, visits.queries_per_second)
    for candidate in candidates:
        for view, felt in candidate.felt.items():
            own = replicates[view][candidate.id]
            felt.slower_than = [
                other
                for other, theirs in replicates[view].items()
                if np.quantile(own - theirs, 0.025) > TIE_MS + noise[view, candidate.id]
            ]


def _views(pairs: pl.DataFrame, first_share: float) -> dict[str, pl.DataFrame]:
    """Each with a `weight`: resolvers count alike, and first visits as often as they happen."""

    def weighted(rows: pl.DataFrame, share: float) -> pl.DataFrame:
        weight = pl.when("first").then(share).otherwise(1 - share)
        rows = rows.with_columns(weight=weight / pl.len().over("resolver", "first"))
        return rows.filter(pl.col("weight") > 0)

    shares = {EVERYONE: first_share, FIRST_VISITS: 1.0, LATER_VISITS: 0.0}
    views = {view: weighted(pairs, share) for view, share in shares.items()}
    views |= {str(name): weighted(own, first_share) for (name,), own in pairs.group_by("resolver")}
    return {view: views[view] for view in sorted(views) if len(views[view])}


def _lost(pairs: pl.DataFrame) -> pl.Series:
    return pairs["answeredToday"] & ~pairs["answered"]


def quantiles(values: Floats, weights: Floats, share: float) -> Floats:
    """For each row of `weights`."""
    order = np.argsort(values)
    passed = np.cumsum(weights[:, order], axis=1)
    found: Floats = values[order][(passed >= share * passed[:, -1:]).argmax(axis=1)]
    return found


def _felt(pairs: pl.DataFrame, chances: Floats, is_today: bool) -> tuple[Felt, Floats] | None:
    both = pairs.filter("answered", "answeredToday")
    if not len(both):
        return None
    added = (both["latencyMs"] - both["latencyMsToday"]).to_numpy()
    weights = both["weight"].to_numpy()[np.newaxis]
    replicates = quantiles(added, weights * chances[:, both["path"].to_numpy()], 0.95)
    [median], [p95] = (quantiles(added, weights, share) for share in (0.5, 0.95))
    low, high = np.quantile(replicates, [0.025, 0.975])
    if not is_today:
        # On a busy machine its own cells were slowed, and so were those that it is set against.
        low = max(low - fmean(pairs["noiseMs"]), min(low, 0))
        high += fmean(pairs["noiseMsToday"])
    felt = Felt(
        lookups=len(pairs),
        added_median_ms=median,
        added_p95_ms=Estimate(value=p95, low=min(low, p95), high=max(high, p95)),
        failed_percent=Estimate.exact(0) if is_today else _failed(pairs),
    )
    return felt, replicates


def _failed(pairs: pl.DataFrame) -> Estimate:
    """Clopper and Pearson's interval, since failures are too few to draw anew."""
    from scipy.special import betaincinv

    weights = pairs["weight"].to_numpy()
    share = np.average(_lost(pairs).to_numpy(), weights=weights)
    count = weights.sum() ** 2 / (weights**2).sum()
    lost, kept = share * count, (1 - share) * count
    low = betaincinv(lost, kept + 1, 0.025) if lost else 0
    high = betaincinv(lost + 1, kept, 0.975) if kept else 1
    return Estimate(value=100 * share, low=100 * low, high=100 * high)


def _load(pairs: pl.DataFrame, rate: float) -> ServerLoad:
    """The rate is of today's queries, of which a look-up may take several."""
    exchanges, size, connections = (
        float(np.dot(pairs["weight"].to_numpy(), pairs[column].to_numpy()))
        for column in ("exchangesToday", "bytes", "connections")
    )
    cells = pairs.group_by("resolver", "draw").agg(
        cores=pl.mean("cpuMs") / pl.mean("exchangesToday") * rate / 1000
    )
    cores = fmean(cells.group_by("resolver").agg(pl.mean("cores"))["cores"])
    draws = cells.group_by("draw").agg(pl.mean("cores"))["cores"].to_list()
    _, high = median_interval(cores, draws) or (cores, cores)
    return ServerLoad(
        mbit_per_second=size / exchanges * rate * 8 / 1e6,
        connections_per_second=connections / exchanges * rate,
        cores=Estimate(value=cores, low=cores / IDLE_COST, high=high),
    )
