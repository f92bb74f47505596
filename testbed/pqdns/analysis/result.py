"""A run's figures: the result JSON, and the source of every table and plot."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime
from statistics import median
from typing import Any

import polars as pl
from pydantic import Field

from pqdns.analysis import changes, congestion, cost, latency, notes, protection, software, usage
from pqdns.analysis.changes import ZoneChanges
from pqdns.analysis.congestion import Congestion
from pqdns.analysis.cost import Cost
from pqdns.analysis.distribution import stand_for_answers
from pqdns.analysis.latency import Latency, Time
from pqdns.analysis.load import Load, load_of, ratio, replays, total
from pqdns.analysis.misses import with_misses
from pqdns.analysis.software import CarriedBy, Software
from pqdns.analysis.statistics import Interval, rounded
from pqdns.plan.trust import Protection
from pqdns.runs.reader import Run
from pqdns.runs.records import (
    BY_SEVERITY,
    Cause,
    CellEntry,
    CostlyQueries,
    FailedBy,
    Failures,
    Figures,
    PublishedFigures,
    Record,
    Shipped,
    State,
    Status,
    Trial,
    TriedAttack,
)
from pqdns.transports import RetriedBy


class Upstream(Record):
    bytes_per_query: float | None = None
    packets_per_query: float | None = None
    #: The median among the queries that the cache could not answer.
    round_trips: float | None = None
    #: Of the exchanges with the servers, those that used TCP for any reason.
    tcp_share: float | None = None
    #: Of the exchanges, those that left the cell's transport for ordinary TCP. For a stream, those
    #: that went to port 53, or needed the handshake that a cookie or a ticket was to save.
    fallback_share: float | None = None
    #: Of the exchanges, those that went over a connection that was already open.
    kept_connection_share: float | None = None


class Published(PublishedFigures):
    #: Ours less theirs.
    difference: Figures


class CellResult(Record):
    id: str
    settings: dict[str, Any]
    status: Status
    reason: str | None
    software: Software
    #: What asks a server again when no answer comes, and the resolver whose timers it does that by.
    retried_by: RetriedBy
    #: What speaks the transport at each end.
    carried_by: CarriedBy | None = None
    queries: int
    answered: int
    #: Unknown with DNS Shotgun.
    validated: int | None
    failed: int
    #: These add up to `failed`. Null if a round was stored without its causes.
    failed_by: FailedBy | None = None
    #: The same by reason, commonest first. Release 0.1.0's runs have only the causes.
    failures: list[Failures] = Field(default_factory=list)
    #: By node: the packets that its programs dropped because they were overloaded.
    drops: dict[str, int] = Field(default_factory=dict)
    latency_ms: Latency = Latency()
    upstream: Upstream = Upstream()
    #: The finished rounds, and the median of each in which anything was answered.
    rounds: int
    round_medians_ms: list[float] = Field(default_factory=list)
    #: Each figure of time, in each round that has enough answers for it.
    round_times_ms: dict[Time, list[float]] = Field(default_factory=dict)
    #: Whether the plan expects AD.
    secure: bool
    #: What holds against a forger of classical signatures. Null if the zone would be bogus.
    protection: Protection | None
    #: Of the traffic's domains, those that are signed and so have that protection, if not all do.
    protected_share: float | None = None
    #: With an adversary: forged answers that came back as NOERROR, with or without AD.
    forged_accepted: int | None = None
    #: Each that it tried, as accepted if it was in any round.
    attacks: list[TriedAttack] = Field(default_factory=list)
    #: The algorithms that verified a signature, anywhere in the chain and in each zone.
    verified: list[str]
    verified_by_zone: dict[str, list[str]]
    #: The algorithms of its zones that are only models: sizes and a set verification time.
    modelled: list[str] = Field(default_factory=list)
    #: Whether a model drew where its zones are served, and the paths to those servers.
    modelled_network: list[notes.NetworkModel] = Field(default_factory=list)
    answer_bytes: int | None
    #: What the middlebox dropped, by rule.
    middlebox_drops: dict[str, int]
    #: How long other work kept the cell's programs from a core, for each query.
    cpu_wait_ms: float | None = None
    #: By node, with its sidecar. `sld` and `tld` sum all the servers of that level.
    cpu_ms_per_query: dict[str, float] = Field(default_factory=dict)
    #: Its 95% interval, which needs two rounds.
    cpu_ms_per_query_ci95: dict[str, Interval] = Field(default_factory=dict)
    peak_resident_bytes: dict[str, int] = Field(default_factory=dict)
    #: What its queries took of each end. Null in runs stored before pqdns measured it.
    cost: Cost | None = None
    #: What a query for a `costly` zone took, and what other clients felt of such queries.
    costly: CostlyQueries | None = None
    load: Load | None = None
    congestion: Congestion | None = None
    #: By level, where zones changed.
    zone_changes: dict[str, ZoneChanges] | None = None
    notes: list[str]
    published: Published | None = None

    @property
    def network_mark(self) -> str:
        return notes.network_mark(self.modelled_network)

    @property
    def miss_latency_ms(self) -> Latency:
        """Every query of the probe's is a miss."""
        return self.load.miss_latency_ms if self.load else self.latency_ms

    @property
    def cache_hit_ratio(self) -> float | None:
        return self.load.cache_hit_ratio if self.load else None

    def ms(self, time: Time) -> float | None:
        every, misses = self.latency_ms, self.miss_latency_ms
        return {
            "p50": every.p50,
            "mean": every.mean,
            "p95": every.p95,
            "p99": every.p99,
            "missP50": misses.p50,
            "missP95": misses.p95,
        }[time]


class Result(Record):
    id: str
    path: str
    state: State
    reason: str | None
    name: str
    description: str
    created: datetime
    rounds: int
    cells: list[CellResult]
    #: The ids of the cells with no finished round.
    unfinished: list[str]
    shipped: Shipped | None = None

    @property
    def sound(self) -> bool:
        spoilt = any(cell.status in ("invalid", "error") for cell in self.cells)
        return self.state == "done" and not spoilt


def result_of(run: Run) -> Result:
    manifest = run.manifest
    return Result(
        id=manifest.id,
        path=str(run.folder),
        state=manifest.state,
        reason=manifest.reason,
        name=manifest.name,
        description=manifest.description,
        created=manifest.created,
        rounds=manifest.rounds,
        shipped=manifest.shipped,
        cells=[_cell_result(run, cell) for cell in manifest.cells if run.trials[cell.id]],
        unfinished=[cell.id for cell in manifest.cells if not run.trials[cell.id]],
    )


def _cell_result(run: Run, cell: CellEntry) -> CellResult:
    trials, queries = run.trials[cell.id], with_misses(run, cell.id)
    worst = max(trials, key=lambda trial: BY_SEVERITY.index(trial.status))
    answered, replayed = queries.filter("answered"), replays(trials)
    by_shotgun = cell.resolved["workload"]["kind"] == "shotgun"
    # Its times cover every reply, whatever the RCODE.
    good = sum(r.answered for r in replayed) if by_shotgun else len(answered)
    blocked = _summed(trial.network.get("middlebox", {}) for trial in trials)
    rules = cell.resolved["middlebox"]["drop"]
    by_zone = {
        level: sorted({name for trial in trials for name in trial.verified.get(level, ())})
        for level in cell.zones
    }
    attacks = protection.tried(trials)
    protects, caveats = protection.of_cell(cell, attacks)
    forged = [trial.forged_accepted for trial in trials if trial.forged_accepted is not None]
    result = CellResult(
        id=cell.id,
        settings=cell.settings,
        status=worst.status,
        reason=worst.reason,
        software=software.of_cell(cell, run.manifest.environment),
        retried_by=software.retried_by(cell),
        carried_by=software.carried_by(trials),
        queries=len(queries),
        answered=good,
        validated=None if by_shotgun else len(answered.filter("validated")),
        failed=len(queries) - good,
        failed_by=_failed_by(trials, len(queries) - good),
        failures=_failures(trials),
        drops={node: n for node, n in _summed(trial.drops for trial in trials).items() if n},
        rounds=len(trials),
        secure=cell.secure,
        protection=protects,
        protected_share=protection.signed_share(cell) if protects in ("keys", "all") else None,
        forged_accepted=sum(forged) if forged else None,
        attacks=attacks,
        verified=sorted({name for used in by_zone.values() for name in used}),
        verified_by_zone=by_zone,
        modelled=cell.modelled,
        modelled_network=notes.modelled_network(cell),
        answer_bytes=worst.answer_bytes,
        middlebox_drops={rule: count for rule, count in blocked.items() if rule in rules},
        notes=notes.about_zones(cell, by_zone) + caveats,
    )
    # A figure from a cell that failed a self-check would look as good as any other.
    if result.status == "ok":
        misses = Latency()
        if timed := stand_for_answers(queries, trials):
            result.round_times_ms = by_round = latency.by_round(answered)
            result.round_medians_ms = by_round["p50"]
            result.latency_ms = latency.latency(answered["latencyMs"], by_round["p50"])
            misses = latency.latency(latency.samples(answered, "missP50"), by_round["missP50"])
        result.upstream = _upstream(run, cell.id, queries)
        result.load = load_of(trials, misses) if replayed else None
        result.congestion = congestion.of_cell(run, cell)
        result.zone_changes = changes.of_cell(trials)
        waits = [trial.cpu_wait_ms for trial in trials if trial.cpu_wait_ms is not None]
        result.cpu_wait_ms = rounded(sum(waits) / len(queries)) if waits else None
        result.cpu_ms_per_query = usage.cpu_ms_per_query(trials, len(queries))
        result.cpu_ms_per_query_ci95 = usage.cpu_intervals(trials, queries)
        result.peak_resident_bytes = usage.peak_resident_bytes(trials)
        result.cost, result.costly = cost.of_cell(trials, queries), cost.of_costly_zones(trials)
        if result.costly and not result.costly.meanwhile:
            result.notes.append(
                "the machine was too busy to time other clients amid costly queries"
            )
        result.notes += notes.about_queries(trials) + changes.notes(trials)
        result.notes += notes.about_traffic(cell, trials, result.load) if result.load else []
        result.notes += notes.about_shotgun(len(answered) - good, timed) if by_shotgun else []
        result.notes += notes.about_machine(result.cpu_wait_ms, result.latency_ms.mean)
    result.notes += (note for trial in trials for note in trial.notes)
    result.notes += notes.about_rounds(len(trials), run.manifest.rounds)
    result.notes = list(dict.fromkeys(result.notes))
    result.published = _beside(cell.published, result) if cell.published else None
    return result


def _summed(rounds: Iterable[Mapping[str, int]]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for counts in rounds:
        total.update(counts)
    return dict(total)


def _failed_by(trials: list[Trial], failed: int) -> FailedBy | None:
    causes = _summed(dict(trial.failed_by) for trial in trials if trial.failed_by)
    return FailedBy(**causes) if sum(causes.values()) == failed else None


def _failures(trials: list[Trial]) -> list[Failures]:
    counts: Counter[tuple[Cause, str]] = Counter()
    for own in (own for trial in trials for own in trial.failures):
        counts[own.cause, own.reason] += own.count
    return [Failures(cause=c, reason=why, count=n) for (c, why), n in counts.most_common()]


def fallbacks(trials: list[Trial]) -> tuple[int, int] | None:
    """The exchanges that fell back, and all of them, if every round has its count."""
    counted = [trial.fallbacks for trial in trials if trial.fallbacks]
    if len(counted) < len(trials):
        return None
    return sum(own.fell_back for own in counted), sum(own.exchanges for own in counted)


def _upstream(run: Run, cell: str, queries: pl.DataFrame) -> Upstream:
    """A replay's sums are of the whole wire, since some exchanges are of no one query."""
    trials = run.trials[cell]
    if totals := [replay.resolver for replay in replays(trials)]:
        size = sum(t.upstream_bytes for t in totals)
        packets = sum(t.upstream_packets for t in totals)
        exchanges, tcp = sum(t.exchanges for t in totals), sum(t.tcp_exchanges for t in totals)
        kept = total(t.kept_exchanges for t in totals)
    else:
        counts = "upstreamBytes", "upstreamPackets", "exchanges", "tcpExchanges", "keptExchanges"
        rows = run.table("queries", cell, counts)
        size, packets, exchanges, tcp, kept = rows.select(counts).sum().row(0)
        kept = None if rows["keptExchanges"].has_nulls() else kept
    fell_back, counted = fallbacks(trials) or (0, 0)
    return Upstream(
        bytes_per_query=ratio(size, len(queries)),
        packets_per_query=ratio(packets, len(queries)),
        round_trips=_round_trips(queries, trials),
        tcp_share=ratio(tcp, exchanges),
        # Not rounded, which would turn a few into none.
        fallback_share=fell_back / counted if counted else None,
        kept_connection_share=ratio(kept, exchanges),
    )


def _round_trips(queries: pl.DataFrame, trials: list[Trial]) -> float | None:
    if counted_apart := [trial.round_trips for trial in trials if trial.round_trips is not None]:
        return rounded(median(counted_apart))
    trips = queries["roundTrips"].filter(queries["missed"] & queries["answered"])
    # A query has no count if one of its servers is too near. A few must not stand for all.
    return rounded(trips.median()) if 2 * trips.null_count() <= len(trips) else None


def _beside(theirs: PublishedFigures, ours: CellResult) -> Published:
    def less(our: float | None, their: float | None) -> float | None:
        return None if our is None or their is None else rounded(our - their)

    difference = Figures(
        mean_ms=less(ours.latency_ms.mean, theirs.mean_ms),
        bytes_per_query=less(ours.upstream.bytes_per_query, theirs.bytes_per_query),
        round_trips=less(ours.upstream.round_trips, theirs.round_trips),
    )
    return Published(**dict(theirs), difference=difference)
