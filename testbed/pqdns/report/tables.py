"""What the tables say, whatever format they are written in."""

from collections.abc import Callable
from itertools import chain

from pqdns.analysis.result import CellResult, Result
from pqdns.analysis.statistics import Interval
from pqdns.analysis.sweeps import axes
from pqdns.plan.trust import Protection
from pqdns.report.rows import MISSING, Table, label
from pqdns.runs.records import Figures
from pqdns.scenario.keys import spelling
from pqdns.text import counted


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


def cell_marks(cell: CellResult) -> str:
    modelled = ["modelled"] * bool(cell.modelled) + ["modelled network"] * bool(
        cell.modelled_network
    )
    return " ".join([cell.status.upper()] * (cell.status != "ok") + [", ".join(modelled)]).strip()


def remark(table: Table, cell: CellResult, *more: str | None) -> str:
    words = [cell_marks(cell)] if cell_marks(cell) else []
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


def of_cells(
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
    table = of_cells(result.name, result.cells, names, columns)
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
