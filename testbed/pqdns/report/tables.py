"""What the tables say, whatever format they are written in."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from pqdns.analysis.cost import Cost, Share
from pqdns.analysis.load import Load
from pqdns.analysis.result import CellResult, Result
from pqdns.analysis.statistics import Interval
from pqdns.analysis.sweeps import UNLIMITED, axes, sweeps
from pqdns.plan.trust import Protection
from pqdns.report import digits
from pqdns.runs.records import Bystanders, CostlyQueries, Figures, Status, TriedAttack
from pqdns.scenario.keys import spelling
from pqdns.text import counted

MISSING = "-"


@dataclass
class Table:
    title: str
    headers: list[str]
    #: How many columns, from the left, hold text rather than numbers.
    text_columns: int
    rows: list[list[str]] = field(default_factory=list)
    statuses: list[Status] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _footnotes: dict[str, str] = field(default_factory=dict)

    def left_aligned(self) -> list[bool]:
        return [n < self.text_columns or h == "note" for n, h in enumerate(self.headers)]

    def add(self, *row: str, status: Status = "ok") -> None:
        self.rows.append(list(row))
        self.statuses.append(status)

    def footnote(self, text: str) -> str:
        if text not in self._footnotes:
            self._footnotes[text] = f"[{len(self._footnotes) + 1}]"
            self.notes.append(f"{self._footnotes[text]} {text}")
        return self._footnotes[text]


def label(value: Any) -> str:
    """An axis value, as one line of text."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value) or "none"
    return MISSING if value is None else value if isinstance(value, str) else json.dumps(value)


def number(value: float | None, spec: str) -> str:
    return MISSING if value is None else format(value, spec)


def percent(share: float | None, digits: int = 1) -> str:
    """Never rounds a few to none, or most to all."""
    least, spec = 0.01 / 10**digits, f".{digits}%"
    if share is not None and 0 < share < least:
        return f"<{least:{spec}}"
    if share is not None and 1 - least < share < 1:
        return f">{1 - least:{spec}}"
    return number(share, spec)


def ms(value: float | None, sign: str = "") -> str:
    return number(value, f"{sign}.2f" if value is not None and abs(value) < 10 else f"{sign}.1f")


def ms_interval(interval: Interval | None, sign: str = "") -> str:
    return " to ".join(ms(end, sign) for end in interval) if interval else MISSING


def fell_back(cell: CellResult) -> str:
    """To stand beside the transport's name, whose figures these would otherwise seem to be."""
    share = cell.upstream.fallback_share
    return f"{percent(share, 0)} fell back" if share else ""


_CAUSES = {
    "scenario": "by the scenario",
    "overload": "by overload",
    "testbed": "by the testbed",
    "unexplained": "unexplained",
}


def failures(cell: CellResult) -> str:
    """For a view with no column of them."""
    if cell.status != "ok" or not cell.failed:
        return ""
    causes = [f"{count} {_CAUSES[cause]}" for cause, count in cell.failed_by or () if count]
    return f"{cell.failed} of {cell.queries} failed" + (f": {', '.join(causes)}" if causes else "")


def drops(cell: CellResult) -> str:
    """For a view with no column of them."""
    total = sum(cell.drops.values())
    return f"overloaded {', '.join(cell.drops)} dropped {counted(total, 'packet')}" if total else ""


PROTECTS: dict[Protection | None, str] = {
    "none": "nothing",
    "keys": "keys only",
    "all": "all data",
    None: MISSING,
}
PROTECTS_NOTE = '"Protects" is what holds against a quantum computer, which forges classical keys.'
FORGEABLE: dict[Protection | None, str] = {"none": "forgeable", "keys": "data forgeable"}


def protects(cell: CellResult) -> str:
    partly = cell.protected_share and f" of {percent(cell.protected_share, 0)} of domains"
    return PROTECTS[cell.protection] + (partly or "")


def forgeable(cell: CellResult) -> str:
    """For a view with no column of what each cell protects."""
    return FORGEABLE.get(cell.protection, "partly forgeable" if cell.protected_share else "")


def forged(cell: CellResult) -> str:
    """For a view with no column of them."""
    return f"{cell.forged_accepted} of {cell.queries} forged" if cell.forged_accepted else ""


def _counted(cell: CellResult, count: str) -> str:
    return count if cell.queries else MISSING


def _validated(cell: CellResult) -> str:
    return "unknown" if cell.validated is None else f"{cell.validated}/{cell.queries}"


Show = Callable[[CellResult], str]
Column = tuple[str, Show]


def outcomes(cells: list[CellResult]) -> list[Column]:
    """With a column for each cause of failure, and each node's drops, that some cell has."""

    def by(cause: str) -> Column:
        def count(cell: CellResult) -> str:
            return _counted(cell, number(getattr(cell.failed_by, cause, None), "d"))

        return f"failed {_CAUSES[cause]}", count

    def at(node: str) -> Column:
        return f"packets dropped by overloaded {node}", lambda c: f"{c.drops.get(node, 0):,}"

    seen = {cause for cell in cells for cause, count in cell.failed_by or () if count}
    attacked = any(cell.forged_accepted is not None for cell in cells)
    accepted: Column = ("forged accepted", lambda c: number(c.forged_accepted, "d"))
    return [
        ("protects", protects),
        ("validated", lambda c: _counted(c, _validated(c))),
        *[accepted] * attacked,
        ("failed", lambda c: _counted(c, str(c.failed))),
        *(by(cause) for cause in _CAUSES if cause in seen),
        *map(at, sorted({node for cell in cells for node in cell.drops})),
    ]


def medians(cells: list[CellResult]) -> list[Column]:
    """Of the cache's misses. The median of a whole replay is often a hit's, and shows no cost."""
    replayed = any(cell.load for cell in cells)
    return [
        ("cache hits", lambda c: percent(c.cache_hit_ratio, 0)),
        ("median miss ms" if replayed else "median ms", lambda c: ms(c.miss_latency_ms.p50)),
        ("95% interval", lambda c: ms_interval(c.miss_latency_ms.ci95)),
    ]


def _spread(cells: list[CellResult]) -> list[Column]:
    if not any(cell.load for cell in cells):
        return [("p95", lambda c: ms(c.latency_ms.p95)), ("p99", lambda c: ms(c.latency_ms.p99))]
    return [
        ("mean of all", lambda c: ms(c.latency_ms.mean)),
        ("p95 of all", lambda c: ms(c.latency_ms.p95)),
        ("p99 of all", lambda c: ms(c.latency_ms.p99)),
    ]


_UPSTREAM: list[Column] = [
    ("round trips", lambda c: number(c.upstream.round_trips, "g")),
    ("bytes/query", lambda c: number(c.upstream.bytes_per_query, ",.0f")),
    ("upstream exchanges over TCP", lambda c: percent(c.upstream.tcp_share, 0)),
    (
        "middlebox drops",
        lambda c: str(sum(c.middlebox_drops.values())) if c.middlebox_drops else MISSING,
    ),
]


_PUBLISHED = [
    ("mean ms", "mean_ms", ".1f"),
    ("bytes/query", "bytes_per_query", ",.0f"),
    ("round trips", "round_trips", "g"),
]


def _transport_axis(cell: CellResult) -> str | None:
    return spelling("transport", list(cell.settings))


def row_names(cell: CellResult, names: list[str]) -> list[str]:
    marked = _transport_axis(cell) if fell_back(cell) else None
    return [
        label(cell.settings.get(name)) + (f" ({fell_back(cell)})" if name == marked else "")
        for name in names
    ] or [cell.id]


def _marks(cell: CellResult) -> str:
    modelled = ["modelled"] * bool(cell.modelled) + ["modelled network"] * bool(
        cell.modelled_network
    )
    return " ".join([cell.status.upper()] * (cell.status != "ok") + [", ".join(modelled)]).strip()


def remark(table: Table, cell: CellResult, *more: str | None) -> str:
    words = [_marks(cell)] if _marks(cell) else []
    words += [forgeable(cell)] if forgeable(cell) and "protects" not in table.headers else []
    words += [fell_back(cell)] if fell_back(cell) and not _transport_axis(cell) else []
    drawn = cell.network_mark and f"{cell.network_mark}: drawn by the seed, and not measured"
    marks = [table.footnote(text) for text in [cell.reason, drawn, *cell.notes, *more] if text]
    return " ".join(words + marks)


def drop_empty_columns(table: Table, keep: int) -> Table:
    used = [
        n
        for n in range(len(table.headers))
        if n < keep or any(row[n] not in ("", MISSING) for row in table.rows)
    ]
    table.headers = [table.headers[n] for n in used]
    table.rows = [[row[n] for n in used] for row in table.rows]
    return table


def _software(cells: list[CellResult]) -> list[str]:
    roles = zip(*(cell.software.titles() for cell in cells), strict=True)
    named = [", ".join(dict.fromkeys(chain(*titles))) for titles in roles]
    return [f"Resolver: {named[0]}. Servers: {named[1]}."] if cells else []


def _of_cells(
    title: str, cells: list[CellResult], names: list[str], columns: list[Column], *more: Show
) -> Table:
    """A row for each cell. `more` give remarks on it."""
    left = names or ["cell"]
    table = Table(title, [*left, *(header for header, _ in columns), "note"], len(left))
    for cell in cells:
        note = remark(table, cell, *(said(cell) for said in more))
        figures = [show(cell) for _, show in columns]
        table.add(*row_names(cell, names), *figures, note, status=cell.status)
    return table


def results(result: Result) -> Table:
    names, counts = axes(result.cells), outcomes(result.cells)
    columns = counts + medians(result.cells) + _spread(result.cells) + _UPSTREAM
    table = _of_cells(result.name, result.cells, names, columns)
    table.notes += _software(result.cells)
    table.notes.append(
        "Times cover answered queries. Round trips and bytes are between resolver and servers."
    )
    table.notes.append(PROTECTS_NOTE)
    if result.rounds == 1:
        table.notes.append("One round gives no interval; set `rounds` to 3 or more.")
    if result.shipped:
        table.notes.append(f"This result is shipped with pqdns: {result.shipped.origin}.")
    if result.state != "done":
        because = f": {result.reason}" if result.reason else ""
        missing = f" {len(result.unfinished)} cells have no result." if result.unfinished else ""
        table.notes.append(f"This run is {result.state}{because}.{missing}")
    return drop_empty_columns(table, table.text_columns + len(counts))


def published(result: Result) -> Table | None:
    pairs = [(cell, cell.published) for cell in result.cells if cell.published]
    if not pairs:
        return None
    names = axes(result.cells)
    left = names or ["cell"]
    headers = [*left, "figure", "ours", "published", "difference", "%", "note"]
    table = Table(f"Beside {pairs[0][1].source}", headers, len(left) + 1)
    for cell, theirs in pairs:
        ours = Figures(
            mean_ms=cell.latency_ms.mean,
            bytes_per_query=cell.upstream.bytes_per_query,
            round_trips=cell.upstream.round_trips,
        )
        for figure, key, spec in _PUBLISHED:
            our, their, gap = (getattr(side, key) for side in (ours, theirs, theirs.difference))
            if their is None:
                continue
            note = remark(table, cell, failures(cell), theirs.note)
            figures = [number(our, spec), number(their, spec), number(gap, "+z" + spec)]
            share = number(None if gap is None else gap / their, "+z.1%")
            table.add(*row_names(cell, names), figure, *figures, share, note, status=cell.status)
    return drop_empty_columns(table, len(headers) - 1)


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
    table = _of_cells("Load", cells, axes(result.cells), _LOAD, failures, drops)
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
    table = _of_cells("Costs", cells, axes(result.cells), _COSTS, failures)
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
    table = _of_cells("One query for a costly zone", cells, axes(result.cells), _COSTLY)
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
    table = _of_cells("At the bottleneck", cells, axes(result.cells), _BOTTLENECK, failures)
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
                _marks(cell),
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
            table.add(*row_names(cell, names), own.reason, f"{own.count:,}", _marks(cell))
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
    table = _of_cells("The adversary's attacks", cells, axes(result.cells), columns)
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
