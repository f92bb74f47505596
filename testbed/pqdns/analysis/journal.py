"""The journal of the resolver's sidecar: the questions that were on encrypted connections.

Sizes, times and losses still come from the packets. The journal only says whose they are.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import polars as pl

from pqdns.runs.tables import Columns

COLUMNS: Columns = {
    "askedNs": pl.Int64,
    "endedNs": pl.Int64,
    "server": pl.String,
    "port": pl.Int32,
    "opened": pl.Boolean,
    "answered": pl.Boolean,
    "name": pl.String,
    "qtype": pl.Int32,
}


class Entry(NamedTuple):
    asked: int
    ended: int
    protocol: str
    server: str
    #: The resolver's.
    port: int
    #: Whether the connection was opened for it.
    opened: bool
    answered: bool
    #: With no question, it is the end of the connection.
    name: str | None
    qtype: int | None


def rows_of(text: str, addresses: Mapping[str, str]) -> pl.DataFrame:
    rows = pl.read_csv(text.encode(), has_header=False, schema=pl.Schema(COLUMNS))
    return rows.with_columns(pl.col("server").replace([*addresses.values()], [*addresses]))


def entries(
    batches: Iterable[pl.DataFrame], protocol: str, clock: Callable[[int], int]
) -> Iterator[Entry]:
    """`clock` turns the resolver's times into those of the packets."""
    for rows in batches:
        for asked, ended, *rest in rows.iter_rows():
            yield Entry(clock(asked), clock(ended), protocol, *rest)
