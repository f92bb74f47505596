"""The plot of each figure along a matrix axis of numbers."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pqdns.analysis.result import CellResult
from pqdns.analysis.sweeps import UNLIMITED, NumericAxis, numeric_axes
from pqdns.errors import InputError
from pqdns.report import plot_style as style
from pqdns.report.plot_layout import LOG_RATIO, Chart, Legend, fit_scale, log_scale, wrapped
from pqdns.report.tables import forgeable

_MAX_COLUMNS = 5
_RINGED = "forgeable by a quantum computer"
_RING: dict[str, Any] = {
    "color": style.ALARM,
    "linestyle": "",
    "marker": "o",
    "markersize": 9,
    "fillstyle": "none",
}

_Measure = Callable[[CellResult], float | None]


def _percentage(share: float | None) -> float | None:
    return None if share is None else 100 * share


def _measures(chart: Chart) -> dict[str, _Measure]:
    """The median first. A slide or a paper gets only the main times and what qualifies them."""
    cells, whole = chart.cells, chart.size == "auto"
    replayed = any(cell.load for cell in cells)
    median = "median of cache misses, ms" if replayed else "median, ms"
    rows: list[tuple[str, bool, _Measure]] = [
        (median, True, lambda c: c.ms("missP50")),
        ("mean, ms", whole, lambda c: c.latency_ms.mean),
        ("p95, ms", True, lambda c: c.latency_ms.p95),
        ("p99, ms", whole and replayed, lambda c: c.latency_ms.p99),
        ("cache hits, %", whole, lambda c: _percentage(c.cache_hit_ratio)),
        ("round trips", whole, lambda c: c.upstream.round_trips),
        (
            "failed, %",
            whole or any(cell.failed for cell in cells),
            lambda c: 100 * c.failed / c.queries if c.status == "ok" and c.queries else None,
        ),
        (
            "fell back, %",
            any(cell.upstream.fallback_share for cell in cells),
            lambda c: _percentage(c.upstream.fallback_share),
        ),
        (
            "failed by overload, %",
            any(cell.failed_by and cell.failed_by.overload for cell in cells),
            lambda c: 100 * c.failed_by.overload / c.queries if c.failed_by and c.queries else None,
        ),
    ]
    return {
        name: of
        for name, wanted, of in rows
        if name == median or (wanted and any(of(cell) is not None for cell in cells))
    }


def swept_axis(cells: list[CellResult]) -> NumericAxis:
    for axis in numeric_axes(cells):
        return axis
    raise InputError("a sweep plot needs a matrix axis of numbers, such as network.loss")


def _heading(title: str, cells: list[CellResult]) -> str:
    caveats = Counter(caveat for cell in cells for caveat in style.caveats(cell))
    listed = ", ".join(f"{caveat}: {n} of {len(cells)}" for caveat, n in caveats.items())
    return f"{title} ({listed})" if title and listed else title or listed


def sweep(chart: Chart) -> Figure:
    axis, measures = swept_axis(chart.cells), _measures(chart)
    groups = chart.panels([name for name in chart.others if name != axis.name])

    def names(cells: list[CellResult]) -> list[str]:
        lines = list(dict.fromkeys(map(chart.name, cells))) if chart.series else []
        return lines + [_RINGED] * any(map(forgeable, cells))

    figure, blocks = chart.blocks(
        [_heading(title, own) for title, own in groups.items()],
        len(measures),
        (2.1, 3),
        lambda width: min(2.9, 0.95 * width),
        lambda width: max(Legend(names(own), width).height for own in groups.values()),
        columns=math.ceil(len(measures) / math.ceil(len(measures) / _MAX_COLUMNS)),
    )
    for block, own in zip(blocks, groups.values(), strict=True):
        for n, (ax, (name, of)) in enumerate(zip(block.panels, measures.items(), strict=True)):
            handles = _panel(ax, chart, own, axis, of, whiskers=n == 0)
            name += " (whiskers: 95%)" * (n == 0 and any(c.miss_latency_ms.ci95 for c in own))
            label = axis.name + (axis.unit and f", {axis.unit}")
            ax.set(xlabel=wrapped(label, block.panel_width - 0.5), ylabel=wrapped(name, 1.9))
        keys = [handles[name] for name in names(own)]
        Legend(names(own), block.width).draw(block.figure, keys)
    return figure


def _panel(
    ax: Axes, chart: Chart, cells: list[CellResult], axis: NumericAxis, of: _Measure, whiskers: bool
) -> dict[str, Line2D]:
    finite = axis.finite
    logarithmic = 0 < finite[0] < finite[-1] / LOG_RATIO
    beyond = finite[-1] * (finite[-1] / finite[0]) ** 0.35 if logarithmic else axis.beyond

    def x(cell: CellResult) -> float:
        return beyond if math.isinf(axis.of(cell)) else axis.of(cell)

    def y(cell: CellResult) -> float:
        return math.nan if (value := of(cell)) is None else value

    handles = {}
    for line in style.grouped(cells, [chart.series] if chart.series else []).values():
        line.sort(key=axis.of)
        look = chart.look(line[0]).line(marked=True)
        # No line leads to `unlimited`, since no slope is true of the way there.
        for own in (c for c in line if x(c) == beyond), (c for c in line if x(c) != beyond):
            points = list(own)
            [handle] = ax.plot([*map(x, points)], [*map(y, points)], **look)
            handles[chart.name(line[0])] = handle
    if weak := list(filter(forgeable, cells)):
        [handles[_RINGED]] = ax.plot([*map(x, weak)], [*map(y, weak)], **_RING)
    fit_scale(ax, "y")
    # After the scale is set, so that one that reaches 0 runs off a logarithmic scale's foot.
    for cell in cells if whiskers else ():
        if interval := cell.miss_latency_ms.ci95:
            ends = max(interval[0], ax.get_ylim()[0]), interval[1]
            ax.vlines(x(cell), *ends, color=chart.look(cell).colour, linewidth=0.8)
    if logarithmic:
        log_scale(ax, "x", finite[0] / 1.25, 1.25 * (beyond if axis.is_open else finite[-1]))
    if axis.is_open:
        ticks = [finite[0], finite[-1], beyond]
        ax.set_xticks(ticks, [*(f"{tick:,.10g}" for tick in ticks[:2]), UNLIMITED])
        ax.set_xticks(finite[1:-1], minor=True)
    ax.grid()
    return handles
