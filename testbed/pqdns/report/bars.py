"""Plots with a bar for each cell: its time, or the bytes between the resolver and the servers."""

from collections.abc import Callable
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pqdns.analysis.result import CellResult
from pqdns.analysis.statistics import Interval
from pqdns.report import plot_style as style
from pqdns.report.plot_layout import LETTER, LINE, Chart, height_of, wrapped
from pqdns.report.tables import ms, percent

#: In inches: between bars, and for a panel's title and scale.
_GAP, _FRAME = 0.05, 0.85
#: Of a panel's width, a bar's name takes at most this, and its figures this of the rest.
_NAME_SHARE, _TEXT_SHARE = 0.4, 0.7
#: Panels have one scale unless they differ by more than this, which would leave some unreadable.
_SHARED_RATIO = 4


@dataclass(frozen=True)
class _Row:
    """A bar, or with no colour the heading of those below it."""

    name: str
    colour: str | None = None
    length: float | None = None
    interval: Interval | None = None
    texts: tuple[str, ...] = ()
    troubled: bool = False

    @property
    def end(self) -> float:
        return self.interval[1] if self.interval else self.length or 0


_Bar = Callable[[CellResult, str, str], _Row]


def times(chart: Chart) -> Figure:
    """Colour is one axis, the groups of bars another, the panels a third. Labels hold the rest."""
    groups = ["algorithm"] if "algorithm" in chart.others else chart.others[:1]
    rest = [name for name in chart.others if name not in groups]

    def bar(cell: CellResult, name: str, colour: str) -> _Row:
        median, trouble = cell.ms("mean" if _lacks_misses(cell) else "missP50"), style.trouble(cell)
        texts = ["; ".join(filter(None, ["" if median is None else ms(median), trouble]))]
        texts += [_of_all(cell)] if cell.load and chart.size == "auto" else []
        return _Row(name, colour, median, cell.miss_latency_ms.ci95, tuple(texts), bool(trouble))

    width = 8 if any(cell.load for cell in chart.cells) else 6
    return _drawn(chart, rest[:1], groups, bar, _time_label(chart.cells), width)


def _time_label(cells: list[CellResult]) -> str:
    what = "median resolution time"
    if any(cell.load for cell in cells):
        what = "median time of a cache miss"
        what += " (with DNS Shotgun, the mean of all)" * any(map(_lacks_misses, cells))
    whiskers = any(cell.miss_latency_ms.ci95 for cell in cells)
    return f"{what}, ms" + " (whiskers: 95% across rounds)" * whiskers


def _lacks_misses(cell: CellResult) -> bool:
    return cell.validated is None


def _of_all(cell: CellResult) -> str:
    times = (f"{t} {ms(cell.ms(t))}" for t in ("mean", "p95", "p99") if cell.ms(t) is not None)
    return ", ".join([f"all queries: {percent(cell.cache_hit_ratio, 0)} hits", *times])


def upstream_bytes(chart: Chart) -> Figure:
    def bar(cell: CellResult, name: str, colour: str) -> _Row:
        size, over_tcp = cell.upstream.bytes_per_query, cell.upstream.tcp_share
        figures = "" if size is None else f"{size:,.0f}; {percent(over_tcp, 0)} over TCP"
        trouble = style.trouble(cell)
        return _Row(name, colour, size, None, (figures, trouble), bool(trouble))

    label = "bytes a query, between the resolver and the servers"
    return _drawn(chart, chart.others[:1], [], bar, label, 5)


def _drawn(
    chart: Chart, apart: list[str], groups: list[str], bar: _Bar, label: str, width: float
) -> Figure:
    """A panel for each value on `apart`, and in it a heading for each on `groups`."""
    named = [axis for axis in chart.axes if axis == chart.series]
    named += [axis for axis in chart.others if axis not in apart + groups]
    panels: dict[str, list[_Row]] = {}
    for title, own in chart.panels(apart).items():
        rows = panels[title] = []
        for heading, cells in style.grouped(own, groups).items():
            rows += [_Row(heading)] * bool(heading)
            rows += (bar(c, style.caption(c, named), chart.look(c).colour) for c in cells)
    longest = max((len(row.name) for rows in panels.values() for row in rows), default=0)

    def rooms(width: float) -> tuple[float, float]:
        """For the names, and for the bars with their figures."""
        names = min(1.1 * LETTER * (longest + 1), _NAME_SHARE * width)
        return names, width - names - 0.2

    def tallest(width: float) -> float:
        heights = ([_set(row, *rooms(width))[2] for row in rows] for rows in panels.values())
        return max(*map(sum, heights), LINE)

    figure, [block] = chart.blocks([""], len(panels), (3.4, width), lambda w: tallest(w) + _FRAME)
    names, room = rooms(block.panel_width)
    for ax, (title, rows) in zip(block.panels, panels.items(), strict=True):
        _panel(ax, rows, names, room)
        ax.set(ylim=(tallest(block.panel_width) + _GAP, -_GAP), xlabel=wrapped(label, room))
        ax.set_title(wrapped(title, room), loc="left")
    drawn = [ax for ax in block.panels if ax.patches]
    limits = [ax.get_xlim()[1] for ax in drawn]
    for ax in drawn if drawn and max(limits) <= _SHARED_RATIO * min(limits) else ():
        ax.set_xlim(0, max(limits))
    return figure


def _set(row: _Row, names: float, room: float) -> tuple[str, str, float]:
    """Its name and its figures as they are broken into lines, and its height."""
    name = wrapped(row.name, names)
    text = "\n".join(wrapped(own, _TEXT_SHARE * room, 0.064) for own in row.texts if own)
    return name, text, max(height_of(name), 0.9 * height_of(text), LINE) + _GAP


def _panel(ax: Axes, rows: list[_Row], names: float, room: float) -> None:
    """Its vertical scale is in inches."""
    ticks, top, limit = {}, 0.0, 0.0
    for row in rows:
        name, text, height = _set(row, names, room)
        y, top = top + height / 2, top + height
        ticks[y] = name
        if row.length is not None:
            ax.barh(y, row.length, height=LINE, color=row.colour)
        if row.interval:
            ax.plot(row.interval, [y, y], color="black", linewidth=1, marker="|")
        colour = style.ALARM if row.troubled else "black"
        ax.annotate(
            text, (row.end, y), (4, 0), textcoords="offset points", va="center", c=colour, size=8
        ).set_in_layout(False)
        taken = (0.064 * max(map(len, text.split("\n"))) + 0.1) / room
        limit = max(limit, row.end / (1 - min(taken, 0.85)))
    ax.set_yticks(list(ticks), list(ticks.values()))
    for row, tick in zip(rows, ax.get_yticklabels(), strict=True):
        tick.set_fontweight("normal" if row.colour else "bold")
    ax.tick_params(axis="y", length=0)
    ax.set_xlim(0, limit or 1)
    ax.locator_params(axis="x", nbins=max(2, int(room / 0.7)))
    if not limit:
        ax.set_xticks([])
    ax.grid(axis="x")
