"""Panels, legends and scales, in a figure of the size that was asked for."""

import math
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from pqdns.analysis.result import CellResult
from pqdns.errors import InputError
from pqdns.report import plot_style as style
from pqdns.report.plot_options import Size
from pqdns.report.rows import MISSING
from pqdns.runs.reader import Run

MAX_PANELS = 64
LOG_RATIO = 20
#: All lengths are in inches. These are of 9-point text.
LETTER, LINE = 0.072, 0.16
_SLIDE_RATIO = 9 / 16
#: The widths and greatest heights to try. A slide is 13.3 wide, so its text comes out at 15 points
#: from the first and 10 from the last. In a column of 3.3, text comes out at 7.
_PAGES: dict[Size, list[tuple[float, float]]] = {
    "slide": [(width, width * _SLIDE_RATIO) for width in (8, 8.8, 9.6, 10.4, 11.2, 12)],
    "paper": [(7, 9.5)],
    "column": [(4.2, 11)],
}

#: A height that depends on the width that it is given.
Height = Callable[[float], float]


def wrapped(text: str, width: float, letter: float = LETTER) -> str:
    return textwrap.fill(text, max(int(width / letter), 12), break_on_hyphens=False)


def height_of(text: str) -> float:
    return LINE * (text.count("\n") + 1) if text else 0


@dataclass(frozen=True)
class Legend:
    """In as many columns as its longest name allows."""

    names: Sequence[str]
    width: float
    _KEY = 0.6

    @cached_property
    def _texts(self) -> list[str]:
        room = self.width - self._KEY
        lines = ([wrapped(line, room, 0.064) for line in name.split("\n")] for name in self.names)
        # Matplotlib leaves out a name that starts with an underscore.
        return [" " + "\n".join(own).replace("\n", "\n ") for own in lines]

    @cached_property
    def _columns(self) -> int:
        letters = max((len(line) for text in self._texts for line in text.split("\n")), default=0)
        return max(1, int(self.width / (self._KEY + 0.064 * letters)))

    @property
    def height(self) -> float:
        rows = math.ceil(len(self.names) / self._columns)
        return sum(sorted(0.82 * height_of(text) + 0.05 for text in self._texts)[-rows:])

    def draw(self, on: Axes | SubFigure, handles: Sequence[Artist], **place: object) -> None:
        if handles:
            spacing = {"handlelength": 2.6, "columnspacing": 1, "handletextpad": 0.3}
            how: dict[str, Any] = {"loc": "outside lower center", **spacing, **place}
            on.legend(handles, self._texts, fontsize=8, ncols=self._columns, **how)


@dataclass(frozen=True)
class Block:
    """Panels below one heading."""

    figure: SubFigure
    panels: list[Axes]
    #: Of the block, and of each panel.
    width: float
    panel_width: float
    #: Across all the columns, if it was asked for.
    footer: Axes | None


@dataclass(frozen=True)
class Chart:
    """What a plot is of."""

    run: Run
    title: str
    cells: list[CellResult]
    #: Those that its labels tell apart.
    axes: list[str]
    #: The one that colour shows.
    series: str | None
    #: By `name`. They are chosen for the whole run, so that each of its plots has the same.
    looks: dict[str, style.Look]
    size: Size = "auto"

    @property
    def others(self) -> list[str]:
        return [axis for axis in self.axes if axis != self.series]

    def name(self, cell: CellResult) -> str:
        return style.caption(cell, [self.series] if self.series else []) or MISSING

    def look(self, cell: CellResult) -> style.Look:
        return self.looks[self.name(cell)]

    def panels(self, names: list[str]) -> dict[str, list[CellResult]]:
        panels = style.grouped(self.cells, names) or {"": []}
        if len(panels) > MAX_PANELS:
            raise InputError(
                f"this plot would have over {MAX_PANELS} panels; "
                "draw only some values of an axis, or export CSV instead"
            )
        return panels

    def _shapes(
        self, count: int, widths: tuple[float, float], columns: int | None
    ) -> Iterator[tuple[int, float, float]]:
        """Each is a number of columns, a width and a greatest height. The best come first."""
        least, wanted = widths
        if self.size == "auto":
            columns = columns or (1 if count == 1 else 3 if count % 3 == 0 else 2)
            yield columns, max(7.5, wanted * columns), math.inf
        for width, height in _PAGES.get(self.size, ()):
            for most in range(min(count, int(width / least)), 0, -1):
                yield math.ceil(count / math.ceil(count / most)), width, height

    def blocks(
        self,
        headings: Sequence[str],
        count: int,
        widths: tuple[float, float],
        panel: Height,
        legend: Height = lambda _: 0,
        footer: float = 0,
        columns: int | None = None,
    ) -> tuple[Figure, list[Block]]:
        """`count` panels below each heading. `widths` are a panel's least and its best."""
        for across, width, most in self._shapes(count, widths, columns):
            title = wrapped(self.title, width, 0.098)
            texts = [wrapped(heading, width, 0.082) for heading in headings]
            rows = [panel(width / across)] * math.ceil(count / across) + [footer] * bool(footer)
            heights = [1.2 * height_of(text) + sum(rows) + legend(width) + 0.1 for text in texts]
            if (height := 1.3 * height_of(title) + 0.1 + sum(heights)) <= most:
                break
        else:
            raise InputError(
                f"this plot is too large for the size {self.size}; "
                "draw only some values of an axis, or choose another size"
            )
        figure = Figure(figsize=(width, most if self.size == "slide" else height))
        figure.suptitle(title, x=0.01, ha="left", fontweight="bold", fontsize=11)
        parts = figure.subfigures(len(texts), squeeze=False, height_ratios=heights)[:, 0]
        found = []
        for part, text in zip(parts, texts, strict=True):
            part.set_facecolor("none")
            if text:
                part.suptitle(text, x=0.01, ha="left", fontsize=10)
            grid = part.add_gridspec(len(rows), across, height_ratios=rows)
            panels = [part.add_subplot(grid[divmod(n, across)]) for n in range(count)]
            below = part.add_subplot(grid[-1, :]) if footer else None
            found.append(Block(part, panels, width, width / across, below))
        return figure, found


def from_zero(ax: Axes) -> None:
    """From just below it, so that a line at 0 is not hidden by the axis."""
    top = 1.1 * ax.dataLim.y1 if ax.dataLim.y1 > 0 else 1
    ax.set_ylim(-0.03 * top, top)


def fit_scale(ax: Axes, which: str) -> None:
    """From zero, or logarithmic where timeouts would squash everything else."""
    low, high = ax.dataLim.intervalx if which == "x" else ax.dataLim.intervaly
    if not (0 < low < high / LOG_RATIO):
        ax.set(**{f"{which}lim": (0, 1.1 * high if math.isfinite(high) and high > 0 else 1)})
        return
    log_scale(ax, which, low / 1.25, high * 1.25)


def log_scale(ax: Axes, which: str, low: float, high: float) -> None:
    """With numbers between the powers of ten, where few of those are in view."""
    ax.set(**{f"{which}scale": "log", f"{which}lim": (low, high)})
    axis, decades = ax.xaxis if which == "x" else ax.yaxis, math.log10(high / low)
    if decades < (2.2 if which == "x" else 3):
        axis.set_major_locator(
            LogLocator(subs=(1, 2, 5) if decades > 0.9 else (1, 1.5, 2, 3, 5, 7))
        )
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axis.set_minor_formatter(NullFormatter())
