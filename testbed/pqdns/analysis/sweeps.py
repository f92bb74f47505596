"""Lines along a matrix axis of numbers, and where one line overtakes another."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any, Literal, Protocol, get_args

from pqdns.analysis.result import CellResult, Result
from pqdns.analysis.statistics import difference_interval
from pqdns.runs.records import Record
from pqdns.scenario import units

Measure = Literal["p50", "mean", "p95", "p99", "missP50"]

#: Every pair of lines is compared, so past this many in a panel none is.
MAX_COMPARED_LINES = 16

UNLIMITED = "unlimited"

_QUANTITIES: list[tuple[Callable[[str], float], str]] = [
    (float, ""),
    (lambda text: 100 * units.parse_percentage(text), "%"),
    (lambda text: units.parse_duration(text) / units.MILLISECOND, "ms"),
    (lambda text: (units.parse_bandwidth(text) or float("")) / 1000, "kB/s"),
    (lambda text: units.parse_frequency(text) or 0, "a second"),
    (lambda text: float(units.parse_cache_size(text)) / 2**20, "MB"),
]


@dataclass(frozen=True)
class NumericAxis:
    name: str
    unit: str
    #: By each value's text. `unlimited` is infinite.
    sizes: dict[str, float]

    def of(self, cell: CellResult) -> float:
        return self.sizes[str(cell.settings[self.name])]

    @property
    def finite(self) -> list[float]:
        return sorted(filter(math.isfinite, self.sizes.values()))

    @property
    def is_open(self) -> bool:
        return math.inf in self.sizes.values()

    @property
    def beyond(self) -> float:
        """Where a plot puts `unlimited`: a step past the last number."""
        first, last = self.finite[0], self.finite[-1]
        return last + ((last - first) / 3 or last or 1)

    def place(self, cell: CellResult) -> float:
        return min(self.of(cell), self.beyond)


class SweepPoint(Record):
    x: float
    #: Its figures are in the run's result.
    cell: str


class SweepLine(Record):
    #: Its value on the sweep's `series` axis.
    value: Any
    points: list[SweepPoint]


class Crossover(Record):
    measure: Measure
    #: The line that is faster after it, and the one that was before.
    overtaker: Any
    overtaken: Any
    #: The measured values on either side. Nothing was measured between them.
    between: tuple[float, float]
    #: Where the straight lines meet. Null on the way to `unlimited`, which has no straight line.
    x: float | None
    ms: float | None
    #: Whether the two differ on both sides, by 95% intervals across rounds. Null without those.
    significant: bool | None
    #: The same in words, or why there is no interval.
    evidence: str
    #: One of the four cells had failed queries, which its time leaves out.
    with_failures: bool


class SweepPanel(Record):
    #: The values of the remaining axes.
    settings: dict[str, Any]
    lines: list[SweepLine]
    crossovers: list[Crossover]


class Sweep(Record):
    axis: str
    unit: str
    #: The `x` that stands for `unlimited`, if the axis has that value.
    unlimited_at: float | None
    #: The axis that tells the lines apart.
    series: str | None
    panels: list[SweepPanel]


class Labelled(Protocol):
    settings: dict[str, Any]


def axes(cells: Iterable[Labelled]) -> list[str]:
    return list(dict.fromkeys(axis for cell in cells for axis in cell.settings))


def series_axis(names: list[str]) -> str | None:
    """The axis that colour shows."""
    return "transport" if "transport" in names else names[-1] if names else None


def numeric_axes(cells: list[CellResult], least: int = 2) -> list[NumericAxis]:
    """The axes with at least `least` values, all numbers or `unlimited`: the longest first."""
    found = []
    for name in axes(cells):
        texts = {str(cell.settings.get(name)) for cell in cells}
        numbers = {text for text in texts if text.lower() != UNLIMITED}
        for parse, unit in _QUANTITIES:
            with suppress(ValueError):
                sizes = {text: parse(text) for text in numbers}
                if sizes and all(map(math.isfinite, sizes.values())):
                    found.append(NumericAxis(name, unit, dict.fromkeys(texts, math.inf) | sizes))
                break
    usable = (axis for axis in found if len(axis.sizes) >= least)
    return sorted(usable, key=lambda axis: -len(axis.sizes))


def sweeps(result: Result) -> list[Sweep]:
    found = []
    for axis in numeric_axes(result.cells):
        names = [name for name in axes(result.cells) if name != axis.name]
        series = series_axis(names)
        others = [name for name in names if name != series]
        panels = [_panel(cells, axis, series, others) for cells in _grouped(result.cells, others)]
        beyond = axis.beyond if axis.is_open else None
        found.append(
            Sweep(axis=axis.name, unit=axis.unit, unlimited_at=beyond, series=series, panels=panels)
        )
    return found


def _grouped(cells: list[CellResult], names: list[str]) -> list[list[CellResult]]:
    groups: dict[str, list[CellResult]] = {}
    for cell in cells:
        groups.setdefault(repr([cell.settings.get(name) for name in names]), []).append(cell)
    return list(groups.values())


def _panel(
    cells: list[CellResult], axis: NumericAxis, series: str | None, others: list[str]
) -> SweepPanel:
    lines = [sorted(own, key=axis.of) for own in _grouped(cells, [series] if series else [])]
    pairs = combinations(lines, 2) if len(lines) <= MAX_COMPARED_LINES else ()
    # For the probe, the misses' median is the median.
    measures = [m for m in get_args(Measure) if m != "missP50" or any(c.load for c in cells)]
    return SweepPanel(
        settings={name: cells[0].settings.get(name) for name in others},
        lines=[
            SweepLine(
                value=line[0].settings.get(series or ""),
                points=[SweepPoint(x=axis.place(cell), cell=cell.id) for cell in line],
            )
            for line in lines
        ],
        crossovers=[
            crossover
            for one, other in pairs
            for measure in measures
            for crossover in _crossovers(one, other, axis, series or "", measure)
        ],
    )


def _crossovers(
    one: list[CellResult],
    other: list[CellResult],
    axis: NumericAxis,
    series: str,
    measure: Measure,
) -> Iterator[Crossover]:
    def ms(cell: CellResult) -> Any:
        return cell.ms(measure)

    def differs(a: CellResult, b: CellResult) -> bool | None:
        by_round = a.round_times_ms[measure], b.round_times_ms[measure]
        interval = difference_interval(ms(a) - ms(b), *by_round)
        return None if interval is None else not interval[0] <= 0 <= interval[1]

    theirs = {axis.of(cell): cell for cell in other if ms(cell) is not None}
    pairs = [(a, theirs[axis.of(a)]) for a in one if ms(a) is not None and axis.of(a) in theirs]
    for (a0, b0), (a1, b1) in pairwise(pair for pair in pairs if ms(pair[0]) != ms(pair[1])):
        before, after = ms(a0) - ms(b0), ms(a1) - ms(b1)
        if before * after > 0:
            continue
        share, low, high = before / (before - after), axis.place(a0), axis.place(a1)
        faster, slower = (a1, b1) if after < 0 else (b1, a1)
        verdicts = differs(a0, b0), differs(a1, b1)
        significant = None if None in verdicts else all(verdicts)
        straight = math.isfinite(axis.of(a1))
        yield Crossover(
            measure=measure,
            overtaker=faster.settings.get(series),
            overtaken=slower.settings.get(series),
            between=(low, high),
            x=round(low + share * (high - low), 4) if straight else None,
            ms=round(ms(a0) + share * (ms(a1) - ms(a0)), 4) if straight else None,
            significant=significant,
            evidence=_evidence(significant, measure, [a0, b0, a1, b1]),
            with_failures=any(cell.failed for cell in (a0, b0, a1, b1)),
        )


def _evidence(significant: bool | None, measure: Measure, cells: list[CellResult]) -> str:
    if significant is not None:
        return "beyond the 95% intervals on both sides" if significant else "within the noise"
    if any(cell.rounds < 2 for cell in cells):
        return "unknown: one round gives no interval"
    needed = {"p95": "20 answers", "p99": "100 answers"}.get(measure, "an answer")
    return f"unknown: an interval needs {needed} in each of two rounds"
