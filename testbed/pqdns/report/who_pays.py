"""The plot of who pays: times by a server's popularity and distance, and failures by reason."""

import math
from collections.abc import Callable

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pqdns.analysis.by_server import Band, by_server
from pqdns.errors import InputError
from pqdns.report.curves import Curve, by_panel, legend_below, legend_height
from pqdns.report.plot_layout import Chart, from_zero, wrapped

_ALONG = {
    "popularity": "the traffic's queries for the server's zones",
    "distance": "round trip to the server, ms",
}
_MEASURES: dict[str, Callable[[Band], float | None]] = {
    "median miss, ms": lambda band: band.p50_ms,
    "p95 of misses, ms": lambda band: band.p95_ms,
    "exchanges on a kept connection, %": lambda band: _percent(band.kept_connection_share),
    "misses that failed, %": lambda band: _percent(band.failed_share),
}


def _percent(share: float | None) -> float | None:
    return share and 100 * share


def _name(band: Band) -> str:
    if band.high is None:
        return f"{band.low:,}+"
    return f"{band.low:,}-\n{band.high:,}" if band.low else f"under\n{band.high:,}"


def who_pays(chart: Chart) -> Figure:
    found = {cell.id: own for cell in chart.cells if (own := by_server(chart.run, cell.id))}
    if not found:
        raise InputError("a who-pays plot needs a sound cell of workload.kind: replay")
    groups = by_panel(chart)
    # On a slide or in a paper, the legend's counts of failures must do.
    whole = chart.size == "auto"
    measures = list(_MEASURES.items())[: None if whole else 2]
    panels = [(along, *measure) for along in _ALONG for measure in measures]
    figure, blocks = chart.blocks(
        list(groups),
        len(panels),
        (3.1, 3.3),
        lambda _: 2.5 if whole else 2.2,
        lambda width: legend_height(groups.values(), width),
        footer=max(map(_failures_inches, groups.values())) * whole,
        columns=len(measures),
    )
    for block, curves in zip(blocks, groups.values(), strict=True):
        for ax, (along, name, measure) in zip(block.panels, panels, strict=True):
            ax.set_xlabel(wrapped(_ALONG[along], block.panel_width - 0.2))
            ax.set_title(name, loc="left", fontsize=9)
            _lines(ax, [(c, getattr(found.get(c.cell.id), along, [])) for c in curves], measure)
        if block.footer:
            _failures(block.footer, [curve for curve in curves if curve.cell.status == "ok"])
        legend_below(block, curves, marked=True)
    return figure


def _lines(
    ax: Axes, lines: list[tuple[Curve, list[Band]]], measure: Callable[[Band], float | None]
) -> None:
    names = dict(sorted({band.low: _name(band) for _, bands in lines for band in bands}.items()))
    for curve, bands in lines:
        known = {band.low: value for band in bands if (value := measure(band)) is not None}
        values = [known.get(low, math.nan) for low in names]
        ax.plot(values, **curve.look.line(marked=True))
    ax.set_xticks(range(len(names)), list(names.values()), fontsize=8)
    ax.set_xlim(-0.4, max(len(names), 1) - 0.6)
    from_zero(ax)
    ax.grid()


def _reasons(curves: list[Curve]) -> list[str]:
    return list(dict.fromkeys(own.reason for curve in curves for own in curve.cell.failures))


def _failures_inches(curves: list[Curve]) -> float:
    return 0.5 + 0.2 * len(_reasons(curves)) * (len(curves) + 2)


def _failures(ax: Axes, curves: list[Curve]) -> None:
    if not (reasons := _reasons(curves)):
        ax.set_axis_off()
        ax.set_title("No query of a sound cell failed.", loc="left", fontsize=9)
        return
    # Each reason stands above its bars.
    height = 1 / (len(curves) + 2)
    for row, why in enumerate(reasons):
        ax.annotate(why, (0, row), (3, 0), textcoords="offset points", va="center")
    for n, curve in enumerate(curves):
        counts = [sum(f.count for f in curve.cell.failures if f.reason == why) for why in reasons]
        places = [row + (n + 1.2) * height for row in range(len(reasons))]
        shares = [100 * count / curve.cell.queries for count in counts]
        bars = ax.barh(places, shares, height, color=curve.look.colour)
        ax.bar_label(bars, [f"{count:,}" for count in counts], padding=3, fontsize=8)
    ax.set(yticks=[], ylim=(-height, len(reasons) - height))
    ax.invert_yaxis()
    ax.set_xlabel("% of all queries")
    ax.set_title("failed queries, by cause", loc="left", fontsize=9)
    ax.grid(axis="x")
