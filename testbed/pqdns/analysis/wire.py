"""What a round's packets show of its cost: the servers that were asked, and the connections."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from pqdns.analysis.exchanges import Connections
from pqdns.plan.topology import Topology
from pqdns.runs.records import Unproved, Wire


def open_connections(connections: Connections, since: int, until: int) -> tuple[int, float]:
    """The most that were open at once, and the mean over that time."""
    opened, closed = (np.array(own, np.int64) for own in (connections.opened, connections.closed))
    order = np.argsort(np.concatenate([opened, closed]), kind="stable")
    steps = np.repeat([1, -1], [len(opened), len(closed)])[order]
    peak = connections.from_before + int(np.cumsum(steps).max(initial=0))
    began, ended = ((until - t.clip(since, until)).sum(dtype=float) for t in (opened, closed))
    return peak, connections.from_before + float(began - ended) / max(until - since, 1)


def of_round(
    tables: Mapping[str, pl.LazyFrame],
    connections: Connections,
    unproved: Unproved,
    topology: Topology,
) -> Wire:
    asked = tables["exchanges"].select(pl.col("server").unique()).collect().to_series()
    span = tables["packets"].select(a=pl.min("sentNs"), b=pl.max("sentNs")).fill_null(0)
    peak, mean = open_connections(connections, *span.collect().row(0))
    return Wire(
        nodes=sorted({topology.addresses[s].node for s in asked if s in topology.addresses}),
        connections_opened=len(connections.opened),
        peak_connections=peak,
        mean_connections=round(mean, 4),
        unproved=unproved,
    )
