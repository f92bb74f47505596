"""Lines along a matrix axis of numbers, and where one line overtakes another."""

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

_QUANTITIES: list[tuple[Callable[[str], float], str]] = [
    (float, ""),
    (lambda text: 100 * units.parse_percentage(text), "%"),
    (lambda text: units.parse_duration(text) / units.MILLISECOND, "ms"),
    (lambda text: (units.parse_bandwidth(text) or float("")) / 1000, "kB/s"),
]


@dataclass(frozen=True)
class NumericAxis:
    name: str
    unit: str
    #: By each value's text.
    sizes: dict[str, float]

    def of(self, cell: CellResult) -> float:
        return self.sizes[str(cell.settings[self.name])]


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
    #: Where the straight lines meet.
    x: float
    ms: float
    #: Whether the two differ on both sides, by 95% intervals across rounds. Null with one round.
    significant: bool | None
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
    """The axes with at least `least` values, all of them numbers: the longest first."""
    found = []
    for name in axes(cells):
        texts = {str(cell.settings.get(name)) for cell in cells}
        for parse, unit in _QUANTITIES:
            with suppress(ValueError):
                found.append(NumericAxis(name, unit, {text: parse(text) for text in texts}))
                break
    usable = (
        a for a in found if len(a.sizes) >= least and all(v - v == 0 for v in a.sizes.values())
    )
    return sorted(usable, key=lambda axis: -len(axis.sizes))


def sweeps(result: Result) -> list[Sweep]:
    found = []
    for axis in numeric_axes(result.cells):
        names = [name for name in axes(result.cells) if name != axis.name]
        series = series_axis(names)
        others = [name for name in names if name != series]
        panels = [_panel(cells, axis, series, others) for cells in _grouped(result.cells, others)]
        found.append(Sweep(axis=axis.name, unit=axis.unit, series=series, panels=panels))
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
                points=[SweepPoint(x=axis.of(cell), cell=cell.id) for cell in line],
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
        share, low, high = before / (before - after), axis.of(a0), axis.of(a1)
        faster, slower = (a1, b1) if after < 0 else (b1, a1)
        verdicts = differs(a0, b0), differs(a1, b1)
        yield Crossover(
            measure=measure,
            overtaker=faster.settings.get(series),
            overtaken=slower.settings.get(series),
            between=(low, high),
            x=round(low + share * (high - low), 4),
            ms=round(ms(a0) + share * (ms(a1) - ms(a0)), 4),
            significant=None if None in verdicts else all(verdicts),
            with_failures=any(cell.failed for cell in (a0, b0, a1, b1)),
        )
