"""A cell's single queries: a page of them, and the ones worth looking at."""

from typing import Literal

import polars as pl

from pqdns.runs.records import Record
from pqdns.scenario.units import MILLISECOND

Pick = Literal["median", "miss", "slowest", "fastest", "failed"]
Order = Literal["sent", "slowest", "fastest", "bytes"]
Outcome = Literal["all", "answered", "failed"]

_ORDERS: dict[Order, tuple[str, bool]] = {
    "slowest": ("latencyMs", True),
    "fastest": ("latencyMs", False),
    "bytes": ("upstreamBytes", True),
}


class QueryRow(Record):
    round: int
    query: int
    name: str
    qtype: str
    #: Since its round's first query.
    start_ms: float
    latency_ms: float | None
    rcode: str | None
    error: str | None
    answered: bool
    validated: bool | None
    attempts: int | None
    exchanges: int | None
    tcp_exchanges: int | None
    upstream_bytes: int | None
    upstream_packets: int | None
    round_trips: int | None


class QueryPage(Record):
    #: Of those that match, on all pages.
    total: int
    rows: list[QueryRow]


def rows_of(chosen: pl.DataFrame, queries: pl.DataFrame) -> list[QueryRow]:
    began = dict(queries.group_by("round").agg(pl.col("startNs").min()).iter_rows())
    return [
        QueryRow(start_ms=(row["startNs"] - began[row["round"]]) / MILLISECOND, **row)
        for row in chosen.iter_rows(named=True)
    ]


def page(
    queries: pl.DataFrame, order: Order, outcome: Outcome, name: str, offset: int, limit: int
) -> QueryPage:
    rows = queries if outcome == "all" else queries.filter(answered=outcome == "answered")
    if name:
        rows = rows.filter(
            pl.col("name").str.to_lowercase().str.contains(name.lower(), literal=True)
        )
    if order in _ORDERS:
        column, descending = _ORDERS[order]
        rows = rows.sort(column, descending=descending, nulls_last=True, maintain_order=True)
    return QueryPage(total=len(rows), rows=rows_of(rows.slice(offset, limit), queries))


def pick(queries: pl.DataFrame, which: Pick) -> tuple[int, int] | None:
    """A round and a query. All but `failed` are among the answered ones, as the figures are.

    `miss` is the median of those that asked a server.
    """
    rows = queries.filter(answered=which != "failed")
    if which == "miss":
        rows = rows.filter(pl.col("exchanges") > 0)
    if rows.is_empty():
        return None
    if which != "failed":
        rows = rows.sort("latencyMs", maintain_order=True)
    middle = (len(rows) - 1) // 2
    at = {"median": middle, "miss": middle, "slowest": len(rows) - 1}.get(which, 0)
    return rows["round"][at], rows["query"][at]
