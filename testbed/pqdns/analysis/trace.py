"""Reads a round's packets and its client's queries into `queries`, `exchanges` and `packets`.

It serves the probe and replayed traffic alike. Both come in batches, and rows are given out once
they are `HORIZON` old, so memory depends on the rate and not on the length of the round.
"""

from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import TypeVar

import polars as pl

from pqdns.analysis.exchanges import EVERYTHING, Exchange, Need, Owners, Query, Sorter
from pqdns.analysis.journal import Entry
from pqdns.analysis.packets import PEER_PORT, UPSTREAM, round_trips
from pqdns.node.replay import ANSWERED, ROWS
from pqdns.plan.zones import names
from pqdns.runs.tables import EXCHANGES, QUERIES, Columns
from pqdns.scenario.units import MILLISECOND, SECOND

#: An exchange keeps its late packets, such as the close of its connection, for this long.
HORIZON = 30 * SECOND
_NEVER = 2**62
_COUNTS = ["exchanges", "tcpExchanges", "keptExchanges", "upstreamBytes", "upstreamPackets"]
_COSTS: Columns = {
    name: QUERIES[name] for name in ["query", *_COUNTS, "roundTrips", "missed", "server"]
}

T = TypeVar("T")
#: The tables that it gives.
GIVES = ("queries", "exchanges", "packets")
#: A table's name, and its next rows.
Part = tuple[str, pl.DataFrame]


@dataclass(frozen=True)
class Overlap:
    """What tells queries apart that are at the resolver together."""

    #: The names on a question's CNAME chain.
    aliases: Callable[[str, str], Iterable[str]]
    #: The host names in the NS records of the zone that begins at a name, if one does.
    name_servers: Callable[[str], Iterable[str]]
    #: The least time that a packet takes between the client and the resolver.
    client_delay: int
    #: How long the resolver may work on a query that its client has given up.
    longest_look_up: int


class Reader:
    def __init__(
        self, rows: Iterable[pl.DataFrame], overlap: Overlap | None, too_near: Container[str] = ()
    ) -> None:
        """`rows` are of `node.replay.ROWS`, in order of starting. With no `overlap` they come as
        one batch, and each query has the resolver to itself until the next begins.

        A query that waited for a server that is `too_near` gets no count of round trips.
        """
        self._sorter = Sorter()
        self.connections = self._sorter.connections
        self._overlap, self._too_near = overlap, too_near
        self._needs = lru_cache(maxsize=2**14)(self._needs_of)
        self._batches = map(self._timed, rows)
        #: The queries that are read and not given out, of which the first are also `_admitted`.
        self._rows = self._timed(pl.DataFrame(schema=ROWS))
        self._admitted: deque[Query] = deque()
        self._held: deque[tuple[pl.DataFrame, Owners]] = deque()

    def follow(self, entries: Iterator[Entry]) -> None:
        """The journal that encrypted packets need, in order of asking."""
        self._sorter.journal = entries

    def read(self, batches: Iterable[pl.DataFrame]) -> Iterator[list[Part]]:
        """For each batch of `runs.tables.PACKETS`, in order of sending, the rows that are ready."""
        given_until = 0
        for packets in batches:
            now = packets["sentNs"][-1] if len(packets) else 0
            if len(packets):
                last = packets.select(pl.max_horizontal("sentNs", "deliveredNs").max())
                self._admit(last.item())
                self._held.append((self._with_clients(packets), self._sorter.sort(packets)))
            # Not at each batch, since it looks at all that is held.
            if now - HORIZON >= given_until + HORIZON // 3:
                self._sorter.expire(given_until := now - HORIZON, now)
                yield list(self._give_out(given_until))
            else:
                yield []
        self._sorter.finish()
        yield list(self._give_out(_NEVER))
        # Those after the last packet needed no server.
        for rows in chain([self._rows], self._batches):
            yield [("queries", _queries(rows, pl.DataFrame(schema=_COSTS)))]

    def _timed(self, rows: pl.DataFrame) -> pl.DataFrame:
        start, latency = pl.col("startNs"), pl.col("latencyNs")
        arrives, leaves = start, start.shift(-1, fill_value=_NEVER) - 1
        if self._overlap:
            arrives = start + self._overlap.client_delay
            leaves = (start + latency - self._overlap.client_delay).fill_null(
                arrives + self._overlap.longest_look_up
            )
        answered = pl.when(ANSWERED).then(start + latency)
        return rows.with_columns(answeredNs=answered, arrivesNs=arrives, leavesNs=leaves)

    def _needs_of(self, question: tuple[str, str]) -> tuple[Need, ...]:
        if self._overlap is None:
            return (EVERYTHING,)
        aliases = list(self._overlap.aliases(*question))
        on_the_way, ends = set[str](), aliases.copy()
        while ends:
            for name in names.lineage(ends.pop()):
                if name in on_the_way:
                    break
                on_the_way.add(name)
                # The root's and a TLD's servers have glue, so no query waits for their names.
                if names.parent(name) != names.ROOT:
                    ends += self._overlap.name_servers(name)
        return (*((name, question[1]) for name in aliases), *on_the_way)

    def _admit(self, until: int) -> None:
        """Hands the sorter the queries that began by then."""
        while self._rows.is_empty() or self._rows["startNs"][-1] <= until:
            if (batch := next(self._batches, None)) is None:
                break
            self._rows = pl.concat([self._rows, batch])
        rest = self._rows[len(self._admitted) :]
        due = rest.head(rest["startNs"].search_sorted(until, "right"))
        times = "startNs", "answeredNs", "arrivesNs", "leavesNs"
        for number, name, qtype, *when in due.select("query", "name", "qtype", *times).iter_rows():
            question = name, qtype
            query = Query(number, question, self._needs(question), *when)
            self._admitted.append(query)
            self._sorter.admit(query)

    def _with_clients(self, packets: pl.DataFrame) -> pl.DataFrame:
        """A client's packet is of the latest query, or of the latest with its port and ID."""
        by = ["port", "id"] if self._overlap else None
        own = packets.select(
            "sentNs", port=pl.when(~UPSTREAM).then(PEER_PORT), id="dnsId", upstream=UPSTREAM
        )
        begun = self._rows.head(len(self._admitted)).select("query", "startNs", "port", "id")
        if by:
            begun = begun.join(own, on=by, how="semi", maintain_order="left")
        found = own.join_asof(
            begun, left_on="sentNs", right_on="startNs", by=by, check_sortedness=False
        )
        return packets.with_columns(found.select(query=pl.when(~pl.col("upstream")).then("query")))

    def _give_out(self, before: int) -> Iterator[Part]:
        while self._held and self._held[0][0]["sentNs"][-1] < before:
            packets, owners = self._held.popleft()
            queries = [owner and owner.query and owner.query.number for owner in owners]
            numbers = [owner and owner.number for owner in owners]
            yield (
                "packets",
                packets.with_columns(
                    query=pl.coalesce("query", pl.Series(queries, dtype=pl.Int32)),
                    exchange=pl.Series(numbers, dtype=pl.Int32),
                ),
            )
        left = _leading(self._admitted, lambda query: query.leaves < before)
        costs = [self._costs(query) for query in left if query.caused or query.shared]
        rows, self._rows = self._rows.head(len(left)), self._rows[len(left) :]
        yield "queries", _queries(rows, pl.DataFrame(costs, _COSTS, orient="row"))

        exchanges = [exchange for query in left for exchange in query.caused]
        exchanges += _leading(self._sorter.unneeded, lambda e: e.last_sent < before)
        yield "exchanges", pl.DataFrame(map(_exchange, exchanges), EXCHANGES, orient="row")
        for exchange in exchanges:
            self._sorter.close(exchange)
        for query in left:
            # An exchange that is still referred to must not hold a chain of others.
            query.caused.clear()
            query.shared.clear()

    def _costs(self, query: Query) -> tuple[object, ...]:
        """A row of `_COSTS`. Bytes count for the query that caused them."""
        own, awaited = query.caused, query.caused + query.shared
        missed = bool(own) or any(
            isinstance(e.need, tuple) or (e.query and e.query.question == query.question)
            for e in query.shared
        )
        trips, server = None, None
        if missed:
            # A failure is down to the server whose packets were dropped, whoever was asked last.
            failing = [e for e in awaited if e.dropped and not query.answered]
            asked = [e for e in awaited if (e.name, e.qtype) == query.question]
            server = max(failing or asked or awaited, key=lambda exchange: exchange.start).server
            if query.answered and all(map(self._is_countable, awaited)):
                since, until = (
                    (query.arrives, query.leaves) if self._overlap else (0, query.answered)
                )
                trips = round_trips([exchange.hops for exchange in awaited], since, until)
        return (
            query.number,
            len(own),
            sum(exchange.tcp for exchange in own),
            sum(exchange.reused and not exchange.opened for exchange in own),
            sum(exchange.bytes_sent + exchange.bytes_received for exchange in own),
            sum(exchange.packets for exchange in own),
            trips,
            missed,
            server,
        )

    def _is_countable(self, exchange: Exchange) -> bool:
        """On a busy connection an answer can lie inside a segment that counts for another."""
        hidden = self._overlap and exchange.reused and not exchange.answer_seen
        return not (hidden or exchange.crowded) and exchange.server not in self._too_near


def _leading(items: deque[T], done: Callable[[T], bool]) -> list[T]:
    taken = []
    while items and done(items[0]):
        taken.append(items.popleft())
    return taken


def _queries(rows: pl.DataFrame, costs: pl.DataFrame) -> pl.DataFrame:
    missed = pl.col("missed").fill_null(False)
    joined = rows.join(costs, on="query", how="left", maintain_order="left").with_columns(
        pl.col(_COUNTS).fill_null(0),
        missed,
        roundTrips=pl.when(missed).then("roundTrips").when(ANSWERED).then(0),
        latencyMs=pl.col("latencyNs") / MILLISECOND,
        answered=ANSWERED,
        validated=ANSWERED & pl.col("ad").fill_null(False),
    )
    return joined.select(list(QUERIES)).cast(pl.Schema(QUERIES))


def _exchange(exchange: Exchange) -> tuple[object, ...]:
    """A row of `EXCHANGES`."""
    query, end = exchange.query, exchange.end
    return (
        query and query.number,
        exchange.number,
        exchange.server,
        exchange.name,
        exchange.qtype,
        "udp+tcp" if exchange.udp and exchange.tcp else "udp" if exchange.udp else "tcp",
        exchange.start,
        query and (exchange.start - query.start) / MILLISECOND,
        (end - query.start) / MILLISECOND if query and end is not None else None,
        exchange.truncated,
        exchange.bytes_sent,
        exchange.bytes_received,
        exchange.packets,
        exchange.dropped,
        exchange.reused and not exchange.opened,
    )
