"""What a cell's queries took of the resolver and of the servers."""

from collections import Counter
from collections.abc import Iterable, Mapping
from statistics import fmean, median

import polars as pl

from pqdns.analysis.load import ratio, total
from pqdns.analysis.statistics import Interval, median_interval, rounded
from pqdns.runs.records import Bystanders, CacheUse, CostlyQueries, Record, Trial, Usage
from pqdns.scenario.units import MILLISECOND

#: For each round, the use of each node.
Rounds = list[dict[str, Usage]]


class Share(Record):
    #: For each of the client's queries, without what pqdns's commands between them took.
    cpu_ms_per_query: float
    #: 95%, across rounds.
    cpu_ms_per_query_ci95: Interval | None
    #: Of the one node that held most.
    peak_resident_bytes: int


class End(Share):
    """The product and its sidecar together, and each apart."""

    product: Share
    sidecar: Share | None


class OpenConnections(Record):
    """Between the resolver and the servers, so that both ends hold each of them."""

    opened_per_query: float | None
    peak: int
    mean: float


class Amplified(Record):
    """What servers sent to an address that was not yet proved, over what they got from it."""

    overall: float
    #: Of any one exchange or handshake. That is the one which a forger would repeat.
    worst: float


class Cost(Record):
    resolver: End | None
    #: All that were asked. Null if none was, or if one's processes come and go.
    servers: End | None
    connections: OpenConnections
    #: The bytes are the largest of any round, and the evictions those of all rounds.
    cache: CacheUse
    #: Null if every packet came with proof, as over a kept connection or with a primed cookie.
    amplification: Amplified | None


def of_cell(trials: list[Trial], queries: pl.DataFrame) -> Cost | None:
    counted = dict(queries["round"].value_counts().rows())
    counts = [counted.get(trial.round, 0) for trial in trials]
    spent, wires = [t.spent for t in trials if t.spent], [t.wire for t in trials if t.wire]
    if min(len(spent), len(wires)) < len(trials) or not all(counts):
        return None

    def end(nodes: list[list[str]]) -> End | None:
        pairs = list(zip(spent, nodes, strict=True))
        if not all(own and set(own) <= used.products.keys() for used, own in pairs):
            return None
        products = [{node: used.products[node] for node in own} for used, own in pairs]
        sidecars = [{n: used.sidecars[n] for n in own if n in used.sidecars} for used, own in pairs]
        return End(
            **dict(_share(list(map(_together, products, sidecars)), counts)),
            product=_share(products, counts),
            sidecar=_share(sidecars, counts) if any(sidecars) else None,
        )

    sizes = [used.cache.bytes for used in spent]
    unproved = [wire.unproved for wire in wires]
    overall = ratio(sum(own.sent for own in unproved), sum(own.received for own in unproved))
    worst = max(own.worst for own in unproved)
    return Cost(
        resolver=end([["resolver"]] * len(trials)),
        servers=end([wire.nodes for wire in wires]),
        connections=OpenConnections(
            opened_per_query=ratio(sum(wire.connections_opened for wire in wires), sum(counts)),
            peak=max(wire.peak_connections for wire in wires),
            mean=round(fmean(wire.mean_connections for wire in wires), 4),
        ),
        cache=CacheUse(
            bytes=None if None in sizes else max(size or 0 for size in sizes),
            evictions=total(used.cache.evictions for used in spent),
        ),
        amplification=None if overall is None else Amplified(overall=overall, worst=worst),
    )


def of_costly_zones(trials: list[Trial]) -> CostlyQueries | None:
    """Counts are of all rounds, and each other figure is the median of those that have it."""
    if not (rounds := [trial.costly for trial in trials if trial.costly]):
        return None

    def middle(values: Iterable[float | None]) -> float | None:
        known = [value for value in values if value is not None]
        return rounded(median(known)) if known else None

    def others(given: list[Bystanders | None]) -> Bystanders | None:
        if not (each := [own for own in given if own]):
            return None
        return Bystanders(
            queries=sum(own.queries for own in each),
            failed=sum(own.failed for own in each),
            p50_ms=middle(own.p50_ms for own in each),
            p99_ms=middle(own.p99_ms for own in each),
        )

    return CostlyQueries(
        outcomes=sum((Counter(own.outcomes) for own in rounds), Counter()),
        cpu_ms=round(median(own.cpu_ms for own in rounds), 4),
        upstream_bytes=median(own.upstream_bytes for own in rounds),
        verifications=middle(own.verifications for own in rounds),
        before=others([own.before for own in rounds]),
        meanwhile=others([own.meanwhile for own in rounds]),
    )


def _together(products: Mapping[str, Usage], sidecars: Mapping[str, Usage]) -> dict[str, Usage]:
    both = dict(products)
    for node, sidecar in sidecars.items():
        both[node] = Usage(
            cpu_ns=both[node].cpu_ns + sidecar.cpu_ns,
            peak_resident_bytes=both[node].peak_resident_bytes + sidecar.peak_resident_bytes,
        )
    return both


def _share(rounds: Rounds, counts: list[int]) -> Share:
    every = [used for nodes in rounds for used in nodes.values()]
    cpu = [sum(used.cpu_ns for used in nodes.values()) for nodes in rounds]
    ms = sum(cpu) / MILLISECOND / sum(counts)
    interval = median_interval(ms, [n / MILLISECOND / c for n, c in zip(cpu, counts, strict=True)])
    return Share(
        cpu_ms_per_query=round(ms, 5),
        cpu_ms_per_query_ci95=interval and (round(interval[0], 5), round(interval[1], 5)),
        peak_resident_bytes=max(used.peak_resident_bytes for used in every),
    )
