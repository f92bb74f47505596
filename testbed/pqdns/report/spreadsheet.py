"""CSV, with figures as the JSON has them, and no text that a spreadsheet would run as a formula."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import Any

from pqdns.analysis.comparison import Change, Comparison
from pqdns.analysis.latency import Time
from pqdns.analysis.result import CellResult, Result
from pqdns.analysis.sweeps import axes
from pqdns.report.rows import label
from pqdns.runs import shipped
from pqdns.runs.reader import Run
from pqdns.runs.records import FailedBy
from pqdns.runs.tables import TABLES

_ROWS_AT_ONCE = 10_000


def _failed_by(cause: str) -> Callable[[CellResult], Any]:
    return lambda c: c.failed_by and getattr(c.failed_by, cause)


def _cpu_interval(end: int) -> Callable[[CellResult], Any]:
    return lambda c: c.cpu_ms_per_query_ci95.get("resolver", (None, None))[end]


def _at(*path: str) -> Callable[[CellResult], Any]:
    """None if any part of the way is."""
    return lambda cell: reduce(lambda own, name: own and getattr(own, name), path, cell)


def _of_changes(figure: str) -> Callable[[CellResult], Any]:
    """The mean of all its changes, where several levels have some."""

    def mean(cell: CellResult) -> float | None:
        levels = [(own.count, getattr(own, figure)) for own in (cell.zone_changes or {}).values()]
        total = sum(count * value for count, value in levels)
        return round(total / sum(count for count, _ in levels), 4) if levels else None

    return mean


def _difference(time: Time) -> dict[str, Callable[[Change], Any]]:
    return {
        f"{time}DifferenceMs": lambda c: c.times[time].difference_ms,
        f"{time}Ratio": lambda c: c.times[time].ratio,
        f"{time}DifferenceCi95LowMs": lambda c: (c.times[time].ci95 or (None, None))[0],
        f"{time}DifferenceCi95HighMs": lambda c: (c.times[time].ci95 or (None, None))[1],
    }


FIGURES: dict[str, Callable[[CellResult], Any]] = {
    "queries": lambda c: c.queries,
    "answered": lambda c: c.answered,
    "validated": lambda c: c.validated,
    "forgedAccepted": lambda c: c.forged_accepted,
    "protectedShare": lambda c: c.protected_share,
    "failed": lambda c: c.failed,
    **{f"failedBy{cause.title()}": _failed_by(cause) for cause in FailedBy.model_fields},
    "overloadDrops": lambda c: sum(c.drops.values()),
    "rounds": lambda c: c.rounds,
    "fallbackShare": lambda c: c.upstream.fallback_share,
    "cacheHitRatio": lambda c: c.cache_hit_ratio,
    "missP50Ms": lambda c: c.miss_latency_ms.p50,
    "missMeanMs": lambda c: c.miss_latency_ms.mean,
    "missP95Ms": lambda c: c.miss_latency_ms.p95,
    "missP99Ms": lambda c: c.miss_latency_ms.p99,
    "meanMs": lambda c: c.latency_ms.mean,
    "p50Ms": lambda c: c.latency_ms.p50,
    "p95Ms": lambda c: c.latency_ms.p95,
    "p99Ms": lambda c: c.latency_ms.p99,
    "ci95LowMs": lambda c: c.latency_ms.ci95 and c.latency_ms.ci95[0],
    "ci95HighMs": lambda c: c.latency_ms.ci95 and c.latency_ms.ci95[1],
    "bytesPerQuery": lambda c: c.upstream.bytes_per_query,
    "packetsPerQuery": lambda c: c.upstream.packets_per_query,
    "roundTrips": lambda c: c.upstream.round_trips,
    "tcpShare": lambda c: c.upstream.tcp_share,
    "keptConnectionShare": lambda c: c.upstream.kept_connection_share,
    "middleboxDrops": lambda c: sum(c.middlebox_drops.values()) if c.middlebox_drops else None,
    "queueDroppedShare": lambda c: c.congestion and c.congestion.dropped_share,
    "crossTrafficShare": lambda c: c.congestion and c.congestion.cross_traffic_share,
    "zoneChanges": lambda c: c.zone_changes and sum(own.count for own in c.zone_changes.values()),
    "signerCpuMsPerChange": _of_changes("signer_cpu_ms_per_change"),
    "transferBytesPerChange": _of_changes("transfer_bytes_per_change"),
    "resolverCpuMsPerQuery": lambda c: c.cpu_ms_per_query.get("resolver"),
    "resolverCpuCi95LowMs": _cpu_interval(0),
    "resolverCpuCi95HighMs": _cpu_interval(1),
    **{
        f"{name}{title}{column}": _at("cost", end, part, figure)
        for name, end in [("resolver", "resolver"), ("server", "servers")]
        for title, part in [("Product", "product"), ("Sidecar", "sidecar")]
        for column, figure in [
            ("CpuMsPerQuery", "cpu_ms_per_query"),
            ("PeakBytes", "peak_resident_bytes"),
        ]
    },
    "connectionsPerQuery": _at("cost", "connections", "opened_per_query"),
    "peakConnections": _at("cost", "connections", "peak"),
    "meanConnections": _at("cost", "connections", "mean"),
    "cacheBytes": _at("cost", "cache", "bytes"),
    "cacheEvictions": _at("cost", "cache", "evictions"),
    "amplification": _at("cost", "amplification", "overall"),
    "worstAmplification": _at("cost", "amplification", "worst"),
    "costlyCpuMs": _at("costly", "cpu_ms"),
    "costlyBytes": _at("costly", "upstream_bytes"),
    "costlyVerifications": _at("costly", "verifications"),
    "othersP99BeforeMs": _at("costly", "before", "p99_ms"),
    "othersP99MeanwhileMs": _at("costly", "meanwhile", "p99_ms"),
    "othersFailedMeanwhile": _at("costly", "meanwhile", "failed"),
    "queriesPerSecond": lambda c: c.load and c.load.queries_per_second,
    "validationsPerQuery": lambda c: c.load and c.load.validations_per_query,
    "tcpConnections": lambda c: c.load and c.load.tcp_connections,
    "serversContacted": lambda c: c.load and c.load.servers_contacted,
    "highestRate": lambda c: c.load and c.load.ramp and c.load.ramp.highest_rate,
    "saturated": lambda c: c.load and c.load.ramp and c.load.ramp.saturated,
    "publishedMeanMs": lambda c: c.published and c.published.mean_ms,
    "publishedBytesPerQuery": lambda c: c.published and c.published.bytes_per_query,
    "publishedRoundTrips": lambda c: c.published and c.published.round_trips,
    "verified": lambda c: " ".join(c.verified),
    "resolverSoftware": lambda c: c.software.resolver.name,
    "resolverVersion": lambda c: c.software.resolver.version,
    "serverSoftware": lambda c: c.software.servers.name,
    "serverVersion": lambda c: c.software.servers.version,
    "retriedBy": lambda c: c.retried_by,
    "resolverCarriedBy": lambda c: c.carried_by and c.carried_by.resolver,
    "serversCarriedBy": lambda c: c.carried_by and c.carried_by.servers,
    "reason": lambda c: c.reason,
    "notes": lambda c: "; ".join(c.notes),
}
_CHANGE: dict[str, Callable[[Change], Any]] = {
    "baselineRun": lambda c: c.baseline_run,
    "baselineCell": lambda c: c.baseline_cell,
    **{
        name: read
        for time in ("missP50", "missP95", "mean", "p95", "p99")
        for name, read in _difference(time).items()
    },
    # These four are of the median of all queries.
    "differenceMs": lambda c: c.difference_ms,
    "ratio": lambda c: c.ratio,
    "differenceCi95LowMs": lambda c: c.ci95 and c.ci95[0],
    "differenceCi95HighMs": lambda c: c.ci95 and c.ci95[1],
}


def _inert(value: Any) -> Any:
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value


def text(rows: Iterable[Iterable[Any]]) -> str:
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return out.getvalue()


def models(cell: CellResult) -> str:
    return " ".join([*cell.modelled, *cell.modelled_network])


def _identity_headers(names: list[str]) -> list[str]:
    return ["cell", *names, "status", "modelled", "protection"]


def _identity(cell: CellResult, names: list[str]) -> list[str | None]:
    values = (cell.settings.get(name) for name in names)
    written = (None if value is None else label(value) for value in values)
    return [cell.id, *written, cell.status, models(cell), cell.protection]


def _figures(cell: CellResult) -> list[Any]:
    return [read(cell) for read in FIGURES.values()]


def of_cells(result: Result) -> str:
    names = axes(result.cells)
    rows = (_identity(cell, names) + _figures(cell) for cell in result.cells)
    return text([[*_identity_headers(names), *FIGURES], *rows])


def of_comparison(compared: Comparison) -> str:
    names = axes([cell for run in compared.runs for cell in run.cells])
    rows: list[list[Any]] = [["run", *_identity_headers(names), *_CHANGE, *FIGURES]]
    changes = {(change.run, change.cell): change for change in compared.changes}
    for run in compared.runs:
        for cell in run.cells:
            change = changes.get((run.id, cell.id))
            against = (change and read(change) for read in _CHANGE.values())
            rows.append([run.id, *_identity(cell, names), *against, *_figures(cell)])
    return text(rows)


def of_rows(run: Run, result: Result, table: str) -> Iterator[str]:
    """In pieces. Each row has its cell's marks: an invalid or modelled cell's look like others."""
    names = axes(result.cells)
    shipped.require_whole(run.manifest, table)
    # Damage must show before the first piece, or it would leave half an export.
    for cell in result.cells:
        run.require_readable(table, cell.id)

    def pieces() -> Iterator[str]:
        yield text([[*_identity_headers(names), "round", *TABLES[table], "fallbackShare"]])
        for cell in result.cells:
            identity, share = _identity(cell, names), cell.upstream.fallback_share
            for batch in run.batches(table, cell.id):
                for rows in batch.iter_slices(_ROWS_AT_ONCE):
                    yield text([*identity, *row, share] for row in rows.iter_rows())

    return pieces()
