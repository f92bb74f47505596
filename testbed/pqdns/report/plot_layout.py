"""Panels and scales."""

import math

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from pqdns.analysis.result import CellResult
from pqdns.errors import InputError
from pqdns.report import plot_style as style

MAX_PANELS = 64
LOG_RATIO = 20


def panels_of(cells: list[CellResult], names: list[str]) -> dict[str, list[CellResult]]:
    panels = style.grouped(cells, names) or {"": []}
    if len(panels) > MAX_PANELS:
        raise InputError(f"this plot would have over {MAX_PANELS} panels; export CSV instead")
    return panels


def grid_of(count: int, width: float, height: float) -> tuple[Figure, list[Axes]]:
    columns = 1 if count == 1 else 3 if count % 3 == 0 else 2
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(max(7.5, width * columns), height * rows + 0.5))
    return figure, [figure.add_subplot(rows, columns, n + 1) for n in range(count)]


def fit_scale(ax: Axes, which: str) -> None:
    """From zero, or logarithmic where timeouts would squash everything else."""
    low, high = ax.dataLim.intervalx if which == "x" else ax.dataLim.intervaly
    if not (0 < low < high / LOG_RATIO):
        ax.set(**{f"{which}lim": (0, 1.1 * high if math.isfinite(high) and high > 0 else 1)})
        return
    log_scale(ax, which)


def log_scale(ax: Axes, which: str) -> None:
    ax.set(**{f"{which}scale": "log"})
    axis = ax.xaxis if which == "x" else ax.yaxis
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())
