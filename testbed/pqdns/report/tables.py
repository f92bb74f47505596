"""What the tables say, whatever format they are written in."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from pqdns.analysis.comparison import Change, Comparison
from pqdns.analysis.load import Ramp
from pqdns.analysis.result import CellResult, Result
from pqdns.analysis.statistics import Interval
from pqdns.analysis.sweeps import axes
from pqdns.runs.records import Figures, Status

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


def _ms(value: float | None, sign: str = "") -> str:
    return number(value, f"{sign}.2f" if value is not None and abs(value) < 10 else f"{sign}.1f")


def _interval(interval: Interval | None, sign: str = "") -> str:
    return " to ".join(_ms(end, sign) for end in interval) if interval else MISSING


def _counted(cell: CellResult, count: str) -> str:
    return count if cell.queries else MISSING


def _validated(cell: CellResult) -> str:
    return "unknown" if cell.validated is None else f"{cell.validated}/{cell.queries}"


Column = tuple[str, Callable[[CellResult], str]]

_OUTCOMES: list[Column] = [
    ("validated", lambda c: _counted(c, _validated(c))),
    ("failed", lambda c: _counted(c, str(c.failed))),
    ("median ms", lambda c: _ms(c.latency_ms.p50)),
]
#: Left out where no cell has a figure.
_SPREAD: list[Column] = [
    ("95% interval", lambda c: _interval(c.latency_ms.ci95)),
    ("p95", lambda c: _ms(c.latency_ms.p95)),
    ("p99", lambda c: _ms(c.latency_ms.p99)),
]
_UPSTREAM: list[Column] = [
    ("round trips", lambda c: number(c.upstream.round_trips, "g")),
    ("bytes/query", lambda c: number(c.upstream.bytes_per_query, ",.0f")),
    ("TCP", lambda c: percent(c.upstream.tcp_share, 0)),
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


def _names(cell: CellResult, names: list[str]) -> list[str]:
    return [label(cell.settings.get(name)) for name in names] or [cell.id]


def failures(cell: CellResult) -> str:
    """For a view with no column of them."""
    return f"{cell.failed} of {cell.queries} failed" if cell.status == "ok" and cell.failed else ""


def _remark(table: Table, cell: CellResult, *more: str | None) -> str:
    words = ["modelled"] * bool(cell.modelled)
    marks = [table.footnote(text) for text in [cell.reason, *cell.notes, *more] if text]
    return " ".join([cell.status.upper()] * (cell.status != "ok") + words + marks)


def drop_empty_columns(table: Table, keep: int) -> Table:
    used = [
        n
        for n in range(len(table.headers))
        if n < keep or any(row[n] not in ("", MISSING) for row in table.rows)
    ]
    table.headers = [table.headers[n] for n in used]
    table.rows = [[row[n] for n in used] for row in table.rows]
    return table


def results(result: Result) -> Table:
    names, columns = axes(result.cells), _OUTCOMES + _SPREAD + _UPSTREAM
    left = names or ["cell"]
    table = Table(result.name, [*left, *(header for header, _ in columns), "note"], len(left))
    for cell in result.cells:
        figures = [show(cell) for _, show in columns]
        table.add(*_names(cell, names), *figures, _remark(table, cell), status=cell.status)
    table.notes.append(
        "Times cover answered queries. Round trips, bytes and TCP are between resolver and servers."
    )
    if result.rounds == 1:
        table.notes.append("One round gives no interval; set `rounds` to 3 or more.")
    if result.state != "done":
        because = f": {result.reason}" if result.reason else ""
        missing = f" {len(result.unfinished)} cells have no result." if result.unfinished else ""
        table.notes.append(f"This run is {result.state}{because}.{missing}")
    return drop_empty_columns(table, len(left) + len(_OUTCOMES))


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
            remark = _remark(table, cell, failures(cell), theirs.note)
            figures = [number(our, spec), number(their, spec), number(gap, "+z" + spec)]
            share = number(None if gap is None else gap / their, "+z.1%")
            table.add(*_names(cell, names), figure, *figures, share, remark, status=cell.status)
    return drop_empty_columns(table, len(headers) - 1)


def _highest_rate(ramp: Ramp | None) -> str:
    if ramp is None or ramp.highest_rate is None:
        return MISSING
    return f"{'' if ramp.saturated else 'at least '}{ramp.highest_rate:,.0f}"


def load(result: Result) -> Table | None:
    pairs = [(cell, cell.load) for cell in result.cells if cell.load]
    if not pairs:
        return None
    names = axes(result.cells)
    left = names or ["cell"]
    headers = ["queries/s", "highest rate", "cache hits", "validations/query", "TCP connections"]
    headers += ["resolver CPU ms/query", "resolver MB", "note"]
    table = Table("Load", [*left, *headers], len(left))
    for cell, figures in pairs:
        memory = cell.peak_resident_bytes.get("resolver")
        table.add(
            *_names(cell, names),
            MISSING if figures.ramp else number(figures.queries_per_second, ",.0f"),
            _highest_rate(figures.ramp),
            percent(figures.cache_hit_ratio),
            number(figures.validations_per_query, ".2f"),
            number(figures.tcp_connections, ",.0f"),
            number(cell.cpu_ms_per_query.get("resolver"), ".3f"),
            number(memory and memory / 1e6, ",.0f"),
            _remark(table, cell, failures(cell)),
        )
    if any(figures.ramp for _, figures in pairs):
        table.notes.append(
            "The highest rate is in queries a second, with 99% answered. "
            "A ramp's other figures are from that step, or without one from its first."
        )
    table.notes.append("Connections are opened to servers, in a round. CPU includes the sidecar's.")
    return drop_empty_columns(table, len(left))


def of_run(result: Result) -> list[Table]:
    return [table for table in (results(result), load(result), published(result)) if table]


def comparison(compared: Comparison) -> Table:
    several = len(compared.runs) > 1
    names = axes([cell for run in compared.runs for cell in run.cells])
    left = (names or ["cell"]) + ["run"] * several
    columns = [*_OUTCOMES, _SPREAD[0]]
    headers = [*left, *(h for h, _ in columns), "change ms", "its interval", "ratio", "note"]
    table = Table("Comparison", headers, len(left))
    changes = {(change.run, change.cell): change for change in compared.changes}
    baselines = {(change.baseline_run, change.baseline_cell) for change in compared.changes}
    entries = [(n, run, cell) for n, run in enumerate(compared.runs) for cell in run.cells]
    order = {c: n for n, c in enumerate(dict.fromkeys(cell.id for _, _, cell in entries))}
    for n, run, cell in sorted(entries, key=lambda entry: order[entry[2].id]):
        is_baseline = n == 0 and (run.id, cell.id) in baselines
        change = None if is_baseline else changes.get((run.id, cell.id))
        figures = ["baseline" if is_baseline else MISSING, MISSING, MISSING]
        if change:
            figures = [_ms(change.difference_ms, "+"), _interval(change.ci95, "+")]
            figures.append(number(change.ratio, ".2f"))
        row = _names(cell, names) + [str(n + 1)] * several + [show(cell) for _, show in columns]
        remark = _remark(table, cell, _other_settings(change) if change and several else None)
        table.add(*row, *figures, remark, status=cell.status)
    for n, run in enumerate(compared.runs, 1):
        state = "" if run.state == "done" else f" ({run.state})"
        table.notes.append(f"Run {n}: {run.id}{state}")
    for key, values in compared.environment.items():
        table.notes.append(f"The runs differ in {key}: {'; '.join(map(label, values))}")
    table.notes.append(
        "Intervals are 95%, across rounds, for each cell alone. One that spans 0 shows no change."
    )
    return drop_empty_columns(table, len(left) + len(columns) + 2)


def _other_settings(change: Change) -> str:
    parts = (f"{k} is {label(new)}, not {label(old)}" for k, (old, new) in change.settings.items())
    return "; ".join(parts)
