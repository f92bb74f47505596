"""The tables that follow a run's results: its load, costs, failures, attacks and crossovers."""

from collections.abc import Callable

from pqdns.analysis.cost import Cost, Share
from pqdns.analysis.load import Load
from pqdns.analysis.result import CellResult, Result
from pqdns.analysis.sweeps import UNLIMITED, axes, sweeps
from pqdns.report import digits
from pqdns.report.rows import MISSING, Table, label
from pqdns.report.tables import (
    Column,
    Show,
    cell_marks,
    drop_empty_columns,
    drops,
    failures,
    ms,
    number,
    of_cells,
    percent,
    protects,
    published,
    results,
    row_names,
)
from pqdns.runs.records import Bystanders, CostlyQueries, TriedAttack


def _highest_rate(load: Load) -> str:
    if load.ramp is None or load.ramp.highest_rate is None:
        return MISSING
    return f"{'' if load.ramp.saturated else 'at least '}{load.ramp.highest_rate:,.0f}"


def _resolver_cpu(cell: CellResult) -> str:
    cpu, interval = (
        cell.cpu_ms_per_query.get("resolver"),
        cell.cpu_ms_per_query_ci95.get("resolver"),
    )
    return MISSING if cpu is None else digits.estimate(cpu, interval)


def _resolver_megabytes(cell: CellResult) -> str:
    memory = cell.peak_resident_bytes.get("resolver")
    return number(memory and memory / 1e6, ",.0f")


def _of_load(show: Callable[[Load], str]) -> Show:
    return lambda cell: show(cell.load or Load())


_LOAD: list[Column] = [
    ("queries/s", _of_load(lambda f: number(None if f.ramp else f.queries_per_second, ",.0f"))),
    ("highest rate", _of_load(_highest_rate)),
    ("validations/query", _of_load(lambda f: number(f.validations_per_query, ".2f"))),
    ("servers contacted", _of_load(lambda f: number(f.servers_contacted, ",.0f"))),
    ("new upstream TCP connections/round", _of_load(lambda f: number(f.tcp_connections, ",.0f"))),
    ("exchanges on a kept connection", lambda c: percent(c.upstream.kept_connection_share, 0)),
    ("resolver CPU ms/query", _resolver_cpu),
    ("resolver MB", _resolver_megabytes),
]


def load(result: Result) -> Table | None:
    if not (cells := [cell for cell in result.cells if cell.load]):
        return None
    table = of_cells("Load", cells, axes(result.cells), _LOAD, failures, drops)
    if any(cell.load and cell.load.ramp for cell in cells):
        table.notes.append(
            "The highest rate is in queries a second, with 99% answered. "
            "A ramp's other figures are from that step, or without one from its first."
        )
    table.notes.append(
        "CPU includes the sidecar's." + " Its interval is 95%, across rounds." * (result.rounds > 1)
    )
    return drop_empty_columns(table, table.text_columns)


def _of_cost(show: Callable[[Cost], str]) -> Show:
    return lambda cell: show(cell.cost) if cell.cost else MISSING


def _megabytes(size: int | None) -> str:
    return MISSING if size is None else digits.two_digits(size / 1e6)


def _of_end(end: str, title: str) -> list[Column]:
    def share(part: str, show: Callable[[Share], str]) -> Show:
        def text(cost: Cost) -> str:
            own = getattr(getattr(cost, end), part, None)
            return show(own) if own else MISSING

        return _of_cost(text)

    def cpu(own: Share) -> str:
        return digits.estimate(own.cpu_ms_per_query, own.cpu_ms_per_query_ci95)

    def memory(own: Share) -> str:
        return _megabytes(own.peak_resident_bytes)

    return [
        (f"{name} {unit}", share(part, show))
        for unit, show in [("CPU ms/query", cpu), ("MB", memory)]
        for name, part in [(title, "product"), (f"{title}'s sidecar", "sidecar")]
    ]


_COSTS: list[Column] = [
    *_of_end("resolver", "resolver"),
    *_of_end("servers", "server"),
    ("most open connections", _of_cost(lambda c: f"{c.connections.peak:,}")),
    ("cache MB", _of_cost(lambda c: _megabytes(c.cache.bytes))),
    ("cache evictions", _of_cost(lambda c: number(c.cache.evictions, ","))),
    (
        "amplification",
        _of_cost(lambda c: f"{c.amplification.worst:.1f}" if c.amplification else MISSING),
    ),
]


def costs(result: Result) -> Table | None:
    if not (cells := [cell for cell in result.cells if cell.cost]):
        return None
    table = of_cells("Costs", cells, axes(result.cells), _COSTS, failures)
    table.notes.append(
        "Server CPU is that of all that were asked, and memory that of the largest. "
        "CPU leaves out the kernel's work on arriving packets."
    )
    if not all(cell.load for cell in cells):
        table.notes.append(
            "A probe wakes idle programs, so it takes more CPU a query than load does."
        )
    table.notes.append(
        "Amplification is the most that a server sent an unproved address, for each byte from it."
    )
    return drop_empty_columns(table, table.text_columns)


def _of_costly(show: Callable[[CostlyQueries], str]) -> Show:
    return lambda cell: show(cell.costly) if cell.costly else MISSING


def _of_others(show: Callable[[Bystanders, Bystanders], str]) -> Show:
    return _of_costly(
        lambda c: show(c.before, c.meanwhile) if c.before and c.meanwhile else MISSING
    )


_COSTLY: list[Column] = [
    ("outcome", _of_costly(lambda c: ", ".join(c.outcomes))),
    ("verifications", _of_costly(lambda c: number(c.verifications, "g"))),
    ("resolver CPU ms", _of_costly(lambda c: digits.two_digits(c.cpu_ms))),
    ("upstream bytes", _of_costly(lambda c: f"{c.upstream_bytes:,.0f}")),
    ("others' median ms", _of_others(lambda a, b: f"{ms(a.p50_ms)} to {ms(b.p50_ms)}")),
    ("others' p99 ms", _of_others(lambda a, b: f"{ms(a.p99_ms)} to {ms(b.p99_ms)}")),
    ("others failed", _of_others(lambda a, b: f"{a.failed:,} to {b.failed:,}")),
]


def costly_zones(result: Result) -> Table | None:
    if not (cells := [cell for cell in result.cells if cell.costly]):
        return None
    table = of_cells("One query for a costly zone", cells, axes(result.cells), _COSTLY)
    table.notes.append(
        "The others ask for a cached name, first before the costly queries and then amid them."
    )
    return drop_empty_columns(table, table.text_columns)


def _of_congestion(figure: str) -> Callable[[CellResult], str]:
    return lambda c: percent(getattr(c.congestion, figure))


_BOTTLENECK: list[Column] = [
    ("servers' packets dropped", _of_congestion("dropped_share")),
    ("bandwidth left to the cross traffic", _of_congestion("cross_traffic_share")),
]


def bottleneck(result: Result) -> Table | None:
    if not (cells := [cell for cell in result.cells if cell.congestion]):
        return None
    table = of_cells("At the bottleneck", cells, axes(result.cells), _BOTTLENECK, failures)
    return drop_empty_columns(table, table.text_columns)


def zone_changes(result: Result) -> Table | None:
    names = axes(result.cells)
    left = [*(names or ["cell"]), "level"]
    headers = ["changes", "signer CPU ms/change", "transfer bytes/change"]
    headers += ["if condensed (computed)", "longest delay ms", "note"]
    table = Table("Zone changes", [*left, *headers], len(left))
    for cell in result.cells:
        for level, own in (cell.zone_changes or {}).items():
            table.add(
                *row_names(cell, names),
                level,
                f"{own.count:,}",
                digits.estimate(own.signer_cpu_ms_per_change, own.signer_cpu_ms_per_change_ci95),
                f"{own.transfer_bytes_per_change:,}",
                number(own.condensed_transfer_bytes_per_change, ","),
                number(own.longest_delay_ms, ",.0f"),
                cell_marks(cell),
            )
    table.notes.append(
        "Transfers are real, to one secondary. The delay lasts until a server has the change."
    )
    return drop_empty_columns(table, len(left)) if table.rows else None


def failure_reasons(result: Result) -> Table | None:
    """Of sound cells. Any other has its reason in the results."""
    names = axes(result.cells)
    left = [*(names or ["cell"]), "why"]
    table = Table("Failed queries", [*left, "queries", "note"], len(left))
    for cell in result.cells:
        for own in cell.failures if cell.status == "ok" else ():
            table.add(*row_names(cell, names), own.reason, f"{own.count:,}", cell_marks(cell))
    return drop_empty_columns(table, len(left)) if table.rows else None


def attack_name(attack: TriedAttack) -> str:
    return f"{attack.level} {'stripped' if attack.target == 'signatures' else attack.target}"


def attacks(result: Result) -> Table | None:
    if not (cells := [cell for cell in result.cells if cell.attacks and cell.status == "ok"]):
        return None

    def verdict(name: str) -> Show:
        def show(cell: CellResult) -> str:
            tried = next((a for a in cell.attacks if attack_name(a) == name), None)
            return ("ACCEPTED" if tried.accepted else "refused") if tried else MISSING

        return show

    names = dict.fromkeys(attack_name(attack) for cell in cells for attack in cell.attacks)
    columns = [("protects", protects), *((name, verdict(name)) for name in names)]
    table = of_cells("The adversary's attacks", cells, axes(result.cells), columns)
    table.notes.append(
        "Each attack forges one zone's data or keys, and all below it. Stripping alters no data."
    )
    return drop_empty_columns(table, table.text_columns)


def crossovers(result: Result) -> Table | None:
    """Only those beyond the noise: lines that lie together cross at random."""
    headers = ["with", "as this rises", "by", "becomes faster", "than", "between", "at about"]
    table = Table("Crossovers", [*headers, "note"], 5)
    names = {"p50": "median", "missP50": "median miss"}
    for sweep in sweeps(result):
        for panel in sweep.panels:
            for found in (found for found in panel.crossovers if found.significant):
                ends = (UNLIMITED if x == sweep.unlimited_at else f"{x:g}" for x in found.between)
                table.add(
                    ", ".join(f"{axis} {label(value)}" for axis, value in panel.settings.items()),
                    sweep.axis + (sweep.unit and f", {sweep.unit}"),
                    names.get(found.measure, found.measure),
                    label(found.overtaker),
                    label(found.overtaken),
                    " and ".join(ends),
                    MISSING if found.x is None else digits.two_digits(found.x),
                    "some queries failed" * found.with_failures,
                )
    table.notes.append(
        "Nothing was measured between the two values, so the crossing is interpolated. "
        "The lines differ on both sides by 95% intervals across rounds."
    )
    table.text_columns -= not any(row[0] for row in table.rows)
    return drop_empty_columns(table, 0) if table.rows else None


def of_run(result: Result) -> list[Table]:
    return [
        table
        for make in (
            results,
            crossovers,
            attacks,
            load,
            costs,
            costly_zones,
            bottleneck,
            zone_changes,
            failure_reasons,
            published,
        )
        if (table := make(result))
    ]
