"""Plots with a curve for each cell: its resolution times, its ramp, and its load over time."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation

from pqdns.analysis.distribution import distribution
from pqdns.analysis.result import CellResult
from pqdns.analysis.timeline import Series, Timeline, timeline
from pqdns.errors import InputError
from pqdns.report import plot_style as style
from pqdns.report.plot_layout import Block, Chart, Legend, fit_scale, from_zero, log_scale, wrapped
from pqdns.report.tables import ms, percent
from pqdns.scenario.units import MILLISECOND, parse_duration

#: A time scale goes at most this many times below the median miss. Cache hits can be a thousand
#: times quicker, and would take most of it.
_BELOW_MISSES = 8


@dataclass(frozen=True)
class Curve:
    cell: CellResult
    name: str
    look: style.Look


def _summary(cell: CellResult) -> str:
    """What a replay's curve does not show at a glance."""
    times = {"median miss": cell.ms("missP50"), "mean": cell.ms("mean")}
    hits = f"{percent(cell.cache_hit_ratio, 0)} hits"
    return ", ".join([hits, *(f"{name} {ms(t)} ms" for name, t in times.items() if t is not None)])


def by_panel(chart: Chart, summed: bool = False) -> dict[str, list[Curve]]:
    def curve(cell: CellResult) -> Curve:
        trouble = style.trouble(cell)
        name = (chart.name(cell) if chart.series else cell.id) + (trouble and f" ({trouble})")
        name += f"\n{_summary(cell)}" if summed and cell.load else ""
        return Curve(cell, name, chart.look(cell))

    return {title: list(map(curve, own)) for title, own in chart.panels(chart.others).items()}


def legend_height(groups: Iterable[list[Curve]], width: float) -> float:
    return max(Legend([curve.name for curve in own], width).height for own in groups)


def _keys(curves: list[Curve], marked: bool) -> list[Line2D]:
    return [Line2D([], [], **curve.look.line(marked)) for curve in curves]


def legend_below(block: Block, curves: list[Curve], marked: bool = False) -> None:
    Legend([curve.name for curve in curves], block.width).draw(block.figure, _keys(curves, marked))


def _drawn(chart: Chart, draw: Callable[[Axes, list[Curve]], None], marked: bool = False) -> Figure:
    """Legends stand below the curves, where they cover none. Panels share one if they can."""
    panels = by_panel(chart, summed=chart.size == "auto" and not marked)
    every = list({curve.name: curve for own in panels.values() for curve in own}.values())
    shared = len(panels) == 1 or len(every) == len({curve.look for curve in every})

    def height(width: float) -> float:
        own = 0 if shared else legend_height(panels.values(), width - 0.6)
        return min(3.2, max(2.2, 0.7 * width)) + own

    figure, [block] = chart.blocks(
        [""], len(panels), (2.3, 4.2), height, lambda w: legend_height([every], w) * shared
    )
    for ax, (title, curves) in zip(block.panels, panels.items(), strict=True):
        draw(ax, curves)
        ax.set_title(wrapped(title, block.panel_width - 0.7, 0.08), loc="left")
        ax.grid()
        if not shared:
            below = ax.transAxes + ScaledTranslation(0, -0.42, figure.dpi_scale_trans)
            place = {"loc": "upper left", "bbox_to_anchor": (0, 0), "bbox_transform": below}
            legend = Legend([curve.name for curve in curves], block.panel_width - 0.6)
            legend.draw(ax, _keys(curves, marked), borderaxespad=0, **place)
    if shared:
        legend_below(block, every, marked)
    return figure


def cdf(chart: Chart) -> Figure:
    """Out of all queries, so a curve with failures stops short of 100%."""

    def draw(ax: Axes, curves: list[Curve]) -> None:
        for curve in curves:
            found = distribution(chart.run, curve.cell.id)
            xs = [*found.latency_ms[:1], *found.latency_ms]
            ys = [0.0] * bool(xs) + [100 * share for share in found.shares]
            ax.step(xs, ys, where="post", label=curve.name, **curve.look.line())
        ax.set(ylim=(0, 102), xlabel="resolution time, ms", ylabel="% of all queries")

    figure = _drawn(chart, draw)
    # One scale for all the panels, or a slower cell could look the same as a quicker one.
    ends = [ax.dataLim.get_points() for ax in figure.axes]
    for ax in figure.axes:
        ax.update_datalim(np.concatenate(ends))
        fit_scale(ax, "x")
    return figure


def percentiles(chart: Chart) -> Figure:
    """The slowest x% took y ms or more. Failures are drawn at the client's timeout."""
    least = min([100 / cell.queries for cell in chart.cells if cell.queries] + [1.0])
    times: list[float] = []

    def draw(ax: Axes, curves: list[Curve]) -> None:
        limits = set()
        for curve in curves:
            found = distribution(chart.run, curve.cell.id)
            xs = [100 * (1 - share + 1 / found.queries) for share in found.shares]
            ys = list(found.latency_ms)
            if found.failed:
                workload = chart.run.cell(curve.cell.id).resolved["workload"]
                limit = parse_duration(workload["timeout"]) * (workload["retries"] + 1)
                limits.add(limit := limit / MILLISECOND)
                xs, ys = [*xs, 100 * found.failed / found.queries, least], [*ys, limit, limit]
            ax.plot(xs, ys, label=curve.name, **curve.look.line())
            times.extend(ms for ms in ys if ms > 0)
        for limit in limits:
            ax.axhline(limit, color=style.ALARM, linewidth=0.7, linestyle=":", zorder=1)
            ax.annotate(
                "timeout or failure",
                (100, limit),
                xytext=(0, 2),
                textcoords="offset points",
                ha="right",
                color=style.ALARM,
                fontsize=8,
            )
        log_scale(ax, "x", least, 100)
        ax.set(xlabel="slowest % of all queries", ylabel="resolution time, ms")

    figure = _drawn(chart, draw)
    medians = [ms for cell in chart.cells if (ms := cell.ms("missP50"))]
    low = max(min(times, default=1) / 1.2, min(medians, default=0) / _BELOW_MISSES)
    high = max(times, default=10) * (2.2 if any(cell.failed for cell in chart.cells) else 1.2)
    for ax in figure.axes:
        log_scale(ax, "y", low, high)
    return figure


def ramp(chart: Chart) -> Figure:
    if not any(cell.load and cell.load.ramp for cell in chart.cells):
        raise InputError("a ramp plot needs a sound cell with workload.ramp")

    def draw(ax: Axes, curves: list[Curve]) -> None:
        rates = []
        for curve in curves:
            found = curve.cell.load and curve.cell.load.ramp
            steps = sorted(found.steps if found else [], key=lambda step: step.rate)
            points = np.array([(s.rate, 100 * s.answered / s.queries) for s in steps]).reshape(
                -1, 2
            )
            sound, look = np.array([not s.spoilt for s in steps], bool), curve.look.line(True)
            ax.plot(*points[sound].T, label=curve.name, **look)
            look.update(linestyle="", markersize=6, fillstyle="none")
            ax.plot(*points[~sound].T, **look)
            rates += [step.rate for step in steps]
        ax.axhline(99, color=style.ALARM, linewidth=0.7, linestyle=":")
        log_scale(ax, "x", min(rates, default=1) / 1.2, max(rates, default=1) * 1.2)
        ax.set(xlabel="queries a second", ylabel="% answered\n(hollow: the testbed fell behind)")
        ax.set_ylim(top=100.5)

    return _drawn(chart, draw, marked=True)


def _scaled(series: Series, factor: float = 1.0) -> list[float]:
    return [math.nan if value is None else value * factor for value in series]


def _measures(found: Timeline) -> Iterator[tuple[str, list[float]]]:
    """A slide or a paper gets the first six."""
    yield "median of cache misses, ms", _scaled(found.miss_p50_ms)
    yield "median of all, ms", _scaled(found.p50_ms)
    yield "p95 of all, ms", _scaled(found.p95_ms)
    yield "answered queries a second", _scaled(found.answers_per_second)
    yield "cache hits, %", _scaled(found.cache_hit_ratio, 100)
    yield "upstream exchanges over TCP, %", _scaled(found.tcp_share, 100)
    yield "new upstream TCP connections a second", _scaled(found.tcp_connections_per_second)
    yield "open TCP connections upstream", _scaled(found.tcp_connections_open)
    yield "validations a second", _scaled(found.validations_per_second)
    nodes = {"resolver": "resolver", "tld": "TLD servers", "sld": "SLD servers"}
    for node, name in nodes.items():
        yield f"{name}, cores", _scaled(found.cpu_cores[node])
    for node, name in nodes.items():
        yield f"{name}, MB", _scaled(found.resident_bytes[node], 1e-6)


def over_time(chart: Chart) -> Figure:
    """The first round of each cell."""
    found = {c.id: own for c in chart.cells if c.load and (own := timeline(chart.run, c.id, 1))}
    if not found:
        raise InputError("a timeline needs a sound cell that replayed traffic")
    titles = [title for title, _ in _measures(next(iter(found.values())))]
    titles = titles if chart.size == "auto" else titles[:6]
    groups = by_panel(chart)
    figure, blocks = chart.blocks(
        list(groups),
        len(titles),
        (2, 2.4),
        lambda _: 1.9,
        lambda width: legend_height(groups.values(), width),
        columns=5,
    )
    for block, curves in zip(blocks, groups.values(), strict=True):
        for curve in (curve for curve in curves if curve.cell.id in found):
            own = found[curve.cell.id]
            for ax, (_, values) in zip(block.panels, _measures(own), strict=False):
                ax.plot(own.seconds, values, label=curve.name, **curve.look.line())
        for ax, title in zip(block.panels, titles, strict=True):
            ax.set_title(wrapped(title, block.panel_width - 0.3, 0.064), loc="left", fontsize=8)
            ax.set_xlabel("seconds")
            from_zero(ax)
            ax.sharex(block.panels[0])
            ax.grid()
        legend_below(block, curves)
    return figure
